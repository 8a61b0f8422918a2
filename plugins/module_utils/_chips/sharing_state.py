"""How a node's chips are split or shared now, and our record of how they should be."""

from __future__ import annotations

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from .._base.errors import AscendError
from .._system import holders, procfs, systemd
from .._system.records import Record
from .._vendor import driver_tree, smi_sharing
from .._vendor.smi import NpuSmi
from .._vendor.smi_sharing import Vnpu
from .._vendor.smi_table import Chip
from .ids import confirmed_chips


@dataclass(frozen=True)
class Setting:
    """How one chip should be. None leaves that part as it is."""

    physical_id: int
    vnpus: list[Vnpu] | None = None
    is_shared: bool | None = None

    def without(self, other: Setting) -> Setting:
        """Return those parts of this setting that the other one does not name."""
        vnpus = self.vnpus if other.vnpus is None else None
        return Setting(self.physical_id, vnpus, self.is_shared if other.is_shared is None else None)


@dataclass
class SharingRecord:
    # What the inventory has had us set. Each boot restores it.
    kept: list[Setting] = field(default_factory=list)
    # All sharing, whoever has set it, from just before work of ours that may lose it. It stays until it is put back.
    held: list[Setting] = field(default_factory=list)
    # The boot in which `held` was read. It is emptied as soon as we take anything off.
    held_in: str = ""
    # The checksum of the boot program that we wrote.
    program: str = ""

    @property
    def owed(self) -> list[Setting]:
        """What is to be put back. Without a reboot or a step of ours, any change since was somebody's wish."""
        return [] if self.held_in == procfs.boot_id() else self.held


RECORD = Record("sharing", SharingRecord)


@dataclass(frozen=True)
class ChipSharing:
    chip: Chip
    physical_id: int
    vnpus: list[Vnpu] = field(default_factory=list)
    totals: dict[str, int] = field(default_factory=dict)
    # None if the chip has no such switch, or was not asked.
    is_shared: bool | None = None
    # Why its slices could not be read, and why its switch could not.
    problem: str = ""
    switch_problem: str = ""

    def lacks(self, wanted: list[Vnpu]) -> list[Vnpu]:
        """Return the wanted slices that are not there. One with no id is any of its template."""
        spare, missing = list(self.vnpus), []
        for vnpu in wanted:
            same = (own for own in spare if (own.template == vnpu.template if vnpu.id is None else own.id == vnpu.id))
            found = next(same, None)
            if found:
                spare.remove(found)
            else:
                missing.append(vnpu)
        return missing

    def has_other_slices(self, setting: Setting) -> bool:
        wanted = setting.vnpus
        return wanted is not None and (len(wanted) != len(self.vnpus) or bool(self.lacks(wanted)))

    def differs(self, setting: Setting) -> bool:
        return self.has_other_slices(setting) or setting.is_shared not in (None, bool(self.is_shared))

    def lacks_any(self, setting: Setting) -> bool:
        return bool(self.lacks(setting.vnpus or []) or (setting.is_shared and not self.is_shared))


@dataclass(frozen=True)
class Slice:
    """A vNPU, as reports list it. Its keys are public."""

    physical_id: int
    id: int
    # Empty if npu-smi does not tell it.
    template: str
    # When its device node was made, in seconds since 1970. 0 if the clock has been set back since.
    created: int = 0


def is_driver_an_operators() -> bool:
    """Such a driver needs the kubelet to load. Our precompiled driver is in the same folder, and is staged by a unit."""
    return driver_tree.find() in driver_tree.OPERATOR_TREES and not systemd.is_installed(systemd.STAGE_UNIT)


def read_chip(smi: NpuSmi, chip: Chip, physical_id: int, with_totals: bool, with_switch: bool) -> ChipSharing:
    """A chip with no device node of a vNPU has none, so it is asked only for its totals."""
    found = ChipSharing(chip, physical_id)
    try:
        if with_totals or physical_id in holders.split_chips():
            table = smi_sharing.vnpus(smi, chip)
            found = replace(found, vnpus=table.vnpus, totals=table.totals)
    except AscendError as error:
        return replace(found, problem=error.detail)
    try:
        return replace(found, is_shared=smi_sharing.is_shared(smi, chip)) if with_switch else found
    except AscendError as error:
        return replace(found, switch_problem=error.detail)


def read_chips(smi: NpuSmi, with_totals: bool = False, with_switch: bool = True) -> list[ChipSharing]:
    """Return each chip, also one that has stopped answering. They are asked in parallel, since npu-smi is slow to start."""
    chips, are_certain = confirmed_chips(smi.read(), smi)
    if not are_certain:
        raise AscendError("npu-smi does not tell the chips' physical ids.", "Look at the chips' health.")

    def of_chip(chip: Chip) -> ChipSharing:
        if chip.health == "Missing":
            return ChipSharing(chip, chip.physical_id or 0, problem="It does not answer.")
        return read_chip(smi, chip, chip.physical_id or 0, with_totals, with_switch)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(of_chip, chips))


def slices(chips: list[ChipSharing]) -> list[Slice]:
    """Return each vNPU that has a device node."""
    templates, found = {vnpu.id: vnpu.template for chip in chips for vnpu in chip.vnpus}, []
    for number, path in sorted(holders.vnpu_nodes().items()):
        with contextlib.suppress(OSError):
            made = int(os.stat(path).st_mtime)
            chip = holders.chips_of([number])[0]
            found.append(Slice(chip, number, templates.get(number, ""), made if made <= time.time() else 0))
    return found


def current_slices(timeout: float) -> list[Slice]:
    """Return the node's vNPUs. npu-smi is asked only if there are any."""
    with contextlib.suppress(AscendError):
        if holders.vnpu_nodes():
            return slices(read_chips(NpuSmi(timeout=timeout), with_switch=False))
    return slices([])
