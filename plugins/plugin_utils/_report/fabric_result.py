"""What the last `fabric` run left in the report folder."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True)
class FabricSuspect:
    # Each is empty where the suspect is wider, such as a whole switch.
    node: str
    physical_id: str
    switch: str
    cause: str


@dataclass(frozen=True)
class FabricResult:
    status: str
    time: datetime
    suspects: list[FabricSuspect]


def read(folder: Path) -> FabricResult | None:
    """None if there is none that can be read. It only adds to the report."""
    try:
        data = json.loads((folder / "fabric.json").read_bytes())
        suspects = [
            FabricSuspect(
                *("" if entry[key] is None else str(entry[key]) for key in ("node", "physical_id", "switch", "cause"))
            )
            for entry in data["suspects"]
        ]
        return FabricResult(data["status"], datetime.strptime(data["time"], "%Y-%m-%dT%H:%M:%S%z"), suspects)
    except (OSError, ValueError, KeyError, TypeError):
        return None
