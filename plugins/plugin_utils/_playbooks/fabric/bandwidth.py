"""The bandwidth test. Each idle port that the pings have proved sends once and receives once, never both at a time."""

from __future__ import annotations

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

from ....module_utils._network.traffic import Transfer, run_senders, start_receivers, stop_receivers
from ..._chips.usage.questions import question
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._roles.network import readings
from ..._roles.network.comparison import Finding, Kind
from ..._roles.network.readings import READING
from . import rounds, survey
from .inquest import Inquest, Key
from .reach import End

FAR_BELOW = 0.7


@dataclass(frozen=True)
class Test:
    in_pass: int
    sender: str
    sending_chip: int
    receiver: str
    receiving_chip: int
    address: str


@dataclass
class Role:
    """One node's part."""

    tests: list[Test] = field(default_factory=list)
    # The receivers that it has started in this pass.
    receiving: list[Transfer] = field(default_factory=list)
    # In MB/s, by the sending chip.
    rates: dict[str, float] = field(default_factory=dict)


# By host. Lasts until the next test is planned.
ROLE = Slot("fabric-bandwidth", Role)


def ring_of_tests(ends: list[End]) -> list[tuple[int, End, End]]:
    """Each with its pass. A ring with an odd number of ports needs a third."""
    pairs = enumerate(zip(ends, [*ends[1:], *ends[:1]], strict=True))
    last_of_odd = len(ends) - 1 if len(ends) % 2 else -1
    return [
        (2 if place == last_of_odd else place % 2, one, other) for place, (one, other) in pairs if one.can_ping(other)
    ]


# By host, the chips that are in use before the test is planned. Lasts until the next one.
IN_USE = Slot("fabric-in-use", list)


def look_at_use(host: Host) -> Json:
    if not survey.LOST.get(host.store, host.name):
        with survey.noting_loss(host):
            ports = READING.require(host.store, host.name).ports
            IN_USE.put(host.store, sorted(readings.users(host, [port.physical_id for port in ports])), host.name)
    return {}


def plan(host: Host) -> Json:
    inquest, lost = rounds.inquest(host, rounds.shares(host)), survey.lost(host)
    proved, roles = inquest.judge().proved, {name: Role() for name in host.play_hosts()}
    busy = {(name, chip) for name in roles for chip in IN_USE.get(host.store, name) or []}
    for group in (group for group in inquest.groups if not group.over_hccs):
        idle = [
            end
            for end in group.ends
            if (end.node, end.chip) in proved and (end.node, end.chip) not in busy and end.node not in lost
        ]
        for in_pass, sender, receiver in ring_of_tests(idle):
            test = Test(
                in_pass,
                sender.node,
                sender.chip,
                receiver.node,
                receiver.chip,
                inquest.address((receiver.node, receiver.chip)),
            )
            for name in dict.fromkeys((sender.node, receiver.node)):
                roles[name].tests.append(test)
    for name, role in roles.items():
        ROLE.put(host.store, role, name)
    return {"passes": sorted({test.in_pass for role in roles.values() for test in role.tests})}


def receive(host: Host, in_pass: int) -> Json:
    role = ROLE.require(host.store, host.name)
    tests = [test for test in role.tests if (test.in_pass, test.receiver) == (in_pass, host.name)]
    with survey.noting_loss(host):
        if due := [Transfer(test.receiving_chip, test.address) for test in tests]:
            role.receiving = host.run(start_receivers, due, question(host))
            ROLE.put(host.store, role, host.name)
    return {}


def _is_listening(host: Host, test: Test) -> bool:
    return any(transfer.chip == test.receiving_chip for transfer in ROLE.require(host.store, test.receiver).receiving)


def send(host: Host, in_pass: int) -> Json:
    role = ROLE.require(host.store, host.name)
    tests = [
        test for test in role.tests if (test.in_pass, test.sender) == (in_pass, host.name) and _is_listening(host, test)
    ]
    with survey.noting_loss(host):
        if due := [Transfer(test.sending_chip, test.address) for test in tests]:
            done = host.run(run_senders, due, question(host))
            role.rates |= {
                str(one.chip): one.megabytes_per_second for one in done if one.megabytes_per_second is not None
            }
            ROLE.put(host.store, role, host.name)
    return {}


def reset(host: Host) -> Json:
    role = ROLE.require(host.store, host.name)
    if started := role.receiving:
        role.receiving = []
        ROLE.put(host.store, role, host.name)
        with survey.noting_loss(host):
            host.run(stop_receivers, started)
    return {}


def measured(host: Host) -> list[tuple[Key, Key, float]]:
    """Each test's sender, receiver and rate."""
    roles = {name: ROLE.require(host.store, name) for name in host.play_hosts()}
    return [
        ((name, test.sending_chip), (test.receiver, test.receiving_chip), role.rates[str(test.sending_chip)])
        for name, role in roles.items()
        for test in role.tests
        if test.sender == name and str(test.sending_chip) in role.rates
    ]


def judge(inquest: Inquest, rates: list[tuple[Key, Key, float]]) -> tuple[dict[Key, float], list[Finding]]:
    """Give each port's best rate, since a test is as slow as its slower end; and the ports far below their pool's median."""
    best: dict[Key, float] = {}
    partners, of_pool = defaultdict(list), defaultdict(list)
    for sender, receiver, rate in rates:
        for own, other in ((sender, receiver), (receiver, sender)):
            best[own] = max(rate, best.get(own, 0))
            partners[own].append(other)
    for key, rate in best.items():
        of_pool[inquest.nodes[key[0]].peers].append(rate)
    medians = {pool: statistics.median(found) for pool, found in of_pool.items()}
    usual = {key: medians[inquest.nodes[key[0]].peers] for key in best}
    slow = {key for key in best if best[key] < FAR_BELOW * usual[key]}
    fix = "Check PFC and the error counters at the switch's port, and then the cable and the optical modules."
    return best, [
        Finding(
            key[0],
            inquest.ports[key],
            Kind.BANDWIDTH,
            f"carries {best[key]:.0f} MB/s, where its pool's median is {usual[key]:.0f}",
            fix,
            is_tie=slow.issuperset(partners[key]),
        )
        for key in sorted(slow)
    ]
