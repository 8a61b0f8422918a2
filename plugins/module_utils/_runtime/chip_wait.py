"""The unit that holds Docker back at boot until the chips have started.

Docker tries a container with a restart policy only once at boot. If its chips are not ready then, it stays down.
"""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from .._base.operation import changes
from .._engine.choice import ENGINES
from .._system import boot_unit, files, records, systemd
from .._system.records import Record

PROGRAM = f"{records.FOLDER}/chip_wait"
# For the program's last look at the chips, whose tools may hang.
GRACE_SECONDS = 60


@dataclass(frozen=True)
class ChipWaitRecord:
    # The checksum of the program that we wrote.
    program: str = ""


RECORD = Record("chip-wait", ChipWaitRecord)


@dataclass(frozen=True)
class ChipWaitState:
    # Why the next boot would not wait; empty if it would, whichever release wrote the program.
    problem: str = ""
    program: str = ""
    seconds: int | None = None


def _engine_units() -> list[str]:
    return [unit for engine in ENGINES for unit in engine.boot_units()]


def _read_unit(engine_units: list[str]) -> ChipWaitState:
    text = files.read_text(f"{systemd.UNITS}/{systemd.CHIP_WAIT_UNIT}")
    command = re.search(r'(?m)^ExecStart="([^"]+)" .* (\d+)$', text)
    if not (command and systemd.is_installed(systemd.CHIP_WAIT_UNIT)):
        return ChipWaitState("is missing or disabled")
    if not os.access(command.group(1), os.X_OK):
        return ChipWaitState(f"needs {command.group(1)}, which is gone")
    program = files.digest_of(files.read_bytes(PROGRAM))
    if program != RECORD.load().program:
        return ChipWaitState("has a damaged program")
    held_back = files.key_values(text).get("Before", "").split()
    for unit in engine_units:
        if unit not in held_back:
            return ChipWaitState(f"does not come before {unit}")
    return ChipWaitState("", program, int(command.group(2)))


def read() -> ChipWaitState | None:
    """Read the unit's state. Return None on a host that has no Docker."""
    engine_units = _engine_units()
    return _read_unit(engine_units) if engine_units else None


@changes()
def install(program: bytes, seconds: int) -> None:
    """Write and enable the unit. It first runs at the next boot, so nothing is started or reloaded."""
    RECORD.save(ChipWaitRecord(files.digest_of(program)))
    files.write(PROGRAM, program)
    text = boot_unit.text(
        comment="It only sets the order, so Docker also starts when this fails or times out.",
        description="Hold Docker back until the Ascend chips have started",
        before=" ".join(_engine_units()),
        program=PROGRAM,
        seconds=seconds,
        limit=seconds + GRACE_SECONDS,
    )
    systemd.install(systemd.CHIP_WAIT_UNIT, text)


@changes()
def remove() -> None:
    systemd.uninstall(systemd.CHIP_WAIT_UNIT)
    files.remove(PROGRAM)
    RECORD.save(None)
    records.remove_empty_folders()
