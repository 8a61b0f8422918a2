"""Open a makeself .run file without running it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from dataclasses import dataclass
from typing import IO, Iterator

from .._base.errors import AscendError
from .archive import COPY_AGAIN

MAX_HEADER = 1 << 20


@dataclass(frozen=True)
class Header:
    offset: int
    size: int
    sha256: str


def parse_header(start: bytes, label: str) -> Header:
    def find(pattern: bytes) -> bytes:
        match = re.search(pattern, start, re.MULTILINE)
        return match.group(1) if match else b""

    # Before makeself 2.4.2 the line count appears only in the command that uses it.
    lines = find(rb'^skip="([0-9]{1,6})"') or find(rb"offset=`head -n ([0-9]{1,6}) ")
    size = find(rb'^filesizes="([0-9]{1,15})"')
    pieces = start.split(b"\n", int(lines or 0))
    if not start.startswith(b"#!") or not lines or not size or len(pieces) <= int(lines):
        raise AscendError(f"{label} is corrupt or is not a makeself archive: its header cannot be read.", COPY_AGAIN)
    digest = find(rb'^SHA="([0-9a-fA-F]{64})"').decode().lower()
    if not digest.strip("0"):
        raise AscendError(f"{label} has no embedded SHA-256, so it cannot be checked.", "Use the vendor's own package.")
    return Header(len(start) - len(pieces[-1]), int(size), digest)


def verify(path: str) -> str:
    """Check the embedded SHA-256, and give that of the whole file, in one pass."""
    label = os.path.basename(path)
    with open(path, "rb") as source:
        header = parse_header(source.read(MAX_HEADER), label)
        source.seek(0)
        whole = hashlib.sha256(source.read(header.offset))
        archive = hashlib.sha256()
        remaining = header.size
        for block in iter(lambda: source.read(1 << 20), b""):
            whole.update(block)
            archive.update(block[:remaining])
            remaining = max(0, remaining - len(block))
    if remaining:
        raise AscendError(f"{label} is corrupt: it is cut short by {remaining} bytes.", COPY_AGAIN)
    if archive.hexdigest() != header.sha256:
        raise AscendError(f"{label} is corrupt: it does not match its embedded SHA-256 checksum.", COPY_AGAIN)
    return whole.hexdigest()


@contextlib.contextmanager
def payload(path: str) -> Iterator[IO[bytes]]:
    """Open the file at the start of its embedded tar archive."""
    with open(path, "rb") as source:
        source.seek(parse_header(source.read(MAX_HEADER), os.path.basename(path)).offset)
        yield source
