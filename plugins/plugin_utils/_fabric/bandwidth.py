"""The bandwidth test. Each idle port that the pings have proved sends once and receives once, never both at a time."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from ...module_utils._network.traffic import Transfer, run_senders, start_receivers, stop_receivers
from .._chips.usage.questions import question
from .._core.host import Host
from .._core.store import Slot
from .._data import Json
from .._roles.network import readings
from .._roles.network.comparison import Finding, FindingKind
from .._roles.network.readings import READING
from . import fleet_ports, rounds
from .analysis import FabricAnalysis, PortKey
from .reachability import Endpoint

# A port is slow below this share of its pool's median.
FAR_BELOW = 0.7


@dataclass(frozen=True)
class BandwidthTest:
    in_pass: int
    sender: str
    sending_chip: int
    receiver: str
    receiving_chip: int
    address: str


@dataclass
class NodeTests:
    """The tests that one node takes part in, and their results."""

    tests: list[BandwidthTest] = field(default_factory=list)
    # The receivers that it has started in this pass.
    receiving: list[Transfer] = field(default_factory=list)
    # In MB/s, by the sending chip.
    rates: dict[str, float] = field(default_factory=dict)


# By host. Lasts until the next test is planned.
NODE_TESTS = Slot("fabric-bandwidth", NodeTests)


def ring_of_tests(ends: list[Endpoint]) -> list[tuple[int, Endpoint, Endpoint]]:
    """Return the pass, the sender and the receiver of each test. Two passes cover a ring; one of odd length needs a third."""
    tests = []
    for index, sender in enumerate(ends):
        receiver = ends[(index + 1) % len(ends)]
        is_last_of_odd_ring = len(ends) % 2 == 1 and index == len(ends) - 1
        if sender.can_ping(receiver):
            tests.append((2 if is_last_of_odd_ring else index % 2, sender, receiver))
    return tests


# By host, the chips that are in use before the test is planned. Lasts until the next one.
IN_USE = Slot("fabric-in-use", list)


def find_busy_chips(host: Host) -> Json:
    if not fleet_ports.NODE_ERROR.get(host.store, host.name):
        with fleet_ports.recording_node_error(host):
            ports = READING.require(host.store, host.name).ports
            IN_USE.put(host.store, sorted(readings.users(host, [port.physical_id for port in ports])), host.name)
    return {}


def assign(host: Host, names: list[str], rings: list[list[Endpoint]], address: Callable[[PortKey], str]) -> Json:
    """Give these hosts their tests. Each ring has ports that reach each other, in ring order."""
    tests_by_node = {name: NodeTests() for name in names}
    for in_pass, sender, receiver in (test for ring in rings for test in ring_of_tests(ring)):
        to_port = (receiver.node, receiver.chip)
        test = BandwidthTest(in_pass, sender.node, sender.chip, *to_port, address(to_port))
        for name in dict.fromkeys((sender.node, receiver.node)):
            tests_by_node[name].tests.append(test)
    for name, node_tests in tests_by_node.items():
        NODE_TESTS.put(host.store, node_tests, name)
    return {"passes": sorted({test.in_pass for node_tests in tests_by_node.values() for test in node_tests.tests})}


def plan(host: Host) -> Json:
    """Plan the tests for all nodes, between idle ports that the pings have proved."""
    analysis, lost = rounds.analyze(host, rounds.pings_by_node(host)), fleet_ports.node_errors(host)
    busy = {(name, chip) for name in host.play_hosts() for chip in IN_USE.get(host.store, name) or []}
    idle = {key for key in analysis.judge().proved - busy if key[0] not in lost}
    rings = [
        [end for end in group.ends if (end.node, end.chip) in idle] for group in analysis.groups if not group.over_hccs
    ]
    return assign(host, host.play_hosts(), rings, analysis.address)


def receive(host: Host, in_pass: int) -> Json:
    """Start the node's receivers for this pass."""
    node_tests = NODE_TESTS.require(host.store, host.name)
    tests = [test for test in node_tests.tests if (test.in_pass, test.receiver) == (in_pass, host.name)]
    with fleet_ports.recording_node_error(host):
        if due := [Transfer(test.receiving_chip, test.address) for test in tests]:
            node_tests.receiving = host.run(start_receivers, due, question(host))
            NODE_TESTS.put(host.store, node_tests, host.name)
    return {}


def _is_listening(host: Host, test: BandwidthTest) -> bool:
    return any(
        transfer.chip == test.receiving_chip for transfer in NODE_TESTS.require(host.store, test.receiver).receiving
    )


def send(host: Host, in_pass: int) -> Json:
    """Run the node's senders for this pass, and keep their rates."""
    node_tests = NODE_TESTS.require(host.store, host.name)
    tests = [
        test
        for test in node_tests.tests
        if (test.in_pass, test.sender) == (in_pass, host.name) and _is_listening(host, test)
    ]
    with fleet_ports.recording_node_error(host):
        if due := [Transfer(test.sending_chip, test.address) for test in tests]:
            done = host.run(run_senders, due, question(host))
            node_tests.rates |= {
                str(one.chip): one.megabytes_per_second for one in done if one.megabytes_per_second is not None
            }
            NODE_TESTS.put(host.store, node_tests, host.name)
    return {}


def reset(host: Host) -> Json:
    """Stop the receivers that the node has started."""
    node_tests = NODE_TESTS.require(host.store, host.name)
    if started := node_tests.receiving:
        node_tests.receiving = []
        NODE_TESTS.put(host.store, node_tests, host.name)
        with fleet_ports.recording_node_error(host):
            host.run(stop_receivers, started)
    return {}


def measured(host: Host, names: list[str]) -> list[tuple[PortKey, PortKey, float]]:
    """Return each test's sender, receiver and rate."""
    tests_by_node = {name: NODE_TESTS.require(host.store, name) for name in names}
    return [
        ((name, test.sending_chip), (test.receiver, test.receiving_chip), node_tests.rates[str(test.sending_chip)])
        for name, node_tests in tests_by_node.items()
        for test in node_tests.tests
        if test.sender == name and str(test.sending_chip) in node_tests.rates
    ]


def judge(
    analysis: FabricAnalysis, rates: list[tuple[PortKey, PortKey, float]]
) -> tuple[dict[PortKey, float], list[Finding]]:
    """Return each port's best rate, and the ports that are far below their pool's median.

    The best rate counts, since a test is as slow as its slower end.
    """
    best: dict[PortKey, float] = {}
    partners, of_pool = defaultdict(list), defaultdict(list)
    for sender, receiver, rate in rates:
        for own, other in ((sender, receiver), (receiver, sender)):
            best[own] = max(rate, best.get(own, 0))
            partners[own].append(other)
    for key, rate in best.items():
        of_pool[analysis.nodes[key[0]].pool_key].append(rate)
    medians = {pool: statistics.median(found) for pool, found in of_pool.items()}
    usual = {key: medians[analysis.nodes[key[0]].pool_key] for key in best}
    slow = {key for key in best if best[key] < FAR_BELOW * usual[key]}
    fix = "Check PFC and the error counters at the switch's port, and then the cable and the optical modules."
    return best, [
        Finding(
            key[0],
            analysis.ports[key],
            FindingKind.BANDWIDTH,
            f"carries {best[key]:.0f} MB/s, where its pool's median is {usual[key]:.0f}",
            fix,
            is_tie=slow.issuperset(partners[key]),
        )
        for key in sorted(slow)
    ]
