"""The rounds of pings. The bastion plans each round, and then all nodes send their pings at once."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from ...module_utils._network.traffic import send_pings
from .._core.host import Host
from .._core.store import Slot
from .._data import Json
from .._settings.variables import Variables
from . import fleet_ports, gateways
from .analysis import MOST_ROUNDS, FabricAnalysis, NodePing


class FabricSettings(Variables):
    ascend_fabric_across_rails: bool
    ascend_fabric_bandwidth: bool


@dataclass
class NodePings:
    """The pings that one node is to send in this round, and those that it has sent."""

    due: list[NodePing] = field(default_factory=list)
    done: list[NodePing] = field(default_factory=list)


# By host. Lasts until the ports are read again.
NODE_PINGS = Slot("fabric-share", NodePings)
# The number of the next round. Lasts until the ports are read again.
ROUND = Slot("fabric-round", int)


def begin(host: Host) -> Json:
    """Read the node's ports, and ping its gateways."""
    if problems := host.settings.problems(["fabric"]):
        raise problems[0]
    NODE_PINGS.forget(host.store, host.name)
    ROUND.forget(host.store)
    fleet_ports.read(host, then=gateways.ping)
    return {}


def pings_by_node(host: Host) -> dict[str, NodePings]:
    return {name: NODE_PINGS.get(host.store, name) or NodePings() for name in host.play_hosts()}


def analyze(host: Host, found: dict[str, NodePings]) -> FabricAnalysis:
    """Return the analysis of all nodes' ports and of the pings so far."""
    analysis = FabricAnalysis(fleet_ports.nodes(host), FabricSettings(host.variable).ascend_fabric_across_rails)
    analysis.add_results([sent for own in found.values() for sent in own.done])
    return analysis


def measures_bandwidth(host: Host) -> bool:
    return FabricSettings(host.variable).ascend_fabric_bandwidth and not host.check_mode


def plan(host: Host) -> Json:
    """Plan the next round for all nodes."""
    number, found, due = ROUND.get(host.store) or 0, pings_by_node(host), defaultdict(list)
    ROUND.put(host.store, number + 1)
    if number < MOST_ROUNDS:
        for node_ping in analyze(host, found).next_pings():
            due[node_ping.node].append(node_ping)
    for name, pings in due.items():
        NODE_PINGS.put(host.store, replace(found[name], due=pings), name)
    return {"any_due": bool(due), "measures_bandwidth": measures_bandwidth(host)}


def send(host: Host) -> Json:
    """Send the node's pings. If the node has an error they count as not sent, so that their targets get other partners."""
    own = NODE_PINGS.get(host.store, host.name)
    if own and own.due:
        pings = [sent.ping for sent in own.due]
        if not fleet_ports.NODE_ERROR.get(host.store, host.name):
            with fleet_ports.recording_node_error(host):
                pings = host.run(send_pings, pings)
        done = [replace(sent, ping=ping) for sent, ping in zip(own.due, pings, strict=True)]
        NODE_PINGS.put(host.store, NodePings(done=own.done + done), host.name)
    return {}
