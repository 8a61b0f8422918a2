"""The tests of the chips' ports: their state, their pings and their bandwidth. The code of `fabric` runs them."""

from __future__ import annotations

import time
from collections import defaultdict
from dataclasses import dataclass, field

from ....module_utils._base import chip_names
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._fabric import bandwidth, fleet_ports, rounds
from ..._fabric.analysis import FabricAnalysis, FabricFindings
from ..._fabric.reachability import Endpoint, in_ring_order
from ..._report.figures import Figure
from ..._roles.network import comparison
from ..._roles.network.comparison import FindingKind
from ..._roles.network.node_ports import NodePorts, port_name
from ..._roles.network.readings import READING
from . import trial
from .settings import PINGS, PORT_BANDWIDTH, PORTS, UNITS, Level
from .trial import Finding, Findings, State, Trial

OF_PINGS = (FindingKind.NO_TRAFFIC, FindingKind.LARGE_FRAMES, FindingKind.LOSS, FindingKind.HCCS)
# `fabric` only warns of these, since the port works now. It is unlikely to do so for a week.
UNFIT = (FindingKind.FLAPS, FindingKind.OPTICS)
NO_PARTNER = "Run again together with another idle node of its pool, and with room for both in the limit."


@dataclass(frozen=True)
class ProvedPort:
    end: Endpoint
    # The ports that reach each other have the same number.
    group: int
    address: str


@dataclass
class PortResults:
    found: Findings = field(default_factory=Findings)
    proved: list[ProvedPort] = field(default_factory=list)


# By host. Lasts until the next run judges the ports.
RESULTS = Slot("accept-ports", PortResults)


def _are_in_use(node: NodePorts) -> bool:
    """Return whether the node's ports are meant to work. Many servers have no cables on them."""
    has_address = any(node.address(port) or port.saved or port.sdid for port in node.ports)
    return node.is_compared and bool(node.ports) and (node.config.gives_addresses or has_address)


def read(host: Host, is_reached: bool) -> None:
    """Read the node's ports. Those that are not in use take no part in the tests."""
    RESULTS.forget(host.store, host.name)
    if is_reached:
        rounds.begin(host)
    node = READING.get(host.store, host.name)
    if node and not (is_reached and _are_in_use(node)):
        READING.forget(host.store, host.name)
    if node and is_reached and node.ports and not _are_in_use(node):
        unused = Finding(PORTS, "Its ports were not tested, since they have no address or npu_verify_network is false.")
        RESULTS.put(host.store, PortResults(Findings(warnings=[unused])), host.name)


def _serial(found: Trial, physical_id: int) -> str:
    return next((entry.serial for entry in found.conditions.values() if entry.chip.physical_id == physical_id), "")


def _finding(found: Trial, fault: comparison.Finding) -> Finding:
    number, test = fault.port.physical_id, PINGS if fault.kind in OF_PINGS else PORTS
    detail = f"The port of {port_name('', fault.port)} {fault.cause}."
    return Finding(test, detail, fault.fix, number, _serial(found, number))


def _add_findings(results: dict[str, PortResults], trials: dict[str, Trial], judged: FabricFindings) -> None:
    for fault in judged.faults:
        own = results[fault.node].found
        (own.unknowns if fault.is_tie else own.rejections).append(_finding(trials[fault.node], fault))
    for warning in judged.warnings:
        own = results[warning.node].found
        (own.rejections if warning.kind in UNFIT else own.warnings).append(_finding(trials[warning.node], warning))


def _add_unproved(results: dict[str, PortResults], analysis: FabricAnalysis, judged: FabricFindings) -> None:
    chips = defaultdict(list)
    for key, reason in judged.unproved.items():
        chips[key[0], PORTS if analysis.ports[key].problem else PINGS, reason].append(key[1])
    for (name, test, reason), numbers in chips.items():
        detail = f"The port of {chip_names.several(numbers)} is not proved: {reason}."
        results[name].found.unknowns.append(Finding(test, detail, NO_PARTNER if "partner" in reason else ""))


def judge(host: Host) -> None:
    """Judge the ports of all nodes together, and keep each node's results for its turn."""
    analysis, trials = rounds.analyze(host, rounds.pings_by_node(host)), trial.all_of(host, host.play_hosts())
    judged, results = analysis.judge(), defaultdict[str, PortResults](PortResults)
    _add_findings(results, trials, judged)
    _add_unproved(results, analysis, judged)
    for name, error in fleet_ports.node_errors(host).items():
        results[name].found.unknowns.append(Finding(PORTS, f"Its ports could not be tested. {error}"))
    for number, group in enumerate(analysis.groups):
        for end in group.ends:
            if (end.node, end.chip) in judged.proved and not group.over_hccs:
                results[end.node].proved.append(ProvedPort(end, number, analysis.address((end.node, end.chip))))
    for name, own in results.items():
        RESULTS.put(host.store, own, name)


def _results(host: Host, name: str) -> PortResults:
    return RESULTS.get(host.store, name) or PortResults()


def add_findings(host: Host, found: Trial) -> None:
    """Add what is known of the host's ports to its trial."""
    own = _results(host, host.name).found
    for add, findings in ((found.reject, own.rejections), (found.doubt, own.unknowns), (found.warn, own.warnings)):
        for finding in findings:
            if finding.test != PINGS or found.level != Level.INSPECT:
                add(finding)


def _to_measure(host: Host) -> dict[str, list[ProvedPort]]:
    trials = trial.all_of(host, host.batch(), State.UNDER_WAY)
    names = [name for name, found in trials.items() if found.level != Level.INSPECT and found.runs(PORT_BANDWIDTH)]
    return {name: _results(host, name).proved for name in names}


def plan_bandwidth(host: Host) -> Json:
    """Plan the bandwidth tests among the batch's claimed nodes."""
    groups, addresses = defaultdict(list), {}
    for port in (port for own in _to_measure(host).values() for port in own):
        groups[port.group].append(port.end)
        addresses[port.end.node, port.end.chip] = port.address
    return bandwidth.assign(host, host.batch(), list(map(in_ring_order, groups.values())), addresses.__getitem__)


def add_bandwidth(host: Host, trials: dict[str, Trial]) -> dict[tuple[str, int], set[tuple[str, int]]]:
    """Add each port's best rate to its trial, and return each port's partners.

    A port is in two tests, so its measurement is repeated already.
    """
    to_measure, partners, now = _to_measure(host), defaultdict(set), int(time.time())
    for sender, receiver, rate in bandwidth.measured(host, list(to_measure)):
        for (name, number), other in ((sender, receiver), (receiver, sender)):
            partners[name, number].add(other)
            # A port's rate belongs to its cable and its switch, so it stays with the node and not with the card.
            if found := trials.get(name):
                peers, unit = f"pool {found.pool}", UNITS[PORT_BANDWIDTH]
                found.add_figure(Figure(PORT_BANDWIDTH, peers, rate, unit, name, number, "", str(number), now))
    for name, proved in to_measure.items():
        if lacking := [port.end.chip for port in proved if (name, port.end.chip) not in partners]:
            detail = f"The port of {chip_names.several(lacking)} had no idle partner, or its test gave no figure."
            trials[name].doubt(Finding(PORT_BANDWIDTH, detail, NO_PARTNER))
    return partners
