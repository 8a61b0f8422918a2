"""Why the scheduler finds no node for a Pod. It makes no request itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ....module_utils._base import commands
from ....module_utils._base.errors import short_list
from ..._chips.health import chip_faults
from ..._chips.health.plugin_view import PluginView
from ..._claims import claim_record
from ..._data import Json, dig
from ..._kube import nodes as kube_nodes
from ..._kube import resources
from . import obstacles, resource_keys, terminating
from .finding import Finding
from .obstacles import Obstacle
from .resource_keys import amounts


@dataclass(frozen=True)
class Fleet:
    nodes: list[Json]
    # By node: the devices that its Pods request, and the Ascend device plugin's Pod.
    used: dict[str, dict[str, int]] = field(default_factory=dict)
    plugins: dict[str, Json] = field(default_factory=dict)
    view_of: Callable[[Json], PluginView] = lambda _node: PluginView()
    # By node: the Pods with devices that are stuck in Terminating. They are counted in `used`.
    stuck: dict[str, list[Json]] = field(default_factory=dict)
    # The inventory's name for a Node that is claimed.
    host_of: Callable[[Json], str] = claim_record.recorded_host


@dataclass(frozen=True)
class NodeResource:
    """What one node has of one resource."""

    node: Json
    capacity: int
    offered: int
    used: int
    # The part of `used` that deleted Pods keep.
    stuck: int

    @property
    def name(self) -> str:
        return kube_nodes.name_of(self.node)

    @property
    def free(self) -> int:
        return max(0, self.offered - self.used)

    @property
    def free_once_repaired(self) -> int:
        return self.capacity - self.used + self.stuck


@dataclass(frozen=True)
class Candidate:
    """A node that has the kinds of device that a Pod needs."""

    node: Json
    supplies: dict[str, NodeResource]
    obstacle: Obstacle | None
    is_plugin_down: bool


def _node_resource(node: Json, key: str, fleet: Fleet) -> NodeResource:
    name = kube_nodes.name_of(node)
    return NodeResource(
        node,
        capacity=amounts(node, "capacity")[key],
        offered=amounts(node, "allocatable").get(key, 0),
        used=fleet.used.get(name, {}).get(key, 0),
        stuck=sum(resources.extended_requests(pod).get(key, 0) for pod in fleet.stuck.get(name, [])),
    )


def _plugin_down(key: str, supply: NodeResource, fleet: Fleet) -> Obstacle | None:
    """Return an obstacle if the node's device plugin is down. Its chips are first no longer offered, and later no longer counted."""
    plugin = fleet.plugins.get(supply.name) if resources.is_ascend(key) else None
    states = [status["state"] for status in dig(plugin, "status", "containerStatuses", default=[])]
    stopped = [reason.get("reason", name) for state in states for name, reason in state.items() if name != "running"]
    if supply.offered or (supply.capacity and not stopped):
        return None
    what = f"has no device plugin that serves {key}"
    if plugin:
        log = commands.kubectl("logs", "-n", plugin["metadata"]["namespace"], plugin["metadata"]["name"])
        state = f"is in {stopped[0]}" if stopped else "reports none"
        return Obstacle("plugin_down", what, f"Read its log: {log}", f"its Pod {resources.title(plugin)} {state}")
    fix = "See that plugin's Pod there."
    if resources.is_ascend(key):
        fix += f" If none is deployed, set npu_cluster_device_plugin_image and run {commands.SITE}."
    return Obstacle("plugin_down", what, fix)


def _withheld(key: str, need: int, supplies: list[NodeResource], fleet: Fleet) -> list[Finding]:
    """Name the nodes that the Pod would fit if they offered all they have, now or once their jobs have ended."""
    short = [
        supply
        for supply in supplies
        if supply.offered < supply.capacity
        and (supply.free_once_repaired >= need or supply.offered < need <= supply.capacity)
    ]
    if not short:
        return []
    first, names = short[0], short_list([supply.name for supply in short], 5)
    cause = f"It needs {need} of {key}, and devices are withheld as unhealthy on {names}. {first.name} offers {first.offered} of {first.capacity}."
    if not resources.is_ascend(key):
        return [Finding("withheld", cause, "")]
    view = fleet.view_of(first.node)
    fix = chip_faults.suggested_fix(view, first.name)
    if len(short) > 1:
        fix += f" {commands.FIND_UNHEALTHY} lists the other nodes' chips."
    return [Finding("withheld", f"{cause} {chip_faults.describe_withheld(view)}".strip(), fix)]


def _held_by_deleted_pods(key: str, need: int, supplies: list[NodeResource], fleet: Fleet) -> list[Finding]:
    nodes = [supply.name for supply in supplies if supply.stuck and supply.offered >= need]
    pods = [pod for name in nodes for pod in fleet.stuck[name] if key in resources.extended_requests(pod)]
    return [terminating.of_holders(key, pods)] if pods else []


def _shortage(key: str, need: int, supplies: list[NodeResource]) -> list[Finding]:
    """Return why the open nodes have too few free devices, if that is the cause."""
    if need > (largest := max(supply.capacity for supply in supplies)):
        cause = f"It requests {need} of {key}, and the largest node that it may use has {largest}."
        return [Finding("too_many", cause, "Split the job into several Pods.")]
    # Waiting helps only where a node offers enough, and running work is what fills it.
    able, total = [supply for supply in supplies if supply.offered >= need], sum(supply.free for supply in supplies)
    if not able or any(supply.free + supply.stuck >= need for supply in able):
        return []
    if total < need:
        cause = f"It needs {need} of {key}, and {total} are free on the nodes that it may use."
        return [Finding("no_free_chips", cause, "Wait for a job to end.")]
    best, most = max(able, key=lambda supply: supply.free), max(supplies, key=lambda supply: supply.free)
    cause = f"It needs {need} of {key} on one node; {total} are free in the fleet, but at most {most.free} together, on {most.name}."
    listing = (
        f"; {commands.playbook('find_pods', ascend_node=best.name)} lists them" if resources.is_ascend(key) else ""
    )
    return [Finding("fragmented", cause, f"Wait, or move small jobs off {best.name}{listing}.")]


def _obstacle_findings(blocked: dict[str, Obstacle]) -> list[Finding]:
    alike: dict[tuple[int, str], list[str]] = defaultdict(list)
    for name, obstacle in blocked.items():
        alike[obstacles.KINDS.index(obstacle.kind), obstacle.what].append(name)
    findings = []
    for _key, names in sorted(alike.items()):
        first = blocked[names[0]]
        detail = f" ({first.detail})" if first.detail else ""
        findings.append(
            Finding(first.kind, f"{short_list(names, 5)} could take it, but {first.what}{detail}.", first.fix)
        )
    return findings


def _candidates(pod: Json, fleet: Fleet, needs: dict[str, int]) -> Iterator[Candidate]:
    for node in fleet.nodes:
        if all(resource_keys.is_reported(key, node) for key in needs):
            supplies = {key: _node_resource(node, key, fleet) for key in needs}
            down = next(filter(None, (_plugin_down(key, supply, fleet) for key, supply in supplies.items())), None)
            obstacle = obstacles.find(
                pod, node, all(supply.offered for supply in supplies.values()), down, fleet.host_of
            )
            yield Candidate(node, supplies, obstacle, down is not None)


def open_nodes(pod: Json, fleet: Fleet, needs: dict[str, int]) -> list[Candidate]:
    return [candidate for candidate in _candidates(pod, fleet, needs) if candidate.obstacle is None]


def _would_take_it(
    obstacle: Obstacle, supplies: dict[str, NodeResource], needs: dict[str, int], is_plugin_down: bool
) -> bool:
    """Whether a closed node is worth naming. One that is full of other work is not."""
    if obstacle.kind in ("quarantined", "new", "reserved", "upgrade", "plugin_down") or (
        is_plugin_down and obstacle.kind == "not_ready"
    ):
        return True
    return all(supplies[key].free_once_repaired >= need for key, need in needs.items())


def diagnose(pod: Json, fleet: Fleet) -> list[Finding]:
    """Return why no node can take the Pod. The list is empty if nothing that we know of stands in the way."""
    needs = resource_keys.counted(pod, fleet.nodes)
    if missing := [key for key in needs if not any(resource_keys.is_reported(key, node) for node in fleet.nodes)]:
        return [resource_keys.unreported(key, fleet.nodes) for key in missing]
    blocked: dict[str, Obstacle] = {}
    full_nodes: list[dict[str, NodeResource]] = []
    # People cordon or taint a node because of its failed card, so that card is a cause too.
    drained_nodes: list[dict[str, NodeResource]] = []
    for candidate in _candidates(pod, fleet, needs):
        supplies, obstacle = candidate.supplies, candidate.obstacle
        if obstacle is None and all(supplies[key].free >= need for key, need in needs.items()):
            return []
        if obstacle is None:
            full_nodes.append(supplies)
        elif _would_take_it(obstacle, supplies, needs, candidate.is_plugin_down):
            blocked[kube_nodes.name_of(candidate.node)] = obstacle
            if obstacle.kind in ("cordon", "taint"):
                drained_nodes.append(supplies)
    faults, shortages = [], []
    for key, need in needs.items():
        of_key = [supplies[key] for supplies in full_nodes]
        if any(supply.free >= need for supply in of_key):
            continue
        short = of_key + [supplies[key] for supplies in drained_nodes if supplies[key].free < need]
        faults += _withheld(key, need, short, fleet) + _held_by_deleted_pods(key, need, short, fleet)
        if of_key:
            shortages += _shortage(key, need, of_key)
    if full_nodes or any(obstacle.kind != "selector" for obstacle in blocked.values()):
        # A selector is meant to exclude nodes, so it is a cause only when it leaves none.
        blocked = {name: obstacle for name, obstacle in blocked.items() if obstacle.kind != "selector"}
    return faults + _obstacle_findings(blocked) + shortages
