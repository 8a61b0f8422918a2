"""Flash the firmware of one card's MCU, with the pauses that the vendor asks for."""

from __future__ import annotations

import time

from .._base import versions
from .._base.errors import AscendError, Code, Impact
from .._base.operation import changes
from .._chips.held_sharing import take_slices_off
from .._chips.in_use import Question, require_idle
from .._system import kept_packages
from .._system.kept_packages import PackageRef
from .._vendor import mcu_command
from .._vendor.smi import NpuSmi
from .driver_state import RECORD

# How long an MCU must be left before it is flashed again: after a flash that has ended, and after one that was interrupted.
AFTER_FLASH_SECONDS, AFTER_INTERRUPTION_SECONDS = 300, 600
POLLS, POLL_SECONDS = 5, 5


def _record_flash(card: int, ended: float | None) -> None:
    with RECORD.edited() as record:
        record.mcu_flashes[str(card)] = ended


def _await_earlier_flash(card: int) -> None:
    ended = RECORD.load().mcu_flashes.get(str(card), 0)
    if ended is None:
        time.sleep(AFTER_INTERRUPTION_SECONDS)
    elif ended:
        # The node's clock may have been set back.
        time.sleep(min(AFTER_FLASH_SECONDS, max(0, ended + AFTER_FLASH_SECONDS - time.time())))


def _await_version(smi: NpuSmi, card: int, wanted: str) -> None:
    for _poll in range(POLLS):
        running = mcu_command.version(smi, card)
        if versions.same(running, wanted):
            return
        time.sleep(POLL_SECONDS)
    raise AscendError(
        f"The MCU of NPU ID {card} was flashed with {wanted}, and runs {running or 'a version that npu-smi does not tell'}.",
        "See /var/log/nputools_LOG_ERR.log. If the card is only slow, raise npu_driver_mcu_wait.",
        Impact.UNKNOWN,
    )


@changes()
def flash(card: int, package: PackageRef, version: str, quiet_seconds: int, question: Question) -> None:
    """Flash and activate the card's MCU, leave it alone for `quiet_seconds`, and confirm its version."""
    smi, path = NpuSmi(), kept_packages.keep(package)
    # On some servers two cards share an MCU.
    if versions.same(mcu_command.version(smi, card), version):
        return
    _await_earlier_flash(card)
    require_idle(question)
    # They stay off until the node is verified, since the next card may have the same MCU.
    take_slices_off(question)
    _record_flash(card, ended=None)
    try:
        mcu_command.transfer(smi, card, path)
        mcu_command.activate(smi, card)
    except AscendError as error:
        if error.code != Code.TIMED_OUT:
            _record_flash(card, time.time())
        raise
    _record_flash(card, time.time())
    time.sleep(quiet_seconds)
    _await_version(smi, card, version)
