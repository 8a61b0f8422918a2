"""Put the evidence archive in a place that outlasts the run."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass

from ..._core.host import Host
from ..._report_folder import awx
from ..._report_folder.file_access import Readers
from ..._report_folder.folder import FolderError, ReportFolder


@dataclass(frozen=True)
class Saved:
    # None in check mode, and if it could not be saved.
    path: str | None
    # Why it is not in the report folder, and what to do about that.
    error: FolderError | None = None


def _in_temporary_folder(name: str, content: bytes) -> str | None:
    try:
        folder = ReportFolder(tempfile.mkdtemp(prefix="ascend-evidence-"))
        folder.write(name, content, Readers.OWNER)
    except (OSError, FolderError):
        return None
    return folder.path_of(name)


def save(host: Host, name: str, content: bytes) -> Saved:
    """Write it in the report folder, or else in a temporary one, so that a full folder does not hold up a repair."""
    folder = ReportFolder.of(host)
    try:
        folder.require_lasting()
    except FolderError as error:
        return Saved(None, error)
    if host.check_mode:
        return Saved(None)
    try:
        folder.write(name, content, Readers.OWNER)
    except FolderError as error:
        return Saved(None if awx.is_job() else _in_temporary_folder(name, content), error)
    return Saved(folder.path_of(name))
