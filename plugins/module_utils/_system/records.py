"""Our records on a node. They tell our changes from other people's, so each is written before the change it describes."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Generic, Iterator, TypeVar

from .._base import wire
from .._base.errors import AscendError
from . import files

FORMAT = 1
# Only containerd_handler is of use without root, to edit a file for an image.
FOLDER = "/var/lib/npuops/ascend" if os.geteuid() == 0 else os.path.expanduser("~/.local/state/npuops/ascend")
PACKAGES = f"{FOLDER}/packages"


T = TypeVar("T")


class Record(Generic[T]):
    """One JSON file in FOLDER, which holds a dataclass."""

    def __init__(self, name: str, kind: type[T]) -> None:
        self.name = name
        self.kind = kind

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.name}.json"

    def find(self) -> T | None:
        """Return the stored record, or None if there is no file."""
        content = files.read_bytes(self.path)
        if content is None:
            return None
        try:
            stored = json.loads(content)
            if stored["format"] != FORMAT:
                raise AscendError(
                    f"{self.path} has format {stored['format']}; this release reads {FORMAT}.", "Update the collection."
                )
            return wire.load(self.kind, stored)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise AscendError(
                f"{self.path} is damaged.",
                "Restore it, or delete it and run again. What it describes is then no longer ours, except for a precompiled driver.",
            ) from error

    def load(self) -> T:
        """Return the stored record. Without a file, every field has its default."""
        return self.find() or self.kind()

    def save(self, record: T | None) -> None:
        """Write the record, or delete its file if it is None."""
        if record is None:
            files.remove(self.path)
        else:
            # A copy of containerd's config may hold registry passwords.
            files.write(self.path, json.dumps({"format": FORMAT, **wire.dump(record)}, indent=1).encode(), 0o600)

    @contextlib.contextmanager
    def edited(self) -> Iterator[T]:
        """Yield the record, and save it when the block ends without an error."""
        record = self.load()
        yield record
        self.save(record)


def names() -> list[str]:
    return [name[: -len(".json")] for name in files.list_folder(FOLDER) if name.endswith(".json")]


def remove_empty_folders() -> None:
    files.remove_if_empty(PACKAGES, FOLDER, os.path.dirname(FOLDER))
