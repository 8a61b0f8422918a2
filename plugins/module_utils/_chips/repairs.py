"""The operations of repair. Each attempt is recorded by the node itself, so a killed bastion loses none."""

from __future__ import annotations

import time
from dataclasses import replace

from .._base.errors import AscendError, Code
from .._base.operation import changes, reads
from .._system import procfs
from .._vendor import reset_trace
from . import reset
from .in_use import Question
from .repair_record import MOST_KEPT, REPAIRS, Attempt
from .reset import ResetDone, ResetPlan


@reads()
def recent_attempts(days: int) -> list[Attempt]:
    return [attempt for attempt in REPAIRS.load().attempts if attempt.time > time.time() - days * 86400]


@reads()
def pci_inodes() -> dict[str, int]:
    """Return, by PCI address, a number that changes with each reset. The driver is not asked."""
    return reset_trace.function_inodes()


@changes()
def record_attempts(attempts: list[Attempt]) -> None:
    with REPAIRS.edited() as record:
        stamped = [replace(attempt, time=time.time(), boot_id=procfs.boot_id()) for attempt in attempts]
        record.attempts = [*record.attempts, *stamped][-MOST_KEPT:]


@changes()
def record_cures(still_bad: list[int | None]) -> None:
    """Mark the attempts on all chips as cures, but for those on the chips that are still bad."""
    if REPAIRS.find():
        with REPAIRS.edited() as record:
            record.attempts = [
                attempt if attempt.chip in still_bad else replace(attempt, has_cured=True)
                for attempt in record.attempts
            ]


@changes()
def reset_and_record(planned: ResetPlan, attempts: list[Attempt], seconds: int, question: Question) -> ResetDone:
    """Reset a chip, and record the attempt. `attempts` has one for each bad chip that may go down."""
    chip, before = reset.require_planned_scope(planned), REPAIRS.find()

    def record(done: list[Attempt]) -> None:
        REPAIRS.save(before)
        record_attempts(done)

    named = [attempt for attempt in attempts if attempt.chip == planned.chip]
    # Written first, since a reset can take the whole machine down.
    record([replace(attempt, is_unconfirmed=True) for attempt in named])
    try:
        result = reset.carry_out(planned, chip, seconds, question)
    except AscendError as error:
        if error.code == Code.CHIPS_BUSY:
            record([])
        elif error.code != Code.RESET_UNCONFIRMED:
            record([replace(attempt, error=error.detail) for attempt in named])
        raise
    record([attempt for attempt in attempts if attempt.chip in result.chips])
    return result
