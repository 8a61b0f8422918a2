"""Choose the owner and the mode of what is made in the report folder, so that all who may write there can go on."""

from __future__ import annotations

import contextlib
import enum
import os
import stat

from ...module_utils._system import files


class Readers(enum.Enum):
    """Who may read a file. For the first three, a file that is replaced keeps its mode."""

    BY_UMASK = enum.auto()
    # For a file that each run reads and updates: also the group, if that may write to the folder.
    WRITERS = enum.auto()
    # For a file that another account's service reads.
    EVERYONE = enum.auto()
    # For a file whose program refuses it if everyone can read it.
    GROUP = enum.auto()
    # For a file with a node's logs.
    OWNER = enum.auto()


FIXED_MODES = {Readers.GROUP: 0o640, Readers.OWNER: 0o600}


def _is_open_to(folder: os.stat_result, write_bits: int) -> bool:
    """Whether these write bits let others replace files in the folder. With the sticky bit, as on /tmp, they do not."""
    return bool(folder.st_mode & write_bits) and not folder.st_mode & stat.S_ISVTX


def _try_chown(descriptor: int, uid: int, gid: int) -> None:
    """Set the group and the owner, as far as this account may. Only root can give a file away."""
    for owners in ((-1, gid), (uid, -1)):
        with contextlib.suppress(OSError):
            os.chown(descriptor, *owners)


def _take_folders_owners(descriptor: int, folder: os.stat_result) -> None:
    """Give a new file the folder's owner and group, if it is made with sudo or in a team's folder."""
    if (os.geteuid() == 0 and folder.st_uid != 0) or _is_open_to(folder, stat.S_IWGRP):
        _try_chown(descriptor, folder.st_uid, folder.st_gid)


def write(path: str, content: bytes, readers: Readers) -> None:
    """Replace the file in one step. A symlink stays one."""
    path = os.path.realpath(path)
    folder = os.stat(os.path.dirname(path))
    old = os.stat(path) if os.path.exists(path) else None
    is_shared = readers is Readers.WRITERS and _is_open_to(folder, stat.S_IWGRP)
    # The kernel applies the umask to a new file's mode, or else the folder's default ACL.
    with files.replacing(path, content, 0o600 if old or readers in FIXED_MODES else 0o666) as new:
        mode = stat.S_IMODE((old or os.stat(new)).st_mode)
        if readers in FIXED_MODES:
            mode = FIXED_MODES[readers]
        elif old:
            files.copy_extended_attributes(path, new)
        elif readers is Readers.EVERYONE:
            mode = 0o644
        os.chmod(new, mode | stat.S_IRGRP if is_shared else mode)
        if readers is Readers.OWNER:
            return
        if old:
            _try_chown(new, old.st_uid, folder.st_gid if is_shared else old.st_gid)
        else:
            _take_folders_owners(new, folder)


def make_subfolder(path: str) -> None:
    """Make a folder in which all can write who can write in its parent."""
    parent = os.stat(os.path.dirname(path))
    with contextlib.suppress(FileExistsError):
        os.mkdir(path)
    # It may be another user's, or a symlink to a place that the user has set up.
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            _take_folders_owners(descriptor, parent)
            if _is_open_to(parent, stat.S_IWGRP | stat.S_IWOTH):
                os.chmod(descriptor, stat.S_IMODE(parent.st_mode))
        finally:
            os.close(descriptor)
