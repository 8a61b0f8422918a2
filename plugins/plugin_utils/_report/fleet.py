"""fleet.json: the last that is known of each node, so that a run on a few keeps what others found on the rest."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ...module_utils._base import commands, wire
from ...module_utils._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN, Check, Status, overall
from .. import _older_formats
from .._claims.service_record import ServiceRecord
from .._report_folder.folder import FORMAT, FolderError, ReportFolder
from . import fabric_verdict, service
from .charts import Chart
from .fabric_verdict import FabricVerdict
from .model import Change, NodeEntry, Report

FILE = "fleet.json"
WORST_FIRST = (FAIL, UNKNOWN, WARN, PASS, SKIPPED)
# A node that has only these checks was not verified.
RUN_ERROR_IDS = ("node.reachable", "node.preflight", "node.run")
# Likewise for the cluster.
CLUSTER_RUN_IDS = ("cluster.api", "cluster.setup")
# These are judged over the nodes of a run, so a run on fewer nodes can miss what an earlier one found.
OVER_ALL_NODES = ("cluster.exporter", "network.pool", "network.addresses")


@dataclass(frozen=True)
class KnownVnpu:
    id: int
    template: str


@dataclass(frozen=True)
class KnownChip:
    npu_id: int
    chip_id: int
    physical_id: int | None
    name: str
    bus_id: str
    serial: str
    health: str
    # Whether a health of UNKNOWN is npu-smi's own answer, and not the lack of one.
    is_answer: bool = False
    holders: list[str] = field(default_factory=list)
    vnpus: list[KnownVnpu] = field(default_factory=list, metadata=wire.OMIT_IF_EMPTY)

    @property
    def is_healthy(self) -> bool | None:
        """Whether npu-smi calls the chip OK. None if npu-smi could not be asked."""
        return None if self.health == "UNKNOWN" and not self.is_answer else self.health == "OK"


@dataclass(frozen=True)
class KnownNode:
    status: Status
    # The last run's.
    checks: dict[str, Status]
    # Seconds since 1970 at which a run last looked at it; 0 for never.
    seen: int = 0
    # The next three outlast a run that could not tell them.
    chips: list[KnownChip] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    checks_when_seen: dict[str, Status] = field(default_factory=dict)
    # Those of `checks` that do not pass, in full.
    findings: list[Check] = field(default_factory=list)


@dataclass(frozen=True)
class Fleet:
    format: int = FORMAT
    time: int = 0
    nodes: dict[str, KnownNode] = field(default_factory=dict)
    cluster: dict[str, Status] = field(default_factory=dict)
    cluster_findings: list[Check] = field(default_factory=list)
    # What was new in each node's last run.
    changes: list[Change] = field(default_factory=list)
    # None until fabric has run.
    fabric: FabricVerdict | None = None
    # By host, for those that are closed or have an open case.
    service: dict[str, ServiceRecord] = field(default_factory=dict)
    # Of the figures that accept has stored.
    charts: list[Chart] = field(default_factory=list)

    @property
    def names(self) -> set[str]:
        """Every node that something is known of."""
        return {*self.nodes, *self.service} | (self.fabric.nodes if self.fabric else set())


def _verdict_from_fabric_json(folder: ReportFolder) -> FabricVerdict | None:
    """Return None if fabric has never run. A file that cannot be read proves nothing, and is noted in `folder.unread`."""
    try:
        return folder.load("fabric.json", FabricVerdict, "", convert=_older_formats.fabric_verdict)
    except FolderError as error:
        detail = f"{error.detail} So what fabric found before is not known, and does not count as passing."
        folder.unread.append(FolderError(detail, f"Run {commands.playbook('fabric')} on the whole fleet."))
        return FabricVerdict()


def read(folder: ReportFolder) -> Fleet:
    fleet = folder.load(FILE, Fleet, "The next run starts a new one.") or Fleet()
    return fleet if fleet.fabric else replace(fleet, fabric=_verdict_from_fabric_json(folder))


def _statuses(checks: list[Check]) -> dict[str, Status]:
    """Return the status of each check id. If an id occurs several times, its worst status counts."""
    return {check.id: check.status for check in sorted(checks, key=lambda check: -WORST_FIRST.index(check.status))}


def _chips(entry: NodeEntry, earlier: list[KnownChip]) -> list[KnownChip]:
    """Return the node's chips. A chip that could not be asked keeps its fault, so that its alert goes on."""
    serials = {chip.npu_id: chip.serial for chip in earlier}
    faulty = {(chip.npu_id, chip.chip_id): chip for chip in earlier if chip.is_healthy is False}
    is_answer = any(check.id == "chips.health" for check in entry.checks)
    now = [
        KnownChip(
            chip["npu_id"],
            chip["chip_id"],
            chip["physical_id"],
            chip["name"],
            chip["bus_id"] or "",
            chip["serial"] or serials.get(chip["npu_id"], ""),
            chip["health"],
            is_answer,
            chip["holders"],
            [KnownVnpu(**vnpu) for vnpu in chip.get("vnpus", [])],
        )
        for chip in entry.chips
    ]
    now = now or [replace(chip, health="UNKNOWN", is_answer=False, holders=[]) for chip in earlier]
    return [faulty.get((chip.npu_id, chip.chip_id), chip) if chip.is_healthy is None else chip for chip in now]


def _findings(checks: list[Check]) -> list[Check]:
    return [check for check in checks if check.status != PASS]


def as_checks(statuses: dict[str, Status], findings: list[Check]) -> list[Check]:
    """Return stored checks in full."""
    checks = []
    for check_id, status in statuses.items():
        in_full = [check for check in findings if check.id == check_id]
        checks += in_full or [_older_formats.check_from_status(check_id, status)]
    return checks


def _not_cleared(stored: list[Check], checks: list[Check]) -> list[Check]:
    """Return the stored findings that a run on part of the fleet has not found again, and cannot rule out."""
    found_again = {(check.id, check.status) for check in checks}
    fix = (
        f"If it is fixed, {commands.VERIFY} on all nodes clears this. "
        "If a node is gone for good, also give its name in ascend_forget_nodes."
    )
    return [
        replace(check, fix=fix)
        for check in stored
        if check.id in OVER_ALL_NODES
        and check.status not in (PASS, SKIPPED)
        and (check.id, check.status) not in found_again
    ]


def _node(entry: NodeEntry, earlier: KnownNode, left_out: Collection[str], now: int, is_whole: bool) -> KnownNode:
    """Merge a node's entry in this run's report with what is stored about it."""
    is_seen = any(check.id not in RUN_ERROR_IDS for check in entry.checks)
    stored = as_checks(earlier.checks_when_seen, earlier.findings)
    kept = [check for check in stored if check.id.partition(".")[0] in left_out]
    if not is_whole:
        kept += _not_cleared(stored, entry.checks + kept)
    found = entry.checks + kept if is_seen else entry.checks
    checks = _statuses(found)
    return KnownNode(
        overall(found),
        checks,
        now if is_seen else earlier.seen,
        _chips(entry, earlier.chips),
        earlier.versions | {part: version for part, version in entry.versions.items() if version},
        checks if is_seen else earlier.checks_when_seen,
        _findings(found),
    )


def without(fleet: Fleet, names: Collection[str]) -> Fleet:
    return replace(
        fleet,
        nodes={name: node for name, node in fleet.nodes.items() if name not in names},
        changes=[change for change in fleet.changes if change.node not in names],
        fabric=fabric_verdict.without(fleet.fabric, names) if fleet.fabric else None,
        service={name: record for name, record in fleet.service.items() if name not in names},
    )


def with_service(fleet: Fleet, records: dict[str, ServiceRecord]) -> Fleet:
    """Return the fleet with these hosts' service records. An empty one deletes what was stored."""
    return replace(fleet, service=service.without_empty(fleet.service | records))


def with_changes(fleet: Fleet, report: Report) -> Fleet:
    others = [change for change in fleet.changes if change.node and change.node not in report.nodes]
    return replace(fleet, changes=report.changes + others)


def _cluster(fleet: Fleet, report: Report, is_whole: bool) -> list[Check]:
    """Return the cluster's checks. A run on other nodes that has made none of them, as on KAE hosts, keeps them."""
    stored, checks = as_checks(fleet.cluster, fleet.cluster_findings), report.cluster.checks
    if report.cluster.status == SKIPPED:
        return stored
    if fleet.nodes.keys() - report.nodes.keys() and all(check.id in CLUSTER_RUN_IDS for check in checks):
        return checks + [check for check in stored if check.id not in CLUSTER_RUN_IDS]
    return checks if is_whole else checks + _not_cleared(stored, checks)


def updated(fleet: Fleet, report: Report, left_out: dict[str, list[str]], now: int, is_whole: bool) -> Fleet:
    """Return the fleet with the report's results.

    Other nodes stay, since an inventory may be partial, or have a file that could not be read.
    `left_out` has, by node, the roles that the run has not checked. The checks that are named after those stay too.
    `is_whole` says that the run has covered all NPU nodes.
    """
    nodes = dict(fleet.nodes)
    for name, entry in report.nodes.items():
        nodes[name] = _node(entry, nodes.get(name, KnownNode(UNKNOWN, {})), left_out[name], now, is_whole)
    cluster = _cluster(fleet, report, is_whole)
    return replace(
        fleet,
        time=now,
        nodes=dict(sorted(nodes.items())),
        cluster=_statuses(cluster),
        cluster_findings=_findings(cluster),
    )
