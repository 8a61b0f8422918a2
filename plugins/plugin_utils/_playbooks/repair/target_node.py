"""Find the one node that `evidence`, `quarantine` or `repair` works on."""

from __future__ import annotations

from ....module_utils._base import host_patterns
from ....module_utils._base.errors import AscendError
from ..._chips.lookup import device_pods, device_query
from ..._chips.lookup.device_pods import LocatedNode
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json

# Lasts until one of these playbooks runs again.
TARGET_NODE = Slot("repair-target", LocatedNode)


def locate(host: Host, playbook: str) -> Json:
    """Name the host for the next play: the node's own, or any other if the inventory does not have it."""
    changes_node = playbook != "evidence"
    if changes_node:
        host.refuse_misspellings()
    else:
        host.warn_of_misspellings()
    if errors := host.settings.problems([playbook]):
        raise errors[0]
    hosts = host.play_hosts()
    name = host.settings.ascend_node
    if not name and len(hosts) == 1 and host.variable("ansible_limit"):
        name = hosts[0]
    if not name:
        raise AscendError("No node is named.", "Give its name or address with -e ascend_node=NAME.")
    if playbook == "repair" and host.settings.ascend_device:
        device_query.check_form(host.settings.ascend_device)
    located = device_pods.locate(host, name)
    if located.host and located.host not in hosts:
        raise AscendError(
            f"{located.host} is not among this run's hosts.", "Put it in ascend_nodes, and let --limit include it."
        )
    if not located.host and (changes_node or located.cluster_facts.node is None):
        raise AscendError(
            f"No host of the inventory is {name}.", f"Add it to ascend_nodes. {located.cluster_facts.api_error}".strip()
        )
    TARGET_NODE.put(host.store, located)
    return {"host": host_patterns.only(located.host or host.name)}
