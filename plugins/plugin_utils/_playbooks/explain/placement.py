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
class Stock:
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
    stocks: dict[str, Stock]
    obstacle: Obstacle | None
    is_plugin_down: bool


def _stock(node: Json, key: str, fleet: Fleet) -> Stock:
    name = kube_nodes.name_of(node)
    return Stock(
        node,
        capacity=amounts(node, "capacity")[key],
        offered=amounts(node, "allocatable").get(key, 0),
        used=fleet.used.get(name, {}).get(key, 0),
        stuck=sum(resources.extended_requests(pod).get(key, 0) for pod in fleet.stuck.get(name, [])),
    )


def _plugin_down(key: str, stock: Stock, fleet: Fleet) -> Obstacle | None:
    """A stopped plugin's chips are first no longer offered, and some minutes later no longer counted."""
    plugin = fleet.plugins.get(stock.name) if resources.is_ascend(key) else None
    states = [status["state"] for status in dig(plugin, "status", "containerStatuses", default=[])]
    stopped = [reason.get("reason", name) for state in states for name, reason in state.items() if name != "running"]
    if stock.offered or (stock.capacity and not stopped):
        return None
    what = f"has no device plugin that serves {key}"
    if plugin:
        log = commands.kubectl("logs", "-n", plugin["metadata"]["namespace"], plugin["metadata"]["name"])
        state = f"is in {stopped[0]}" if stopped else "reports none"
        return Obstacle("plugin_down", what, f"Read its log: {log}", f"its Pod {resources.title(plugin)} {state}")
    ours = f" If none is deployed, set npu_cluster_device_plugin_image and run {commands.SITE}."
    return Obstacle("plugin_down", what, f"See that plugin's Pod there.{ours * resources.is_ascend(key)}")


def _withheld(key: str, need: int, stocks: list[Stock], fleet: Fleet) -> list[Finding]:
    """Name the nodes that the Pod would fit if they offered all they have, now or once their jobs have ended."""
    short = [
        stock
        for stock in stocks
        if stock.offered < stock.capacity
        and (stock.free_once_repaired >= need or stock.offered < need <= stock.capacity)
    ]
    if not short:
        return []
    first, names = short[0], short_list([stock.name for stock in short], 5)
    cause = f"It needs {need} of {key}, and devices are withheld as unhealthy on {names}. {first.name} offers {first.offered} of {first.capacity}."
    if not resources.is_ascend(key):
        return [Finding("withheld", cause, "")]
    view = fleet.view_of(first.node)
    others = f" {commands.FIND_UNHEALTHY} lists the other nodes' chips." * (len(short) > 1)
    return [
        Finding(
            "withheld",
            f"{cause} {chip_faults.describe_withheld(view)}".strip(),
            chip_faults.suggested_fix(view, first.name) + others,
        )
    ]


def _held_by_deleted_pods(key: str, need: int, stocks: list[Stock], fleet: Fleet) -> list[Finding]:
    nodes = [stock.name for stock in stocks if stock.stuck and stock.offered >= need]
    pods = [pod for name in nodes for pod in fleet.stuck[name] if key in resources.extended_requests(pod)]
    return [terminating.of_holders(key, pods)] if pods else []


def _shortage(key: str, need: int, stocks: list[Stock]) -> list[Finding]:
    if need > (largest := max(stock.capacity for stock in stocks)):
        cause = f"It requests {need} of {key}, and the largest node that it may use has {largest}."
        return [Finding("too_many", cause, "Split the job into several Pods.")]
    # Waiting helps only where a node offers enough, and running work is what fills it.
    able, total = [stock for stock in stocks if stock.offered >= need], sum(stock.free for stock in stocks)
    if not able or any(stock.free + stock.stuck >= need for stock in able):
        return []
    if total < need:
        cause = f"It needs {need} of {key}, and {total} are free on the nodes that it may use."
        return [Finding("no_free_chips", cause, "Wait for a job to end.")]
    best, most = max(able, key=lambda stock: stock.free), max(stocks, key=lambda stock: stock.free)
    cause = f"It needs {need} of {key} on one node; {total} are free in the fleet, but at most {most.free} together, on {most.name}."
    listing = f"; {commands.playbook('find_pods', ascend_node=best.name)} lists them" * resources.is_ascend(key)
    return [Finding("fragmented", cause, f"Wait, or move small jobs off {best.name}{listing}.")]


def _blockages(blocked: dict[str, Obstacle]) -> list[Finding]:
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


def _examine(pod: Json, fleet: Fleet, needs: dict[str, int]) -> Iterator[Candidate]:
    for node in fleet.nodes:
        if all(resource_keys.is_reported(key, node) for key in needs):
            stocks = {key: _stock(node, key, fleet) for key in needs}
            down = next(filter(None, (_plugin_down(key, stock, fleet) for key, stock in stocks.items())), None)
            obstacle = obstacles.find(pod, node, all(stock.offered for stock in stocks.values()), down, fleet.host_of)
            yield Candidate(node, stocks, obstacle, down is not None)


def open_nodes(pod: Json, fleet: Fleet, needs: dict[str, int]) -> list[Candidate]:
    return [candidate for candidate in _examine(pod, fleet, needs) if candidate.obstacle is None]


def _would_take_it(obstacle: Obstacle, stocks: dict[str, Stock], needs: dict[str, int], is_plugin_down: bool) -> bool:
    """Whether a closed node is worth naming. One that is full of other work is not."""
    if obstacle.kind in ("upgrade", "plugin_down") or (is_plugin_down and obstacle.kind == "not_ready"):
        return True
    return all(stocks[key].free_once_repaired >= need for key, need in needs.items())


def diagnose(pod: Json, fleet: Fleet) -> list[Finding]:
    """Empty if nothing that we know of stands in the way."""
    needs = resource_keys.counted(pod, fleet.nodes)
    if missing := [key for key in needs if not any(resource_keys.is_reported(key, node) for node in fleet.nodes)]:
        return [resource_keys.unreported(key, fleet.nodes) for key in missing]
    blocked: dict[str, Obstacle] = {}
    full_nodes: list[dict[str, Stock]] = []
    # People cordon or taint a node because of its failed card, so that card is a cause too.
    drained_nodes: list[dict[str, Stock]] = []
    for candidate in _examine(pod, fleet, needs):
        stocks, obstacle = candidate.stocks, candidate.obstacle
        if obstacle is None and all(stocks[key].free >= need for key, need in needs.items()):
            return []
        if obstacle is None:
            full_nodes.append(stocks)
        elif _would_take_it(obstacle, stocks, needs, candidate.is_plugin_down):
            blocked[kube_nodes.name_of(candidate.node)] = obstacle
            if obstacle.kind in ("cordon", "taint"):
                drained_nodes.append(stocks)
    faults, shortages = [], []
    for key, need in needs.items():
        of_key = [stocks[key] for stocks in full_nodes]
        if any(stock.free >= need for stock in of_key):
            continue
        short = of_key + [stocks[key] for stocks in drained_nodes if stocks[key].free < need]
        faults += _withheld(key, need, short, fleet) + _held_by_deleted_pods(key, need, short, fleet)
        if of_key:
            shortages += _shortage(key, need, of_key)
    if full_nodes or any(obstacle.kind != "selector" for obstacle in blocked.values()):
        # A selector is meant to exclude nodes, so it is a cause only when it leaves none.
        blocked = {name: obstacle for name, obstacle in blocked.items() if obstacle.kind != "selector"}
    return faults + _blockages(blocked) + shortages
