"""Lock out other runs, on this bastion or another, with a Lease, and tell whether a holder is still alive."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Callable, Iterator

from ...module_utils._system import files, procfs
from .._data import dig
from .client import ApiError, Cluster, Kind

LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
NAME, NAMESPACE = "npuops-ascend-upgrade", "kube-system"
SILENT_SECONDS = 20


def _identity(pid: int) -> list[str]:
    """Return the fields that identify this machine and, while it runs, that process."""
    status = files.read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()
    started = status[19] if status and status[0] != "Z" else "-"
    return [socket.gethostname(), procfs.boot_id() or "-", procfs.link("/proc/self/ns/pid") or "-", str(pid), started]


def process_identity(pid: int) -> str:
    """Return a text that identifies a process. It changes when that process ends."""
    return " ".join(_identity(pid))


def has_ended(holder: str) -> bool:
    """Return True if a holder on this machine has ended. The signal is for a bastion that has no /proc."""
    pid = int(holder.split()[3])
    try:
        os.kill(pid, 0)
    except OSError:
        return True
    return process_identity(pid) != holder


def own_identity() -> str:
    return process_identity(os.getpid())


class HolderWatch:
    """Tells whether a holder is dead.

    Clocks may disagree, so one on another machine counts as dead only after we have seen it silent for a while.
    """

    def __init__(self) -> None:
        self._since: dict[tuple[str, object], float] = {}

    def is_dead(self, holder: str, heartbeat: object) -> bool:
        words, mine = holder.split(), _identity(os.getpid())
        is_on_this_machine = words[:3] == mine[:3] and "-" not in mine
        if is_on_this_machine and len(words) == len(mine) and words[3].isdigit():
            return _identity(int(words[3])) != words
        first_seen = self._since.setdefault((holder, heartbeat), time.monotonic())
        return time.monotonic() - first_seen > SILENT_SECONDS


@contextlib.contextmanager
def locked(cluster: Cluster) -> Iterator[Callable[[], bool]]:
    """Hold the Lease. Yield a function that says whether we still hold it, to be called just before acting."""
    watch, version = HolderWatch(), ""

    def hold(holder: str | None) -> bool:
        nonlocal version
        patch = {
            "metadata": {"resourceVersion": version},
            "spec": {"holderIdentity": holder, "renewTime": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())},
        }
        try:
            version = cluster.merge(LEASE, NAME, patch, NAMESPACE)["metadata"]["resourceVersion"]
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True

    while True:
        lease = cluster.get(LEASE, NAME, NAMESPACE) or cluster.apply(LEASE, LEASE.new(NAME, NAMESPACE))
        holder, version = dig(lease, "spec", "holderIdentity"), lease["metadata"]["resourceVersion"]
        if (holder in (None, "", own_identity()) or watch.is_dead(holder, version)) and hold(own_identity()):
            break
        time.sleep(0.1)
    try:
        yield lambda: hold(own_identity())
    finally:
        hold(None)
