"""Notice two hosts of a play that are one machine."""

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
class Sighting:
    machine: Machine
    groups: list[str]


@dataclass
class Sightings:
    by_host: dict[str, Sighting] = field(default_factory=dict)


# By play and machine; and by play and host, its key in the first. Both last until the process ends.
SEEN = Slot("hosts-of-machine", Sightings)
KEY = Slot("machine-of-host", str)


def register(host: Host, identity: Identity, groups: Iterable[str]) -> None:
    """`groups` are those for which the play works on the host. One machine may have a name for each group."""
    key = f"{host.play_name} {identity}"
    with SEEN.held(host.store, key):
        seen = SEEN.get(host.store, key) or Sightings()
        mine = seen.by_host.get(host.name)
        seen.by_host[host.name] = Sighting(
            Machine.of(host, identity), sorted({*groups, *(mine.groups if mine else [])})
        )
        SEEN.put(host.store, seen, key)
    KEY.put(host.store, key, f"{host.play_name} {host.name}")


def _sightings(host: Host, name: str) -> dict[str, Sighting]:
    key = KEY.get(host.store, f"{host.play_name} {name}")
    return SEEN.require(host.store, key).by_host if key else {}


def machine_of(host: Host) -> Machine | None:
    mine = _sightings(host, host.name).get(host.name)
    return mine.machine if mine else None


def _clash(one: Sighting, other: Sighting) -> bool:
    # Where each names a Node of its own, the Nodes show which of them is wrong.
    named_apart = len({one.machine.node_name, other.machine.node_name} - {""}) > 1
    return bool(set(one.groups) & set(other.groups)) and not named_apart


def error_for(host: Host, name: str) -> AscendError | None:
    """To be asked once every host of the batch has been noted."""
    seen = _sightings(host, name)
    others = sorted(other for other in seen if other != name and _clash(seen[name], seen[other]))
    if not others:
        return None
    return AscendError(
        f"The hosts {short_list(sorted([name, *others]))} are one machine, {seen[name].machine.identity.hostname}.",
        "Correct ansible_host, or keep one of them in the inventory.",
    )


def fail_all(host: Host) -> None:
    """Give the batch's twins their error, which keeps them out of the cluster's tasks."""
    for name, found in outcome.batch(host).items():
        if not found.errors and (error := error_for(host, name)):
            with outcome.edited(host, name) as stopped:
                stopped.errors = outcome.as_checks(PLAN_REFUSED, error)
