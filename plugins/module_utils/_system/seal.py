"""A seal is the checksums of the files that we copy to a node, taken once they are safely on disk.

Each is kept with a stamp: its file's size and times. A file is hashed again only if its stamp differs, so a run that
changes nothing reads none.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any, Dict, Iterable, List

from . import files

FORMAT = 1
FILE = ".npuops-seal.json"
# By file name: its SHA-256, then its stamp. An entry with no stamp is hashed each time.
Seal = Dict[str, List[Any]]


@dataclass(frozen=True)
class Integrity:
    damaged: list[str]
    # The files are intact, but had to be hashed. A new seal would save later runs that work.
    is_stale: bool


def stamp_of(path: str) -> list[int]:
    """Return the file's size, mtime and ctime. No program can set the ctime, so it shows any write."""
    found = os.stat(path)
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def make(folder: str, names: Iterable[str]) -> Seal:
    """Sync the folder to disk, and return a seal of these files."""
    paths = {name: os.path.join(folder, name) for name in names}
    for path in (*paths.values(), *(below for below, _folders, _names in os.walk(folder))):
        files.sync(path)
    return {name: [files.sha256(path), *stamp_of(path)] for name, path in paths.items()}


def verify_checksums(folder: str, seal: Seal, hash_all: bool = False) -> Integrity:
    """Compare the files with the seal. Unless `hash_all` is set, a file whose stamp is unchanged is not read."""
    damaged, is_stale = [], False
    for name, (checksum, *stamp) in seal.items():
        path = os.path.join(folder, name)
        try:
            if hash_all or stamp_of(path) != stamp:
                is_stale = True
                if files.sha256(path) != checksum:
                    damaged.append(name)
        except OSError:
            damaged.append(name)
    return Integrity(damaged, is_stale and not damaged)


def save(folder: str, seal: Seal) -> None:
    files.write(f"{folder}/{FILE}", json.dumps({"format": FORMAT, "files": seal}).encode())


def load(folder: str) -> Seal:
    """Return the folder's seal, or an empty one if it cannot be read. A seal can always be made again."""
    try:
        saved = json.loads(files.read_text(f"{folder}/{FILE}"))
        return dict(saved["files"]) if saved["format"] == FORMAT else {}
    except (ValueError, KeyError, TypeError):
        return {}
