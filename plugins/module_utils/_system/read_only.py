"""Run a function, and the programs that it starts, with one file read-only for them alone."""

from __future__ import annotations

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, TypeVar

T = TypeVar("T")
CLONE_NEWNS = 0x20000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SLAVE = 0x1, 0x20, 0x1000, 0x4000, 0x80000
# nosuid, nodev and noexec, which statvfs and mount number alike.
KEPT_FLAGS = 0x2 | 0x4 | 0x8


class CannotProtect(Exception):
    """This process may not make a mount namespace, or a mount in it."""


def _check(status: int) -> None:
    if status:
        raise CannotProtect(os.strerror(ctypes.get_errno()))


def _protect(path: str) -> None:
    """Move this thread into a mount namespace of its own, in which `path` is read-only."""
    libc = ctypes.CDLL(None, use_errno=True)

    def mount(place: str, flags: int) -> None:
        _check(libc.mount(os.fsencode(place), os.fsencode(place), None, ctypes.c_ulong(flags), None))

    _check(libc.unshare(CLONE_NEWNS))
    # Without this, the mounts below would spread to the host.
    mount("/", MS_SLAVE | MS_REC)
    # The folder too, since another writer may replace the file by a rename.
    for place in filter(os.path.exists, (os.path.dirname(path), path)):
        mount(place, MS_BIND | MS_REC)
        mount(place, MS_BIND | MS_REMOUNT | MS_RDONLY | (os.statvfs(place).f_flag & KEPT_FLAGS))


def call(path: str, function: Callable[[], T]) -> T:
    """Call `function` in a thread that cannot write to `path`. The namespace ends with the thread, even after a kill."""

    def protected() -> T:
        _protect(os.path.realpath(path))
        return function()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(protected).result()
