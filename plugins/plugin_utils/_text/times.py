"""Write a time as text."""

from __future__ import annotations

import time


def utc(seconds: float | None = None) -> str:
    """Return a time as our files and Kubernetes write it, by default the present."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def age(since: float) -> str:
    """Return how long ago a time is, such as "3 days"."""
    seconds = max(0, int(time.time() - since))
    for unit, length in (("days", 86400), ("hours", 3600)):
        if seconds >= 2 * length:
            return f"{seconds // length} {unit}"
    return "less than 2 minutes" if seconds < 120 else f"{seconds // 60} minutes"
