"""The rounds of pings. The bastion plans each, and then all nodes send their share at once."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from ....module_utils._network.traffic import send_pings
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._settings.variables import Variables
from . import fleet_ports, gateways
from .analysis import MOST_ROUNDS, FabricAnalysis, NodePing


class FabricSettings(Variables):
    ascend_fabric_across_rails: bool
    ascend_fabric_bandwidth: bool


@dataclass
class NodePings:
    due: list[NodePing] = field(default_factory=list)
    done: list[NodePing] = field(default_factory=list)


# By host; and the number of the next round. Both last until the next survey.
NODE_PINGS = Slot("fabric-share", NodePings)
ROUND = Slot("fabric-round", int)


def begin(host: Host) -> Json:
    if problems := host.settings.problems(["fabric"]):
        raise problems[0]
    NODE_PINGS.forget(host.store, host.name)
    ROUND.forget(host.store)
    fleet_ports.read(host)
    if not fleet_ports.NODE_ERROR.get(host.store, host.name):
        with fleet_ports.recording_node_error(host):
            gateways.ping(host)
    return {}


def pings_by_node(host: Host) -> dict[str, NodePings]:
    return {name: NODE_PINGS.get(host.store, name) or NodePings() for name in host.play_hosts()}


def analyze(host: Host, found: dict[str, NodePings]) -> FabricAnalysis:
    made = FabricAnalysis(fleet_ports.nodes(host), FabricSettings(host.variable).ascend_fabric_across_rails)
    made.add_results([sent for share in found.values() for sent in share.done])
    return made


def measures_bandwidth(host: Host) -> bool:
    return FabricSettings(host.variable).ascend_fabric_bandwidth and not host.check_mode


def plan(host: Host) -> Json:
    number, found, due = ROUND.get(host.store) or 0, pings_by_node(host), defaultdict(list)
    ROUND.put(host.store, number + 1)
    for sent in analyze(host, found).next_pings() if number < MOST_ROUNDS else []:
        due[sent.node].append(sent)
    for name, pings in due.items():
        NODE_PINGS.put(host.store, replace(found[name], due=pings), name)
    return {"any_due": bool(due), "measures_bandwidth": measures_bandwidth(host)}


def send(host: Host) -> Json:
    """The pings of a node that is lost count as not sent, so that their partners get others."""
    share = NODE_PINGS.get(host.store, host.name)
    if share and share.due:
        pings = [sent.ping for sent in share.due]
        if not fleet_ports.NODE_ERROR.get(host.store, host.name):
            with fleet_ports.recording_node_error(host):
                pings = host.run(send_pings, pings)
        done = [replace(sent, ping=ping) for sent, ping in zip(share.due, pings, strict=True)]
        NODE_PINGS.put(host.store, NodePings(done=share.done + done), host.name)
    return {}
