"""Answer which Pods hold a device, from whichever of the API server and the node can be reached."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from ....module_utils._base import chip_names, wire
from ....module_utils._base.errors import AscendError, Code, short_list
from ....module_utils._chips.usage import Usage
from ....module_utils._node.device_facts import DeviceFacts
from ..._core.host import Host
from ..._data import Json
from ..._kube import nodes, resources
from ..._kube.client import NODE, Cluster
from ..._kube.objects import connect
from ..health import chip_faults
from ..health.chip_faults import ChipFault
from ..health.plugin_view import PluginView, PluginViews, shortfall
from ..health.scheduler_holds import Hold
from ..usage import activity, device_ids, holdings
from ..usage.device_ids import GPU, Device
from ..usage.holdings import Holding
from . import device_query, node_query
from .device_query import Query
from .node_query import NodeReply


class NoSuchNode(AscendError):
    code = Code.NO_SUCH_NODE


@dataclass(frozen=True)
class ClusterFacts:
    """What the API server says of one node: its Node, its Pods, and the device plugin's view."""

    name: str
    node: Json | None
    # None if the API server did not answer.
    pods: list[Json] | None
    api_error: str
    view: PluginView = field(default_factory=PluginView)
    is_standalone: bool = False

    @classmethod
    def of_standalone(cls, name: str) -> ClusterFacts:
        return cls(
            name, None, None, "", PluginView(doubt="The host has no device plugin.", exists=False), is_standalone=True
        )


@dataclass(frozen=True)
class LocatedNode:
    cluster_facts: ClusterFacts
    # The inventory's host that is this node, or the empty string.
    host: str


@dataclass(frozen=True)
class HolderPod:
    """An entry of `pods` in the answer, whose keys are public."""

    namespace: str
    name: str
    uid: str
    owner: str | None
    source: str
    devices: list[str]
    sure: bool
    vnpus: list[int] = field(default_factory=list, metadata=wire.OMIT_IF_EMPTY)


@dataclass(frozen=True)
class HolderContainer:
    """An entry of `containers` in the answer, whose keys are public. It belongs to no Pod."""

    name: str
    id: str
    devices: list[str]
    privileged: bool


def _device(number: int | None) -> Device:
    """Return a chip as a Device. One whose physical id is not known equals no real one."""
    return Device(-1 if number is None else number)


@dataclass(frozen=True)
class DeviceUsers:
    """The answer of find_pods for one node."""

    node: str
    device: str
    query: Query | None
    pods: list[HolderPod]
    chips: list[Json]
    notes: list[str]
    unidentified: list[str]
    # Those of the chips that were meant which are unhealthy or withheld.
    faults: list[ChipFault] = field(default_factory=list)
    containers: list[HolderContainer] = field(default_factory=list)
    # False if the physical ids in `chips` were only inferred.
    ids_certain: bool = False
    # What ClusterD and NodeD have against those chips, or against the node.
    holds: list[Hold] = field(default_factory=list)

    def containers_on(self, fault: ChipFault) -> list[str]:
        return [entry.name for entry in self.containers if f"davinci{fault.number}" in entry.devices]

    def pods_on(self, fault: ChipFault) -> list[HolderPod]:
        chip = _device(fault.number)
        return [pod for pod in self.pods if any(map(chip.is_same, device_ids.mentioned(" ".join(pod.devices))))]

    def data(self) -> Json:
        bad_chips = [
            entry.data(self.node) | {"pods": wire.dump(self.pods_on(entry)), "containers": self.containers_on(entry)}
            for entry in self.faults
        ]
        keys = ("node", "device", "pods", "containers", "chips", "notes", "unidentified")
        return {key: wire.dump(getattr(self, key)) for key in keys} | {
            "bad_chips": bad_chips,
            "scheduler_holds": wire.dump(self.holds),
        }


def _find_node(cluster: Cluster, name: str, aliases: Callable[[], list[str]]) -> Json:
    if found := cluster.get(NODE, name.lower()):
        return found
    wanted = {entry.lower() for entry in (name, *aliases())}
    known = []
    for node in cluster.each(NODE):
        if wanted & {entry.lower() for entry in node_query.names_of(node)}:
            return node
        known.append(nodes.name_of(node))
    raise NoSuchNode(
        f"No Node has the name or address {name}. The nearest name is {resources.nearest(name, known) or 'none'}.",
        "Correct it.",
    )


def gather(open_cluster: Callable[[], Cluster], name: str, aliases: Callable[[], list[str]] = list) -> ClusterFacts:
    """Ask the API server about a node. `aliases` gives its other names, which are looked up only if this one is no Node's."""
    try:
        cluster = open_cluster()
        node = _find_node(cluster, name, aliases)
        pods = activity.pods_on(cluster, nodes.name_of(node))
        return ClusterFacts(nodes.name_of(node), node, pods, "", PluginViews(cluster).of(node))
    except NoSuchNode:
        raise
    except AscendError as error:
        return ClusterFacts(name, None, None, f"{error.detail} {error.fix}")


def locate(host: Host, name: str) -> LocatedNode:
    """Find a node in the cluster and in the inventory, by any of its names or addresses."""
    known = node_query.inventory_host(host, [name])
    if known and host.is_standalone(known):
        return LocatedNode(ClusterFacts.of_standalone(known), known)
    if not known and all(map(host.is_standalone, host.play_hosts())):
        nearest = resources.nearest(name, host.group("all")) or "none"
        raise NoSuchNode(f"No host of the inventory is {name}. The nearest name is {nearest}.", "Correct it.")
    cluster_facts = gather(lambda: connect(host), name, lambda: [known, *host.aliases_of(known)] if known else [])
    names = [name, *(node_query.names_of(cluster_facts.node) if cluster_facts.node else [])]
    return LocatedNode(cluster_facts, node_query.inventory_host(host, names))


def _holder_pod(pod: Json, source: str, devices: list[str], sure: bool) -> HolderPod:
    metadata = pod["metadata"]
    return HolderPod(
        metadata["namespace"], metadata["name"], metadata["uid"], holdings.owner(pod) or None, source, devices, sure
    )


def _chips(facts: DeviceFacts, cluster_facts: ClusterFacts) -> list[Json]:
    faults = {
        (fault.npu_id, fault.chip_id): {"error": fault.error, "serial": facts.serials.get(str(fault.npu_id), "")}
        for fault in facts.faults
    }
    chips = holdings.with_holders(facts.usage, cluster_facts.pods, cluster_facts.node)
    return [
        chip | faults.get((chip["npu_id"], chip["chip_id"]), {}) for chip in holdings.with_slices(chips, facts.slices)
    ]


def _doubts(entry: Holding, devices: list[Device]) -> list[str]:
    """Return a note if it is not sure that the Pod holds these devices."""
    title = resources.title(entry.pod)
    if entry.disagree:
        sources = "; ".join(
            f"{source.name} says {device_ids.describe(map(str, sorted(source.devices)))}" for source in entry.sources
        )
        return [f"The sources disagree about {title}: {sources}."]
    if not all(map(entry.is_sure_of, devices)):
        return [f"For {title} there is only {entry.source_of(devices[0])}, which can name the wrong chip."]
    return []


def _kae_holders(cluster_facts: ClusterFacts, usage: Usage, address: str) -> list[HolderPod]:
    live = cluster_facts.pods if cluster_facts.pods is not None else list(map(holdings.as_pod, usage.sandboxes))
    given = {grant.uid for grant in usage.checkpoint if address in grant.ids}
    return [_holder_pod(pod, holdings.CHECKPOINT, [address], True) for pod in live if pod["metadata"]["uid"] in given]


def _misnamed(query: Query, found: list[Holding], node: Json | None, usage: Usage) -> list[str]:
    """Return a note on each device that the node does not have, so that its lack of Pods does not read as idle."""
    kinds = {device_ids.kind_of(key) for key in resources.offered(node or {}, "capacity")}
    kinds = (kinds | {device.kind for entry in found for device in entry.devices}) - {""}
    numbers = {chip.physical_id for chip in usage.chips}
    notes = []
    for device in query.devices:
        if device.kind and kinds and device.kind not in kinds:
            notes.append(
                f"This node has no {device}: its devices are named like {short_list([str(Device(0, kind)) for kind in sorted(kinds)])}."
            )
        elif device.kind != GPU and numbers and not {device.number, None} & numbers:
            notes.append(
                f"This node has no chip {device.number}: it has {chip_names.several(number for number in numbers if number is not None)}."
            )
    return notes


def _usable_facts(cluster_facts: ClusterFacts, reply: NodeReply) -> tuple[DeviceFacts | None, list[str]]:
    """Return what the node said, and a note on each source that is silent."""
    facts, node_error = reply.facts, reply.error.rstrip(".")
    if facts and cluster_facts.node and not node_query.is_from(facts, cluster_facts.node):
        facts, node_error = None, "the host that was asked is another machine"
    if cluster_facts.is_standalone and not facts:
        raise AscendError(f"The host did not answer: {node_error}.")
    if cluster_facts.pods is None and not facts:
        raise AscendError(
            f"Neither the API server nor the node answered. {cluster_facts.api_error} The node: {node_error}."
        )
    notes = [facts.smi_error] if facts else [f"Only the API server was asked: {node_error}."]
    if cluster_facts.pods is None and not cluster_facts.is_standalone:
        notes.append(f"Only the node was asked, so owners and annotations are not known. {cluster_facts.api_error}")
    return facts, list(filter(None, notes))


def _selected(devices: Iterable[Device], query: Query | None) -> list[Device]:
    """Return those of the devices that the query means. No query means all."""
    return [device for device in devices if query is None or any(map(device.is_same, query.devices))]


def _holder_pods(found: list[Holding], usage: Usage, query: Query | None) -> tuple[list[HolderPod], list[str]]:
    """Return the Pods that hold one of the query's devices, and notes on those that are not sure."""
    pods, notes = [], []
    for entry in found:
        if devices := _selected(entry.devices, query):
            is_sure = all(map(entry.is_sure_of, devices)) and not (query and query.doubt)
            pod = _holder_pod(entry.pod, entry.source_of(devices[0]), list(map(str, devices)), is_sure)
            pods.append(replace(pod, vnpus=holdings.slices_of(entry.pod, usage)))
            notes += _doubts(entry, devices)
    return pods, notes


def _holder_containers(usage: Usage, query: Query | None) -> list[HolderContainer]:
    containers = []
    for entry in usage.containers:
        if devices := _selected(map(Device, holdings.chips_of(entry, usage)), query):
            containers.append(HolderContainer(entry.name, entry.id, list(map(str, devices)), entry.is_privileged))
    return containers


def answer(cluster_facts: ClusterFacts, reply: NodeReply, device: str) -> DeviceUsers:
    """Find the users and the faults of a device, or of all devices if `device` is empty."""
    name, node, view = cluster_facts.name, cluster_facts.node, cluster_facts.view
    facts, notes = _usable_facts(cluster_facts, reply)
    usage = facts.usage if facts else Usage()
    # While npu-smi is silent every chip reads as unhealthy, which says nothing of any one.
    faults = chip_faults.find(None if facts and facts.smi_error else facts, view)
    withheld = [
        fault.number for fault in faults if fault.number is not None and (fault.is_withheld or fault.is_isolated)
    ]
    query = device_query.resolve(device, facts, [*withheld, *view.holds.chips]) if device else None
    if query and query.kae_function:
        return DeviceUsers(name, device, query, _kae_holders(cluster_facts, usage, query.kae_function), [], notes, [])
    found = holdings.holdings(cluster_facts.pods, usage, node)
    kinds_held = {held.kind for entry in found for held in entry.devices}
    if device.isdigit() and not usage.chips and kinds_held == {GPU}:
        query = Query([Device(int(device), GPU)])

    pods, doubts = _holder_pods(found, usage, query)
    notes += doubts
    if unidentified := [resources.title(entry.pod) for entry in found if entry.has_unidentified]:
        notes.append(f"{short_list(unidentified)} holds a chip that cannot be identified.")
    if query and query.doubt:
        notes.append(query.doubt)
    misnamed = _misnamed(query, found, node, usage) if query and not pods else []
    if misnamed:
        chips, faults, containers = [], [], []
    else:
        all_chips = _chips(facts, cluster_facts) if facts else []
        chips = [chip for chip in all_chips if _selected([_device(chip["physical_id"])], query)]
        faults = [fault for fault in faults if _selected([_device(fault.number)], query)]
        containers = _holder_containers(usage, query)
    if node and view.doubt and (faults or shortfall(node)):
        notes.append(chip_faults.describe_withheld(view))
    notes += filter(None, [view.holds.doubt])
    holds = [
        hold for hold in view.holds.entries if hold.physical_id is None or _selected([Device(hold.physical_id)], query)
    ]
    return DeviceUsers(
        name, device, query, pods, chips, notes + misnamed, unidentified, faults, containers, usage.ids_certain, holds
    )
