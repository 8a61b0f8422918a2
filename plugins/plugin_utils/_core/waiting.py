"""Wait for a condition, asking less often as time passes."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(attempt: Callable[[], T], seconds: float, longest_pause: float = 3) -> T:
    """Call `attempt` until it returns a true value or the time is up. Return its last result."""
    deadline, pause = time.monotonic() + seconds, 0.1
    while not (result := attempt()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.1, longest_pause)
    return result
