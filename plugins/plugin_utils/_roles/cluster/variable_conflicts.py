"""Find hosts whose cluster variables differ. The cluster has one value for each, that of the inventory's first host."""

from __future__ import annotations

from ....module_utils._base.errors import short_list
from ..._core.host import Host
from ..._kube.scope import differing, hosts_of_cluster
from ..._settings.variables import OPTIONS
from .role import ROLE

NAMES = [name for name in OPTIONS[ROLE.ansible_name] if name != "ascend_node_name"]


def overruled(host: Host) -> list[str]:
    """Return the variables for which the inventory's first host has another value than this host."""
    first = next(iter(hosts_of_cluster(host, ROLE.group)), host.name)
    return differing(host.inventory_values(host.name, NAMES), host.inventory_values(first, NAMES))


def warn_of_conflicts(host: Host) -> None:
    own = host.inventory_values(host.name, NAMES)
    found = {other: differing(own, host.inventory_values(other, NAMES)) for other in hosts_of_cluster(host, ROLE.group)}
    for name in NAMES:
        if others := [other for other, names in found.items() if name in names]:
            host.warn(
                f"{name} differs between {host.name} and {short_list(others, 3)}. Only the value of {next(iter(found))}, "
                "the inventory's first host, is ever applied to the cluster. Give it one value for the cluster."
            )
