"""Find inventory hosts of one play that are the same machine."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._system.identity import Identity
from ..._core.host import Host
from ..._core.store import Slot
from ..._kube.node_list import Machine
from ..._results import outcome
from ..._results.outcome import PLAN_REFUSED


@dataclass(frozen=True)
class HostEntry:
    machine: Machine
    groups: list[str]


@dataclass
class HostsOfMachine:
    by_host: dict[str, HostEntry] = field(default_factory=dict)


# By play and machine. Lasts until the process ends.
HOSTS_OF_MACHINE = Slot("hosts-of-machine", HostsOfMachine)
# By play and host, its key in HOSTS_OF_MACHINE. Lasts until the process ends.
MACHINE_KEY = Slot("machine-of-host", str)


def register(host: Host, identity: Identity, groups: Iterable[str]) -> None:
    """Record which machine the host is.

    `groups` are those for which the play works on the host. One machine may have another name in each group.
    """
    key = f"{host.play_name} {identity}"
    with HOSTS_OF_MACHINE.held(host.store, key):
        seen = HOSTS_OF_MACHINE.get(host.store, key) or HostsOfMachine()
        all_groups = set(groups)
        if earlier := seen.by_host.get(host.name):
            all_groups.update(earlier.groups)
        seen.by_host[host.name] = HostEntry(Machine.of(host, identity), sorted(all_groups))
        HOSTS_OF_MACHINE.put(host.store, seen, key)
    MACHINE_KEY.put(host.store, key, f"{host.play_name} {host.name}")


def _hosts_of_same_machine(host: Host, name: str) -> dict[str, HostEntry]:
    key = MACHINE_KEY.get(host.store, f"{host.play_name} {name}")
    return HOSTS_OF_MACHINE.require(host.store, key).by_host if key else {}


def machine_of(host: Host) -> Machine | None:
    mine = _hosts_of_same_machine(host, host.name).get(host.name)
    return mine.machine if mine else None


def _are_duplicates(one: HostEntry, other: HostEntry) -> bool:
    # Where each names a Node of its own, the Nodes show which of them is wrong.
    named_apart = len({one.machine.node_name, other.machine.node_name} - {""}) > 1
    return bool(set(one.groups) & set(other.groups)) and not named_apart


def error_for(host: Host, name: str) -> AscendError | None:
    """Return an error if another host is the same machine. Call it after all hosts of the batch are registered."""
    seen = _hosts_of_same_machine(host, name)
    others = sorted(other for other in seen if other != name and _are_duplicates(seen[name], seen[other]))
    if not others:
        return None
    return AscendError(
        f"The hosts {short_list(sorted([name, *others]))} are one machine, {seen[name].machine.identity.hostname}.",
        "Correct ansible_host, or keep one of them in the inventory.",
    )


def fail_all(host: Host) -> None:
    """Record the error of each duplicate host in the batch, which keeps it out of the cluster's tasks."""
    for name, found in outcome.batch(host).items():
        if not found.errors and (error := error_for(host, name)):
            with outcome.edited(host, name) as stopped:
                stopped.errors = outcome.as_checks(PLAN_REFUSED, error)
