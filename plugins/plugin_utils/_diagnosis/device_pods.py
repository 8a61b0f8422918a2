"""Answer which Pods hold a device, from whichever of the API server and the node can be reached."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError, Code, short_list
from ...module_utils._chips.usage import Usage
from ...module_utils._node.device_facts import DeviceFacts
from .._core.data import Json
from .._kube import nodes, resources
from .._kube.client import NODE, Cluster
from .._usage import activity, device_ids, holdings
from .._usage.device_ids import GPU, Device
from .._usage.holdings import Holding
from . import device_query, inquiry
from .device_query import Query
from .inquiry import Asked


class NoSuchNode(AscendError):
    code = Code.NO_SUCH_NODE


@dataclass(frozen=True)
class Evidence:
    name: str
    node: Json | None
    # None if the API server did not answer.
    pods: list[Json] | None
    api_trouble: str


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
class Answer:
    node: str
    device: str
    query: Query | None
    pods: list[HolderPod]
    chips: list[Json]
    notes: list[str]
    unidentified: list[str]

    def data(self) -> Json:
        return {
            key: wire.dump(getattr(self, key)) for key in ("node", "device", "pods", "chips", "notes", "unidentified")
        }


def _find_node(cluster: Cluster, name: str, aliases: Callable[[], list[str]]) -> Json:
    if found := cluster.get(NODE, name.lower()):
        return found
    wanted = {entry.lower() for entry in (name, *aliases())}
    known = []
    for node in cluster.each(NODE):
        if wanted & {entry.lower() for entry in inquiry.names_of(node)}:
            return node
        known.append(nodes.name_of(node))
    raise NoSuchNode(
        f"No Node has the name or address {name}. The nearest name is {resources.nearest(name, known) or 'none'}.",
        "Correct it.",
    )


def gather(connect: Callable[[], Cluster], name: str, aliases: Callable[[], list[str]] = list) -> Evidence:
    """`aliases` gives the node's other names, which are looked up only if this one is no Node's."""
    try:
        cluster = connect()
        node = _find_node(cluster, name, aliases)
        return Evidence(nodes.name_of(node), node, activity.pods_on(cluster, nodes.name_of(node)), "")
    except NoSuchNode:
        raise
    except AscendError as error:
        return Evidence(name, None, None, f"{error.detail} {error.fix}")


def _entry(pod: Json, source: str, devices: list[str], sure: bool) -> HolderPod:
    metadata = pod["metadata"]
    return HolderPod(
        metadata["namespace"], metadata["name"], metadata["uid"], holdings.owner(pod) or None, source, devices, sure
    )


def _chips(facts: DeviceFacts, evidence: Evidence) -> list[Json]:
    faults = {(fault.npu_id, fault.chip_id): {"error": fault.error, "serial": fault.serial} for fault in facts.faults}
    return [
        chip | faults.get((chip["npu_id"], chip["chip_id"]), {})
        for chip in holdings.with_holders(facts.usage, evidence.pods, evidence.node)
    ]


def _doubts(entry: Holding, devices: list[Device]) -> list[str]:
    title = resources.title(entry.pod)
    if entry.disagree:
        testimonies = "; ".join(
            f"{testimony.source} says {short_list([str(d) for d in sorted(testimony.devices)], 16)}"
            for testimony in entry.testimonies
        )
        return [f"The sources disagree about {title}: {testimonies}."]
    if not all(map(entry.is_sure_of, devices)):
        return [f"For {title} there is only {entry.source_of(devices[0])}, which can name the wrong chip."]
    return []


def _kae_holders(evidence: Evidence, usage: Usage, address: str) -> list[HolderPod]:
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


def _limits(evidence: Evidence, asked: Asked) -> tuple[DeviceFacts | None, list[str]]:
    """Return what the node said, and a note on each source that is silent."""
    facts, trouble = asked.facts, asked.trouble.rstrip(".")
    if facts and evidence.node and not inquiry.is_from(facts, evidence.node):
        facts, trouble = None, "the host that was asked is another machine"
    if evidence.pods is None and not facts:
        raise AscendError(f"Neither the API server nor the node answered. {evidence.api_trouble} The node: {trouble}.")
    notes = [facts.smi_error] if facts else [f"Only the API server was asked: {trouble}."]
    if evidence.pods is None:
        notes.append(f"Only the node was asked, so owners and annotations are not known. {evidence.api_trouble}")
    return facts, list(filter(None, notes))


def answer(evidence: Evidence, asked: Asked, device: str) -> Answer:
    facts, notes = _limits(evidence, asked)
    usage = facts.usage if facts else Usage()
    query = device_query.resolve(device, facts) if device else None
    if query and query.kae_function:
        return Answer(evidence.name, device, query, _kae_holders(evidence, usage, query.kae_function), [], notes, [])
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
    return Answer(evidence.name, device, query, pods, chips, notes + misnamed, unidentified)


def lines(found: Answer) -> list[str]:
    count = len(found.pods)
    result = [f"{found.node}, {found.device or 'all devices'} - {count or 'no'} {'Pods' if count > 1 else 'Pod'}"]
    if found.query and not (found.query.devices or found.query.kae_function):
        result = [f"{found.node} - every chip is healthy"]
    for pod in found.pods:
        owner = f" of {pod.owner}" if pod.owner else ""
        source = pod.source + ("" if pod.sure else ", NOT SURE")
        result.append(f"  {pod.namespace}/{pod.name}{owner} holds {short_list(pod.devices, 16)} (from {source})")
    for chip in found.chips:
        facts = [
            chip["bus_id"],
            chip["health"],
            *(f"{key} {chip[key]}" for key in ("error", "serial") if chip.get(key)),
        ]
        held = (
            f"held by {short_list(chip['holders'])}"
            if chip["holders"]
            else "no holder known"
            if found.unidentified
            else "free"
        )
        place = f"davinci{'?' if chip['physical_id'] is None else chip['physical_id']} (NPU {chip['npu_id']} chip {chip['chip_id']})"
        result.append(f"  {place} - {', '.join(filter(None, facts))} - {held}")
    return result + [f"Note - {note}" for note in found.notes]
