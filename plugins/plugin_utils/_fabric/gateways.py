"""Ping the gateways that the chips do not watch by themselves."""

from __future__ import annotations

from ...module_utils._network.ports import Port
from ...module_utils._network.traffic import SMALL_PACKET, Ping, PingResult, send_pings
from ...module_utils._vendor.hccn_settings import GATEWAY, NETDETECT
from .._core.host import Host
from .._roles.network.node_ports import NodePorts
from .._roles.network.readings import READING


def _unwatched_gateway(node: NodePorts, port: Port) -> str:
    gateway, target = (port.live.get(node.ip_version_prefix(port) + name, "") for name in (GATEWAY, NETDETECT))
    return gateway if port.has_link and gateway != target else ""


def ping(host: Host) -> None:
    """Ping the gateways, and mark in the host's reading the ports that get no answer."""
    node = READING.require(host.store, host.name)
    gateways = {port.physical_id: _unwatched_gateway(node, port) for port in node.readable}
    if pings := [Ping(chip, gateway, SMALL_PACKET) for chip, gateway in gateways.items() if gateway]:
        silent = {
            sent.chip for sent in host.run(send_pings, pings) if sent.result == PingResult.LOST and not sent.is_answered
        }
        for port in node.ports:
            port.is_gateway_silent = port.physical_id in silent
        READING.put(host.store, node, host.name)
