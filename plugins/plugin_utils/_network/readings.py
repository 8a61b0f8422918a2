"""Read a node's ports, and keep them for the run's later tasks."""

from __future__ import annotations

from ...module_utils._chips.usage import current_usage
from ...module_utils._network.ports import Network, read_network
from .._core.calls import Call, call
from .._core.host import Host
from .._core.store import Slot
from .._usage import outside
from .._usage.holdings import chips_in_use
from .node import NodePorts
from .settings import NetworkSettings

# By host. Lasts until the node's ports are read again.
READING = Slot("network", NodePorts)


def request(host: Host, also_if_bare: bool = False) -> Call:
    """A node with no variables and no saved address is not asked about its ports, unless `also_if_bare`."""
    names = NetworkSettings(host.variable).wish().names
    return call(read_network, names, only_if_configured=not (names or also_if_bare))


def keep(host: Host, network: Network) -> NodePorts:
    settings = NetworkSettings(host.variable)
    node = NodePorts(host.name, network.family, network.ports, settings.wish(), settings.npu_network_pool)
    # It raises if the variables do not fit these chips.
    node.wish.for_chips([port.physical_id for port in node.ports])
    node.is_compared = host.settings.npu_verify_network
    READING.put(host.store, node, host.name)
    return node


def read(host: Host, also_if_bare: bool = False) -> NodePorts:
    return keep(host, host.ask([request(host, also_if_bare)]).of(read_network))


def users(host: Host) -> dict[int, list[str]]:
    """The Pods, containers and processes that hold each chip that is in use."""
    return chips_in_use(outside.minded(host.settings, host.run(current_usage)))
