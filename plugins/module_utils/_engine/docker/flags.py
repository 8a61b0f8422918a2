"""Our two keys of daemon.json, as dockerd's command line can also set them."""

from __future__ import annotations

import re
from typing import Any, Dict

# The content of daemon.json, or a part of it.
Settings = Dict[str, Any]
RUNTIMES, DEFAULT = "runtimes", "default-runtime"


def from_flags(text: str) -> Settings:
    """Return what a command line sets of our two keys. Docker refuses a file that has the same key."""
    found: Settings = {}
    for name, path in re.findall(r"--add-runtime[= ]+[\"']?([^=\s]+)=([^\s\"']+)", text):
        found.setdefault(RUNTIMES, {})[name] = {"path": path}
    for name in re.findall(r"--default-runtime[= ]+[\"']?([^\s\"']+)", text):
        found[DEFAULT] = name
    return found
