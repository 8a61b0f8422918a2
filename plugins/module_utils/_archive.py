"""Unpack tar archives that we do not trust."""

from __future__ import annotations

import contextlib
import os
import posixpath
import shutil
import tarfile
import zlib
from typing import IO, Iterator

from . import _files
from ._errors import AscendError

MAX_BYTES = 8 << 30
MAX_MEMBERS = 100000
COPY_AGAIN = "Copy the file to the packages folder again."


@contextlib.contextmanager
def opened(stream: IO[bytes], label: str) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as archive:
            yield archive
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise AscendError(f"{label} is corrupt: {error}.", COPY_AGAIN) from error


def members(archive: tarfile.TarFile, label: str, confined: bool = True) -> Iterator[tuple[str, tarfile.TarInfo]]:
    """Each member with its clean name. If `confined`, none can reach outside the folder that it is unpacked in."""
    size = 0
    links: set[str] = set()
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
        if member.issym():
            links.add(name)
        if name != ".":
            yield name, member


def _is_safe(name: str, member: tarfile.TarInfo, links: set[str]) -> bool:
    def inside(path: str) -> bool:
        parts = path.split("/")
        through_link = any("/".join(parts[: end + 1]) in links for end in range(len(parts)))
        return not path.startswith("/") and parts[0] != ".." and not through_link

    if member.issym():
        # `..` may only lead, where it climbs real folders: after a link's name it could climb anywhere.
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), member.linkname))
        is_plain = ".." not in member.linkname.lstrip("./").split("/")
        return inside(name) and is_plain and not target.startswith(("/", "..")) and name != "."
    if member.islnk():
        return inside(name) and inside(posixpath.normpath(member.linkname))
    return inside(name) and (member.isfile() or member.isdir())


def content(archive: tarfile.TarFile, member: tarfile.TarInfo, most: int) -> bytes:
    source = archive.extractfile(member) if member.isfile() else None
    return source.read(most) if source else b""


def unpack(stream: IO[bytes], label: str, target: str) -> None:
    """Everything becomes ours, readable by all, and writable by nobody else."""
    _files.make_folder(target)
    with opened(stream, label) as archive:
        for name, member in members(archive, label):
            path = os.path.join(target, name)
            _files.make_folder(path if member.isdir() else os.path.dirname(path))
            if member.issym():
                os.symlink(member.linkname, path)
            elif member.islnk():
                shutil.copy(os.path.join(target, posixpath.normpath(member.linkname)), path)
            elif member.isfile():
                source = archive.extractfile(member)
                with open(path, "wb") as output:
                    if source:
                        shutil.copyfileobj(source, output)
                os.chmod(path, 0o755 if member.mode & 0o100 else 0o644)
