"""Read a node's ports, and keep them for the run's later tasks."""

from __future__ import annotations

from ....module_utils._chips.in_use import InUse, users_by_chip
from ....module_utils._network.ports import Network, read_network
from ..._chips.usage.questions import question, usage_of
from ..._core.calls import Call, call
from ..._core.host import Host
from ..._core.store import Slot
from .node_ports import NodePorts
from .settings import NetworkSettings

# By host. Lasts until the node's ports are read again.
READING = Slot("network", NodePorts)


def request(host: Host, also_if_bare: bool = False) -> Call:
    """Return the call that reads the ports.

    A node with no variables and no saved address is not asked about its ports, unless `also_if_bare`.
    """
    names = NetworkSettings(host.variable).config().names
    return call(read_network, names, only_if_configured=not (names or also_if_bare))


def store(host: Host, network: Network) -> NodePorts:
    """Join the reading with the host's variables, and keep it for later tasks."""
    settings = NetworkSettings(host.variable)
    node = NodePorts(host.name, network.family, network.ports, settings.config(), settings.npu_network_pool)
    # It raises if the variables do not fit these chips.
    node.config.for_chips([port.physical_id for port in node.ports])
    node.is_compared = host.settings.npu_verify_network
    READING.put(host.store, node, host.name)
    return node


def read(host: Host, also_if_bare: bool = False) -> NodePorts:
    return store(host, host.ask([request(host, also_if_bare)]).of(read_network))


def users(host: Host, chips: list[int]) -> dict[int, InUse]:
    """Return the in-use answer for each of these chips that is not idle."""
    return users_by_chip(usage_of(host), question(host), chips) if chips else {}
