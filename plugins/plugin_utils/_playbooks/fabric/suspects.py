"""Turn the ports' faults into suspects, so that a whole node or a whole switch is named once."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ....module_utils._base.errors import short_list
from ..._report.fabric_verdict import PortName
from ..._roles.network.comparison import Finding, FindingKind
from ..._roles.network.node_ports import NodePorts

# What one switch can do to all its ports.
OF_A_SWITCH = (
    FindingKind.LINK,
    FindingKind.SPEED,
    FindingKind.NO_TRAFFIC,
    FindingKind.LARGE_FRAMES,
    FindingKind.LOSS,
    FindingKind.BANDWIDTH,
)
# Where the causes of a node's ports differ only in their addresses.
IN_GENERAL = {
    FindingKind.REPEATED_ADDRESS: "has an address that another port has too",
    FindingKind.STALE_ADDRESS: "has another address than the inventory or /etc/hccn.conf gives it",
}


@dataclass(frozen=True)
class Suspect:
    """An entry of fabric.json, whose keys are public."""

    # None for a switch.
    node: str | None
    # None for a node or a switch.
    physical_id: int | None
    kind: FindingKind
    cause: str
    switch: str
    port: str
    next_step: str
    # The fault may as well be at another suspect that has this set.
    tie: bool
    ports: list[PortName]


class NodeOrSwitch(NamedTuple):
    node: str = ""
    switch: str = ""


def _suspect(faults: list[Finding], node: str | None, is_whole: bool) -> Suspect:
    first, switches = faults[0], sorted({fault.port.switch for fault in faults} - {""})
    if is_whole:
        causes = Counter(fault.cause for fault in faults)
        cause = IN_GENERAL.get(first.kind) or causes.most_common(1)[0][0]
        owner = node or f"the switch {switches[0]}"
        subject = f"Each of {len(faults)} ports of {owner} {cause}"
    else:
        subject = f"Chip {first.port.physical_id} of {node} {first.cause}"
    tie = " Which end is at fault cannot be told from these nodes." if first.is_tie else ""
    return Suspect(
        node,
        None if is_whole else first.port.physical_id,
        first.kind,
        f"{subject}.{tie}",
        short_list(switches, 16),
        "" if is_whole else first.port.switch_port,
        first.fix if node else f"Check the switch {switches[0]} itself, and its uplinks.",
        first.is_tie,
        [PortName(fault.node, fault.port.physical_id) for fault in faults],
    )


def suspects(nodes: list[NodePorts], faults: list[Finding]) -> list[Suspect]:
    """Return the suspects. A whole node or switch is named if none of its ports is healthy.

    The one that explains the most faults is taken first. If a node and a switch explain as many, the switch is.
    """
    port_count = Counter(
        unit
        for node in nodes
        for port in node.readable
        for unit in (NodeOrSwitch(node=node.name), NodeOrSwitch(switch=port.switch))
    )
    faults_of = defaultdict(list)
    for fault in faults:
        faults_of[NodeOrSwitch(node=fault.node)].append(fault)
        if fault.port.switch:
            faults_of[NodeOrSwitch(switch=fault.port.switch)].append(fault)
    found = []
    explained: set[int] = set()
    for unit in sorted(faults_of, key=lambda unit: (-len(faults_of[unit]), not unit.switch)):
        if len(faults_of[unit]) != port_count[unit]:
            continue
        alike = defaultdict(list)
        for fault in faults_of[unit]:
            if id(fault) not in explained and (unit.node or fault.kind in OF_A_SWITCH):
                alike[fault.kind, fault.is_tie].append(fault)
        for same in alike.values():
            # A node needs several such ports. A switch needs them on several nodes.
            spread = len(same) if unit.node else len({fault.node for fault in same})
            if 2 * len(same) > port_count[unit] and spread > 1:
                found.append(_suspect(same, unit.node or None, is_whole=True))
                explained.update(map(id, same))
    return found + [_suspect([fault], fault.node, is_whole=False) for fault in faults if id(fault) not in explained]
