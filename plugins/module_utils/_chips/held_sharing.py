"""Keep the chips' sharing across work of ours that loses it: a reset, a driver's install, a flash, a reboot and the load tests.

It is recorded before that work, whoever has set it, so that any later run can put it back.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field, replace
from typing import Iterator

from .._base import chip_names
from .._base.errors import AscendError, Code
from .._base.operation import changes
from .._system import holders, procfs, records
from .._vendor import driver_tree, smi_sharing
from .._vendor.smi import NpuSmi
from . import in_use, sharing_change
from .ids import QUICK_SECONDS
from .in_use import Question
from .sharing_state import RECORD, ChipSharing, Setting, SharingRecord, read_chips


@dataclass(frozen=True)
class PutBack:
    has_changed: bool = False
    # Why each sound chip still lacks its sharing. A chip that is sick or missing gets it when it works again.
    problems: list[str] = field(default_factory=list)


def save(record: SharingRecord) -> None:
    RECORD.save(record if record.kept or record.held or record.program else None)
    records.remove_empty_folders()


def _readable_chips() -> list[ChipSharing]:
    with contextlib.suppress(AscendError):
        if driver_tree.is_loaded():
            return read_chips(NpuSmi(timeout=QUICK_SECONDS))
    return []


def _present(chips: list[ChipSharing]) -> list[Setting]:
    """Return all sharing that there is. The slices of a chip that does not answer are taken from npu-smi's file."""
    by_id = {vnpu.id: vnpu for vnpu in smi_sharing.saved_vnpus()}
    by_id.update({vnpu.id: replace(vnpu, in_use=False) for chip in chips for vnpu in chip.vnpus})
    shared = {chip.physical_id for chip in chips if chip.is_shared}
    known = sorted(number for number in holders.vnpu_nodes() if number in by_id)
    return [
        Setting(chip, [by_id[number] for number in known if holders.chips_of([number]) == [chip]], chip in shared)
        for chip in sorted({*shared, *holders.chips_of(known)})
    ]


def _hold(chips: list[ChipSharing], is_to_be_lost: bool) -> list[Setting]:
    record = RECORD.load()
    held = {setting.physical_id: setting for setting in (*_present(chips), *record.owed)}
    held_in = "" if is_to_be_lost or record.owed else procfs.boot_id()
    if held or record.held:
        save(replace(record, held=list(held.values()), held_in=held_in))
    return list(held.values())


@changes()
def hold_sharing() -> list[int]:
    """Record the sharing before a step that may reboot the node. Return the chips whose slices could not be read."""
    held = _hold(_readable_chips(), is_to_be_lost=False)
    known = {vnpu.id for setting in held for vnpu in setting.vnpus or []}
    return holders.chips_of([number for number in holders.vnpu_nodes() if number not in known])


@changes()
def take_slices_off(question: Question) -> bool:
    """Record the sharing, and destroy the slices of the question's chips. Return whether there were any."""
    chips = _readable_chips()
    split = [chip for chip in chips if chip.vnpus and question.concerns([chip.physical_id])]
    if split:
        in_use.require_idle(question)
    used = [chip.physical_id for chip in split if any(vnpu.in_use for vnpu in chip.vnpus)]
    if used:
        raise AscendError(f"A container has a slice of {chip_names.several(used)}.", code=Code.CHIPS_BUSY)
    _hold(chips, is_to_be_lost=True)
    for chip in split:
        sharing_change.set_exactly(NpuSmi(), chip, Setting(chip.physical_id, []))
    return bool(split)


def restore(settings: list[Setting], question: Question | None) -> tuple[list[Setting], PutBack]:
    """Give the chips what they lack of these settings. Also return those that could not be given.

    With a question, a whole chip is split only if it is idle.
    """
    smi, left, problems, has_changed = NpuSmi(), [], [], False
    chips = {chip.physical_id: chip for chip in read_chips(smi)}
    for setting in settings:
        found = chips.get(setting.physical_id)
        if found and not found.lacks_any(setting):
            continue
        try:
            if found is None or found.problem:
                raise AscendError(found.problem if found else "It is gone.")
            if question and setting.vnpus and not found.vnpus:
                in_use.require_idle(replace(question, chips=[setting.physical_id]))
            has_changed = True
            sharing_change.add_missing(smi, found, setting)
        except AscendError as error:
            left.append(setting)
            if found and found.chip.is_sound:
                problems.append(f"The sharing of {chip_names.one(setting.physical_id)} is not put back. {error.detail}")
    return left, PutBack(has_changed, problems)


@changes()
def put_sharing_back(question: Question) -> PutBack:
    record = RECORD.load()
    left, done = restore(record.owed, question) if record.owed else ([], PutBack())
    if record.held:
        save(replace(record, held=left, held_in=""))
    return done


@changes()
def drop_unused_hold() -> None:
    """Forget a record that was made for a reboot which has not come. A later boot would bring back what it says."""
    record = RECORD.load()
    if record.held and not record.owed:
        save(replace(record, held=[], held_in=""))


@contextlib.contextmanager
def slices_off(question: Question) -> Iterator[None]:
    """Take the slices off for a command that the vendor's tool refuses on a split card. What is not put back stays on record."""
    try:
        take_slices_off(question)
        yield
    finally:
        with contextlib.suppress(AscendError):
            put_sharing_back(question)
