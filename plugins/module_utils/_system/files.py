"""Read and write a node's files. A write is atomic, and keeps the owner, mode and label of what it replaces."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import stat
from typing import Iterator


def read_text(path: str) -> str:
    """Return the file's text, or the empty string if it cannot be read."""
    try:
        with open(path, encoding="utf-8", errors="replace", newline="") as source:
            return source.read()
    except OSError:
        return ""


def read_bytes(path: str) -> bytes | None:
    """Return the file's content, or None if it does not exist."""
    try:
        with open(path, "rb") as source:
            return source.read()
    except FileNotFoundError:
        return None


def list_folder(path: str) -> list[str]:
    """Return the sorted names in a folder, or none if it cannot be read."""
    try:
        return sorted(os.listdir(path))
    except OSError:
        return []


def key_values(text: str) -> dict[str, str]:
    """Parse `key=value` lines. Comments and the quotes around a value are dropped."""
    pairs = (line.split("=", 1) for line in text.splitlines() if "=" in line and not line.lstrip().startswith("#"))
    return {key.strip(): value.strip().strip('"') for key, value in pairs}


def sha256(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as source:
        for block in iter(lambda: source.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


def digest_of(content: bytes | None) -> str:
    return "absent" if content is None else hashlib.sha256(content).hexdigest()


def make_folder(path: str, mode: int = 0o755) -> None:
    """Create a folder and its parents.

    The mode does not depend on the umask, because the runtime refuses a folder that others can write to.
    """
    if not os.path.isdir(path):
        make_folder(os.path.dirname(path))
        with contextlib.suppress(FileExistsError):
            os.mkdir(path, mode)
            os.chmod(path, mode)


def scratch_name(path: str) -> str:
    """Return the temporary name beside a file.

    It is always the same, so the next run replaces what a killed one left.
    """
    return os.path.join(os.path.dirname(path), f".{os.path.basename(path)}.npuops-new")


def sync(path: str) -> None:
    """Make a file's content, or a folder's names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def replacing(path: str, content: bytes, mode: int) -> Iterator[int]:
    """Write the content beside the file, and put it in the file's place at the end of the block.

    The block gets the new file's descriptor, to set its owner and mode. The caller must hold a lock against other
    writers of this file. An error names the file, which that of a full disk would not.
    """
    scratch = scratch_name(path)
    try:
        remove(scratch)
        with os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as output:
            output.write(content)
            output.flush()
            yield output.fileno()
            os.fsync(output.fileno())
        os.replace(scratch, path)
        sync(os.path.dirname(path))
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
    finally:
        with contextlib.suppress(OSError):
            remove(scratch)


def write(path: str, content: bytes, mode: int = 0o644) -> None:
    """Replace a file atomically. `mode` applies only to a new file, and a symlink is written through."""
    path = os.path.realpath(path)
    make_folder(os.path.dirname(path))
    with replacing(path, content, 0o600) as new:
        if os.path.exists(path):
            found = os.stat(path)
            os.chown(new, found.st_uid, found.st_gid)
            os.chmod(new, stat.S_IMODE(found.st_mode))
            copy_extended_attributes(path, new)
        else:
            os.chmod(new, mode)


def copy_extended_attributes(source: str, target: int) -> None:
    """Copy the SELinux label and the ACL, as far as that is allowed."""
    with contextlib.suppress(OSError):
        for name in os.listxattr(source):
            os.setxattr(target, name, os.getxattr(source, name))


def write_if_different(path: str, text: str, mode: int = 0o644) -> bool:
    """Write the file unless it has this text already. Return True if it was written."""
    if read_bytes(path) == text.encode():
        return False
    write(path, text.encode(), mode)
    return True


def remove(path: str) -> None:
    """Delete a file, a symlink or a whole folder, if it exists."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def remove_if_empty(*folders: str) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def nearest_existing(path: str) -> str:
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def free_mb(path: str) -> int:
    return shutil.disk_usage(nearest_existing(path)).free >> 20


def is_read_only(path: str) -> bool:
    return bool(os.statvfs(nearest_existing(path)).f_flag & os.ST_RDONLY)
