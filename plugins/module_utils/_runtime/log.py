"""Why the runtime refused containers. It says so only in its own log."""

from __future__ import annotations

import contextlib
import re
import time
from dataclasses import dataclass

from .runtime_state import LOGS

LOG_TAIL = 1 << 18


@dataclass(frozen=True)
class Refusal:
    time: float
    text: str


def parse_refusals(log: str) -> list[Refusal]:
    """Return each error in the log, with its time. A refusal's last line is usually cut before the cause, so all count."""
    found = []
    for stamp, text in re.findall(
        r"(?m)^\[ERROR\]\s+(\d{4}/\d\d/\d\d \d\d:\d\d:\d\d)\S*\s+(?:.*?\.go:\d+\s+)?(.*)", log
    ):
        # From 26.1 healthy starts log this too.
        if "valid image path is empty" not in text:
            with contextlib.suppress(ValueError):
                found.append(Refusal(time.mktime(time.strptime(stamp, "%Y/%m/%d %H:%M:%S")), text.strip()))
    return found


def recent_refusals() -> list[Refusal]:
    with contextlib.suppress(OSError), open(f"{LOGS}/runtime-run.log", "rb") as log:
        log.seek(max(0, log.seek(0, 2) - LOG_TAIL))
        return parse_refusals(log.read().decode(errors="replace"))
    return []
