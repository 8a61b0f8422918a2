"""Work out which Pod holds which device, from annotations, the kubelet and the processes. It makes no request itself."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ....module_utils._base import wire
from ....module_utils._chips.sharing_state import Slice
from ....module_utils._chips.usage import Usage
from ....module_utils._engine.cri import Sandbox
from ....module_utils._engine.workloads import Container
from ..._data import Json, dig
from ..._kube import resources
from . import device_ids, hami
from .device_ids import GPU, Device

REAL = "huawei.com/AscendReal"
KUBELETS_CHOICE = "huawei.com/kltDev"
CHECKPOINT, PROCESSES, CLAIM = "checkpoint", "processes", "ResourceClaim"
VENDORS_KEY = r"(?i)huawei|\bcce\b|ascend|nvidia|gpu"
MANIFEST_COPY = r"""last-applied|original|apiVersion\W{0,2}:|"containers"\s*:"""


@dataclass(frozen=True)
class AllocationSource:
    """What one source says that a Pod holds."""

    name: str
    devices: frozenset[Device]
    # False for a source that can name the wrong chip.
    reliable: bool

    def names(self, device: Device) -> bool:
        return any(device.is_same(other) for other in self.devices)


@dataclass(frozen=True)
class Holding:
    """A Pod, and what each source says that it holds."""

    pod: Json
    # The best first.
    sources: list[AllocationSource]

    @property
    def devices(self) -> list[Device]:
        found: list[Device] = []
        for source in self.sources:
            found += [device for device in sorted(source.devices) if not any(map(device.is_same, found))]
        return sorted(found)

    @property
    def disagree(self) -> bool:
        # A Pod need not have a process on each of its chips.
        complete = [source for source in self.sources if source.name != PROCESSES]
        return not all(source.names(device) for device in self.devices for source in complete)

    @property
    def has_unidentified(self) -> bool:
        return requested_count(self.pod) > len(self.devices)

    def is_sure_of(self, device: Device) -> bool:
        return not self.disagree and any(source.reliable and source.names(device) for source in self.sources)

    def source_of(self, device: Device) -> str:
        naming = [source for source in self.sources if source.names(device)]
        return next((source for source in naming if source.reliable), naming[0]).name


def requested_count(pod: Json) -> int:
    """Return the least number of devices that the Pod must hold."""
    asked = resources.requested(pod) | resources.requested(pod, "nvidia.com/gpu")
    # Several slices may be of one chip.
    return sum(resources.whole_chips(asked).values()) or int(any(asked.values()) or resources.wants_chips(pod))


def owner(pod: Json) -> str:
    """Name the Pod's controller, such as Deployment/web. Return the empty string if it has none."""
    owners = pod["metadata"].get("ownerReferences") or []
    found = next((entry for entry in owners if entry.get("controller")), owners[0] if owners else None)
    if found is None:
        return ""
    suffix = f"-{dig(pod, 'metadata', 'labels', 'pod-template-hash')}"
    if found["kind"] == "ReplicaSet" and found["name"].endswith(suffix):
        return f"Deployment/{found['name'].removesuffix(suffix)}"
    is_volcano = found.get("apiVersion", "").startswith("batch.volcano.sh/")
    kind = f"{found['kind']}.batch.volcano.sh" if is_volcano else found["kind"]
    return f"{kind}/{found['name']}"


def _is_unconfirmed_choice(key: str) -> bool:
    """Tell whether the annotation is the kubelet's or the scheduler's choice. The plugin may overrule it, and users can write it."""
    return key == KUBELETS_CHOICE or (key != REAL and resources.is_ascend(key))


def _from_annotations(pod: Json) -> Iterator[AllocationSource]:
    annotations = dig(pod, "metadata", "annotations", default={})
    # The name of a model may end in a number, as an id does.
    models = {device_ids.parse(key.rpartition("/")[2]) for key in resources.requested(pod)}
    for key in sorted(
        annotations, key=lambda key: (key != REAL, _is_unconfirmed_choice(key), key == KUBELETS_CHOICE, key)
    ):
        text, is_vendors = annotations[key], bool(re.search(VENDORS_KEY, key))
        if re.search(MANIFEST_COPY, f"{key} {text}") or text == pod["spec"].get("nodeName"):
            continue
        # Nodes and jobs are often called npu-3 or ascend910-1 too.
        devices = {
            device
            for device in device_ids.mentioned(text)
            if device not in models and (is_vendors or (device.kind != "npu" and device.kind in text))
        }
        if is_vendors:
            devices = device_ids.in_rank_table(text) or devices
        if devices:
            is_record = device_ids.is_list_of_ids(text) or device_ids.as_json(text) is not None
            reliable = key == REAL or (
                not _is_unconfirmed_choice(key) and is_record and (is_vendors or requested_count(pod) > 0)
            )
            yield AllocationSource(key, frozenset(devices), reliable)


def _from_allocators(pod: Json, node: Json) -> Iterator[AllocationSource]:
    for key, numbers in hami.allocations(pod, node).items():
        yield AllocationSource(key, frozenset(map(Device, numbers)), reliable=False)
    # Huawei's DRA driver names a chip by its physical id. HAMi's adds a slice's number, and may count otherwise.
    names = [re.fullmatch(r"(?i)(?:npu|ascend\w+)-([0-9]{1,4})(-[0-9]+)?", name) for name in resources.claimed(pod)]
    if known := list(filter(None, names)):
        devices = frozenset(Device(int(name[1])) for name in known)
        yield AllocationSource(CLAIM, devices, reliable=not any(name[2] for name in known))


def _from_node(pod: Json, usage: Usage) -> Iterator[AllocationSource]:
    uid = pod["metadata"]["uid"]
    given: set[Device] = set()
    for grant in usage.checkpoint:
        if grant.uid == uid:
            picked = device_ids.mentioned(" ".join(grant.ids))
            # What the plugin answered beats what the kubelet picked, except that it numbers a vNPU and not its chip.
            is_whole = bool(resources.whole_chips({grant.resource: 1}))
            answered = re.findall(r"(?<![^,-])[0-9]{1,4}(?![^,])", grant.visible or "") if is_whole else []
            given |= {Device(int(number), device_ids.kind_of(grant.resource)) for number in answered} or picked
    if given:
        by_kubelet = dig(pod, "spec", "schedulerName", default="default-scheduler") == "default-scheduler"
        yield AllocationSource(
            CHECKPOINT,
            frozenset(given),
            by_kubelet and "predicate-time" not in dig(pod, "metadata", "annotations", default={}),
        )
    opened = {Device(chip) for holder in usage.holders if holder.pod_uid == uid for chip in holder.chips}
    if opened:
        yield AllocationSource(PROCESSES, frozenset(opened), True)


def allocated_by_kubelet(pod: Json, usage: Usage) -> set[int] | None:
    """Return the whole chips that the kubelet gave the Pod. None if that is not known, or another may have overruled it."""
    requested = resources.requested(pod)
    given = next((entry for entry in _from_node(pod, usage) if entry.name == CHECKPOINT and entry.reliable), None)
    if given is None or resources.whole_chips(requested) != requested:
        return None
    return {device.number for device in given.devices}


def _holding_of(pod: Json, usage: Usage, node: Json) -> Holding:
    kinds = {device_ids.kind_of(key) for key in resources.requested(pod)}
    kind = kinds.pop() if len(kinds) == 1 else ""
    sources = [
        AllocationSource(
            source.name,
            frozenset(Device(device.number, device.kind or kind) for device in source.devices),
            source.reliable,
        )
        for source in (*_from_annotations(pod), *_from_allocators(pod, node), *_from_node(pod, usage))
    ]
    if sources and sources[0].name == REAL:
        sources = [source for source in sources if source.reliable and source.name in (REAL, CHECKPOINT, PROCESSES)]
    return Holding(pod, sources)


def as_pod(sandbox: Sandbox) -> Json:
    """Make a stand-in for a Pod that only the node's engine tells of."""
    return {
        "metadata": {"namespace": sandbox.namespace, "name": sandbox.name, "uid": sandbox.uid},
        "spec": {"schedulerName": "unknown"},
    }


def holdings(pods: list[Json] | None, usage: Usage, node: Json | None = None) -> list[Holding]:
    """Return each Pod that holds a device.

    `usage` is empty if the node was not reached. Without the API server's Pods, those of the node's engine are taken.
    """
    if pods is None:
        pods = list(map(as_pod, usage.sandboxes))
    found = [_holding_of(pod, usage, node or {}) for pod in pods if not resources.is_finished(pod)]
    return sorted(
        (entry for entry in found if entry.sources or entry.has_unidentified),
        key=lambda entry: resources.title(entry.pod),
    )


def chips_of(container: Container, usage: Usage) -> list[int]:
    """Return the chips that a container was given or has open. A privileged one can reach every chip."""
    opened = [chip for holder in usage.holders if holder.container_id == container.id for chip in holder.chips]
    every = [chip.physical_id for chip in usage.chips if chip.physical_id is not None and container.is_privileged]
    return sorted({*container.chips, *opened, *every})


def chips_in_use(usage: Usage, pods: list[Json] | None = None, node: Json | None = None) -> dict[int, list[str]]:
    """Return, for reports, the known holders of each physical id. The other chips need not be idle."""
    held = [
        (resources.title(entry.pod), [d.number for d in entry.devices if d.kind != GPU])
        for entry in holdings(pods, usage, node)
    ]
    held += [(str(holder), holder.chips) for holder in usage.holders if not (holder.pod_uid or holder.container)]
    held += [(f"the container {entry.name}", chips_of(entry, usage)) for entry in usage.containers]
    chips = {chip for _name, numbers in held for chip in numbers}
    return {chip: list(dict.fromkeys(name for name, numbers in held if chip in numbers)) for chip in chips}


def with_holders(usage: Usage, pods: list[Json] | None, node: Json | None = None) -> list[Json]:
    """Return the node's chips as reports list them, each with its holders."""
    in_use = chips_in_use(usage, pods, node)
    return [
        {**wire.dump(chip), "holders": [] if chip.physical_id is None else in_use.get(chip.physical_id, [])}
        for chip in usage.chips
    ]


def with_slices(chips: list[Json], slices: list[Slice]) -> list[Json]:
    """Add its `vnpus` to each of these chips that is split."""
    by_chip = defaultdict(list)
    for one in slices:
        by_chip[one.physical_id].append({"id": one.id, "template": one.template})
    return [
        chip | {"vnpus": by_chip[chip["physical_id"]]} if chip["physical_id"] in by_chip else chip for chip in chips
    ]


def slices_of(pod: Json, usage: Usage) -> list[int]:
    """Return the ids of the vNPUs that the kubelet has given the Pod or, if the node was not asked, that the plugin has noted."""
    granted = [name for grant in usage.checkpoint if grant.uid == pod["metadata"]["uid"] for name in grant.ids]
    return device_ids.vnpus_in(" ".join(granted) or dig(pod, "metadata", "annotations", REAL, default=""))
