"""One node's ports, with what is wanted of them."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from ....module_utils._network.ports import Port
from ....module_utils._vendor.hccn_settings import ADDRESS, GATEWAY, IPV6
from .port_config import PortConfig


@dataclass
class NodePorts:
    name: str
    family: str
    ports: list[Port]
    config: PortConfig = field(default_factory=PortConfig)
    pool: str = ""
    # False where npu_verify_network says that the ports have no cables.
    is_compared: bool = True

    @functools.cached_property
    def wanted(self) -> dict[int, dict[str, str]]:
        """The settings that each chip should have, by physical id."""
        wanted = self.config.for_chips([port.physical_id for port in self.ports])
        for group in {tuple(port.gateway_group) for port in self.ports if port.gateway_group}:
            for name in (GATEWAY, IPV6 + GATEWAY):
                self._keep_one_gateway(group, name, wanted)
        return wanted

    def _keep_one_gateway(self, group: tuple[int, ...], name: str, wanted: dict[int, dict[str, str]]) -> None:
        """Leave the gateway with the chip that has it already, or else with the group's first."""
        owners = [
            port.physical_id
            for port in self.ports
            if port.physical_id in group
            and name in port.live
            and port.live[name] == port.saved.get(name) == wanted[port.physical_id].get(name)
        ]
        for chip in set(group) - {min(owners or group)}:
            wanted[chip].pop(name, None)

    def has_gateway(self, port: Port) -> bool:
        """Whether the port has a gateway, of its own or of its group."""
        sharing = [other for other in self.ports if other.physical_id in port.gateway_group]
        return any(self.ip_version_prefix(port) + GATEWAY in one.live for one in (port, *sharing))

    @property
    def readable(self) -> list[Port]:
        return [port for port in self.ports if not port.problem]

    @property
    def differing(self) -> list[Port]:
        return [port for port in self.readable if port.differences(self.wanted[port.physical_id])]

    @property
    def pool_key(self) -> str:
        """The name shared by the nodes that train together: their pool, or else their chip family."""
        return self.pool or self.family

    def ip_version_prefix(self, port: Port) -> str:
        """Return what comes before the names of the port's address settings: IPV6, or nothing for IPv4.

        A port that has both versions uses the wanted one, or else IPv4.
        """
        is_wanted = IPV6 + ADDRESS in self.wanted[port.physical_id]
        return IPV6 if IPV6 + ADDRESS in port.live and (is_wanted or ADDRESS not in port.live) else ""

    def address(self, port: Port) -> str:
        """Return the port's address with its prefix length, or an empty string."""
        return port.live.get(self.ip_version_prefix(port) + ADDRESS, "")


def port_name(node: str, port: Port) -> str:
    """Name a port for a message, with its node and its switch port where those are given."""
    name = f"chip {port.physical_id}"
    if node:
        name += f" of {node}"
    if cable := " ".join(filter(None, (port.switch, port.switch_port))):
        name += f" ({cable})"
    return name
