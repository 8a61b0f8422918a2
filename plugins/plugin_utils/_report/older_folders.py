"""Read what release 0.2.0 has left in the report folder. Its only record of the fabric is the last run's fabric.json."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from ...module_utils._base import commands
from .._report_folder.folder import ReportFolder
from .fabric_verdict import FabricVerdict, KnownSuspect


@dataclass(frozen=True)
class Unknown:
    node: str


@dataclass(frozen=True)
class FabricAnswer:
    time: str
    proved: int
    suspects: list[KnownSuspect]
    unknown: list[Unknown]

    def __post_init__(self) -> None:
        # The folder reports a ValueError during the load as a damaged file.
        _seconds(self.time)


def _seconds(time: str) -> int:
    return int(datetime.strptime(time, "%Y-%m-%dT%H:%M:%S%z").timestamp())


def fabric_verdict(folder: ReportFolder) -> FabricVerdict | None:
    """Return None if fabric has never run. A file that cannot be read proves nothing, and is left in the folder's `errors`."""
    with folder.collecting_errors():
        answer = folder.load("fabric.json", FabricAnswer, f"Then run {commands.playbook('fabric')} on the whole fleet.")
        if answer is None:
            return None
        unproved = sorted({entry.node for entry in answer.unknown})
        return FabricVerdict(_seconds(answer.time), answer.proved > 0, answer.suspects, unproved)
    return FabricVerdict()
