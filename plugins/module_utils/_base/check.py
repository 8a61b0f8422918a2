"""One line of a report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable

from .str_enum import StrEnum


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"
    WARN = "warn"
    SKIPPED = "skipped"


PASS, FAIL, UNKNOWN, WARN, SKIPPED = Status.PASS, Status.FAIL, Status.UNKNOWN, Status.WARN, Status.SKIPPED


@dataclass(frozen=True)
class Check:
    id: str
    status: Status
    detail: str
    fix: str = ""

    @property
    def is_bad(self) -> bool:
        """A warning or a skipped check fails nothing."""
        return self.status in (FAIL, UNKNOWN)


def overall(checks: Iterable[Check]) -> Status:
    """Unknown is not healthy, and neither is having checked nothing."""
    statuses = {check.status for check in checks}
    if FAIL in statuses:
        return FAIL
    if UNKNOWN in statuses or PASS not in statuses:
        return UNKNOWN
    return PASS
