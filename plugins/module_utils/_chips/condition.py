"""Read each chip's condition: its memory errors, its links and its temperature. That is safe under a job."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from .._base import chip_names
from .._system import pci
from .._system.pci import PcieLink
from .._vendor import smi_counters
from .._vendor.smi import NpuSmi
from .._vendor.smi_counters import Ecc, Hccs
from .._vendor.smi_table import Chip

FAMILIES_WITH_HCCS = ("910b", "a3")


@dataclass(frozen=True)
class Condition:
    """Each reading is None if the chip has no such thing, or if it is among the `unread` ones."""

    chip: Chip
    serial: str
    ecc: Ecc | None = None
    hccs: Hccs | None = None
    link: PcieLink | None = None
    # The tests whose query has failed.
    unread: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The chip, with what finds its card."""
        chip = self.chip
        name = chip_names.best_known(chip.physical_id, chip.npu_id, chip.chip_id)
        return chip_names.capitalized(chip_names.with_card(name, self.serial, chip.bus_id))


def _of_chip(smi: NpuSmi, chip: Chip, family: str, serial: str) -> Condition:
    ecc_text = smi.chip_query("ecc", chip, family)
    hccs_text = smi.chip_query("hccs", chip, family) if family in FAMILIES_WITH_HCCS else ""
    ecc, hccs = smi_counters.parse_ecc(ecc_text or ""), smi_counters.parse_hccs(hccs_text or "")
    readings = {"ecc": (ecc_text, ecc), "hccs": (hccs_text, hccs)}
    unread = [test for test, (text, parsed) in readings.items() if text != "" and parsed is None]
    address = pci.full_address(chip.bus_id or "")
    return Condition(chip, serial, ecc, hccs, pci.link(address) if address else None, unread)


def read(smi: NpuSmi, chips: list[Chip], family: str, boards: dict[int, dict[str, str]]) -> list[Condition]:
    """Return the condition of each chip that answers. The chips are queried in parallel, since npu-smi is slow to start."""

    def of_chip(chip: Chip) -> Condition:
        return _of_chip(smi, chip, family, boards.get(chip.npu_id, {}).get("Serial Number", ""))

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(of_chip, chips))


def renamed(conditions: list[Condition], named: list[Chip]) -> list[Condition]:
    """Return the conditions with the same chips, whose physical ids have been worked out since."""
    by_place = {(chip.npu_id, chip.chip_id): chip for chip in named}
    return [
        replace(entry, chip=by_place.get((entry.chip.npu_id, entry.chip.chip_id), entry.chip)) for entry in conditions
    ]
