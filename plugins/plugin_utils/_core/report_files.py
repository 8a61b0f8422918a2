"""Write the files of the report folder. Unlike a node's files, they follow the user's umask."""

from __future__ import annotations

import contextlib
import enum
import os

from ...module_utils._system import files


class Readers(enum.Enum):
    # A new file follows the umask, and one that is replaced keeps its mode.
    BY_UMASK = enum.auto()
    # For a file that another account's service reads. One that is replaced keeps its mode.
    EVERYONE = enum.auto()
    # For a file with a node's logs, also if it was open to others before.
    OWNER = enum.auto()


def _umask() -> int:
    """It can be read only by setting it."""
    mask = os.umask(0o077)
    os.umask(mask)
    return mask


def write(path: str, content: bytes, readers: Readers = Readers.BY_UMASK) -> None:
    os.makedirs(os.path.dirname(os.path.realpath(path)), exist_ok=True)
    if readers is Readers.OWNER:
        with contextlib.suppress(FileNotFoundError):
            os.chmod(path, 0o600)
    modes = {Readers.BY_UMASK: 0o666 & ~_umask(), Readers.EVERYONE: 0o644, Readers.OWNER: 0o600}
    files.write(path, content, modes[readers])
