"""Find what is wrong with each chip, from npu-smi and the device plugin together. It makes no request itself."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils._base import chip_names, commands, wire
from ....module_utils._node.device_facts import DeviceFacts
from ....module_utils._vendor.smi_table import Chip
from ..._data import Json
from .fault_levels import Rating, Remedy, rate
from .plugin_view import ISOLATED, PluginChip, PluginView

# The health of a chip that gives no answer. "Missing" and "Stuck" are our words, and not npu-smi's.
SILENT = {"Missing": "does not answer", "UNKNOWN": "does not tell its health", "Stuck": "keeps npu-smi from answering"}


@dataclass(frozen=True)
class ChipFault:
    """One chip's health, fault codes, and status in the device plugin."""

    # For messages, such as "chip 5".
    name: str
    # For JSON and the device plugin: the plugin's name for it where it has given one, such as Ascend910-5.
    device: str
    # The physical id. None if that is not known.
    number: int | None
    # None if the node did not tell of it.
    chip: Chip | None
    serial: str
    ratings: list[Rating]
    # None if that is not known.
    is_withheld: bool | None
    is_isolated: bool
    has_plugin: bool = True
    # The codes that led to its isolation, where the plugin tells them. They may be long over.
    isolated_for: list[str] = field(default_factory=list)

    @property
    def health(self) -> str:
        """npu-smi's word, or one of SILENT. Empty if the node was not asked."""
        return self.chip.health if self.chip else ""

    @property
    def bus_id(self) -> str | None:
        return self.chip.bus_id if self.chip else None

    @property
    def codes(self) -> list[str]:
        return [rating.code for rating in self.ratings]

    @property
    def has_only_harmless_codes(self) -> bool:
        return bool(self.ratings) and all(rating.remedy == Remedy.NOTHING for rating in self.ratings)

    @property
    def remedy(self) -> Remedy:
        """The most drastic remedy that one of its symptoms asks for, whatever has been tried before."""
        needs = [rating.remedy for rating in self.ratings]
        if self.health in SILENT:
            needs.append(Remedy.REBOOT)
        elif not needs and self.health not in ("", "OK", "Warning"):
            # An alarm with no code.
            needs.append(Remedy.RESET)
        if self.is_isolated:
            # If the isolation were lifted with the fault still there, the plugin would go on withholding the chip.
            needs.append(Remedy.RESET if Remedy.RERUN in needs else Remedy.FREE)
        elif self.is_withheld and set(needs) <= {Remedy.NOTHING}:
            # No code explains why it is withheld.
            needs.append(Remedy.ASK)
        return max(needs, key=list(Remedy).index, default=Remedy.NOTHING)

    @property
    def card_details(self) -> str:
        return chip_names.card_details(self.serial, self.bus_id)

    @property
    def symptoms(self) -> str:
        """A sentence on what is wrong with it."""
        found = []
        if self.health in SILENT:
            found.append(SILENT[self.health])
        elif self.health not in ("", "OK"):
            found.append(f"is at {self.health}")
        if self.ratings:
            found.append(f"has {', '.join(map(str, self.ratings))}")
        if self.is_isolated:
            cause = f" ({', '.join(self.isolated_for)})" if self.isolated_for else ""
            found.append(f"is isolated by the device plugin after repeated faults{cause}")
        return f"{chip_names.capitalized(self.name)} {' and '.join(found) or 'has no fault code'}."

    @property
    def plugin_status(self) -> str:
        """A sentence on whether Pods can still get it. Empty on a host with no device plugin."""
        if not self.has_plugin:
            return ""
        if self.is_withheld is None:
            return "Whether the device plugin withholds it is not known."
        return "The device plugin withholds it." if self.is_withheld else "The device plugin still offers it to Pods."

    def suggested_fix(self, node: str) -> str:
        repair = commands.playbook("repair", ascend_node=node)
        insist = commands.playbook("repair", ascend_node=node, ascend_repair_insist=True)
        return {
            Remedy.NOTHING: "It needs no repair.",
            Remedy.RERUN: f"Run its job again. If the code stays, {insist} plans a reset.",
            Remedy.FREE: f"Isolation outlasts a reset and a reboot. {repair} says how to lift it.",
            Remedy.RESET: f"It needs a reset. {repair} says which workloads that would stop.",
            Remedy.REBOOT: f"It needs a reboot. {repair} says which workloads that would stop.",
            Remedy.ASK: f"We know of no cure. {repair} names the card, and gathers the evidence for the vendor's support.",
            Remedy.REPLACE: f"No reset cures it: the card must be replaced. {repair} names the card, and gathers the evidence for the vendor's support.",
        }[self.remedy]

    def data(self, node: str) -> Json:
        """Return an entry of `bad_chips`, whose keys are public."""
        return {
            "node": node,
            "device": self.device,
            "physical_id": self.number,
            "bus_id": self.bus_id,
            "serial": self.serial or None,
            "health": self.health or None,
            "faults": wire.dump(self.ratings),
            "withheld": self.is_withheld,
            "isolated": self.is_isolated,
            "remedy": self.remedy.value,
            "fix": self.suggested_fix(node),
        }


def _plugins_codes(listed: PluginChip | None, health: str) -> list[str]:
    """Return the plugin's codes for a chip, less those that it lists only because of an isolation."""
    if listed is None:
        return []
    if health == "OK":
        return [code for code, level in listed.levels.items() if level != ISOLATED]
    return [code for code in listed.levels if code not in listed.isolated_for]


def _smi_codes(chip: Chip, facts: DeviceFacts) -> dict[str, str]:
    """Return npu-smi's description of each of the chip's codes."""
    for fault in facts.faults:
        if (fault.npu_id, fault.chip_id) == (chip.npu_id, chip.chip_id):
            return fault.codes
    return {}


def _device_name(chip: Chip, listed: PluginChip | None) -> str:
    """Return the value of `device` in JSON. It is not for messages."""
    if listed:
        return listed.name
    if chip.physical_id is None:
        return f"NPU {chip.npu_id} chip {chip.chip_id}"
    return f"davinci{chip.physical_id}"


def of_chip(chip: Chip, facts: DeviceFacts, view: PluginView) -> ChipFault:
    """Return a chip's fault state, healthy or not. npu-smi's codes count, and the plugin's where it has none."""
    listed = view.chip(chip.physical_id)
    is_withheld = None if view.doubt else bool(listed and listed.is_withheld)
    codes = _smi_codes(chip, facts) or dict.fromkeys(_plugins_codes(listed, chip.health), "")
    if chip.health == "OK" and not is_withheld:
        # The plugin has yet to see that the fault is over.
        codes = {}
    levels = listed.levels if listed else {}
    certain_id = chip.physical_id if facts.usage.ids_certain else None
    return ChipFault(
        name=chip_names.best_known(certain_id, chip.npu_id, chip.chip_id),
        device=_device_name(chip, listed),
        number=chip.physical_id,
        chip=chip,
        serial=facts.serials.get(str(chip.npu_id), ""),
        ratings=[rate(code, description, chip.health, view.table, levels) for code, description in codes.items()],
        is_withheld=is_withheld,
        is_isolated=bool(listed and listed.is_isolated),
        has_plugin=view.exists,
        isolated_for=listed.isolated_for if listed else [],
    )


def _of_plugin_chip(listed: PluginChip, view: PluginView) -> ChipFault:
    """Return the fault state of a chip that only the device plugin tells of."""
    return ChipFault(
        name=chip_names.one(listed.number),
        device=listed.name,
        number=listed.number,
        chip=None,
        serial="",
        ratings=[rate(code, "", "", view.table, listed.levels) for code in _plugins_codes(listed, "")],
        is_withheld=None if view.doubt else listed.is_withheld,
        is_isolated=listed.is_isolated,
        has_plugin=view.exists,
        isolated_for=listed.isolated_for,
    )


def find(facts: DeviceFacts | None, view: PluginView) -> list[ChipFault]:
    """Return the chips that npu-smi finds unhealthy, or that the plugin withholds. `facts` is None if the node was not asked."""
    found = [of_chip(chip, facts, view) for chip in facts.usage.chips] if facts else []
    numbers = {entry.number for entry in found}
    found += [_of_plugin_chip(listed, view) for listed in view.chips if listed.number not in numbers]
    return [entry for entry in found if entry.health not in ("", "OK") or entry.is_withheld or entry.is_isolated]


def of_stuck_smi(has_plugin: bool) -> ChipFault:
    """Return the fault for an npu-smi that hangs or fails. It does not tell which chip is to blame."""
    return ChipFault(
        name="an unknown chip",
        device="Some chip",
        number=None,
        chip=Chip(0, 0, None, None, "", "Stuck", None),
        serial="",
        ratings=[],
        is_withheld=None,
        is_isolated=False,
        has_plugin=has_plugin,
    )


def describe_withheld(view: PluginView) -> str:
    """Say which chips the device plugin withholds, and why. Return the empty string if it withholds none."""
    if view.doubt:
        return f"Which chips the device plugin withholds is not known. {view.doubt}"
    found = [entry for entry in find(None, view) if entry.is_withheld]
    if not found:
        return ""
    names = chip_names.several(listed.number for listed in view.chips if listed.is_withheld)
    return f"The device plugin withholds {names}. {' '.join(entry.symptoms for entry in found[:4])}"


def suggested_fix(view: PluginView, node: str) -> str:
    """Return the fix for the worst of the chips that the device plugin withholds."""
    found = find(None, view)
    if found and not view.doubt:
        return max(found, key=lambda entry: list(Remedy).index(entry.remedy)).suggested_fix(node)
    ask = commands.playbook("find_pods", ascend_node=node, ascend_device="unhealthy")
    return f"{ask} asks npu-smi. If that finds nothing, see the device plugin's Pod on this node, and its log."
