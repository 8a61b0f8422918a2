"""Swap two files or folders in one step, which rename cannot."""

from __future__ import annotations

import ctypes
import os

AT_WORKING_DIRECTORY, RENAME_EXCHANGE = -100, 2


def exchange(one: str, other: str) -> bool:
    """Swap the two paths atomically. Return False if this system cannot."""
    call = getattr(ctypes.CDLL(None), "renameat2", None)
    here = AT_WORKING_DIRECTORY
    return call is not None and not call(here, os.fsencode(one), here, os.fsencode(other), RENAME_EXCHANGE)
