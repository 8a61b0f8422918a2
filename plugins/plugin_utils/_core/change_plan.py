"""The entries of the plan that `site --check` ends with. `_report/plan_summary.py` prints them.

In check mode, each task that would change something adds an entry here, beside its diff. Outside check mode nothing is
stored. Nodes whose entries have the same text share one line, so a text leaves out what differs between nodes, such as
an address.
"""

from __future__ import annotations

import json
from dataclasses import dataclass

from ...module_utils._base import wire
from ...module_utils._base.str_enum import StrEnum
from .host import Host
from .store import Lock

# Guards a file with one entry on each line, so that an entry costs the same in a fleet of any size.
# It lasts until the process ends.
FILE = Lock("change-plan")


class Section(StrEnum):
    NODE_CHANGE = "node_change"
    CLUSTER_CHANGE = "cluster_change"
    RESTART = "restart"
    REBOOT = "reboot"
    DEFERRED = "deferred"
    NOT_KNOWN = "not_known"


class Service(StrEnum):
    """The programs of which the plan also says so if they do not restart."""

    CONTAINERD = "containerd"
    DOCKER = "Docker"
    DEVICE_PLUGIN = "The device plugin"


@dataclass(frozen=True)
class PlanEntry:
    section: Section
    text: str
    # The name of a host or of a Node. It is empty for the cluster as a whole.
    node: str = ""
    service: Service | None = None


def _append(host: Host, lines: str) -> None:
    with FILE.held(host.store), FILE.path(host.store, "", "jsonl").open("a") as file:
        file.write(lines)


def begin(host: Host) -> None:
    """Record that this run makes a plan, which may stay empty."""
    if host.check_mode:
        _append(host, "")


def add(host: Host, entry: PlanEntry) -> None:
    if host.check_mode and not host.is_dry_run:
        _append(host, json.dumps(wire.dump(entry)) + "\n")


def change(host: Host, text: str) -> None:
    """Add a change to the task's node."""
    add(host, PlanEntry(Section.NODE_CHANGE, text, host.name))


def change_in_cluster(host: Host, text: str, node_name: str = "") -> None:
    """Add a change to the cluster, or to one of its Node objects."""
    add(host, PlanEntry(Section.CLUSTER_CHANGE, text, node_name))


def restart(host: Host, service: Service, text: str) -> None:
    """Add that a service restarts, or reloads, on the task's node."""
    add(host, PlanEntry(Section.RESTART, text, host.name, service))


def reboot(host: Host, text: str) -> None:
    """Add that the task's node reboots, or may do so."""
    add(host, PlanEntry(Section.REBOOT, text, host.name))


def defer(host: Host, text: str) -> None:
    """Add a change that the task's node needs, and that this run would leave undone."""
    add(host, PlanEntry(Section.DEFERRED, text, host.name))


def not_known(host: Host, text: str) -> None:
    """Add what only the real run can find out about the task's node."""
    add(host, PlanEntry(Section.NOT_KNOWN, text, host.name))


def from_to(before: str, after: str) -> str:
    """Write a change of a version or a value."""
    return f"{before or 'none'} -> {after or 'none'}"


def entries(host: Host) -> list[PlanEntry] | None:
    """Return the run's entries, each once. Return None if the run makes no plan, as a real run or `verify` does not."""
    path = FILE.path(host.store, "", "jsonl")
    if not (host.check_mode and path.exists()):
        return None
    return [wire.load(PlanEntry, json.loads(line)) for line in dict.fromkeys(path.read_text().splitlines())]
