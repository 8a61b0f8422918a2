"""A report on one screen: grouped by cause, with the outliers named."""

from __future__ import annotations

from collections import Counter, defaultdict

from ...module_utils._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN
from .._core.ranges import as_ranges
from .._core.screen import wrapped
from .model import Report

ORDER = (FAIL, UNKNOWN, WARN, SKIPPED)
VARIANTS_SHOWN = 4
CHANGES_SHOWN = 6
# Skipped on most nodes as a matter of course.
ROUTINE_SKIP = "chips.network"


def causes(report: Report) -> list[tuple[str, str, dict[tuple[str, str], list[str]]]]:
    """For each status and check id, worst first: the nodes under each wording of detail and fix."""
    groups: dict[tuple[str, str], dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    of_nodes = [(name, entry.checks) for name, entry in report.nodes.items()]
    for name, checks in (*of_nodes, ("the cluster", [] if report.cluster.status == SKIPPED else report.cluster.checks)):
        for check in checks:
            if check.status != PASS and (check.status, check.id) != (SKIPPED, ROUTINE_SKIP):
                groups[check.status, check.id][check.detail, check.fix].append(name)
    return [(*key, groups[key]) for key in sorted(groups, key=lambda key: (ORDER.index(key[0]), key[1]))]


def spread(report: Report) -> dict[str, list[tuple[str, list[str]]]]:
    """For each component, the nodes on each version, the commonest first."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, entry in report.nodes.items():
        for part in ("driver", "firmware", "runtime", "containerd", "docker"):
            if version := entry.versions.get(part):
                found[part][version].append(name)
    return {part: sorted(versions.items(), key=lambda item: -len(item[1])) for part, versions in found.items()}


def changes(report: Report) -> dict[tuple[str, str], list[str]]:
    """The nodes under each change's kind and words."""
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for change in report.changes:
        found[change.kind, change.detail].append(change.node or "the cluster")
    return found


def _new_lines(report: Report) -> list[str]:
    said = [f"{as_ranges(names, 6)} - {detail}" for (_kind, detail), names in changes(report).items()]
    more = [f"And {len(said) - CHANGES_SHOWN} more; see the report."] * (len(said) > CHANGES_SHOWN)
    return ["NEW since the last run"] * bool(said) + [
        line for text in said[:CHANGES_SHOWN] + more for line in wrapped(text, "  ")
    ]


def lines(report: Report) -> list[str]:
    statuses = Counter(entry.status for entry in report.nodes.values())
    chips = Counter(chip["health"] for entry in report.nodes.values() for chip in entry.chips)
    counted = ", ".join(f"{statuses[status]} {status}" for status in (PASS, FAIL, UNKNOWN) if statuses[status])
    result = [f"Nodes - {counted}. Cluster - {'none' if report.cluster.status == SKIPPED else report.cluster.status}."]
    if chips:
        result.append("Chips - " + ", ".join(f"{number} {health}" for health, number in chips.most_common()))
    for part, versions in spread(report).items():
        outliers = (f"{len(names)} on {version} ({as_ranges(names, 5)})" for version, names in versions[1:5])
        result += wrapped(
            f"{part.capitalize()} - " + "; ".join([f"{len(versions[0][1])} on {versions[0][0]}", *outliers]), ""
        )
    for status, check, variants in causes(report):
        result.append(f"{status.upper()} {check}")
        ranked = sorted(variants.items(), key=lambda item: -len(item[1]))
        for (detail, _fix), names in ranked[:VARIANTS_SHOWN]:
            result += wrapped(f"{as_ranges(names, 6)} - {detail}", "  ")
        if rest := [name for _key, names in ranked[VARIANTS_SHOWN:] for name in names]:
            result += wrapped(f"Also {as_ranges(rest, 6)}; see the report.", "  ")
        for fix in dict.fromkeys(fix for (_detail, fix), _names in ranked[:VARIANTS_SHOWN] if fix):
            result += wrapped(f"Fix - {fix}", "  ")
    return result + _new_lines(report)
