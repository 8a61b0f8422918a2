"""Make and destroy one chip's slices, and set its switch. The caller has made sure that this harms no workload."""

from __future__ import annotations

import contextlib
import os
import stat

from .._base import chip_names
from .._base.errors import AscendError, Impact
from .._system import holders
from .._vendor import smi_sharing
from .._vendor.smi import NpuSmi
from .._vendor.smi_sharing import Vnpu
from .sharing_state import ChipSharing, Setting, read_chip


def _again(smi: NpuSmi, found: ChipSharing, setting: Setting) -> ChipSharing:
    return read_chip(smi, found.chip, found.physical_id, bool(setting.vnpus), setting.is_shared is not None)


def _give_access(physical_id: int) -> None:
    """Give the slices' device nodes the owner and the mode of their chip's."""
    with contextlib.suppress(OSError):
        own = os.stat(f"{holders.DEVICES}/davinci{physical_id}")
        for number, path in holders.vnpu_nodes().items():
            if holders.chips_of([number]) == [physical_id]:
                os.chown(path, own.st_uid, own.st_gid)
                os.chmod(path, stat.S_IMODE(own.st_mode))


def _create(smi: NpuSmi, found: ChipSharing, vnpus: list[Vnpu]) -> None:
    """The largest go first, since small ones could leave no cores that lie together. A template's name starts with its cores."""
    for vnpu in sorted(vnpus, key=lambda vnpu: vnpu.template, reverse=True):
        smi_sharing.create(smi, found.chip, vnpu)
    if vnpus:
        _give_access(found.physical_id)


def _not_as_set(now: ChipSharing) -> AscendError:
    name = chip_names.one(now.physical_id)
    detail = (
        f"npu-smi has reported success, but {name} is not as it was set. {now.problem or now.switch_problem}".strip()
    )
    return AscendError(detail, "See /var/log/nputools_LOG_ERR.log.", Impact.UNKNOWN)


def _replace_slices(smi: NpuSmi, found: ChipSharing, setting: Setting) -> None:
    """Keep the slices that are wanted. If the new ones do not fit between those, make all anew."""
    wanted = setting.vnpus or []
    unwanted = list(found.vnpus)
    for vnpu in wanted:
        same = [own for own in unwanted if own.template == vnpu.template]
        unwanted = [own for own in unwanted if own not in same[:1]]
    for vnpu in unwanted:
        smi_sharing.destroy(smi, found.chip, vnpu)
    try:
        _create(smi, found, found.lacks(wanted))
    except AscendError:
        if len(unwanted) == len(found.vnpus):
            raise
        for vnpu in _again(smi, found, setting).vnpus:
            smi_sharing.destroy(smi, found.chip, vnpu)
        _create(smi, found, wanted)


def set_exactly(smi: NpuSmi, found: ChipSharing, setting: Setting) -> ChipSharing:
    """Make the chip as the setting says, and return it as it is then."""
    if setting.is_shared is False and found.is_shared:
        smi_sharing.set_shared(smi, found.chip, False)
    if found.has_other_slices(setting):
        _replace_slices(smi, found, setting)
    if setting.is_shared and not found.is_shared:
        smi_sharing.set_shared(smi, found.chip, True)
    now = _again(smi, found, setting)
    if now.problem or now.switch_problem or now.differs(setting):
        raise _not_as_set(now)
    return now


def add_missing(smi: NpuSmi, found: ChipSharing, setting: Setting) -> None:
    """Give the chip what it lacks of the setting, and take nothing away."""
    # The driver may be replaying its own files meanwhile, so only the result counts.
    refusal = None
    try:
        if found.lacks(setting.vnpus or []) and smi_sharing.is_for_virtual_machines(smi):
            smi_sharing.set_container_mode(smi)
        _create(smi, found, found.lacks(setting.vnpus or []))
        if setting.is_shared and not found.is_shared:
            smi_sharing.set_shared(smi, found.chip, True)
    except AscendError as error:
        refusal = error
    now = _again(smi, found, setting)
    if now.lacks_any(setting):
        raise refusal or _not_as_set(now)
