"""What repair has tried on each chip, so that no run tries the same for ever."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._system.records import Record

MOST_KEPT = 200


@dataclass(frozen=True)
class Attempt:
    # Its physical id. None for a hung npu-smi, which names no chip.
    chip: int | None
    serial: str
    codes: list[str]
    # reset, reboot or free. replace records that the card must be replaced.
    step: str
    time: float = 0
    # The boot in which it began. A reboot has taken place only if that is over.
    boot_id: str = ""
    error: str = ""
    # The chip was seen to be healthy afterwards.
    has_cured: bool = False
    # A reset of which it is not known whether it has happened. It counts neither for nor against the card.
    is_unconfirmed: bool = False


@dataclass
class Repairs:
    attempts: list[Attempt] = field(default_factory=list)


REPAIRS = Record("repairs", Repairs)
