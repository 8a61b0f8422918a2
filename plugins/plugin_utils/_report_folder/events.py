"""Find the events in a playbook's saved answer. It takes values and no host, so the answers of earlier releases are read in the same way."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._base import chip_names, wire
from ...module_utils._base.check import FAIL, PASS, WARN
from ...module_utils._base.str_enum import StrEnum
from ...module_utils._vendor.smi_table import SOUND
from .._data import Json

MAX_DETAIL = 400
NOT_KNOWN, STUCK = "UNKNOWN", "Stuck"
# In place of a chip's name, when npu-smi hangs.
NPU_SMI = "npu-smi"
OFFER_CHECK_IDS = ("node.resources", "node.withheld")
# The chips' own events say more than this check.
HEALTH_CHECK_ID = "chips.health"


class Kind(StrEnum):
    """The names are public."""

    FIRST_SEEN = "first seen"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    UPGRADED = "upgraded"
    ROLLED_BACK = "rolled back"
    MAINTAINED = "maintained"
    FAILED = "failed"
    RECOVERED = "recovered"
    REPAIRED = "repaired"
    TO_REPLACE = "to replace"
    SWAPPED = "swapped"
    QUARANTINED = "quarantined"
    OPENED = "opened"
    REMOVED = "removed"


ROLLOUT_STATES = {
    "upgraded": Kind.UPGRADED,
    "maintained": Kind.MAINTAINED,
    "rolled-back": Kind.ROLLED_BACK,
    "failed": Kind.FAILED,
}


@dataclass(frozen=True)
class Event:
    """Its keys are public. A kind that a later release has added is kept as it is."""

    time: str
    node: str
    kind: str
    detail: str = ""
    # The card's serial number, if it is about one. For a swap, also that of the card which was taken out.
    serial: str = field(default="", metadata=wire.OMIT_IF_EMPTY)
    old_serial: str = field(default="", metadata=wire.OMIT_IF_EMPTY)


@dataclass
class NodeState:
    """What the events so far say of a node, so that only a change makes a new one."""

    # The serial number in each slot. A slot is known by its PCI address, since npu-smi's numbers shift.
    cards: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    failing_checks: list[str] = field(default_factory=list)
    # By name, the serial number of each chip that has failed.
    failed_chips: dict[str, str] = field(default_factory=dict)
    # Those of them that the device plugin keeps from Pods, though npu-smi finds them sound.
    withheld: list[str] = field(default_factory=list)
    quarantine: str = ""
    cases: list[str] = field(default_factory=list)
    # How the last rollout failed, if it did.
    rollout_failure: str = ""


@dataclass
class EventLog:
    events: list[Event]
    nodes: dict[str, NodeState]


def _slot(chip: Json) -> str:
    address = chip.get("bus_id") or ""
    return address.lower() if ":" in address else f"NPU {chip['npu_id']}"


def _chip_name(chip: Json) -> str:
    return chip_names.best_known(chip["physical_id"], chip.get("npu_id", 0), chip.get("chip_id", 0))


class _NodeEvents:
    """Adds one answer's events of one node."""

    def __init__(self, log: EventLog, time: str, node: str) -> None:
        self.log, self.time, self.node = log, time, node
        if node not in log.nodes:
            self.add(Kind.FIRST_SEEN)
        self.state = log.nodes.setdefault(node, NodeState())

    def add(self, kind: Kind, detail: str = "", serial: str | None = "", old_serial: str = "") -> None:
        if len(detail) > MAX_DETAIL:
            detail = f"{detail[: MAX_DETAIL - 3]}..."
        self.log.events.append(Event(self.time, self.node, kind, detail, serial or "", old_serial))

    def card(self, slot: str, serial: str, name: str, old_serial: str = "") -> None:
        old_serial = self.state.cards.get(slot, old_serial)
        if not serial or serial == old_serial:
            return
        self.state.cards[slot] = serial
        if old_serial:
            self.add(Kind.SWAPPED, f"{serial} has replaced {old_serial} as {name}, at {slot}.", serial, old_serial)
            self.state.failed_chips = {chip: own for chip, own in self.state.failed_chips.items() if own != old_serial}
        else:
            self.add(Kind.FIRST_SEEN, f"{serial} is {name}, at {slot}.", serial)

    def chip_failed(self, name: str, serial: str | None, symptom: str) -> None:
        if name not in self.state.failed_chips:
            self.state.failed_chips[name] = serial or ""
            self.add(Kind.FAILED, f"{chip_names.capitalized(name)} is {symptom}.", serial)

    def chip_is_well(self, name: str, kind: Kind, detail: str) -> None:
        if name in self.state.failed_chips:
            self.add(kind, detail, self.state.failed_chips.pop(name))
        self.state.withheld = [other for other in self.state.withheld if other != name]

    def chips(self, chips: list[Json], checks: list[Json]) -> None:
        statuses = {check["id"]: check["status"] for check in checks}
        is_all_offered = {statuses[key] for key in OFFER_CHECK_IDS if key in statuses} == {PASS}
        if statuses.get(HEALTH_CHECK_ID) in (PASS, WARN) or any(chip["health"] in SOUND for chip in chips):
            self.chip_is_well(NPU_SMI, Kind.RECOVERED, "npu-smi answers again.")
        cards: dict[int, list[Json]] = {}
        for chip in chips:
            cards.setdefault(chip["npu_id"], []).append(chip)
        for npu_id, own in cards.items():
            slot = min(map(_slot, own))
            self.card(
                slot, own[0].get("serial") or "", chip_names.card_of([chip["physical_id"] for chip in own], npu_id)
            )
            for chip in own:
                name, serial = _chip_name(chip), self.state.cards.get(slot)
                if chip["health"] == "OK" and (is_all_offered or name not in self.state.withheld):
                    self.chip_is_well(name, Kind.RECOVERED, f"{chip_names.capitalized(name)} is OK again.")
                elif chip["health"] not in SOUND and (
                    chip["health"] != NOT_KNOWN or statuses.get(HEALTH_CHECK_ID) == FAIL
                ):
                    self.chip_failed(name, serial, chip["health"])

    def checks(self, checks: list[Json], has_passed: bool) -> None:
        """A check that is unknown, or was not made, has not recovered."""
        failing = {check["id"]: check["detail"] for check in checks if check["status"] == FAIL}
        failing.pop(HEALTH_CHECK_ID, None)
        sound = {check["id"] for check in checks if check["status"] in (PASS, WARN)}
        listed = {check["id"] for check in checks}
        # Some checks are listed only while they fail. Whether such a one was made is told by the others of its area.
        areas = {"node", *(check_id.partition(".")[0] for check_id in sound)}
        ended = [one for one in self.state.failing_checks if one in sound or (has_passed and one not in listed)]
        recovered = [one for one in ended if one.partition(".")[0] in areas]
        for check_id in recovered:
            self.add(Kind.RECOVERED, f"{check_id} passes again.")
        new = [check_id for check_id in failing if check_id not in self.state.failing_checks]
        for check_id in new:
            self.add(Kind.FAILED, f"{check_id}: {failing[check_id]}")
        self.state.failing_checks = [one for one in self.state.failing_checks if one not in ended] + new

    def versions(self, versions: dict[str, str]) -> None:
        known = {part: version for part, version in versions.items() if version}
        earlier = self.state.versions
        changes = [
            f"{part} {earlier[part]} to {known[part]}"
            for part in known
            if earlier.get(part, known[part]) != known[part]
        ]
        if changes:
            self.add(Kind.UPGRADED, f"{', '.join(changes)}, since it was last checked.")
        self.state.versions |= known

    def service(self, record: Json) -> None:
        closed = record.get("closed") or {}
        if closed.get("state") == "unknown":
            return
        # A node that goes from quarantine to waiting for `accept` is not open yet.
        reason = closed["reason"] if closed.get("state") == "quarantined" else self.state.quarantine if closed else ""
        if reason != self.state.quarantine:
            self.add(Kind.QUARANTINED if reason else Kind.OPENED, reason)
        cases = {f"{case['serial']} {case['physical_ids']}": case for case in record.get("cases", [])}
        for key, case in cases.items():
            if key not in self.state.cases:
                self.add(Kind.TO_REPLACE, case["reason"], case["serial"])
        self.state.quarantine, self.state.cases = reason, list(cases)


def _of_report(log: EventLog, time: str, answer: Json) -> None:
    for name, entry in answer["nodes"].items():
        # A host that has never been reached may be only a slip in the inventory.
        if name in log.nodes or any(check["id"] != "node.reachable" for check in entry["checks"]):
            node = _NodeEvents(log, time, name)
            node.chips(entry["chips"], entry["checks"])
            node.versions(entry["versions"])
            node.checks(entry["checks"], entry["status"] == PASS)
            if "service" in answer:
                node.service(answer["service"].get(name, {}))


def _of_rollout(log: EventLog, time: str, answer: Json) -> None:
    for name, entry in answer["nodes"].items():
        if (kind := ROLLOUT_STATES.get(entry["state"])) is None:
            continue
        node, detail = _NodeEvents(log, time, name), ". ".join(filter(None, (entry["change"], entry["detail"])))
        failure = detail[:MAX_DETAIL] if kind == Kind.FAILED else ""
        if not failure or failure != node.state.rollout_failure:
            node.add(kind, detail)
        node.state.rollout_failure = failure
        if kind == Kind.UPGRADED:
            # The next report would only say the same again.
            node.state.versions = {}


def _of_acceptance(log: EventLog, time: str, answer: Json) -> None:
    for name, entry in answer["nodes"].items():
        if entry["state"] == Kind.ACCEPTED:
            _NodeEvents(log, time, name).add(Kind.ACCEPTED, f"At the level {entry['level']}.")
    for finding in answer["findings"]:
        _NodeEvents(log, time, finding["node"]).add(
            Kind.REJECTED, f"{finding['test']}: {finding['detail']}", finding["serial"]
        )


def _faulty_part(chip: Json) -> str:
    if chip["health"] == STUCK:
        return NPU_SMI
    return chip["device"] if chip["physical_id"] is None else chip_names.one(chip["physical_id"])


def _symptom(chip: Json) -> str:
    withheld = "isolated" if chip.get("isolated") else "withheld" if chip.get("withheld") else ""
    health = (withheld if chip["health"] in (*SOUND, None) else "") or chip["health"] or "at fault"
    codes = ", ".join(fault["code"] for fault in chip["faults"])
    return f"{health}, with {codes}" if codes else health


def _host_of_repair(log: EventLog, answer: Json) -> str:
    """A saved answer has the Node's name, which may not be the inventory's. Then its cards tell the host."""
    serials = {chip["serial"] for chip in answer["found"]}
    owners = (name for name, state in log.nodes.items() if serials & set(state.cards.values()))
    return str(answer["node"] if answer["node"] in log.nodes else next(owners, answer["node"]))


def _of_repair(log: EventLog, time: str, answer: Json) -> None:
    node, still_bad = _NodeEvents(log, time, _host_of_repair(log, answer)), set(map(_faulty_part, answer["bad_chips"]))
    for card in answer.get("new_cards", []):
        node.card(
            _slot(card), card["serial"], chip_names.card_of(card["physical_ids"], card["npu_id"]), card["old_serial"]
        )
    for chip in (*answer["found"], *answer["bad_chips"]):
        name = _faulty_part(chip)
        if chip["remedy"] != "nothing":
            node.chip_failed(name, chip["serial"], _symptom(chip))
            if chip["health"] in SOUND and (chip.get("isolated") or chip.get("withheld")):
                node.state.withheld = sorted({*node.state.withheld, name})
        # While npu-smi hangs, nothing is known of any chip.
        if not still_bad & {name, NPU_SMI}:
            node.chip_is_well(name, Kind.REPAIRED, f"{chip_names.capitalized(name)} was {_symptom(chip)}.")


def _of_quarantine(log: EventLog, time: str, answer: Json) -> None:
    _NodeEvents(log, time, answer["node"]).service(answer)


def _of_removal(log: EventLog, time: str, answer: Json) -> None:
    if answer["node"] in log.nodes:
        _NodeEvents(log, time, answer["node"]).add(Kind.REMOVED, answer["detail"])
        del log.nodes[answer["node"]]


# By the name of the answer's file.
READERS = {
    "report": _of_report,
    "upgrade": _of_rollout,
    "maintain": _of_rollout,
    "accept": _of_acceptance,
    "repair": _of_repair,
    "quarantine": _of_quarantine,
    "remove": _of_removal,
}


def add(log: EventLog, name: str, answer: Json) -> None:
    """Add the events of one answer, which has its `time`."""
    READERS[name](log, answer["time"], answer)
