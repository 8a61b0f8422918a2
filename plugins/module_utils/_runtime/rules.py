"""The rules by which ascend-docker-runtime refuses to start a container, applied beforehand.

Its own refusals never reach a Pod's events, so they are hard to trace afterwards.
"""

from __future__ import annotations

import os
import re
import shutil
import stat
import sys
from dataclasses import dataclass

from .._base import versions
from .._system import process

PLAIN_PATH = re.compile(r"/[A-Za-z0-9._/~-]*")
MAX_MOUNTED_FILE = 150 << 20
LINKS_PASS_FROM = "26.0.1"
LOAD_DCMI = (
    "import ctypes; ctypes.CDLL('libdcmi.so');"
    "print(next(line.split(None, 5)[5] for line in open('/proc/self/maps') if 'libdcmi' in line))"
)


@dataclass(frozen=True)
class Violation:
    detail: str
    fix: str
    # The first runtime version that accepts it.
    passes_from: str = ""
    path: str = ""

    def applies_to(self, version: str) -> bool:
        return not (self.passes_from and version and versions.at_least(version, self.passes_from))


def _with_parents(path: str) -> list[str]:
    """List the parts of the path that exist, from / down."""
    parents = [] if path == "/" else _with_parents(os.path.dirname(path))
    return parents + ([path] if os.path.lexists(path) else [])


def _link_or_writable(part: str, why: str) -> list[Violation]:
    mode = os.lstat(part).st_mode
    if stat.S_ISLNK(mode):
        return [_refused(part, "is a symlink", why, "Use a copy or a bind mount in its place.")]
    if mode & 0o022:
        return [_refused(part, "is writable by group or others", why, f"chmod go-w {part}")]
    return []


def _refused(path: str, fault: str, why: str, fix: str) -> Violation:
    return Violation(f"{path} {fault}, which the runtime refuses {why}.", fix, path=path)


def of_trusted(path: str, what: str) -> list[Violation]:
    """Check a file that the runtime runs or reads, and each folder above it."""
    found = []
    why = f"on the way to {what}"
    for part in _with_parents(path):
        status = os.lstat(part)
        found += _link_or_writable(part, why)
        if status.st_uid:
            found.append(_refused(part, f"is owned by uid {status.st_uid}", why, f"chown root {part}"))
        if status.st_mode & (stat.S_ISUID | stat.S_ISGID):
            found.append(_refused(part, "is setuid or setgid", why, f"chmod ug-s {part}"))
    return found


def of_mounted(path: str) -> list[Violation]:
    """Check an entry of the mount list, and all that is in it. The runtime skips one that does not exist."""
    found = [violation for part in _with_parents(path) for violation in _link_or_writable(part, "for what it mounts")]
    for folder, folders, files in os.walk(path):
        for inside in (os.path.join(folder, name) for name in folders + files):
            try:
                status = os.lstat(inside)
            except FileNotFoundError:
                # Running jobs make and delete files in some of these folders.
                continue
            fix = f"Move it out of {path}, or put a plainly named copy in its place."
            if stat.S_ISLNK(status.st_mode):
                since = LINKS_PASS_FROM if status.st_uid == 0 else ""
                found.append(
                    Violation(
                        f"{inside} is a symlink inside a mounted folder, which this runtime refuses.",
                        fix,
                        since,
                        path=inside,
                    )
                )
            elif stat.S_ISREG(status.st_mode) and not PLAIN_PATH.fullmatch(inside):
                found.append(
                    Violation(
                        f"{inside} has a character that the runtime refuses in a mounted folder.", fix, path=inside
                    )
                )
            elif status.st_size > MAX_MOUNTED_FILE:
                found.append(
                    Violation(
                        f"{inside} is over 150 MB, which the runtime refuses in a mounted folder.", fix, path=inside
                    )
                )
    return found


def of_runc(search_path: str) -> list[Violation]:
    """Check the runc that the runtime finds on this PATH."""
    runc = shutil.which("docker-runc", path=search_path) or shutil.which("runc", path=search_path)
    if not runc:
        return [
            Violation(
                f"runc is not on containerd's PATH ({search_path}), the only place where the runtime looks.",
                "Link it into /usr/local/sbin.",
            )
        ]
    return of_trusted(os.path.realpath(runc), "runc")


def of_libdcmi(library_path: str) -> list[Violation]:
    """Check that libdcmi.so loads as the runtime loads it: by its bare name, in containerd's environment."""
    done = process.run([sys.executable, "-I", "-S", "-c", LOAD_DCMI], 30, {"LD_LIBRARY_PATH": library_path})
    if done.status:
        return [
            Violation(
                f"The loader cannot load libdcmi.so, so no Pod with a chip can start ({process.tail(done.stderr, 1)}).",
                "List the driver's lib64/common and lib64/driver in /etc/ld.so.conf.d and run ldconfig; they must not be on a noexec mount.",
            )
        ]
    return of_trusted(done.stdout.strip().splitlines()[-1], "libdcmi.so")
