"""What a host that belongs to no cluster keeps itself, in place of a Node object: its claim, service record and last probe."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from typing import Any

from .._base.errors import AscendError, Impact
from .._base.operation import changes, reads
from .._system import boot, records
from .._system.records import Record


@dataclass(frozen=True)
class StoredClaim:
    """The same two texts as a Node's label and annotation."""

    phase: str
    record: str


@dataclass(frozen=True)
class PassedProbe:
    at: str
    # All that it tested. The pass stands while this is unchanged.
    fingerprint: dict[str, Any]


@dataclass(frozen=True)
class StoredService:
    """The same text as a Node's annotation."""

    record: str


CLAIM, PROBE = Record("claim", StoredClaim), Record("probe", PassedProbe)
SERVICE = Record("service", StoredService)


@dataclass(frozen=True)
class HostState:
    claim: StoredClaim | None = None
    # The run that holds the claim touches its file, to show that it is alive.
    heartbeat: int = 0
    probe: PassedProbe | None = None
    service: StoredService | None = None


@reads(urgent=True)
def host_state() -> HostState:
    claim = CLAIM.find()
    return HostState(claim, os.stat(CLAIM.path).st_mtime_ns if claim else 0, PROBE.find(), SERVICE.find())


@changes()
def swap_claim(expected: StoredClaim | None, new: StoredClaim | None, forgets_probe: bool) -> bool:
    """Replace the claim. Return False, and change nothing, if another run has written since `expected` was read."""
    if CLAIM.find() != expected:
        return False
    if forgets_probe:
        PROBE.save(None)
    CLAIM.save(new)
    records.remove_empty_folders()
    return True


@changes()
def swap_service(expected: StoredService | None, new: StoredService | None) -> bool:
    """Replace the service record. Return False, and change nothing, if it is no longer the expected one."""
    if SERVICE.find() != expected:
        return False
    SERVICE.save(new)
    records.remove_empty_folders()
    return True


@changes()
def keep_probe(passed: PassedProbe | None) -> None:
    PROBE.save(passed)
    records.remove_empty_folders()


@reads(urgent=True)
def await_boot(seconds: int) -> None:
    """Wait until the boot has finished. SSH answers before Docker has started, and no Node turns Ready to say when it has."""
    deadline = time.monotonic() + seconds
    while boot.is_starting():
        if time.monotonic() > deadline:
            raise AscendError(
                f"The host is still booting after {seconds} s.", "See systemctl list-jobs there.", Impact.UNKNOWN
            )
        time.sleep(1)
