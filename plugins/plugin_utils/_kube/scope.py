"""Decide how much of the cluster a run may change, from the hosts that it covers and the variables that they have."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ...module_utils._base.errors import AscendError
from .._core.host import Host
from .._data import Json
from .._settings.variables import checked
from .node_list import Machine, Nodes
from .nodes import name_of

WHICH_CLUSTER = ["ascend_kubeconfig", "ascend_context"]


def _differs(name: str, one: Any, other: Any) -> bool:
    try:
        return bool(one != other and checked(name, one) != checked(name, other))
    except AscendError:
        return True


def differing(one: Json, other: Json) -> list[str]:
    """Return the variables that have different values for two hosts, however each is typed."""
    return [name for name in one if _differs(name, one[name], other[name])]


def hosts_of_cluster(host: Host, group: str) -> Iterable[str]:
    """Yield the group's hosts in the inventory's order, without those outside the run that name another cluster."""
    own, in_run = host.inventory_values(host.name, WHICH_CLUSTER), set(host.play_hosts())
    for other in host.group(group):
        if other in in_run or not differing(own, host.inventory_values(other, WHICH_CLUSTER)):
            yield other


def is_partial(
    host: Host, group: str, nodes: Nodes, machines: list[Machine], is_set_up: Callable[[Json], bool]
) -> bool:
    """Return True if the run leaves out hosts of the group while Nodes other than these `machines` depend on our objects."""
    own = {name_of(node) for machine in machines if (node := nodes.find(machine))}
    if not any(is_set_up(node) for name, node in nodes.by_name.items() if name not in own):
        return False
    in_run = set(host.play_hosts())
    return any(other not in in_run and not host.is_standalone(other) for other in hosts_of_cluster(host, group))
