"""Print the plan that `site --check` ends with: each change once, with its nodes, and all restarts and reboots."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ...module_utils._base.check import Check
from .._core.change_plan import PlanEntry, Section, Service
from .._results.outcome import NODE_UNUSABLE, PLAN_REFUSED, Outcome
from .._text.ranges import as_ranges
from .._text.screen import wrapped

CHANGES = (Section.NODE_CHANGE, Section.CLUSTER_CHANGE, Section.REBOOT)
# The cluster's tasks may still label the Node of a refused host, which can restart its device plugin.
KEPT_IF_REFUSED = (Section.CLUSTER_CHANGE, Section.RESTART)
REFUSED = f"Nothing is changed on the host. The cause is above, under {PLAN_REFUSED.id}."
NOT_READ = "Could not be read, so its changes, restarts and reboots are not known."
STOPPED = "An error, shown above, stopped the check. Further changes, restarts and reboots are not known."
CLUSTER_STOPPED = "An error, shown above, stopped part of the check. Further changes and restarts are not known."


def _in_task_order(by_node: dict[str, list[str]]) -> list[str]:
    """Merge the nodes' texts into one list that keeps each node's own order, whichever node answered first."""
    merged: list[str] = []
    for _node, texts in sorted(by_node.items()):
        position = len(merged)
        for text in reversed(texts):
            if text in merged:
                position = merged.index(text)
            else:
                merged.insert(position, text)
    return merged


def _lines(entries: Iterable[PlanEntry], label: str = "") -> list[str]:
    """Return one line for each text, after `label` and its nodes. A ticket needs them all, so nothing is cut short."""
    by_node: dict[str, list[str]] = defaultdict(list)
    by_text: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        by_node[entry.node].append(entry.text)
        by_text[entry.text].append(entry.node)
    lines = []
    for text in _in_task_order(by_node):
        names = [name for name in by_text[text] if name]
        line = f"{label}{as_ranges(names, len(names))} - {text}" if names else text
        lines += wrapped(line, "  ", most=len(line))
    return lines


class PlanSummary:
    """`outcomes` are those of the run's hosts, by name."""

    def __init__(self, entries: list[PlanEntry], outcomes: dict[str, Outcome], cluster_errors: list[Check]) -> None:
        self.refused: list[str] = []
        # What keeps the plan from being complete.
        self.gaps: list[PlanEntry] = []
        # In a user's own play, one role may change a node before a later role refuses it.
        changed = {entry.node for entry in entries if entry.section == Section.NODE_CHANGE}
        for name, found in outcomes.items():
            error_ids = {check.id for check in found.errors}
            if PLAN_REFUSED.id in error_ids and name not in changed:
                self.refused.append(name)
            elif NODE_UNUSABLE.id in error_ids or not found.play:
                self.gaps.append(PlanEntry(Section.NOT_KNOWN, NOT_READ, name))
            elif error_ids:
                self.gaps.append(PlanEntry(Section.NOT_KNOWN, STOPPED, name))
        if cluster_errors:
            self.gaps.append(PlanEntry(Section.NOT_KNOWN, f"The cluster - {CLUSTER_STOPPED}"))
        refused = set(self.refused)
        self.entries = [entry for entry in entries if entry.node not in refused or entry.section in KEPT_IF_REFUSED]
        # A role that has work to do must never pass for one with none, even if its tasks have added no entry.
        accounted_for = refused | {
            entry.node for entry in self.gaps + self.entries if entry.section != Section.CLUSTER_CHANGE
        }
        for name, found in outcomes.items():
            if found.to_change and name not in accounted_for:
                text = f"Apply {', '.join(found.to_change)}; see the tasks above"
                self.entries.append(PlanEntry(Section.NODE_CHANGE, text, name))

    def _of(self, *sections: Section) -> list[PlanEntry]:
        return [entry for entry in self.entries if entry.section in sections]

    @property
    def has_changes(self) -> bool:
        return bool(self._of(*CHANGES))

    @property
    def changed_nodes(self) -> set[str]:
        return {entry.node for entry in self._of(Section.NODE_CHANGE, Section.REBOOT)}

    def _none(self, statement: str) -> list[str]:
        """Return the line that says that something does not happen. It must not speak for what could not be checked."""
        if self.gaps:
            return wrapped(f"{statement}, as far as is known; see NOT KNOWN.", "  ")
        return [f"  {statement}."]

    def _restart_lines(self) -> list[str]:
        restarts = self._of(Section.RESTART)
        lines = _lines(restarts)
        exception = ", except with a node that reboots" if self._of(Section.REBOOT) else ""
        for service in Service:
            if all(entry.service != service for entry in restarts):
                lines += self._none(f"{service.value} does not restart{exception}")
        return lines

    def lines(self) -> list[str]:
        in_cluster = self._of(Section.CLUSTER_CHANGE)
        of_node_objects = _lines((entry for entry in in_cluster if entry.node), label="Node ")
        of_other_objects = _lines(entry for entry in in_cluster if not entry.node)
        sections = {
            "CHANGES ON NODES": _lines(self._of(Section.NODE_CHANGE)) or self._none("None"),
            "CHANGES IN THE CLUSTER": (of_node_objects + of_other_objects) or self._none("None"),
            "RESTARTS": self._restart_lines(),
            "REBOOTS": _lines(self._of(Section.REBOOT)) or self._none("No node reboots"),
            "DEFERRED": _lines(self._of(Section.DEFERRED)),
            "REFUSED": _lines(PlanEntry(Section.DEFERRED, REFUSED, name) for name in self.refused),
            "NOT KNOWN": _lines(self._of(Section.NOT_KNOWN) + self.gaps),
        }
        result = []
        for heading, lines in sections.items():
            if lines:
                result += [heading, *lines]
        return result
