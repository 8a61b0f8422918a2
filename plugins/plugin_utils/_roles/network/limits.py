"""Find the settings that a node's chips would refuse, before any is sent."""

from __future__ import annotations

from ....module_utils._base import chip_names
from ....module_utils._base.errors import Problem
from ....module_utils._vendor.hccn_settings import ADDRESS, IPV6, ip_of, is_within
from ....module_utils._vendor.hccn_tls import Certificate
from ..._core.problems import Refused
from .node_ports import NodePorts
from .port_config import CORRECT

MOST_PFC_PRIORITIES = {"910b": 4, "a3": 4}


def _of_tls(node: NodePorts) -> list[Problem]:
    bare = [port.physical_id for port in node.readable if port.certificate == Certificate.MISSING]
    if not (node.config.tls and bare):
        return []
    return [
        Problem(
            f"{node.config.prefix}tls is true, but {chip_names.several(bare, 'has', 'have')} no certificate.",
            "Install its certificates with hccn_tool -tls, or turn TLS off for the whole pool.",
        )
    ]


def _of_pfc(node: NodePorts) -> list[Problem]:
    count = sum(node.config.pfc)
    if count <= MOST_PFC_PRIORITIES.get(node.family, count):
        return []
    most = MOST_PFC_PRIORITIES[node.family]
    return [
        Problem(f"{node.config.prefix}pfc turns on {count} priorities, and these chips take at most {most}.", CORRECT)
    ]


def _of_ipv6(node: NodePorts) -> list[Problem]:
    if any(port.lacks_ipv6 and IPV6 + ADDRESS in node.wanted[port.physical_id] for port in node.readable):
        return [Problem("This server's ports do not support IPv6.", "Give its pool IPv4 addresses.")]
    return []


def _reserved(node: NodePorts) -> list[str]:
    """Return the subnets of the chips' own links to the host and to each other."""
    if node.family != "a3":
        return ["192.168.1.0/24", "192.168.2.0/24"]
    return ["192.0.0.0/8" if any(port.sdid for port in node.ports) else "192.168.0.0/21"]


def _of_subnets(node: NodePorts) -> list[Problem]:
    """Refuse a new address in a subnet that the driver reserves.

    An address that a chip has already is left alone, since older drivers may reserve less.
    """
    for port in node.ports:
        address = node.wanted[port.physical_id].get(ADDRESS)
        for subnet in _reserved(node):
            if address and address != port.live.get(ADDRESS) and is_within(ip_of(address), subnet):
                detail = f"Chip {port.physical_id} is to get {address}, but the driver keeps {subnet} for itself."
                return [Problem(detail, "Choose another subnet.")]
    return []


def problems(node: NodePorts) -> list[Problem]:
    if not node.ports:
        return []
    return [*_of_tls(node), *_of_pfc(node), *_of_ipv6(node), *_of_subnets(node)]


def refuse_if_exceeded(node: NodePorts) -> None:
    if found := problems(node):
        raise Refused([problem.as_error() for problem in found])
