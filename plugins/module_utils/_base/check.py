"""The result of one check, which is one line of a report. To add one, see "Adding a check" in docs/architecture.md."""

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
        """Return True if the check fails the node. A warning or a skipped check does not."""
        return self.status in (FAIL, UNKNOWN)


def overall(checks: Iterable[Check]) -> Status:
    """Combine checks into one status. The result is unknown if any check is, or if none has passed."""
    statuses = {check.status for check in checks}
    if FAIL in statuses:
        return FAIL
    if UNKNOWN in statuses or PASS not in statuses:
        return UNKNOWN
    return PASS
