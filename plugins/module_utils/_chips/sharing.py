"""The operations of the npu_sharing role: read the chips' sharing, set it, and have each boot restore it."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from .._base import chip_names
from .._base.errors import AscendError, Code
from .._base.operation import changes, reads, require_root
from .._system import boot_unit, files, records, systemd
from .._system.identity import Identity, identity
from .._vendor import buses, smi_sharing
from .._vendor.smi import NpuSmi
from . import held_sharing, in_use, sharing_change
from .in_use import Question
from .sharing_state import RECORD, ChipSharing, Setting, Slice, is_driver_an_operators, read_chips, slices

UNIT_NAME = "npuops-ascend-sharing.service"
PROGRAM = f"{records.FOLDER}/restore_sharing"
# For npu-smi's commands, after the chips have started.
WORK_SECONDS = 600


@dataclass(frozen=True)
class SharingState:
    identity: Identity
    family: str = ""
    arch: str = ""
    driver_version: str = ""
    chips: list[ChipSharing] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)
    # By NPU id, what each template takes of a chip.
    templates: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    # Why the chips could not be read, and why they cannot be split.
    problem: str = ""
    why_no_vnpus: str = ""
    is_for_virtual_machines: bool = False
    kept: list[Setting] = field(default_factory=list)
    owed: list[Setting] = field(default_factory=list)
    # The sharing is on record for a reboot that has not come.
    has_unused_hold: bool = False
    is_driver_an_operators: bool = False
    # The checksum of the program that the next boot would run. Empty if it would run none, or a damaged one.
    boot_program: str = ""
    is_unit_current: bool = False


def _unit(seconds: int) -> str:
    return boot_unit.text(
        comment="It only sets the order, so the others also start when this fails or times out.",
        description="Split and share the Ascend chips again",
        before=f"docker.service {systemd.KUBELETS}",
        program=PROGRAM,
        seconds=seconds,
        limit=seconds + WORK_SECONDS,
    )


def _with_templates(state: SharingState, smi: NpuSmi) -> SharingState:
    if state.family == "a3" and smi_sharing.are_dies_bound(smi):
        why = "The two dies of each card are bound together. `npu-smi set -t multi-die-policy -d 1` frees them."
        return replace(state, why_no_vnpus=why)
    cards = sorted({chip.npu_id for chip in smi.info().chips})
    try:
        with ThreadPoolExecutor(8) as pool:
            found = pool.map(lambda card: smi_sharing.templates(smi, card), cards)
            return replace(state, templates=dict(zip(map(str, cards), found)))
    except AscendError as error:
        return replace(state, why_no_vnpus=error.detail)


@reads(waits_for_chips=True)
def read_sharing(with_vnpus: bool, with_switch: bool, chip_wait: int, timeout: int) -> SharingState:
    """Read what is asked for, and whatever waits to be put back. With neither, npu-smi is not run."""
    require_root("Reading the chips' sharing")
    record = RECORD.load()
    is_whole = systemd.is_installed(UNIT_NAME) and files.digest_of(files.read_bytes(PROGRAM)) == record.program
    state = SharingState(
        identity(),
        kept=record.kept,
        owed=record.owed,
        has_unused_hold=bool(record.held and not record.owed),
        is_driver_an_operators=is_driver_an_operators(),
        boot_program=record.program * is_whole,
    )
    if not (with_vnpus or with_switch or record.owed):
        return state
    family = next((function.family for function in buses.scan()), "")
    is_current = systemd.is_installed(UNIT_NAME, _unit(chip_wait))
    state = replace(state, family=family, arch=os.uname().machine, is_unit_current=is_current)
    try:
        smi = NpuSmi(timeout=timeout)
        state = replace(state, driver_version=smi.info().driver_version or "")
        if with_vnpus:
            state = replace(
                _with_templates(state, smi), is_for_virtual_machines=smi_sharing.is_for_virtual_machines(smi)
            )
        with_totals = bool(state.templates) and not state.is_for_virtual_machines
        chips = read_chips(smi, with_totals, with_switch or any(own.is_shared for own in record.kept + record.owed))
    except AscendError as error:
        return replace(state, problem=error.detail)
    if with_switch:
        chips = [replace(chip, problem=chip.problem or chip.switch_problem) for chip in chips]
    return replace(state, chips=chips, slices=slices(chips))


@changes()
def set_container_mode() -> None:
    smi_sharing.set_container_mode(NpuSmi())


def _keep(setting: Setting) -> None:
    """Record what each boot must give the chip. A whole chip whose switch is off needs nothing."""
    record = RECORD.load()
    earlier = next((own for own in record.kept if own.physical_id == setting.physical_id), setting)
    vnpus = earlier.vnpus if setting.vnpus is None else [replace(vnpu, in_use=False) for vnpu in setting.vnpus]
    is_shared = earlier.is_shared if setting.is_shared is None else setting.is_shared
    kept = [own for own in record.kept if own.physical_id != setting.physical_id]
    kept += [Setting(setting.physical_id, vnpus or None, is_shared or None)] if vnpus or is_shared else []
    # The new setting replaces what was to be put back.
    held = [own.without(setting) if own.physical_id == setting.physical_id else own for own in record.held]
    held = [own for own in held if own.vnpus or own.is_shared]
    held_sharing.save(replace(record, kept=sorted(kept, key=lambda own: own.physical_id), held=held))


@changes()
def set_sharing(settings: list[Setting], question: Question) -> None:
    """Make these chips as their settings say, and record that for each boot. A chip that must change must be idle."""
    smi = NpuSmi()
    chips = {chip.physical_id: chip for chip in read_chips(smi)}
    for setting in settings:
        found = chips.get(setting.physical_id)
        if found is None or found.problem or (found.switch_problem and setting.is_shared is not None):
            raise AscendError(f"Chip {setting.physical_id} has stopped answering.", "Run again.")
        if found.differs(setting):
            in_use.require_idle(replace(question, chips=[setting.physical_id]))
            if any(vnpu.in_use for vnpu in found.vnpus):
                raise AscendError(
                    f"A container has a slice of {chip_names.one(found.physical_id)}.", code=Code.CHIPS_BUSY
                )
            if setting.vnpus or setting.is_shared:
                # So that a chip which is left half done is still known to be ours.
                _keep(setting)
            found = sharing_change.set_exactly(smi, found, setting)
        _keep(replace(setting, vnpus=None if setting.vnpus is None else found.vnpus))


@changes()
def install_boot_unit(program: bytes, chip_wait: int) -> None:
    """Write and enable the unit. It first runs at the next boot, so nothing is started or reloaded."""
    held_sharing.save(replace(RECORD.load(), program=files.digest_of(program)))
    files.write(PROGRAM, program)
    systemd.install(UNIT_NAME, _unit(chip_wait))


@changes()
def remove_boot_unit() -> None:
    """Take the unit off, and forget what it was to restore."""
    systemd.uninstall(UNIT_NAME)
    files.remove(PROGRAM)
    held_sharing.save(replace(RECORD.load(), kept=[], program=""))


@changes()
def forget_held() -> None:
    held_sharing.save(replace(RECORD.load(), held=[]))
