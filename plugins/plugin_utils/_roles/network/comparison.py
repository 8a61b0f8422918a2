"""Find the ports that stand out, from what has been read of each. It sends nothing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ....module_utils._base import commands
from ....module_utils._base.errors import short_list
from ....module_utils._base.str_enum import StrEnum
from ....module_utils._network.ports import Port
from ....module_utils._vendor.hccn_settings import ADDRESS, GATEWAY, IPV6, MTU, NETDETECT, TLS, ip_of
from ....module_utils._vendor.hccn_tls import Certificate
from ....module_utils._vendor.smi import UNSET_POD_ID
from .node_ports import NodePorts, port_name

FLAPS_A_DAY = 3
NodeAndPort = tuple[NodePorts, Port]


class FindingKind(StrEnum):
    LINK = "link"
    NO_ADDRESS = "no_address"
    REPEATED_ADDRESS = "repeated_address"
    REPEATED_SDID = "repeated_sdid"
    STALE_ADDRESS = "stale_address"
    IP_VERSION = "ip_version"
    TLS = "tls"
    CERTIFICATE = "certificate"
    MTU = "mtu"
    SPEED = "speed"
    # These are only warnings, and make no port a suspect.
    REPEATED_KEY = "repeated_key"
    POD_ID = "pod_id"
    TLS_UNKNOWN = "tls_unknown"
    CERTIFICATE_DATE = "certificate_date"
    GATEWAY = "gateway"
    SILENT_GATEWAY = "silent_gateway"
    FLAPS = "flaps"
    OPTICS = "optics"
    # Only traffic shows these.
    NO_TRAFFIC = "no_traffic"
    LARGE_FRAMES = "large_frames"
    LOSS = "loss"
    HCCS = "hccs"
    BANDWIDTH = "bandwidth"


WARNING_KINDS = (
    FindingKind.REPEATED_KEY,
    FindingKind.POD_ID,
    FindingKind.TLS_UNKNOWN,
    FindingKind.CERTIFICATE_DATE,
    FindingKind.GATEWAY,
    FindingKind.SILENT_GATEWAY,
    FindingKind.FLAPS,
    FindingKind.OPTICS,
)


@dataclass(frozen=True)
class Finding:
    node: str
    port: Port
    kind: FindingKind
    # The words that follow the port's name, such as "has no link".
    cause: str
    fix: str
    # The fault may as well be at the other end, which has a finding too.
    is_tie: bool = False


def _has_its_configured_address(node: NodePorts, port: Port) -> bool:
    name = node.ip_version_prefix(port) + ADDRESS
    return port.live[name] == node.wanted[port.physical_id].get(name, port.saved.get(name))


def _repeated(ports: list[NodeAndPort], value_of: Callable[[NodePorts, Port], object]) -> list[list[NodeAndPort]]:
    """Return the groups of ports that have the same value."""
    holders = defaultdict(list)
    for node, port in ports:
        if value := value_of(node, port):
            holders[value].append((node, port))
    return [same for same in holders.values() if len(same) > 1]


def _others(same: list[NodeAndPort], port: Port) -> str:
    return short_list([port_name(node.name, other) for node, other in same[:3] if other is not port][:2])


def repeated_addresses(ports: list[NodeAndPort]) -> Iterator[Finding]:
    """Find the ports that share an address.

    If the inventory or /etc/hccn.conf gives it to just one of them, only the others are reported.
    """
    for same in _repeated(ports, lambda node, port: ip_of(node.address(port))):
        rightful = [port for node, port in same if _has_its_configured_address(node, port)]
        for node, port in same:
            if len(rightful) != 1 or port is not rightful[0]:
                cause = f"has the address {ip_of(node.address(port))}, as does {_others(same, port)}"
                fix = (
                    commands.RUN_SITE
                    if node.config.gives_addresses
                    else "Give it an address of its own: see docs/network.md."
                )
                yield Finding(node.name, port, FindingKind.REPEATED_ADDRESS, cause, fix, is_tie=len(rightful) != 1)


def repeated_sdids(ports: list[NodeAndPort]) -> Iterator[Finding]:
    for same in _repeated(ports, lambda node, port: port.sdid and (node.pool_key, port.super_pod, port.sdid)):
        for node, port in same:
            cause = f"has the SDID {port.sdid}, as does {_others(same, port)}"
            fix = "Give each server of a super pod an index of its own, in its BMC. Separate pods with one id need an npu_network_pool each."
            yield Finding(node.name, port, FindingKind.REPEATED_SDID, cause, fix, is_tie=True)


def _version(node: NodePorts, port: Port) -> tuple[str, str]:
    """Return the IP version that the port has and the one that is wanted. Each is empty if there is none."""
    own = ""
    if node.address(port):
        own = "IPv6" if node.ip_version_prefix(port) else "IPv4"
    wanted = node.wanted[port.physical_id]
    if IPV6 + ADDRESS in wanted:
        return own, "IPv6"
    return own, "IPv4" if ADDRESS in wanted else ""


def _setting(name: str) -> Callable[[NodePorts, Port], tuple[str, str]]:
    return lambda node, port: (port.live.get(name, ""), node.wanted[port.physical_id].get(name, ""))


def _speed(_node: NodePorts, port: Port) -> tuple[str, str]:
    return f"{port.speed} Mb/s" if port.speed and port.has_link else "", ""


NEW_CERTIFICATES = f"Install new certificates with hccn_tool -tls, or set npu_network_tls to false for the pool and run {commands.SITE}."
CERTIFICATE_FAULTS = {
    Certificate.EXPIRED: (FindingKind.CERTIFICATE, "its certificate has expired"),
    Certificate.EXPIRING: (FindingKind.CERTIFICATE_DATE, "its certificate expires soon"),
    Certificate.CA_OUTDATED: (
        FindingKind.CERTIFICATE_DATE,
        "a CA certificate or revocation list has expired or expires soon",
    ),
}
OR_POOL = "Nodes that never train together belong in separate pools: see npu_network_pool."
# What all ports of a pool must share. Each has a function that returns a port's value and the wanted one,
# the words that name it, and the fix.
POOL_SETTINGS = {
    FindingKind.IP_VERSION: (
        _version,
        "an address of",
        f"Give the pool's nodes one IP version, and run {commands.SITE}. {OR_POOL}",
    ),
    FindingKind.TLS: (
        _setting(TLS),
        "TLS",
        f"Give npu_network_tls one value for the pool, and run {commands.SITE}. {OR_POOL}",
    ),
    FindingKind.MTU: (
        _setting(MTU),
        "the MTU",
        f"Give npu_network_mtu one value for the pool, and run {commands.SITE}. {OR_POOL}",
    ),
    FindingKind.SPEED: (
        _speed,
        "a speed of",
        f"Check its cable, its optical module and the switch port's speed. {OR_POOL}",
    ),
}


def outliers(pool: list[NodeAndPort], kind: FindingKind) -> Iterator[Finding]:
    """Find the ports whose value differs from their pool's.

    The inventory's value is the right one if it gives the pool just one. Otherwise the most common one is.
    """
    values_of, title, fix = POOL_SETTINGS[kind]
    values = [values_of(node, port) for node, port in pool]
    counts = Counter(own for own, _wanted in values if own)
    if len(counts) < 2:
        return
    (usual, most), (second, runner_up) = counts.most_common(2)
    wanted = {wanted for _own, wanted in values if wanted}
    if len(wanted) == 1 and wanted <= set(counts):
        right = wanted.pop()
    elif most > runner_up:
        right = usual
    else:
        # It is a tie, so the ports on both sides are named.
        right = ""
    for (node, port), (own, _wanted) in zip(pool, values, strict=True):
        if own and own != right:
            other = right or (second if own == usual else usual)
            cause = f"has {title} {own}, where {counts[other]} ports of its pool have {other}"
            if kind == FindingKind.TLS and port.certificate == Certificate.MISSING:
                yield Finding(node.name, port, kind, f"has no certificate, and so {cause}", NEW_CERTIFICATES, not right)
            else:
                yield Finding(node.name, port, kind, cause, fix, is_tie=not right)


def of_certificates(node: NodePorts, port: Port) -> Iterator[Finding]:
    """Find problems with the port's TLS. Pings use no TLS, so only this shows that a job could not connect."""
    if TLS not in port.live:
        fix = f"Run hccn_tool -i N -tls -g on the node to see why, or set npu_network_tls and run {commands.SITE}."
        yield Finding(node.name, port, FindingKind.TLS_UNKNOWN, "does not tell whether it uses TLS", fix)
    elif port.live[TLS] == "on" and port.certificate in CERTIFICATE_FAULTS:
        kind, cause = CERTIFICATE_FAULTS[port.certificate]
        yield Finding(node.name, port, kind, f"has TLS on, and {cause}", NEW_CERTIFICATES)


def _silent_addresses(node: NodePorts, port: Port) -> Iterator[Finding]:
    gateway, target = (port.live.get(node.ip_version_prefix(port) + name) for name in (GATEWAY, NETDETECT))
    if port.net_health and target:
        role = "gateway" if target == gateway else "netdetect address"
        cause = f"gets no answer from its {role} {target} (net_health: {port.net_health})"
        fix = "Check that address and the switch's VLAN. The device plugin may take the chip's network for unhealthy."
        yield Finding(node.name, port, FindingKind.SILENT_GATEWAY, cause, fix)
    if port.is_gateway_silent:
        fix = "Check that address and the switch's VLAN."
        yield Finding(node.name, port, FindingKind.SILENT_GATEWAY, f"gets no answer from its gateway {gateway}", fix)


def of_link(node: NodePorts, port: Port) -> Finding:
    """Return the finding for a port that has no link."""
    if port.lacks_optical_module:
        fix = "Plug in its optical module, or reseat or replace it."
        return Finding(node.name, port, FindingKind.LINK, "has no optical module, and so no link", fix)
    fix = "Check the cable, the optical modules at both ends, and that the switch's port is on."
    return Finding(node.name, port, FindingKind.LINK, "has no link", fix)


def _warnings(node: NodePorts, port: Port) -> Iterator[Finding]:
    if node.address(port) and not node.has_gateway(port):
        fix = "Set npu_network_gateway, unless every chip that it talks to is in its subnet."
        yield Finding(node.name, port, FindingKind.GATEWAY, "has no gateway", fix)
    if port.conflicts:
        cause = f"has several lines for its {' and '.join(port.conflicts)} in /etc/hccn.conf"
        fix = "Keep only the first, which hccn_tool uses. Other programs may take the last."
        yield Finding(node.name, port, FindingKind.REPEATED_KEY, cause, fix)
    if port.super_pod == UNSET_POD_ID:
        fix = "Set the super pod's id in each server's BMC. Until then, all such servers of a pool count as one pod."
        yield Finding(node.name, port, FindingKind.POD_ID, "is in a super pod whose id is not set", fix)
    yield from _silent_addresses(node, port)
    if port.losses_of_link >= FLAPS_A_DAY:
        cause = f"has lost its link {port.losses_of_link} times in the last day"
        yield Finding(
            node.name,
            port,
            FindingKind.FLAPS,
            cause,
            "Reseat or replace its cable and optical module, and read the switch's log.",
        )
    if port.weak_light:
        fix = "Clean the fibre's ends, or replace the optical module at either end."
        yield Finding(node.name, port, FindingKind.OPTICS, f"has weak light: {port.weak_light}", fix)


def findings(nodes: list[NodePorts]) -> list[Finding]:
    """Return all findings for these nodes. A port with no address is in no job, and so is not compared with its pool."""
    ports = [(node, port) for node in nodes for port in node.readable]
    found = [*repeated_addresses(ports), *repeated_sdids(ports)]
    pools = defaultdict(list)
    for node, port in ports:
        if node.address(port):
            pools[node.pool_key].append((node, port))
            found += of_certificates(node, port)
    found += [finding for pool in pools.values() for kind in POOL_SETTINGS for finding in outliers(pool, kind)]
    return found + [finding for node, port in ports for finding in _warnings(node, port)]
