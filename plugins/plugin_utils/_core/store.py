"""Share values between the tasks of one run.

They are kept in Ansible's private folder for the run and not in variables: text from nodes never meets the templating
engine, a fact cache cannot bring back a stale inspection, and the bastion's memory does not grow with the fleet.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError, Problem

T = TypeVar("T")


class RunStore:
    """The folder that holds one run's slots and locks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)

    @property
    def run_id(self) -> str:
        return hashlib.sha256(f"{os.uname().nodename}{self.folder}".encode()).hexdigest()[:10]


@contextlib.contextmanager
def locked_folder(folder: str | Path) -> Iterator[None]:
    """Lock a folder against other processes, also those of other runs. It guards files that are replaced, and so cannot be locked."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class Lock:
    """A lock for each key, shared by Ansible's workers."""

    def __init__(self, name: str) -> None:
        self.name = name

    def path(self, store: RunStore, key: str, suffix: str) -> Path:
        readable = re.sub(r"[^A-Za-z0-9-]", "_", key)[-40:]
        digest = hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:16]
        return store.folder / f"{self.name}-{readable}-{digest}.{suffix}"

    @contextlib.contextmanager
    def held(self, store: RunStore, key: str = "") -> Iterator[None]:
        with self.path(store, key, "lock").open("w") as handle:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield


class Slot(Lock, Generic[T]):
    """One typed value for each key. The file that declares a slot is its only writer, and says how long it lasts."""

    def __init__(self, name: str, kind: type[T]) -> None:
        super().__init__(name)
        self.kind = kind

    def get(self, store: RunStore, key: str = "") -> T | None:
        try:
            return wire.load(self.kind, json.loads(self.path(store, key, "json").read_text()))
        except FileNotFoundError:
            return None

    def require(self, store: RunStore, key: str = "") -> T:
        """Return the value, or raise if no earlier task has stored it."""
        found = self.get(store, key)
        if found is None:
            raise AscendError(
                f"This task needs the {self.name} that an earlier task makes.",
                "Run the playbook or the role from its start, without --start-at-task.",
            )
        return found

    def put(self, store: RunStore, value: T, key: str = "") -> None:
        scratch = self.path(store, key, str(os.getpid()))
        scratch.write_text(json.dumps(wire.dump(value)))
        scratch.replace(self.path(store, key, "json"))

    def forget(self, store: RunStore, key: str = "") -> None:
        self.path(store, key, "json").unlink(missing_ok=True)

    def once(self, store: RunStore, key: str, work: Callable[[], T]) -> T:
        """Do `work` for the first host that asks. The others get its result, or its error."""
        failure = Slot(f"{self.name}-error", Problem)
        with self.held(store, key):
            if problem := failure.get(store, key):
                raise problem.as_error()
            if (found := self.get(store, key)) is not None:
                return found
            try:
                made = work()
            except AscendError as error:
                failure.put(store, error.as_problem(), key)
                raise
            self.put(store, made, key)
            return made
