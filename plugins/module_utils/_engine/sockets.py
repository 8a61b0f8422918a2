"""Find out whether a daemon listens on a Unix socket. A socket's file outlives its daemon, so we connect to it."""

from __future__ import annotations

import contextlib
import os
import socket
import struct

from .._base.errors import AscendError


def listener(path: str) -> int | None:
    """Return the id of the process that listens there, or None."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        try:
            connection.connect(path)
        except PermissionError as error:
            raise AscendError(f"Cannot open {path}: permission denied.", "Run this with become: true.") from error
        except OSError:
            return None
        pid: int = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        return pid


def first_served(paths: list[str]) -> str:
    """Return the first socket that answers, or the empty string. Links are resolved, since npu-exporter refuses them."""
    for path in paths:
        with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
            connection.settimeout(5)
            connection.connect(path)
            return os.path.realpath(path)
    return ""
