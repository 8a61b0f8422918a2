"""Fleets of ports in memory, with faults that only pings can find."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace

from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import Port
from ansible_collections.npuops.ascend.plugins.module_utils._network.traffic import PingResult
from ansible_collections.npuops.ascend.plugins.plugin_utils._fabric.analysis import (
    MOST_ROUNDS,
    FabricAnalysis,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.fabric.suspects import suspects
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network.node_ports import NodePorts

# Each gives a chip's switch and the third part of its address, from its node's number and its own.
LAYOUTS = {
    "one switch": lambda node, chip: ("leaf", 0),
    "no LLDP": lambda node, chip: ("", 0),
    "a leaf for each rail": lambda node, chip: (f"rail-{chip}", 0),
    "a leaf for four nodes": lambda node, chip: (f"leaf-{node // 4}", 0),
    "a routed subnet for each leaf": lambda node, chip: (f"leaf-{node // 8}", node // 8),
    "the 910's four subnets": lambda node, chip: (f"plane-{chip % 4}", chip % 4),
}


def port(chip, address="", **changes):
    settings = {"MTU": "8192", "TLS": "off"}
    if address:
        settings |= {"address": address, "gateway": ".".join([*address.split(".")[:2], "0", "1"])}
    return replace(Port(chip, live=settings, saved=dict(settings), has_link=True, speed=200000), **changes)


def fleet(size, layout="one switch", chips=8, family="910b"):
    def cabled(node, chip):
        switch, subnet = LAYOUTS[layout](node, chip)
        host = 16 * (node + 1) + chip
        return port(
            chip, f"10.{subnet}.{host >> 8}.{host & 255}/16", switch=switch, switch_port=switch and f"{node}/{chip}"
        )

    return [NodePorts(f"npu-{node}", family, [cabled(node, chip) for chip in range(chips)]) for node in range(size)]


@dataclass
class Wiring:
    """What is really wrong. Ports are given by node and chip."""

    dead: set = field(default_factory=set)
    small_frames: set = field(default_factory=set)
    # The switches that have lost their uplinks.
    cut: set = field(default_factory=set)

    def result(self, ports, one, other):
        switches = {ports[one].switch, ports[other].switch}
        if {one, other} & self.dead or (len(switches) == 2 and switches & self.cut):
            return PingResult.LOST
        return PingResult.TOO_BIG if {one, other} & self.small_frames else PingResult.ARRIVED


def with_faults(nodes, chance, count):
    wiring, ports = Wiring(), {(node.name, port.physical_id): port for node in nodes for port in node.ports}
    for _fault in range(count):
        key = chance.choice(list(ports))
        kind = chance.choice(["port", "port", "small", "node", *(["switch", "uplink"] if ports[key].switch else [])])
        if kind == "uplink":
            wiring.cut.add(ports[key].switch)
        elif kind == "small":
            wiring.small_frames.add(key)
        else:
            alike = {"port": lambda at: at, "node": lambda at: at[0], "switch": lambda at: ports[at].switch}[kind]
            wiring.dead.update(other for other in ports if alike(other) == alike(key))
    return wiring


@dataclass
class Outcome:
    judged: object
    suspects: list
    sent: list

    @property
    def most_from_one_chip(self):
        return max(Counter((sent.node, sent.ping.chip) for sent in self.sent).values())

    @property
    def named(self):
        return [
            (suspect.node or suspect.switch, suspect.physical_id, suspect.kind, suspect.tie)
            for suspect in self.suspects
        ]


def investigate(nodes, network=None, **options):
    """As the playbook does it. `network` is a Wiring, or a function of a ping and its two ports."""
    network, done = network or Wiring(), []
    for _round in range(MOST_ROUNDS + 1):
        analysis = FabricAnalysis(nodes, **options)
        analysis.add_results(done)
        due = analysis.next_pings() if _round < MOST_ROUNDS else []
        if not due:
            break
        for sent in due:
            ends = (sent.node, sent.ping.chip), (sent.to_node, sent.to_chip)
            result = network.result(analysis.ports, *ends) if isinstance(network, Wiring) else network(sent.ping, *ends)
            done.append(replace(sent, ping=replace(sent.ping, result=result)))
    judged = analysis.judge()
    return Outcome(judged, suspects(nodes, judged.faults), done)


def seeded(seed, size=None):
    chance = random.Random(seed)
    nodes = fleet(size or chance.choice([2, 2, 3, 4, 5, 8, 9, 16, 40]), chance.choice(list(LAYOUTS)))
    return nodes, with_faults(nodes, chance, chance.randint(1, 5))
