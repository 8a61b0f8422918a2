"""Turn all that is known of the fleet into one report, for report.html."""

from __future__ import annotations

from ...module_utils._base import wire
from ...module_utils._base.check import SKIPPED, UNKNOWN, Check, overall
from .._text.times import utc
from .fleet import Fleet, KnownNode, as_checks
from .model import ChangeKind, ClusterEntry, NodeEntry, Report

# As for the alert AscendNodeNotSeen.
STALE_SECONDS = 50 * 3600
STALE = Check(
    "node.run",
    UNKNOWN,
    "No run has reached this node for two days, so its results are old.",
    "See that it is in the inventory, and verify it. If it is gone for good, give verify its name in ascend_forget_nodes.",
)


def _entry(node: KnownNode, now: int) -> NodeEntry:
    checks = as_checks(node.checks, node.findings)
    if node.seen and now - node.seen > STALE_SECONDS:
        checks.append(STALE)
    return NodeEntry(overall(checks), checks, wire.dump(node.chips), node.versions)


def as_report(fleet: Fleet) -> Report:
    cluster = as_checks(fleet.cluster, fleet.cluster_findings)
    return Report(
        fleet.format,
        utc(fleet.time),
        {name: _entry(node, fleet.time) for name, node in fleet.nodes.items()},
        ClusterEntry(overall(cluster) if cluster else SKIPPED, cluster),
        sorted(fleet.changes, key=lambda change: list(ChangeKind).index(change.kind)),
        fleet.service,
    )


def older_results(fleet: Fleet) -> dict[str, str]:
    """Return when each node was last checked, for those that the last run has not reached. It is empty for never."""
    return {name: utc(node.seen) if node.seen else "" for name, node in fleet.nodes.items() if node.seen != fleet.time}
