"""What is wrong with each chip, from npu-smi and the device plugin together. It makes no request itself."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils._base import commands, wire
from ....module_utils._node.device_facts import DeviceFacts
from ....module_utils._vendor.smi_table import Chip
from ..._data import Json
from .fault_levels import Rating, Remedy, rate
from .plugin_view import ISOLATED, PluginChip, PluginView

SILENT = {"Missing": "does not answer", "UNKNOWN": "does not tell its health", "Stuck": "keeps npu-smi from answering"}


@dataclass(frozen=True)
class ChipFault:
    # The plugin's name for it, where it has given one.
    name: str
    number: int | None
    # None if the node did not tell of it.
    chip: Chip | None
    serial: str
    faults: list[Rating]
    # None if that is not known.
    is_withheld: bool | None
    is_isolated: bool
    has_plugin: bool = True
    # The codes that led to its isolation, where the plugin tells them. They may be long over.
    isolated_for: list[str] = field(default_factory=list)

    @property
    def health(self) -> str:
        return self.chip.health if self.chip else ""

    @property
    def codes(self) -> list[str]:
        return [fault.code for fault in self.faults]

    @property
    def has_only_harmless_codes(self) -> bool:
        return bool(self.faults) and all(fault.remedy == Remedy.NOTHING for fault in self.faults)

    @property
    def remedy(self) -> Remedy:
        needs = [fault.remedy for fault in self.faults]
        if self.health in SILENT:
            needs.append(Remedy.REBOOT)
        elif not needs and self.health not in ("", "OK", "Warning"):
            needs.append(Remedy.RESET)
        if self.is_isolated:
            # Freed with its fault still there, it would only be withheld.
            needs.append(Remedy.RESET if Remedy.RERUN in needs else Remedy.FREE)
        elif self.is_withheld and set(needs) <= {Remedy.NOTHING}:
            needs.append(Remedy.ASK)
        return max(needs, key=list(Remedy).index, default=Remedy.NOTHING)

    @property
    def part(self) -> str:
        """What finds the card in the machine."""
        address = self.chip and self.chip.bus_id
        return f"serial number {self.serial or 'not known'}, PCI address {address or 'not known'}"

    @property
    def symptoms(self) -> str:
        health = SILENT.get(self.health) or (self.health not in ("", "OK") and f"is at {self.health}")
        codes = self.faults and f"has {', '.join(map(str, self.faults))}"
        cause = f" ({', '.join(self.isolated_for)})" if self.isolated_for else ""
        isolation = self.is_isolated and f"is isolated by the device plugin after repeated faults{cause}"
        return (
            f"{self.name} {' and '.join(said for said in (health, codes, isolation) if said) or 'has no fault code'}."
        )

    @property
    def offer(self) -> str:
        if not self.has_plugin:
            return ""
        if self.is_withheld is None:
            return "Whether the device plugin withholds it is not known."
        return "The device plugin withholds it." if self.is_withheld else "The device plugin still offers it to Pods."

    def suggested_fix(self, node: str) -> str:
        repair, evidence = (commands.playbook(name, ascend_node=node) for name in ("repair", "evidence"))
        insist = commands.playbook("repair", ascend_node=node, ascend_repair_insist=True)
        return {
            Remedy.NOTHING: "It needs no repair.",
            Remedy.RERUN: f"Run its job again. If the code stays, {insist} plans a reset.",
            Remedy.FREE: f"Isolation outlasts a reset and a reboot. {repair} says how to lift it.",
            Remedy.RESET: f"It needs a reset. {repair} says whose work that would stop.",
            Remedy.REBOOT: f"It needs a reboot. {repair} says whose work that would stop.",
            Remedy.ASK: f"We know of no cure. {evidence} gathers what the vendor's support asks for.",
            Remedy.REPLACE: f"No reset cures it: the card must be replaced. {evidence} gathers what the vendor's support asks for.",
        }[self.remedy]

    def data(self, node: str) -> Json:
        """An entry of `bad_chips`, whose keys are public."""
        return {
            "node": node,
            "device": self.name,
            "physical_id": self.number,
            "bus_id": self.chip and self.chip.bus_id,
            "serial": self.serial or None,
            "health": self.health or None,
            "faults": wire.dump(self.faults),
            "withheld": self.is_withheld,
            "isolated": self.is_isolated,
            "remedy": self.remedy.value,
            "fix": self.suggested_fix(node),
        }


def _present_codes(verdict: PluginChip | None, health: str) -> list[str]:
    """Return the plugin's codes for a chip, less those that it lists only because of an isolation."""
    if verdict is None:
        return []
    if health == "OK":
        return [code for code, level in verdict.levels.items() if level != ISOLATED]
    return [code for code in verdict.levels if code not in verdict.isolated_for]


def _fault(chip: Chip | None, verdict: PluginChip | None, facts: DeviceFacts | None, view: PluginView) -> ChipFault:
    number = chip.physical_id if chip else verdict.number if verdict else None
    by_plugin, health = verdict.levels if verdict else {}, chip.health if chip else ""
    codes = dict.fromkeys(_present_codes(verdict, health), "")
    for fault in facts.faults if facts and chip else []:
        if chip and (fault.npu_id, fault.chip_id) == (chip.npu_id, chip.chip_id):
            codes = fault.codes or codes
    is_withheld = None if view.doubt else bool(verdict and verdict.is_withheld)
    if health == "OK" and not is_withheld:
        # The plugin has yet to see that the fault is over.
        codes = {}
    unnumbered = f"NPU {chip.npu_id} chip {chip.chip_id}" if chip else ""
    return ChipFault(
        verdict.name if verdict else unnumbered if number is None else f"davinci{number}",
        number,
        chip,
        facts.serials.get(str(chip.npu_id), "") if facts and chip else "",
        [rate(code, said, health, view.table, by_plugin) for code, said in codes.items()],
        is_withheld,
        bool(verdict and verdict.is_isolated),
        view.exists,
        verdict.isolated_for if verdict else [],
    )


def of_chip(chip: Chip, facts: DeviceFacts, view: PluginView) -> ChipFault:
    """Also of one that is well."""
    return _fault(chip, view.chip(chip.physical_id), facts, view)


def find(facts: DeviceFacts | None, view: PluginView) -> list[ChipFault]:
    """The chips that npu-smi finds unwell, or that the plugin withholds. `facts` is None if the node was not asked."""
    chips = facts.usage.chips if facts else []
    found = [of_chip(chip, facts, view) for chip in chips if facts]
    numbers = {chip.physical_id for chip in chips}
    found += [_fault(None, verdict, None, view) for verdict in view.chips if verdict.number not in numbers]
    return [entry for entry in found if entry.health not in ("", "OK") or entry.is_withheld or entry.is_isolated]


def stuck(has_plugin: bool) -> ChipFault:
    """An npu-smi that hangs or fails does not tell which chip is to blame."""
    return ChipFault("Some chip", None, Chip(0, 0, None, None, "", "Stuck", None), "", [], None, False, has_plugin)


def describe_withheld(view: PluginView) -> str:
    """Sentences on the chips that a Node is short of, from the plugin's word alone."""
    if view.doubt:
        return f"Which chips the device plugin withholds is not known. {view.doubt}"
    found = [entry for entry in find(None, view) if entry.is_withheld]
    names = ", ".join(entry.name for entry in found)
    return f"The device plugin withholds {names}. {' '.join(entry.symptoms for entry in found[:4])}" if found else ""


def suggested_fix(view: PluginView, node: str) -> str:
    """For the same chips: that of the worst."""
    if found := [] if view.doubt else find(None, view):
        return max(found, key=lambda entry: list(Remedy).index(entry.remedy)).suggested_fix(node)
    ask = commands.playbook("find_pods", ascend_node=node, ascend_device="unhealthy")
    return f"{ask} asks npu-smi. If that finds nothing, see the device plugin's Pod on this node, and its log."
