"""A report on one screen: grouped by cause, with the outliers named."""

from __future__ import annotations

from collections import Counter, defaultdict

from ...module_utils._base import commands
from ...module_utils._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN
from .._claims.service_record import Closed, ServiceRecord
from .._engine import engines
from .._results.outcome import CHANGE_FAILED, CLUSTER_FAILED, PLAN_REFUSED
from .._text.grouping import Message, host_lines
from .._text.ranges import as_ranges
from .._text.screen import wrapped
from . import service
from .model import CLUSTER_PLANNED, NODE_PLANNED, ClusterEntry, NodeEntry, Report

ORDER = (FAIL, UNKNOWN, WARN, SKIPPED)
VARIANTS_SHOWN, DETAIL_LINES = 4, 6
# A task's error may be printed nowhere else, so it gets more room than a check.
ERRORS = (PLAN_REFUSED.id, CHANGE_FAILED.id, CLUSTER_FAILED.id)
ERRORS_SHOWN, ERROR_LINES = 20, 30
NAMES_IN_A_COMMAND = 4
CHANGES_SHOWN = 6
# Skipped on most nodes as a matter of course.
ROUTINE_SKIP = "chips.network"
TO_CHANGE = "to change"
PLANS = (NODE_PLANNED.id, CLUSTER_PLANNED.id)


def is_planned(entry: NodeEntry | ClusterEntry) -> bool:
    return entry.status != SKIPPED and any(check.status == SKIPPED and check.id in PLANS for check in entry.checks)


def _state(entry: NodeEntry | ClusterEntry) -> str:
    if is_planned(entry) and not any(check.is_bad for check in entry.checks):
        return TO_CHANGE
    return "none" if entry.status == SKIPPED else entry.status


def causes(report: Report) -> list[tuple[str, str, dict[Message, list[str]]]]:
    """Group the checks that do not pass by status and id, worst first. Each has the nodes under each detail and fix."""
    groups: dict[tuple[str, str], dict[Message, list[str]]] = defaultdict(lambda: defaultdict(list))
    owners = [(name, entry.checks) for name, entry in report.nodes.items()]
    if report.cluster.status != SKIPPED:
        owners.append(("the cluster", report.cluster.checks))
    for name, checks in owners:
        for check in checks:
            if check.status != PASS and (check.status, check.id) != (SKIPPED, ROUTINE_SKIP):
                groups[check.status, check.id][Message(check.detail, check.fix)].append(name)
    # An error comes before the checks that fail because it stopped the run.
    ranked = sorted(groups, key=lambda key: (ORDER.index(key[0]), key[1] not in ERRORS, key[1]))
    return [(*key, groups[key]) for key in ranked]


def nodes_by_version(report: Report) -> dict[str, list[tuple[str, list[str]]]]:
    """Return, for each component, the nodes on each version, the most common first."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, entry in report.nodes.items():
        for part in ("driver", "firmware", "runtime", *engines.BY_NAME):
            if version := entry.versions.get(part):
                found[part][version].append(name)
    return {part: sorted(versions.items(), key=lambda item: -len(item[1])) for part, versions in found.items()}


def changes(report: Report) -> dict[tuple[str, str], list[str]]:
    """Return the nodes under each change's kind and detail."""
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for change in report.changes:
        found[change.kind, change.detail].append(change.node or "the cluster")
    return found


def _new_lines(report: Report) -> list[str]:
    texts = [f"{as_ranges(names, 6)} - {detail}" for (_kind, detail), names in changes(report).items()]
    if not texts:
        return []
    shown = texts[:CHANGES_SHOWN]
    if len(texts) > CHANGES_SHOWN:
        shown.append(f"And {len(texts) - CHANGES_SHOWN} more; see the report.")
    return ["NEW since the last run", *(line for text in shown for line in wrapped(text, "  "))]


def _cause_lines(check: str, variants: dict[Message, list[str]]) -> list[str]:
    shown, most_lines = (ERRORS_SHOWN, ERROR_LINES) if check in ERRORS else (VARIANTS_SHOWN, DETAIL_LINES)
    return host_lines(variants, shown, "see the report, or run with --limit.", most_lines)


def lines(report: Report) -> list[str]:
    """Return the summary of a report."""
    statuses = Counter(map(_state, report.nodes.values()))
    chips = Counter(chip["health"] for entry in report.nodes.values() for chip in entry.chips)
    counted = ", ".join(
        f"{statuses[status]} {status}" for status in (PASS, TO_CHANGE, FAIL, UNKNOWN) if statuses[status]
    )
    result = [f"Nodes - {counted}. Cluster - {_state(report.cluster)}."]
    if chips:
        result.append("Chips - " + ", ".join(f"{number} {health}" for health, number in chips.most_common()))
    for part, versions in nodes_by_version(report).items():
        outliers = (f"{len(names)} on {version} ({as_ranges(names, 5)})" for version, names in versions[1:5])
        result += wrapped(
            f"{part.capitalize()} - " + "; ".join([f"{len(versions[0][1])} on {versions[0][0]}", *outliers]), ""
        )
    for status, check, variants in causes(report):
        # The plan, which follows these lines, tells what is to change.
        if not (status == SKIPPED and check in PLANS):
            result += [f"{status.upper()} {check}", *_cause_lines(check, variants)]
    return result + service.lines(report.service) + _new_lines(report)


def next_step(report: Report) -> list[str]:
    """Return the line with the command that shows whether the fixes have worked. After an error, that is the same command."""
    bad = {name: [check for check in entry.checks if check.is_bad] for name, entry in report.nodes.items()}
    names = [name for name, checks in bad.items() if checks]
    has_error = any(check.id in ERRORS for checks in bad.values() for check in checks)
    if has_error or any(check.is_bad for check in report.cluster.checks):
        return ["Next - do what each Fix says, and run the same command again."]
    command = commands.on(names, "verify") if len(names) <= NAMES_IN_A_COMMAND else commands.VERIFY
    if names:
        if any(report.service.get(name, ServiceRecord()).state == Closed.NEW for name in names):
            command = commands.on(names, "site") if len(names) <= NAMES_IN_A_COMMAND else commands.SITE
        return [f"Next - do what each Fix says, and run {command}."]
    if waiting := service.waiting_for_accept(report.service):
        command = commands.on(waiting, "accept")
        return [f"Next - {command} tests the closed nodes and opens them."]
    return []
