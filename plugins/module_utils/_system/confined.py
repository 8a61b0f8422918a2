"""Read a file of a container from the host. Its links must not lead to the host's files, and it must not make us wait."""

from __future__ import annotations

import contextlib
import os
import stat

MOST_LINKS = 40
# Linux's value on x86-64 and Arm. A Python that was built for an old glibc, such as conda's 3.7, lacks os.O_PATH.
O_PATH = 0o10000000


def _open_below(root: int, path: str, opened: contextlib.ExitStack) -> int | None:
    """Follow the path as the container would, and return a descriptor that only names what it leads to."""
    trail, rest, links = [root], path.split("/"), 0
    while rest:
        name = rest.pop(0)
        if name == "..":
            trail = trail[:-1] or [root]
        elif name not in ("", "."):
            found = os.open(name, O_PATH | os.O_NOFOLLOW, dir_fd=trail[-1])
            opened.callback(os.close, found)
            if not stat.S_ISLNK(os.fstat(found).st_mode):
                trail.append(found)
                continue
            target, links = os.readlink(name, dir_fd=trail[-1]), links + 1
            if links > MOST_LINKS:
                return None
            trail = [root] if target.startswith("/") else trail
            rest = target.split("/") + rest
    return trail[-1]


def read_text(root: str, path: str, most: int) -> str:
    """Return the first `most` characters of a regular file below `root`, or the empty string."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
        top = os.open(root, O_PATH)
        opened.callback(os.close, top)
        found = _open_below(top, path, opened)
        if found is not None and stat.S_ISREG(os.fstat(found).st_mode):
            with open(f"/proc/self/fd/{found}", encoding="utf-8", errors="replace") as source:
                return source.read(most)
    return ""
