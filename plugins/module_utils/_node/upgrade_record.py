"""The node's own record of an unfinished `upgrade` or `maintain`. It keeps `site` away even without a kubeconfig.

A second record says that an upgrade has yet to give the node its turn.
"""

from __future__ import annotations

import os
import time
from dataclasses import dataclass, field

from .._base import commands, wire
from .._base.operation import changes
from .._driver import driver_state
from .._driver.driver_state import Mode
from .._system import files, kept_packages, records
from .._system.kept_packages import PackageRef
from .._system.records import Record


@dataclass(frozen=True)
class PreviousVersions:
    """What a node had before its upgrade. The Node object has a copy, so that any bastion can roll back to it."""

    mode: Mode = Mode.NONE
    driver: str = ""
    firmware: str = ""
    runtime: str = ""
    # That driver's package, which the node keeps meanwhile.
    installer: PackageRef = field(default_factory=PackageRef)
    # By name, the versions of the components that have no field above.
    others: dict[str, str] = field(default_factory=dict, metadata=wire.OMIT_IF_EMPTY)


@dataclass(frozen=True)
class TargetVersions:
    """What the inventory asks of an upgrade. An empty field asks for no change."""

    mode: str = ""
    driver: str = ""
    firmware: str = ""
    runtime: str = ""
    # By name, the versions of the components that have no field above.
    others: dict[str, str] = field(default_factory=dict, metadata=wire.OMIT_IF_EMPTY)

    def __str__(self) -> str:
        parts = {"driver": f"{self.mode} {self.driver}".strip(), "firmware": self.firmware, "runtime": self.runtime}
        parts.update(self.others)
        return " and ".join(f"{name} {value}" for name, value in parts.items() if value) or "whatever is installed"


@dataclass(frozen=True)
class Job:
    """What `maintain` is to do to a node."""

    # The task file's path on the bastion.
    tasks: str = ""
    reboot: bool = False
    # Jobs with one digest are the same, wherever their files lie.
    digest: str = ""
    # Whether it also moves the node to the inventory's versions.
    upgrades: bool = field(default=False, metadata=wire.OMIT_IF_EMPTY)

    @property
    def has_steps(self) -> bool:
        """A job with no tasks and no reboot only makes the changes that a node is found to need."""
        return bool(self.tasks or self.reboot)

    def __str__(self) -> str:
        steps = [f"the tasks of {os.path.basename(self.tasks)}"] if self.tasks else []
        if self.reboot:
            steps.append("a reboot")
        return " and ".join(steps)


@dataclass(frozen=True)
class Maintenance:
    job: Job
    # The id of the boot in which its tasks ended. Any other boot shows that the reboot is done too.
    tasks_done_in: str = ""
    # Set when its versions have been changed and its tasks begin. The old driver may not suit what those do.
    is_past_rollback: bool = field(default=False, metadata=wire.OMIT_IF_EMPTY)


@dataclass(frozen=True)
class UpgradeRecord:
    previous: PreviousVersions
    # Whether the run has begun to change the node, which may then differ from `previous`.
    touched: bool
    # None if the run recorded none.
    target: TargetVersions | None = None
    # Only `maintain` records one.
    maintenance: Maintenance | None = None

    @property
    def description(self) -> str:
        return "in mid-maintenance" if self.maintenance else "in mid-upgrade"

    def advice(self, host: str) -> str:
        return commands.finish_or_give_up("maintain" if self.maintenance else "upgrade", host)


@dataclass(frozen=True)
class DueUpgrade:
    """An upgrade that the node waits for."""

    previous: PreviousVersions
    target: TargetVersions
    # When a run last found it waiting.
    time: float

    @property
    def is_recent(self) -> bool:
        """Whether the rollout still counts as under way."""
        return abs(time.time() - self.time) < DUE_DAYS * 86400


UPGRADE = Record("upgrade", UpgradeRecord)
DUE = Record("upgrade-due", DueUpgrade)
DUE_DAYS = 14


@changes()
def mark_due(previous: PreviousVersions, target: TargetVersions) -> None:
    DUE.save(DueUpgrade(previous, target, time.time()))


@changes()
def forget_due() -> None:
    DUE.save(None)
    records.remove_empty_folders()


@changes()
def save(record: UpgradeRecord) -> None:
    if record.touched and (not record.maintenance or record.maintenance.job.upgrades):
        # Its turn has come. If that ends in a rollback, the node no longer merely waits.
        DUE.save(None)
    UPGRADE.save(record)


@changes()
def end_if_untouched() -> None:
    """Delete the record, unless another run has begun to change the node since the caller saw it."""
    record = UPGRADE.find()
    if record and not record.touched:
        UPGRADE.save(None)


@changes()
def end(disown: bool = False) -> None:
    """Delete the record. `disown` gives an adopted driver back to whoever had it."""
    if disown:
        driver_state.RECORD.save(None)
    UPGRADE.save(None)


@changes()
def tidy() -> None:
    """Delete the packages and bundles that are not in use, unless the next upgrade has begun."""
    if UPGRADE.find():
        return
    driver = driver_state.read()
    for sha256 in set(kept_packages.checksums()) - {driver.installer.sha256}:
        kept_packages.drop(sha256)
    in_use = {driver.version.lower()} if driver.mode == Mode.PRECOMPILED else set()
    for version in set(files.list_folder(driver_state.BUNDLES)) - in_use:
        files.remove(f"{driver_state.BUNDLES}/{version}")
