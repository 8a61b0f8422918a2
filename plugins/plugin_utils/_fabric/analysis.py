"""Decide which pings to send next, and which ports are faulty, from the fleet's ports and the pings so far. It sends nothing."""

from __future__ import annotations

import ipaddress
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...module_utils._base import commands
from ...module_utils._network.ports import Port
from ...module_utils._network.traffic import Ping, PingResult
from ...module_utils._vendor.hccn_settings import ADDRESS, GATEWAY, MTU, ip_of
from .._roles.network import comparison
from .._roles.network.comparison import WARNING_KINDS, Finding, FindingKind
from .._roles.network.node_ports import NodePorts, port_name
from .reachability import DisjointSets, Endpoint, GroupVerdict, Pair, Reachability, in_ring_order

PortKey = tuple[str, int]
MOST_ROUNDS = 6
USUAL_MTU, HEADERS = 1500, {4: 28, 6: 48}
AT_THE_SWITCH = "Check the switch port's VLAN and its error counters, and then the cable."


@dataclass(frozen=True)
class NodePing:
    """A ping, with the two nodes that it concerns."""

    node: str
    to_node: str
    to_chip: int
    ping: Ping


@dataclass
class Group:
    """Ports that should all reach each other."""

    ends: list[Endpoint]
    over_hccs: bool
    results: list[tuple[Pair, PingResult]] = field(default_factory=list)


@dataclass
class FabricFindings:
    faults: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    proved: set[PortKey] = field(default_factory=set)
    # Why each of the other ports is neither proved nor a suspect.
    unproved: dict[PortKey, str] = field(default_factory=dict)


def uses_roce(node: NodePorts) -> bool:
    """Whether the node's ports need addresses. In a super pod they can do without, and use HCCS."""
    return node.config.gives_addresses or any(node.address(port) or not port.sdid for port in node.readable)


def _own_faults(node: NodePorts, port: Port) -> Iterator[Finding]:
    """Find the faults that a port shows by itself, with no ping and no comparison."""
    name, wanted = node.ip_version_prefix(port) + ADDRESS, node.wanted[port.physical_id]
    fix = commands.RUN_SITE if node.config.gives_addresses else "Give it the right address: see docs/network.md."
    if not port.has_link:
        yield comparison.of_link(node, port)
    elif not node.address(port):
        yield Finding(node.name, port, FindingKind.NO_ADDRESS, "has no address", fix)
    for source, address in (("the inventory gives it", wanted.get(name)), ("/etc/hccn.conf has", port.saved.get(name))):
        if address and node.address(port) not in ("", address):
            cause = f"has the address {node.address(port)}, but {source} {address}"
            yield Finding(node.name, port, FindingKind.STALE_ADDRESS, cause, fix)


class FabricAnalysis:
    """The fleet's ports, in groups that should reach each other, with the results of their pings."""

    def __init__(self, nodes: list[NodePorts], across_rails: bool = True) -> None:
        self.nodes = {node.name: node for node in nodes}
        self.ports = {(node.name, port.physical_id): port for node in nodes for port in node.ports}
        compared = comparison.findings(nodes)
        own = [
            fault for node in nodes if uses_roce(node) for port in node.readable for fault in _own_faults(node, port)
        ]
        self.warnings = [
            finding for finding in compared if finding.kind in WARNING_KINDS and finding.kind != FindingKind.TLS_UNKNOWN
        ]
        # Why a port is not proved, even if its pings arrive.
        self.doubts = {
            (finding.node, finding.port.physical_id): f"it {finding.cause}"
            for finding in compared
            if finding.kind == FindingKind.TLS_UNKNOWN
        }
        # Each port has one cause, the first of its kinds.
        faults = sorted(
            own + [finding for finding in compared if finding.kind not in WARNING_KINDS],
            key=lambda fault: list(FindingKind).index(fault.kind),
        )
        self.faults = {(fault.node, fault.port.physical_id): fault for fault in reversed(faults)}
        repeated = {self.address(key) for key in self.faults} - {""}
        # A ping to the rightful owner of a repeated address may be answered by the other.
        self.sharing_address = {key for key in self.ports if key not in self.faults and self.address(key) in repeated}
        to_ping = [
            key
            for key, port in self.ports.items()
            if not (port.problem or key in self.faults or key in self.sharing_address)
        ]
        self.groups = self._roce_groups(to_ping, across_rails) + self._hccs_groups(to_ping)
        self.places = {
            (end.node, end.chip, group.over_hccs): (group, number)
            for group in self.groups
            for number, end in enumerate(group.ends)
        }
        self.unsent: dict[PortKey, str] = {}

    def address(self, key: PortKey) -> str:
        return ip_of(self.nodes[key[0]].address(self.ports[key]))

    def _roce_groups(self, keys: list[PortKey], across_rails: bool) -> list[Group]:
        """Group the ports that should reach each other over RoCE.

        Two subnets must reach each other only if they have chips of one number: the 910's four never do.
        """
        ends, joined = [], DisjointSets()
        for key in filter(self.address, keys):
            node, port = self.nodes[key[0]], self.ports[key]
            subnet = str(ipaddress.ip_interface(node.address(port)).network)
            has_gateway = node.ip_version_prefix(port) + GATEWAY in port.live
            ends.append(Endpoint(*key, port.switch, subnet, has_gateway, shares_card=node.family == "a3"))
            if across_rails:
                joined.join((node.pool_key, subnet), (node.pool_key, port.physical_id))
        groups = defaultdict(list)
        for end in ends:
            groups[joined.of((self.nodes[end.node].pool_key, end.chip))].append(end)
        return [Group(in_ring_order(members), over_hccs=False) for members in groups.values()]

    def _hccs_groups(self, keys: list[PortKey]) -> list[Group]:
        """Group the ports by super pod."""
        pods = defaultdict(list)
        for key in keys:
            if self.ports[key].sdid:
                pods[self.nodes[key[0]].pool_key, self.ports[key].super_pod].append(Endpoint(*key, shares_card=True))
        return [Group(in_ring_order(members), over_hccs=True) for members in pods.values()]

    def add_results(self, results: list[NodePing]) -> None:
        for sent in results:
            group, source = self.places[sent.node, sent.ping.chip, sent.ping.over_hccs]
            _group, target = self.places[sent.to_node, sent.to_chip, sent.ping.over_hccs]
            group.results.append(((source, target), sent.ping.result))
            if sent.ping.result == PingResult.NOT_SENT:
                self.unsent[sent.node, sent.ping.chip] = sent.ping.error

    def _ping(self, source: Endpoint, target: Endpoint, over_hccs: bool) -> NodePing:
        keys = (source.node, source.chip), (target.node, target.chip)
        if over_hccs:
            return NodePing(source.node, *keys[1], Ping(source.chip, self.ports[keys[1]].sdid, over_hccs=True))
        address, mtu = self.address(keys[1]), min(int(self.ports[key].live.get(MTU, USUAL_MTU)) for key in keys)
        return NodePing(source.node, *keys[1], Ping(source.chip, address, mtu - HEADERS[6 if ":" in address else 4]))

    def next_pings(self) -> list[NodePing]:
        return [
            self._ping(group.ends[source], group.ends[target], group.over_hccs)
            for group in self.groups
            for source, target in Reachability(group.ends, group.results).next_pings()
        ]

    def _finding(self, group: Group, verdict: GroupVerdict, number: int, failures: set[PingResult]) -> Finding:
        """Describe the fault of the group's port with this number, from the ways in which its pings failed."""
        end = group.ends[number]
        if group.over_hccs:
            kind, cause = FindingKind.HCCS, "does not get through to its super pod over HCCS"
            fix = "Check the bus cables and the pod's own switches, and that every node has the same driver."
        elif failures == {PingResult.TOO_BIG}:
            kind, cause = FindingKind.LARGE_FRAMES, "passes small pings, but none of the full MTU"
            fix = "Raise the MTU of the switch's port, or of its uplinks."
        elif number in verdict.lossy:
            kind, cause, fix = FindingKind.LOSS, "loses some of its pings", AT_THE_SWITCH
        elif verdict.cut_off[number]:
            kind, cause = FindingKind.NO_TRAFFIC, "reaches some ports, but not the rest of its pool"
            fix = "Check the uplinks, the VLAN and the gateway. If only chips of one number are connected, set ascend_fabric_across_rails to false."
        else:
            kind, cause, fix = FindingKind.NO_TRAFFIC, "has a link, but no ping gets through", AT_THE_SWITCH
        return Finding(end.node, self.ports[end.node, end.chip], kind, cause, fix, number in verdict.tied)

    def _why_unproved(self, key: PortKey) -> str:
        if key in self.sharing_address:
            return "another port has its address too"
        if key in self.doubts:
            return self.doubts[key]
        if key in self.unsent:
            return f"its pings could not be sent: {self.unsent[key]}"
        return self.ports[key].problem or "it has no healthy partner in this run, or no gateway to one"

    def judge(self) -> FabricFindings:
        """Sort every port into faulty, proved or unproved."""
        faults, warnings = dict(self.faults), list(self.warnings)
        proved: set[PortKey] = set()
        unproved: set[PortKey] = set()
        for group in self.groups:
            verdict = Reachability(group.ends, group.results).verdict()
            failures: dict[int, set[PingResult]] = defaultdict(set)
            keys = [(end.node, end.chip) for end in group.ends]
            for pair, result in group.results:
                if result not in (PingResult.LOST, PingResult.TOO_BIG):
                    continue
                # A failed ping says nothing about this port if the partner is itself cut off.
                for own, other in (pair, pair[::-1]):
                    if other in verdict.proved or own in verdict.tied:
                        failures[own].add(result)
            for number in sorted(verdict.lossy.union(verdict.cut_off)):
                faults.setdefault(keys[number], self._finding(group, verdict, number, failures[number]))
            for source, target in verdict.chance_losses:
                cause = f"lost one ping to {port_name(keys[target][0], self.ports[keys[target]])}, and no later one"
                warnings.append(
                    Finding(
                        keys[source][0],
                        self.ports[keys[source]],
                        FindingKind.LOSS,
                        cause,
                        "Run again, to see whether it stays.",
                    )
                )
            proved.update(keys[number] for number in verdict.proved)
            unproved.update(key for number, key in enumerate(keys) if number not in verdict.proved)
        proved -= unproved.union(faults, self.doubts)
        others = {key: self._why_unproved(key) for key in self.ports if key not in proved and key not in faults}
        return FabricFindings([faults[key] for key in self.ports if key in faults], warnings, proved, others)
