"""Wait for a file's lock with a time limit, which flock itself does not have."""

from __future__ import annotations

import contextlib
import fcntl
import time

POLL_SECONDS = 0.02


def acquire(descriptor: int, seconds: float, shared: bool = False) -> bool:
    """Lock the open file, and return False if that takes longer than `seconds`. Closing the file releases the lock."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
            return True
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
