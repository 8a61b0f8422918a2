"""Answer which Pods hold a device, from whichever of the API server and the node can be reached."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ....module_utils._base import wire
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
    evidence: ClusterFacts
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


@dataclass(frozen=True)
class HolderContainer:
    """An entry of `containers` in the answer, whose keys are public. It belongs to no Pod."""

    name: str
    id: str
    devices: list[str]
    privileged: bool


@dataclass(frozen=True)
class DeviceUsers:
    node: str
    device: str
    query: Query | None
    pods: list[HolderPod]
    chips: list[Json]
    notes: list[str]
    unidentified: list[str]
    # Those of the chips that were meant which are unwell or withheld.
    faults: list[ChipFault] = field(default_factory=list)
    containers: list[HolderContainer] = field(default_factory=list)

    def containers_on(self, fault: ChipFault) -> list[str]:
        return [entry.name for entry in self.containers if f"davinci{fault.number}" in entry.devices]

    def pods_on(self, fault: ChipFault) -> list[HolderPod]:
        chip = Device(-1 if fault.number is None else fault.number)
        return [pod for pod in self.pods if any(map(chip.is_same, device_ids.mentioned(" ".join(pod.devices))))]

    def data(self) -> Json:
        bad_chips = [
            entry.data(self.node) | {"pods": wire.dump(self.pods_on(entry)), "containers": self.containers_on(entry)}
            for entry in self.faults
        ]
        keys = ("node", "device", "pods", "containers", "chips", "notes", "unidentified")
        return {key: wire.dump(getattr(self, key)) for key in keys} | {"bad_chips": bad_chips}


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
    """`aliases` gives the node's other names, which are looked up only if this one is no Node's."""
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
    known = node_query.inventory_host(host, [name])
    if known and host.is_standalone(known):
        return LocatedNode(ClusterFacts.of_standalone(known), known)
    if not known and all(map(host.is_standalone, host.play_hosts())):
        nearest = resources.nearest(name, host.group("all")) or "none"
        raise NoSuchNode(f"No host of the inventory is {name}. The nearest name is {nearest}.", "Correct it.")
    evidence = gather(lambda: connect(host), name, lambda: [known, *host.aliases_of(known)] if known else [])
    names = [name, *(node_query.names_of(evidence.node) if evidence.node else [])]
    return LocatedNode(evidence, node_query.inventory_host(host, names))


def _entry(pod: Json, source: str, devices: list[str], sure: bool) -> HolderPod:
    metadata = pod["metadata"]
    return HolderPod(
        metadata["namespace"], metadata["name"], metadata["uid"], holdings.owner(pod) or None, source, devices, sure
    )


def _chips(facts: DeviceFacts, evidence: ClusterFacts) -> list[Json]:
    faults = {
        (fault.npu_id, fault.chip_id): {"error": fault.error, "serial": facts.serials.get(str(fault.npu_id), "")}
        for fault in facts.faults
    }
    return [
        chip | faults.get((chip["npu_id"], chip["chip_id"]), {})
        for chip in holdings.with_holders(facts.usage, evidence.pods, evidence.node)
    ]


def _doubts(entry: Holding, devices: list[Device]) -> list[str]:
    title = resources.title(entry.pod)
    if entry.disagree:
        sources = "; ".join(
            f"{source.name} says {short_list([str(d) for d in sorted(source.devices)], 16)}" for source in entry.sources
        )
        return [f"The sources disagree about {title}: {sources}."]
    if not all(map(entry.is_sure_of, devices)):
        return [f"For {title} there is only {entry.source_of(devices[0])}, which can name the wrong chip."]
    return []


def _kae_holders(evidence: ClusterFacts, usage: Usage, address: str) -> list[HolderPod]:
    live = evidence.pods if evidence.pods is not None else list(map(holdings.as_pod, usage.sandboxes))
    given = {grant.uid for grant in usage.checkpoint if address in grant.ids}
    return [_entry(pod, holdings.CHECKPOINT, [address], True) for pod in live if pod["metadata"]["uid"] in given]


def _misnamed(query: Query, found: list[Holding], node: Json | None, usage: Usage) -> list[str]:
    """No Pod for a device that the node does not have must not read as an idle chip."""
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
                f"This node has no chip {device.number}: its physical ids are {short_list(sorted(number or 0 for number in numbers), 16)}."
            )
    return notes


def _limits(evidence: ClusterFacts, asked: NodeReply) -> tuple[DeviceFacts | None, list[str]]:
    """Return what the node said, and a note on each source that is silent."""
    facts, trouble = asked.facts, asked.error.rstrip(".")
    if facts and evidence.node and not node_query.is_from(facts, evidence.node):
        facts, trouble = None, "the host that was asked is another machine"
    if evidence.is_standalone and not facts:
        raise AscendError(f"The host did not answer: {trouble}.")
    if evidence.pods is None and not facts:
        raise AscendError(f"Neither the API server nor the node answered. {evidence.api_error} The node: {trouble}.")
    notes = [facts.smi_error] if facts else [f"Only the API server was asked: {trouble}."]
    if evidence.pods is None and not evidence.is_standalone:
        notes.append(f"Only the node was asked, so owners and annotations are not known. {evidence.api_error}")
    return facts, list(filter(None, notes))


def answer(evidence: ClusterFacts, asked: NodeReply, device: str) -> DeviceUsers:
    facts, notes = _limits(evidence, asked)
    usage = facts.usage if facts else Usage()
    # While npu-smi is silent every chip reads as unwell, which says nothing of any one.
    unwell = chip_faults.find(None if facts and facts.smi_error else facts, evidence.view)
    withheld = [
        entry.number for entry in unwell if entry.number is not None and (entry.is_withheld or entry.is_isolated)
    ]
    query = device_query.resolve(device, facts, withheld) if device else None
    if query and query.kae_function:
        return DeviceUsers(
            evidence.name, device, query, _kae_holders(evidence, usage, query.kae_function), [], notes, []
        )
    found = holdings.holdings(evidence.pods, usage, evidence.node)
    if device.isdigit() and not usage.chips and {d.kind for entry in found for d in entry.devices} == {GPU}:
        query = Query([Device(int(device), GPU)])

    def is_meant(candidate: Device) -> bool:
        return query is None or any(map(candidate.is_same, query.devices))

    pods = []
    for entry in found:
        if devices := list(filter(is_meant, entry.devices)):
            sure = all(map(entry.is_sure_of, devices)) and not (query and query.doubt)
            pods.append(_entry(entry.pod, entry.source_of(devices[0]), [str(held) for held in devices], sure))
            notes += _doubts(entry, devices)
    if unidentified := [resources.title(entry.pod) for entry in found if entry.has_unidentified]:
        notes.append(f"{short_list(unidentified)} holds a chip that cannot be identified.")
    misnamed = _misnamed(query, found, evidence.node, usage) if query and not pods else []
    notes += [query.doubt] if query and query.doubt else []
    chips = _chips(facts, evidence) if facts and not misnamed else []
    chips = [chip for chip in chips if is_meant(Device(chip["physical_id"]))]
    unwell = [
        entry for entry in unwell if not misnamed and is_meant(Device(-1 if entry.number is None else entry.number))
    ]
    if evidence.node and evidence.view.doubt and (unwell or shortfall(evidence.node)):
        notes.append(chip_faults.describe_withheld(evidence.view))
    containers = [
        HolderContainer(entry.name, entry.id, [str(chip) for chip in given], entry.is_privileged)
        for entry in usage.containers
        if (given := list(filter(is_meant, map(Device, holdings.chips_of(entry, usage))))) and not misnamed
    ]
    return DeviceUsers(evidence.name, device, query, pods, chips, notes + misnamed, unidentified, unwell, containers)
