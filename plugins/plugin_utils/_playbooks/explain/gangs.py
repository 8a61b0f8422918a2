"""Why Volcano does not place a job whose Pods must start together, although one of them would fit."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ....module_utils._base import commands
from ....module_utils._base.errors import short_list
from ..._chips.usage import device_ids
from ..._data import Json, dig
from ..._kube import nodes as kube_nodes
from ..._kube import resources
from . import placement, resource_keys
from .finding import Finding
from .placement import Candidate, Fleet

MOST_NODES = 5
# By a sign in what Huawei's Volcano says, what to do.
VOLCANOS_REFUSALS = {
    r"accelerator-type|JobValidateFailed": "Name the job's rules as docs/volcano.md shows, and request a number of chips that they allow.",
    r"clusterd info is not enable|not has\(or not same\)": f"Volcano has no word of the node's chips. {commands.VERIFY} says why.",
    r"not stable|not same node idle": "The device plugin and the kubelet disagree about the free chips. If that lasts, restart the plugin on that node.",
    r"schedulable topology|not meet task req": "Enough chips are free, but not ones that are linked as the job needs. Wait, or move small jobs.",
}


@dataclass(frozen=True)
class Gang:
    # How many Pods like the examined one must be placed at once.
    waiting: int
    # Whether several of the job's Pods use chips, and so need their ports.
    is_distributed: bool


def group_of(pod: Json) -> str:
    """The name of the Pod's PodGroup, or "" if Volcano does not schedule it."""
    if pod["spec"].get("schedulerName") != "volcano":
        return ""
    return str(dig(pod, "metadata", "annotations", "scheduling.k8s.io/group-name", default=""))


def gang_of(pod: Json, members: list[Json], group: Json | None) -> Gang:
    """Count the Pods that must start together. Without the PodGroup that is all members, which is Volcano's default."""
    needs = resources.extended_requests(pod)
    alike = sum(
        not member["spec"].get("nodeName") and resources.extended_requests(member) == needs for member in members
    )
    spare = max(0, len(members) - dig(group, "spec", "minMember", default=len(members)))
    return Gang(max(1, alike - spare), sum(map(resources.wants_chips, members)) > 1)


def _room(candidate: Candidate, needs: dict[str, int], unusable_chips: int = 0) -> int:
    """How many Pods with these needs fit on the node."""
    free = {key: supply.free for key, supply in candidate.supplies.items()}
    for key in filter(resources.is_ascend, free):
        free[key] = max(0, free[key] - unusable_chips)
    return min(free[key] // need for key, need in needs.items())


def _filled(fleet: Fleet, candidates: list[Candidate], needs: dict[str, int]) -> Fleet:
    """The fleet after as many of the job's Pods as fit have been placed."""
    used = dict(fleet.used)
    for candidate in candidates:
        taken = {key: candidate.supplies[key].used + need * _room(candidate, needs) for key, need in needs.items()}
        used[kube_nodes.name_of(candidate.node)] = taken
    return replace(fleet, used=used)


def _ports_down(chips: list[str]) -> Finding:
    return Finding(
        "chip_network",
        f"The device plugin finds the network of {short_list(chips, 5)} unhealthy."
        " Volcano gives no such chip to a job of several Pods, although the Node offers it.",
        f"Run {commands.playbook('fabric')}, which names the cable, optic or switch port.",
    )


def diagnose(pod: Json, gang: Gang, fleet: Fleet) -> list[Finding]:
    """Return why the job's Pods cannot all be placed. The list is empty if they can."""
    needs = resource_keys.counted(pod, fleet.nodes)
    if not needs:
        return []
    candidates = placement.open_nodes(pod, fleet, needs)
    room, cut_off = 0, []
    for candidate in candidates:
        on_all_chips = _room(candidate, needs)
        chips = fleet.view_of(candidate.node).without_network if on_all_chips and gang.is_distributed else []
        on_connected_chips = _room(candidate, needs, len(chips))
        room += on_connected_chips
        if on_connected_chips < on_all_chips:
            cut_off.append(f"{device_ids.describe(chips)} of {kube_nodes.name_of(candidate.node)}")
    if room >= gang.waiting:
        return []
    causes = [_ports_down(cut_off)] if cut_off else []
    of_next_pod = placement.diagnose(pod, _filled(fleet, candidates, needs))
    causes += [finding for finding in of_next_pod if finding.id not in ("no_free_chips", "fragmented")]
    cause = (
        f"Its job needs room for {gang.waiting} such Pods at once, and the nodes that it may use have room for {room}."
    )
    return [*causes, Finding("gang", cause, "" if causes else "Wait for other jobs to end, or make the job smaller.")]


def withheld_above_plugin(pod: Json, gang: Gang, fleet: Fleet) -> list[Finding]:
    """Name what ClusterD and NodeD keep from the job, if it would fit otherwise."""
    needs = resource_keys.counted(pod, fleet.nodes)
    room, found = 0, []
    for candidate in placement.open_nodes(pod, fleet, needs) if resources.wants_chips(pod) else []:
        holds = fleet.view_of(candidate.node).holds
        left = 0 if holds.closes_node else _room(candidate, needs, len(holds.chips))
        room += left
        if left < _room(candidate, needs):
            cause = f"On {kube_nodes.name_of(candidate.node)}: {' '.join(hold.detail for hold in holds.withheld[:4])}"
            found.append(Finding("scheduler_hold", cause, holds.withheld[0].fix))
    return found[:MOST_NODES] if room < gang.waiting else []


def own_reason(group: Json | None) -> list[Finding]:
    """Quote why the PodGroup says that it is unschedulable."""
    conditions = [
        entry for entry in dig(group, "status", "conditions", default=[]) if entry.get("type") == "Unschedulable"
    ]
    if not conditions or conditions[-1].get("status") != "True" or not conditions[-1].get("message"):
        return []
    reason, message = conditions[-1].get("reason", "no reason"), " ".join(conditions[-1]["message"].split())[:600]
    fix = next((fix for sign, fix in VOLCANOS_REFUSALS.items() if re.search(sign, f"{reason} {message}")), "")
    return [Finding("pod_group", f"Its PodGroup says {reason}: {message.rstrip('.')}.", fix)]
