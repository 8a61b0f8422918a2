"""The one way to read and write the report folder, which several users and processes may share at the same time."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError, Code, Impact
from ...module_utils._system import flock
from .._core.host import Host
from . import awx, file_access, shapes
from .file_access import Readers

T = TypeVar("T")
FORMAT = 1
# A run holds the lock for seconds. One that was suspended meanwhile must not stop all others for ever.
LOCK_SECONDS = 120


class FolderError(AscendError):
    """A file of the report folder cannot be read or written. The message names its path."""

    code = Code.REPORT_FOLDER

    def __init__(self, detail: str, fix: str) -> None:
        super().__init__(detail, fix, impact=Impact.UNKNOWN)


class ReportFolder:
    """The report folder. Each write takes its lock. To read a file and write it back, do both inside `locked`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        # What `collecting_errors` has caught.
        self.errors: list[FolderError] = []
        # Files that could not be read, and that the run has done without. They stop nothing from being saved.
        self.unread: list[FolderError] = []
        self._is_locked = False

    @classmethod
    def of(cls, host: Host) -> ReportFolder:
        return cls(host.settings.ascend_report_dir)

    def path_of(self, name: str) -> str:
        return os.path.join(self.path, name)

    @contextlib.contextmanager
    def _as_folder_error(self, verb: str, path: str) -> Iterator[None]:
        """Turn an OSError into a FolderError that names the path."""
        try:
            yield
        except OSError as error:
            fix = "Fix that, or set ascend_report_dir to another folder."
            if isinstance(error, PermissionError):
                fix = f"Give your account access to {self.path} (docs/monitoring.md shows how to share it), or set ascend_report_dir."
            raise FolderError(f"Cannot {verb} {path} on the bastion: {error.strerror}.", fix) from error

    @contextlib.contextmanager
    def collecting_errors(self) -> Iterator[None]:
        """Keep an error of this block in `errors`, so that the run can still do its work and print its summary."""
        try:
            yield
        except FolderError as error:
            self.errors.append(error)

    def _wait_for_lock(self, descriptor: int) -> None:
        if not flock.acquire(descriptor, LOCK_SECONDS):
            raise FolderError(
                f"Another process has kept {self.path} on the bastion locked for {LOCK_SECONDS} s.",
                "Find it with lslocks. If it is a suspended playbook, resume it or end it.",
            )

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep all other writers out. The lock is on the folder itself, so no user owns a file that another needs."""
        if self._is_locked:
            yield
            return
        with contextlib.ExitStack() as stack:
            with self._as_folder_error("write to", self.path):
                os.makedirs(self.path, exist_ok=True)
                descriptor = os.open(self.path, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                self._wait_for_lock(descriptor)
            self._is_locked = True
            try:
                yield
            finally:
                self._is_locked = False

    def require_lasting(self) -> None:
        """Raise if the folder will be gone when the run has ended."""
        if awx.discards(self.path):
            raise FolderError(
                f"AWX discards {self.path} when the job ends.",
                "Mount a persistent volume in the job's container, and set ascend_report_dir to a folder on it.",
            )

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path_of(name))

    def names_in(self, subfolder: str) -> list[str]:
        with self._as_folder_error("read", self.path_of(subfolder)):
            return sorted(os.listdir(self.path_of(subfolder)))

    def write(self, name: str, content: bytes, readers: Readers = Readers.BY_UMASK) -> None:
        """Replace a file in one step. `name` may start with one subfolder."""
        path = self.path_of(name)
        with self.locked(), self._as_folder_error("write", path):
            if os.path.dirname(name):
                file_access.make_subfolder(os.path.dirname(path))
            file_access.write(path, content, readers)

    def remove(self, name: str) -> None:
        path = self.path_of(name)
        with self.locked(), self._as_folder_error("delete", path), contextlib.suppress(FileNotFoundError):
            os.unlink(path)

    def _damaged(self, name: str, then: str) -> FolderError:
        return FolderError(f"{self.path_of(name)} is damaged.", f"Move it away. {then}")

    def read_any_json(self, name: str, then: str = "") -> Any:
        """Return a file's JSON, or None if there is no file. `then` says how to get a new one."""
        with self._as_folder_error("read", self.path_of(name)):
            try:
                with open(self.path_of(name), "rb") as source:
                    data = json.load(source)
            except (FileNotFoundError, NotADirectoryError):
                return None
            except (ValueError, RecursionError) as error:
                raise self._damaged(name, then) from error
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            raise FolderError(
                f"{self.path_of(name)} has format {str(data['format'])[:20]}; this release reads {FORMAT}.",
                "Use the release that wrote it, or move it away.",
            )
        return data

    def read_json(self, name: str, kind: Any, then: str, convert: Callable[[Any], Any] | None = None) -> Any:
        """Return a file's JSON, which has that type, or None if there is no file."""
        data = self.read_any_json(name, then)
        if data is None and not os.path.exists(self.path_of(name)):
            return None
        if convert:
            try:
                data = convert(data)
            except (KeyError, TypeError, ValueError) as error:
                raise self._damaged(name, then) from error
        if not shapes.fits(kind, data):
            raise self._damaged(name, then)
        return data

    def load(self, name: str, kind: type[T], then: str, convert: Callable[[Any], Any] | None = None) -> T | None:
        """Return the dataclass that `store` has written, or None if there is no file. `convert` reads an older format."""
        data = self.read_json(name, kind, then, convert)
        if data is None:
            return None
        if "format" not in data:
            raise self._damaged(name, then)
        try:
            return wire.load(kind, data)
        except (ValueError, TypeError) as error:
            raise self._damaged(name, then) from error

    def store(self, name: str, value: Any, indent: int | None = 1) -> None:
        """Write a dataclass that later runs, also those of other users, will load and update."""
        self.write(name, json.dumps({"format": FORMAT, **wire.dump(value)}, indent=indent).encode(), Readers.WRITERS)
