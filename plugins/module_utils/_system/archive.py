"""Unpack tar archives that we do not trust."""

from __future__ import annotations

import contextlib
import errno
import io
import itertools
import os
import posixpath
import shutil
import tarfile
import zlib
from typing import IO, Iterator

from .._base.errors import AscendError
from . import files

MAX_BYTES = 8 << 30
MAX_MEMBERS = 100000
MAX_LINK_HOPS = 40
# What the file system answers when an archive's members contradict one another.
CONTRADICTIONS = (errno.ENOENT, errno.ENOTDIR, errno.ENOTEMPTY, errno.EEXIST, errno.ELOOP, errno.EPERM)
COPY_AGAIN = "Copy the file to the packages folder again."


@contextlib.contextmanager
def opened(stream: IO[bytes], label: str) -> Iterator[tarfile.TarFile]:
    """Open a tar stream, and turn its errors into an AscendError that names `label`."""
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as archive:
            yield archive
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise AscendError(f"{label} is corrupt: {error}.", COPY_AGAIN) from error


def members(archive: tarfile.TarFile, label: str, confined: bool = True) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """Yield each member with its normalized name.

    If `confined`, refuse one that could reach outside the target folder.
    """
    size = 0
    links: dict[str, str] = {}
    for count, member in enumerate(archive):
        size += member.size
        if size > MAX_BYTES or count >= MAX_MEMBERS:
            raise AscendError(f"{label} holds more than {MAX_BYTES >> 30} GiB or {MAX_MEMBERS} files.", COPY_AGAIN)
        name = posixpath.normpath(member.name)
        if confined and not _is_safe(name, member, links):
            raise AscendError(
                f"{label} holds {member.name!r}, which is a special file or could reach outside the target folder.",
                "Do not use this file; get the package from its source again.",
            )
        if name != ".":
            yield name, member


def _points_outside(path: str) -> bool:
    return path.startswith("/") or path.split("/")[0] == ".."


def _real_name(name: str, links: dict[str, str]) -> str:
    """Return where a member lands, once the symlinks among its folders are followed."""
    for _hop in range(MAX_LINK_HOPS):
        parts = name.split("/")
        end = next((end for end in range(1, len(parts)) if "/".join(parts[:end]) in links), 0)
        if not end:
            break
        name = posixpath.normpath(posixpath.join(*parts[: end - 1], links["/".join(parts[:end])], *parts[end:]))
    return name


def _is_safe(name: str, member: tarfile.TarInfo, links: dict[str, str]) -> bool:
    """Return True if the member stays inside the target folder.

    `links` has the target of each symlink so far, none of which leads outside. This function updates it.
    """
    name = _real_name(name, links)
    text = member.linkname if member.issym() else None
    if member.islnk():
        source = _real_name(posixpath.normpath(member.linkname), links)
        if _points_outside(source):
            return False
        # A hard link to a symlink is that symlink again, in another folder.
        text = links.get(source)
    if _points_outside(name) or member.isdev():
        return False
    links.pop(name, None)
    if text is None:
        return True
    links[name] = text
    # `..` may only lead, where it climbs real folders: after a link's name it could climb anywhere.
    is_plain = ".." not in itertools.dropwhile(lambda part: part in ("", ".", ".."), text.split("/"))
    return (
        is_plain
        and name != "."
        and not _points_outside(posixpath.normpath(posixpath.join(posixpath.dirname(name), text)))
    )


def content(archive: tarfile.TarFile, member: tarfile.TarInfo, most: int) -> bytes:
    """Return at most `most` bytes of a member, or none if it is not a regular file."""
    source = archive.extractfile(member) if member.isfile() else None
    return source.read(most) if source else b""


def _clear(path: str) -> None:
    """Make room for a member that has the name of an earlier one. A folder that has files in it raises an error."""
    if os.path.isdir(path) and not os.path.islink(path):
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)


def _place(archive: tarfile.TarFile, member: tarfile.TarInfo, path: str, target: str) -> None:
    files.make_folder(os.path.dirname(path))
    if member.isdir():
        if os.path.islink(path) or not os.path.isdir(path):
            _clear(path)
            files.make_folder(path)
    elif member.islnk():
        source = os.path.join(target, posixpath.normpath(member.linkname))
        # The vendor's makeself packs some files twice, the second time as a hard link to themselves.
        if not (os.path.lexists(path) and os.path.samestat(os.lstat(source), os.lstat(path))):
            _clear(path)
            os.link(source, path, follow_symlinks=False)
    elif member.issym():
        _clear(path)
        os.symlink(member.linkname, path)
    else:
        _clear(path)
        with open(path, "xb") as output:
            shutil.copyfileobj(archive.extractfile(member) or io.BytesIO(), output)
        os.chmod(path, 0o755 if member.mode & 0o100 else 0o644)


def unpack(stream: IO[bytes], label: str, target: str) -> None:
    """Unpack into `target`. The files belong to this user, and only it may write them."""
    files.make_folder(target)
    with opened(stream, label) as archive:
        for name, member in members(archive, label):
            try:
                _place(archive, member, os.path.join(target, name), target)
            except OSError as error:
                if error.errno not in CONTRADICTIONS:
                    raise
                raise AscendError(
                    f"{label} is corrupt: {member.name!r} cannot be unpacked ({error.strerror}).", COPY_AGAIN
                ) from error
