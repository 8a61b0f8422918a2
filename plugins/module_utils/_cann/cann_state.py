"""Which CANN and which toolbox a host has, whether they are ours, and who uses them."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from .._base import versions
from .._base.operation import reads, require_root
from .._system import files, holders, procfs
from .._system.identity import Identity, identity
from .._system.records import Record
from .._vendor import cann_tree
from .._vendor.cann_tree import CannPart


@dataclass(frozen=True)
class Install:
    part: CannPart
    version: str
    # Its installer has ended with success. The vendor's own files may say so before that.
    is_complete: bool = False


@dataclass
class CannRecord:
    """All that we have installed, or begun to. The vendor keeps versions side by side, and so do we until `remove`."""

    installs: list[Install] = field(default_factory=list)

    def find(self, part: CannPart, version: str) -> Install | None:
        return next((own for own in self.installs if own.part == part and versions.same(own.version, version)), None)


RECORD = Record("cann", CannRecord)


@dataclass(frozen=True)
class PartState:
    part: CannPart
    wanted: str
    # The version that programs get.
    current: str
    is_whole: bool
    # Someone else has installed the wanted version's folder, so we do not write to it.
    is_foreign: bool
    # The processes that use the current version or the wanted one, if that must be installed.
    users: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CannState:
    identity: Identity
    parts: list[PartState]


def _uses(pid: int, folder: str) -> bool:
    """Return whether the process runs or has mapped a file of the folder. A container may have its own at that path."""
    for inode, path in re.findall(
        r"(?m)^(?:\S+ ){4}([0-9]+) +(/.*)$", files.read_text(f"{procfs.folder_of(pid)}/maps")
    ):
        try:
            if path.startswith(f"{folder}/") and os.stat(path).st_ino == int(inode):
                return True
        except OSError:
            # Its file has been deleted or replaced, as by an install that was killed.
            if procfs.is_host_process(pid):
                return True
    return False


def _is_stuck(pid: int) -> bool:
    return files.read_text(f"{procfs.folder_of(pid)}/stat").rpartition(")")[2].split()[:1] == ["D"]


def users_of(folder: str) -> list[str]:
    """Name the processes that use a folder."""
    if not os.path.isdir(folder):
        return []
    folder, in_driver = os.path.realpath(folder), {holder.pid for holder in holders.find()}
    # Reading the maps of a job that is stuck in the driver could hang, so such a job counts as a user.
    pids = [pid for pid in procfs.pids() if (pid in in_driver and _is_stuck(pid)) or _uses(pid, folder)]
    return [str(holders.holder(pid, [])) for pid in pids]


def users_in_the_way(part: CannPart, wanted: str) -> list[str]:
    """Name the processes that an install would disturb. A job may still use a version that was current earlier."""
    return sorted({*users_of(cann_tree.current(part)), *users_of(cann_tree.home(part, wanted))})


def is_foreign(part: CannPart, version: str, record: CannRecord) -> bool:
    owner = CannPart.TOOLKIT if part == CannPart.OPS else part
    return os.path.isdir(cann_tree.home(part, version)) and record.find(owner, version) is None


def _state_of(part: CannPart, wanted: str, record: CannRecord) -> PartState:
    current, own = cann_tree.current_version(part), record.find(part, wanted)
    is_whole = versions.same(current, wanted) and (own is None or own.is_complete)
    users = [] if is_whole else users_in_the_way(part, wanted)
    return PartState(part, wanted, current, is_whole, is_foreign(part, wanted, record), users)


@reads()
def read_cann(cann_version: str, toolbox_version: str) -> CannState:
    """Return the state of each part that has a wanted version."""
    require_root("Reading CANN's state")
    record = RECORD.load()
    wanted = {CannPart.TOOLKIT: cann_version, CannPart.OPS: cann_version, CannPart.TOOLBOX: toolbox_version}
    return CannState(identity(), [_state_of(part, version, record) for part, version in wanted.items() if version])


@reads()
def users_of_ours() -> list[str]:
    """Name the processes that use a version which we have installed."""
    homes = {cann_tree.home(own.part, own.version) for own in RECORD.load().installs}
    return sorted({user for home in homes for user in users_of(home)})
