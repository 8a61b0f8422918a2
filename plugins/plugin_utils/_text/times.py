"""Write a time as text."""

from __future__ import annotations

import time


def utc(seconds: float | None = None) -> str:
    """Return a time as our files and Kubernetes write it, by default the present."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
