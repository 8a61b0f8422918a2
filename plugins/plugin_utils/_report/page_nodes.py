"""What report.html shows of each node: its checks, its cards, its workloads, and all else that is known against it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._base import chip_names
from ...module_utils._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN, Check, Status
from .._claims.service_record import Closed
from .._data import Json
from .charts import Chart, Outlier
from .fabric_verdict import FabricVerdict
from .model import NodeEntry, Report
from .summary import ORDER


@dataclass(frozen=True)
class ChipKind:
    """How the map draws a chip. `name` is its CSS class, and `letter` stands for it in a row's data."""

    name: str
    letter: str
    meaning: str


CHIP_KINDS = (
    ChipKind("idle", "i", "OK, no known workload"),
    ChipKind("busy", "b", "OK, in use by a workload"),
    ChipKind("warn", "w", "warning"),
    ChipKind("fail", "f", "alarm, critical or missing"),
    ChipKind("unknown", "u", "unknown"),
)
LETTERS = {kind.name: kind.letter for kind in CHIP_KINDS}
KIND_OF_HEALTH = {"Warning": "warn", "Alarm": "fail", "Critical": "fail", "Missing": "fail"}
# The checks that are about a chip which is gone.
PRESENCE_CHECKS = ("chips.bus", "chips.visible")


@dataclass(frozen=True)
class Chip:
    node: str
    # The physical id or, if that is not known, npu-smi's numbers.
    label: str
    health: str
    kind: str
    serial: str
    with_card: str


@dataclass(frozen=True)
class Card:
    npu_id: int
    serial: str
    chips: list[Chip]


@dataclass(frozen=True)
class Note:
    """Something against a node that is not a check. `flag` is the word for it in the node's folded row."""

    flag: str
    text: str


@dataclass(frozen=True)
class Node:
    name: str
    status: Status
    # Empty if no run has reached the node.
    checked: str
    findings: list[Check]
    passed: list[str]
    versions: dict[str, str]
    cards: list[Card]
    # A line for each workload, and for each kind of split.
    uses: list[str]
    chips_in_use: int
    notes: list[Note]

    @property
    def chips(self) -> list[Chip]:
        return [chip for card in self.cards for chip in card.chips]

    @property
    def has_other_card_numbers(self) -> bool:
        """Whether npu-smi's number for a card differs from the physical id of one of its chips."""
        return any(chip.label != str(card.npu_id) for card in self.cards for chip in card.chips)

    @property
    def chip_letters(self) -> str:
        return "".join(LETTERS[chip.kind] for chip in self.chips)

    @property
    def flags(self) -> list[tuple[Status, str]]:
        """The status and the word of each thing that needs attention."""
        of_checks = [(check.status, check.id) for check in self.findings if check.status != SKIPPED]
        return list(dict.fromkeys([*of_checks, *((WARN, note.flag) for note in self.notes)]))

    @property
    def needs_attention(self) -> bool:
        return self.status != PASS or bool(self.flags) or any(chip.health != "OK" for chip in self.chips)

    @property
    def rank(self) -> int:
        return {FAIL: 0, UNKNOWN: 1}.get(self.status, 2)


def in_name_order(names: Iterable[str]) -> list[str]:
    """Sort names so that npu-2 comes before npu-10."""
    return sorted(names, key=lambda name: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name.lower()))


def outlier_text(outlier: Outlier, chart: Chart) -> str:
    """Return an outlier's chip and figure, as in "chip 3 (1023500): 250 TFLOPS"."""
    part = "host" if outlier.physical_id is None else chip_names.one(outlier.physical_id)
    serial = f" ({outlier.serial})" if outlier.serial else ""
    return f"{part}{serial}: {outlier.value:.5g} {chart.unit}"


def _chip(node: str, chip: Json) -> Chip:
    if chip["health"] == "OK":
        kind = "busy" if chip["holders"] else "idle"
    else:
        kind = KIND_OF_HEALTH.get(chip["health"], "unknown")
    name = chip_names.best_known(chip["physical_id"], chip["npu_id"], chip["chip_id"])
    label = name if chip["physical_id"] is None else str(chip["physical_id"])
    serial = chip.get("serial") or ""
    return Chip(node, label, chip["health"], kind, serial, chip_names.with_card(name, serial, chip["bus_id"]))


def _cards(node: str, chips: list[Json]) -> list[Card]:
    by_card: dict[tuple[int, str], list[Chip]] = defaultdict(list)
    for chip in chips:
        by_card[chip["npu_id"], chip.get("serial") or ""].append(_chip(node, chip))
    return [Card(npu_id, serial, members) for (npu_id, serial), members in by_card.items()]


def _uses(chips: list[Json]) -> list[str]:
    """Return lines such as "0-3: llm/train-0". Only a chip whose physical id is known has workloads or slices."""
    found: dict[str, list[int]] = defaultdict(list)
    for chip in chips:
        for holder in chip["holders"]:
            found[holder].append(chip["physical_id"])
        if chip.get("vnpus"):
            templates = ", ".join(vnpu["template"] or "not known" for vnpu in chip["vnpus"])
            found[f"sliced into {templates}"].append(chip["physical_id"])
    return [f"{chip_names.ranges(numbers)}: {use}" for use, numbers in found.items()]


def _notes(report: Report, fabric: FabricVerdict | None, charts: Sequence[Chart]) -> dict[str, list[Note]]:
    notes: dict[str, list[Note]] = defaultdict(list)
    for name, record in report.service.items():
        if record.closed:
            flag = record.closed.state if record.state in (Closed.QUARANTINED, Closed.RESERVED) else "closed"
            notes[name].append(Note(flag, str(record.closed)))
        notes[name] += [Note("open case", str(case)) for case in record.cases]
    for suspect in fabric.suspects if fabric else []:
        where = f" {suspect.switch}" if suspect.switch else ""
        for name in [suspect.node] if suspect.node else {port.node for port in suspect.ports}:
            notes[name].append(Note("fabric suspect", f"Fabric suspect{where}: {suspect.cause}"))
    for chart in charts:
        for outlier in chart.outliers:
            text = (
                f"Outlier in the {chart.test} test, {outlier_text(outlier, chart)}. The median is {chart.median:.5g}."
            )
            notes[outlier.node].append(Note("outlier", text))
    return notes


def _node(name: str, entry: NodeEntry, checked: str, notes: list[Note]) -> Node:
    findings = [check for check in entry.checks if check.status != PASS]
    return Node(
        name=name,
        status=entry.status,
        checked=checked,
        findings=sorted(findings, key=lambda check: ORDER.index(check.status)),
        passed=sorted({check.id for check in entry.checks} - {check.id for check in findings}),
        versions=entry.versions,
        cards=_cards(name, entry.chips),
        uses=_uses(entry.chips),
        chips_in_use=sum(bool(chip["holders"]) for chip in entry.chips),
        notes=notes,
    )


def of(
    report: Report, fabric: FabricVerdict | None, checked: Mapping[str, str], charts: Sequence[Chart]
) -> dict[str, Node]:
    """Return the report's nodes, in name order."""
    notes = _notes(report, fabric, charts)
    return {
        name: _node(name, report.nodes[name], checked.get(name, report.time), notes[name])
        for name in in_name_order(report.nodes)
    }


def chips_to_name(nodes: Mapping[str, Node], members: list[str], check_id: str, detail: str) -> list[Chip]:
    """Return the faulty chips behind a finding of these nodes, unless its detail has their serial numbers already."""
    chips = [chip for name in members if name in nodes for chip in nodes[name].chips]
    if check_id == "chips.health":
        faulty = [chip for chip in chips if chip.health not in ("OK", "Missing")]
    else:
        faulty = [chip for chip in chips if chip.health == "Missing" and check_id in PRESENCE_CHECKS]
    return [chip for chip in faulty if chip.serial not in detail]
