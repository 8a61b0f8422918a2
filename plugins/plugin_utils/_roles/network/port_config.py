"""The settings that a host's variables, or the module's options, give each chip's port."""

from __future__ import annotations

import dataclasses
import ipaddress
from collections.abc import Callable
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Interface, IPv4Network, IPv6Address, IPv6Interface, IPv6Network
from typing import TypeVar

from ....module_utils._base.errors import AscendError
from ....module_utils._vendor.hccn_settings import ADDRESS, DSCP, GATEWAY, IPV6, MTU, NETDETECT, PFC, TLS
from ..._data import Json

T = TypeVar("T")
Address = IPv4Address | IPv6Address
Interface = IPv4Interface | IPv6Interface
Subnet = IPv4Network | IPv6Network
# Below the first, hccn_tool stops to ask a question.
MIN_MTU, MAX_MTU = 1280, 9702
CORRECT = "Correct it in the inventory."


def _unusable_kind(address: Address) -> str:
    """Return the kind of address, such as "a loopback", if no port can use it; else an empty string."""
    kinds = {
        "an unspecified": address.is_unspecified,
        "a loopback": address.is_loopback,
        "a multicast": address.is_multicast,
        # An IPv6 port has one by itself, and the tool's answer does not tell the two apart.
        "a link-local": address.version == 6 and address.is_link_local,
        "a reserved": address.version == 4 and address.is_reserved,
    }
    return next((kind for kind, applies in kinds.items() if applies), "")


def _is_edge(address: Address, subnet: Subnet) -> bool:
    """Whether it is the network or broadcast address. An IPv6 router answers to the first, and there is no second."""
    return address.version == 4 and address in (subnet.network_address, subnet.broadcast_address)


@dataclass(frozen=True)
class PortConfig:
    # What comes before each name in a message: that of the variables, or nothing for the module.
    prefix: str = ""
    addresses: list[str] = field(default_factory=list)
    first_address: list[str] = field(default_factory=list)
    subnet: list[str] = field(default_factory=list)
    node_index: int | None = None
    addresses_per_node: int = 16
    gateway: list[str] = field(default_factory=list)
    netdetect: list[str] = field(default_factory=list)
    mtu: int | None = None
    tls: bool | None = None
    pfc: list[int] = field(default_factory=list)
    dscp: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, options: Json, prefix: str = "") -> PortConfig:
        """Make the configuration from the options, and raise what is wrong whatever chips the node has."""
        names = {entry.name for entry in dataclasses.fields(cls)}
        given = {name: value for name, value in options.items() if name in names and value is not None}
        given["dscp"] = {str(dscp).strip(): str(to).strip() for dscp, to in given.get("dscp", {}).items()}
        config = cls(prefix, **given)
        config._check_numbers()
        config._check_addresses()
        return config

    @property
    def gives_addresses(self) -> bool:
        return bool(self.addresses or self.first_address or self.subnet)

    @property
    def lacks_index(self) -> bool:
        """Whether a subnet is set without a node index, as a group's subnet is on a node whose chips have no port."""
        return bool(self.subnet) and self.node_index is None and not (self.addresses or self.first_address)

    @property
    def names(self) -> list[str]:
        """The names of the port settings that have a value."""
        of_address = []
        if self.gives_addresses:
            of_address.append(ADDRESS)
        if self.gateway:
            of_address.append(GATEWAY)
        if self.gateway or self.netdetect:
            of_address.append(NETDETECT)
        return [self._ip_version_prefix + name for name in of_address] + list(self._common_settings())

    @property
    def _ip_version_prefix(self) -> str:
        return IPV6 if ":" in "".join(self.addresses + self.first_address + self.subnet) else ""

    def _error(self, name: str, why: str, fix: str = CORRECT) -> AscendError:
        return AscendError(f"{self.prefix}{name} {why}.", fix)

    def _check_numbers(self) -> None:
        if self.mtu is not None and not MIN_MTU <= self.mtu <= MAX_MTU:
            raise self._error("mtu", f"is {self.mtu}, and not from {MIN_MTU} to {MAX_MTU}")
        if self.pfc and (len(self.pfc) != 8 or not set(self.pfc) <= {0, 1}):
            raise self._error("pfc", "needs a 0 or a 1 for each of the eight priorities, such as 0,0,0,0,1,0,0,0")
        for dscp, to in self.dscp.items():
            if dscp not in map(str, range(64)) or to not in map(str, range(4)):
                raise self._error(
                    "dscp", f"maps {dscp} to {to}, but DSCP is from 0 to 63, and a traffic class from 0 to 3"
                )
        if (self.node_index or 0) < 0:
            raise self._error("node_index", f"is {self.node_index}, which is too small")

    def _parse_each(self, name: str, parse: Callable[[str], T], what: str) -> list[T]:
        found = []
        for text in getattr(self, name):
            try:
                found.append(parse(text.strip()))
            except ValueError:
                raise self._error(name, f"has {text!r}, which is not {what}") from None
            if kind := _unusable_kind(ipaddress.ip_interface(text.strip()).ip):
                raise self._error(name, f"has {text}, which is {kind} address and of no use to a chip's port")
        return found

    def _subnets(self) -> list[Subnet]:
        found: list[Subnet] = self._parse_each("subnet", ipaddress.ip_network, "a subnet such as 10.20.0.0/16")
        if any("/" not in text for text in self.subnet):
            raise self._error("subnet", "lacks its prefix length, as in 10.20.0.0/16")
        return found

    def _parse_addresses(self, name: str) -> list[Address]:
        return self._parse_each(name, ipaddress.ip_address, "an address without a prefix length")

    def _parse_interfaces(self, name: str) -> list[Interface]:
        """Parse an option's addresses. One with no prefix length takes that of its subnet."""
        subnets, found = self._subnets(), []
        for text, own in zip(
            getattr(self, name), self._parse_each(name, ipaddress.ip_interface, "an address"), strict=True
        ):
            subnet = next((subnet for subnet in subnets if own.ip in subnet), None)
            if subnets and not subnet:
                raise self._error(name, f"has {text}, which is outside {self.prefix}subnet, {', '.join(self.subnet)}")
            if "/" not in text and not subnet:
                raise self._error(
                    name, f"has {text} with no prefix length", f"Write it as {text}/24, or set {self.prefix}subnet."
                )
            found.append(ipaddress.ip_interface(f"{own.ip}/{subnet.prefixlen}") if subnet and "/" not in text else own)
        return found

    def _check_addresses(self) -> None:
        if self.addresses and self.first_address:
            raise self._error("addresses", f"and {self.prefix}first_address are both set", "Keep one.")
        needs_addresses = {
            "gateway": self.gateway,
            "netdetect": self.netdetect,
            "node_index": self.node_index is not None,
        }
        for name, is_set in needs_addresses.items():
            if is_set and not self.gives_addresses:
                fix = f"Set {self.prefix}addresses, {self.prefix}first_address or {self.prefix}subnet too."
                raise self._error(name, "is set, but the chips are given no addresses", fix)
        everything = [*self._parse_interfaces("addresses"), *self._parse_interfaces("first_address"), *self._subnets()]
        if (
            len(
                {
                    entry.version
                    for entry in (*everything, *self._parse_addresses("gateway"), *self._parse_addresses("netdetect"))
                }
            )
            > 1
        ):
            raise AscendError("The addresses, subnets and gateways mix IPv4 and IPv6, which a job cannot.", CORRECT)

    def _address(self, chip: int, start: Interface, step: int, name: str) -> Interface:
        """Return the address `step` places after `start`, which must be a usable one of its subnet."""
        subnet = start.network
        number = int(start.ip) + step
        if not int(subnet.network_address) < number < int(subnet.broadcast_address):
            raise self._error(name, f"puts chip {chip} outside the usable addresses of {subnet}")
        return ipaddress.ip_interface(f"{start.ip + step}/{subnet.prefixlen}")

    def _from_list(self, chips: list[int]) -> dict[int, Interface]:
        """Take each chip's address from `addresses`. A guest that has only some chips may list just those."""
        listed = self._parse_interfaces("addresses")
        if len(listed) not in (len(chips), max(chips) + 1):
            raise self._error("addresses", f"has {len(listed)} addresses for {len(chips)} chips")
        if len(listed) != len(chips):
            listed = [listed[chip] for chip in chips]
        return {chip: self._address(chip, address, 0, "addresses") for chip, address in zip(chips, listed, strict=True)}

    def _from_subnets(self, chips: list[int]) -> dict[int, Interface]:
        """Compute each chip's address from `subnet` and `node_index`.

        Each node has a block of one size, whatever chips it has. The first block is left for gateways.
        """
        if self.node_index is None:
            raise self._error(
                "subnet", f"is set without {self.prefix}node_index", "Give each node a number of its own, from 0."
            )
        starts = [ipaddress.ip_interface(str(subnet)) for subnet in self._subnets()]
        block = self.addresses_per_node // len(starts)
        if max(chips) // len(starts) >= block:
            raise self._error("addresses_per_node", f"is {self.addresses_per_node}, too few for chip {max(chips)}")
        first = block * (self.node_index + 1)
        return {
            chip: self._address(chip, starts[chip % len(starts)], first + chip // len(starts), "node_index")
            for chip in chips
        }

    def _addresses(self, chips: list[int]) -> dict[int, Interface]:
        if self.addresses:
            return self._from_list(chips)
        if firsts := self._parse_interfaces("first_address"):
            return {
                chip: self._address(chip, firsts[chip % len(firsts)], chip // len(firsts), "first_address")
                for chip in chips
            }
        return self._from_subnets(chips) if self.subnet else {}

    def _common_settings(self) -> dict[str, str]:
        """Return the settings that are the same for all chips."""
        values = {
            MTU: str(self.mtu or ""),
            TLS: {None: "", True: "on", False: "off"}[self.tls],
            PFC: ",".join(str(int(flag)) for flag in self.pfc),
            **{f"{DSCP} {dscp}": to for dscp, to in self.dscp.items()},
        }
        return {name: value for name, value in values.items() if value}

    def for_chips(self, chips: list[int]) -> dict[int, dict[str, str]]:
        """Return each chip's settings, by physical id and then by name."""
        wanted = {chip: self._common_settings() for chip in chips}
        gateways, targets, prefix = (
            self._parse_addresses("gateway"),
            self._parse_addresses("netdetect"),
            self._ip_version_prefix,
        )
        if not chips:
            return wanted
        for chip, own in self._addresses(chips).items():
            gateway = next((gateway for gateway in gateways if gateway in own.network), None)
            if gateways and not gateway:
                raise self._error(
                    "gateway", f"is {', '.join(self.gateway)}, outside the subnet of chip {chip}, {own.network}"
                )
            fallback = targets[0] if targets else gateway
            target = next((target for target in targets if target in own.network), fallback)
            for name, address in (("gateway", gateway), ("netdetect", target)):
                if address and _is_edge(address, own.network):
                    raise self._error(name, f"has {address}, which no host of {own.network} can have")
            values = {ADDRESS: own, GATEWAY: gateway, NETDETECT: target}
            wanted[chip] |= {prefix + name: str(value) for name, value in values.items() if value}
        return wanted
