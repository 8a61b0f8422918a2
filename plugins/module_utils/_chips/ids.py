"""The chips' physical ids, and the record of the chips that the node has been seen with."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from .._base.errors import AscendError
from .._base.operation import changes
from .._system import records
from .._vendor import buses, driver_tree
from .._vendor.buses import KNOWN_CHIPS, KnownChip, KnownChips
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip, SmiReading
from .repair_record import REPAIRS

QUICK_SECONDS = 10


def with_physical_ids(chips: list[Chip], nodes: list[int]) -> tuple[list[Chip], bool]:
    """Fill in the physical ids, which npu-smi prints for few families. Also return whether they are certain."""
    if all(chip.physical_id is not None for chip in chips):
        return chips, True
    if sorted(chip.npu_id for chip in chips) == nodes and all(
        chip.logic_id in (None, nodes.index(chip.npu_id)) for chip in chips
    ):
        return [replace(chip, physical_id=chip.npu_id) for chip in chips], True
    if {chip.logic_id for chip in chips} != set(range(len(nodes))):
        return chips, False
    # Logic ids count the visible chips in the order of their physical ids.
    return [replace(chip, physical_id=nodes[chip.logic_id or 0]) for chip in chips], nodes == list(range(len(nodes)))


@changes()
def remember_chips() -> None:
    """Record the node's chips and serial numbers, so that a chip that disappears can still be named."""
    pci = buses.scan()
    record = KnownChips([function.address for function in pci])
    with contextlib.suppress(AscendError):
        smi = NpuSmi(timeout=QUICK_SECONDS)
        chips, certain = with_physical_ids(smi.read().chips, driver_tree.chip_nodes())
        if len(chips) == sum(function.chips for function in pci):
            record.chips = [
                KnownChip(chip.npu_id, chip.chip_id, chip.physical_id, chip.name, chip.bus_id) for chip in chips
            ]
            record.ids_certain, record.serials = certain, smi.serials(chips)
    KNOWN_CHIPS.save(record)


def _silent(known: KnownChip, health: str) -> Chip:
    return Chip(known.npu_id, known.chip_id, None, known.physical_id, known.name, health, known.bus_id)


def all_chips(reading: SmiReading | None) -> tuple[list[Chip], bool]:
    """Return the chips, with those that no longer answer, and whether their physical ids are certain.

    A missing chip shifts the logic ids of the others, so the record's ids are used then.
    """
    record, present = KNOWN_CHIPS.load(), reading.chips if reading else []
    answering = {(chip.bus_id, chip.chip_id): chip for chip in present}
    known = {(chip.bus_id, chip.chip_id): chip for chip in record.chips or []}
    if not set(answering) < set(known):
        return with_physical_ids(present, driver_tree.chip_nodes())
    chips = [
        replace(answering[place], physical_id=chip.physical_id)
        if place in answering
        else _silent(chip, "Missing" if reading else "UNKNOWN")
        for place, chip in known.items()
    ]
    return chips, record.ids_certain


def confirmed_chips(reading: SmiReading | None, smi: NpuSmi | None) -> tuple[list[Chip], bool]:
    """Like all_chips. With `smi`, physical ids that were only inferred are put to it, at one question for each chip."""
    chips, certain = all_chips(reading)
    if smi and not certain:
        certain = all(smi.confirms_physical_id(chip) for chip in chips if chip.health != "Missing")
    return chips, certain


def with_certain_ids(reading: SmiReading, smi: NpuSmi) -> list[Chip]:
    """Return the chips that answer, for a message. An id that is only a guess is left out."""
    chips, certain = confirmed_chips(reading, smi)
    return [chip for chip in chips if chip.health != "Missing"] if certain else reading.chips


@changes()
def forget_chips() -> None:
    KNOWN_CHIPS.save(None)
    REPAIRS.save(None)
    records.remove_empty_folders()
