"""Wait for a condition, asking less often as time passes."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
FIRST_PROGRESS_SECONDS = 10.0
LONGEST_SILENCE_SECONDS = 600


def wait_until(attempt: Callable[[], T], seconds: float, longest_pause: float = 3) -> T:
    """Call `attempt` until it returns a true value or the time is up. Return its last result."""
    deadline, pause = time.monotonic() + seconds, 0.1
    while not (result := attempt()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.1, longest_pause)
    return result


def wait_with_progress(
    say: Callable[[str], None], what: str, attempt: Callable[[], T], seconds: float, longest_pause: float = 3
) -> T:
    """Wait like `wait_until`. During a long wait, say what it is for and how long is left, less often as time passes."""
    started, due = time.monotonic(), FIRST_PROGRESS_SECONDS

    def attempt_and_report() -> T:
        nonlocal due
        result, waited = attempt(), time.monotonic() - started
        if not result and due <= waited < seconds:
            say(f"waiting for {what}; at most {seconds - waited:.0f} s more")
            due = waited + min(2 * waited, LONGEST_SILENCE_SECONDS)
        return result

    return wait_until(attempt_and_report, seconds, longest_pause)
