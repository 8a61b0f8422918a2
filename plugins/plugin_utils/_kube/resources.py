"""Ascend resources, as Nodes report them and as Pods request them."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterable

from .._data import Json, dig

ASCEND_KEY = r"^huawei[.]com/([Aa]scend.*|npu|npu-core)$"
# Slices of a chip, and the measures by which HAMi shares one.
SLICE = r".*-[0-9]+c(\..*)?"
PART_OF_A_CHIP = rf"{SLICE}|.*-(memory|core)"
KAE_QOS = "qos.kae"
FINISHED = ("Succeeded", "Failed")
REVISION = "controller-revision-hash"
# The labels that put the Pods of several owners in one job, each with the kind that it names.
GROUP_LABELS = {
    "jobset.sigs.k8s.io/jobset-name": "JobSet",
    "training.kubeflow.org/job-name": "Job.kubeflow.org",
    "scheduling.x-k8s.io/pod-group": "PodGroup",
    "kueue.x-k8s.io/pod-group-name": "PodGroup",
}
KEPT_LABELS = (*GROUP_LABELS, REVISION, "pod-template-hash", "volcano.sh/job-name", "app.kubernetes.io/managed-by")
KEPT_VOLUMES = {"hostPath", "emptyDir", "ephemeral"}
KEPT_STATUS = ("phase", "resourceClaimStatuses", "extendedResourceClaimStatus")
# Our own key on a Pod, for the devices that it has claimed. A claim that we may not read could be for a chip.
CLAIMED, UNREADABLE = "claimedChips", "?"
UNFINISHED_SELECTOR = "status.phase!=Succeeded,status.phase!=Failed"


def is_ascend(key: str) -> bool:
    return re.match(ASCEND_KEY, key) is not None


def count(quantity: object) -> int:
    """Parse the quantity of an extended resource: a whole number, which the server may write with a suffix."""
    match = re.fullmatch(r"([0-9]+)(k|M|Ki|Mi|)", str(quantity))
    return int(match[1]) * {"": 1, "k": 10**3, "M": 10**6, "Ki": 1 << 10, "Mi": 1 << 20}[match[2]] if match else 0


def offered(node: Json, which: str = "allocatable") -> dict[str, int]:
    """Return the Node's Ascend resources: its allocatable ones, or its capacity."""
    return {key: count(value) for key, value in dig(node, "status", which, default={}).items() if is_ascend(key)}


def whole_chips(amounts: dict[str, int]) -> dict[str, int]:
    """Leave out the keys that stand for part of a chip."""
    return {key: number for key, number in amounts.items() if not re.fullmatch(PART_OF_A_CHIP, key)}


def slice_kind(template: str) -> str:
    """Return how the device plugin's key for a vNPU template ends, such as 4c.3cpu for vir04_3c."""
    cores, *others = template.removeprefix("vir").split("_")
    words = {"nm": "ndvpp", "m": "dvpp"}
    return ".".join([f"{cores.lstrip('0')}c", *(words.get(word, re.sub("c$", "cpu", word)) for word in others)])


def slices(amounts: dict[str, int]) -> dict[str, int]:
    """Keep only the keys that stand for static vNPUs."""
    return {key: number for key, number in amounts.items() if re.fullmatch(SLICE, key)}


def requested(pod: Json, prefix: str = "") -> dict[str, int]:
    """Return the Pod's requests for Ascend's keys, or for those with this prefix, added up as the scheduler does."""

    def of(container: Json) -> Counter[str]:
        asked = dig(container, "resources", "limits", default={}) | dig(container, "resources", "requests", default={})
        return Counter(
            {
                key: count(value)
                for key, value in asked.items()
                if (key.startswith(prefix) if prefix else is_ascend(key))
            }
        )

    initial = dig(pod, "spec", "initContainers", default=[])
    sidecars = [container for container in initial if container.get("restartPolicy") == "Always"]
    total = sum(map(of, [*dig(pod, "spec", "containers", default=[]), *sidecars]), Counter[str]())
    for container in initial:
        total |= of(container)
    return dict(total)


def extended_requests(pod: Json) -> dict[str, int]:
    """Return all that the Pod requests from device plugins, misspelt keys too."""
    containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", [])]
    keys = {key for entry in containers for key in dig(entry, "resources", "limits", default={}) if "/" in key}
    return {key: number for key in sorted(keys) if (number := requested(pod, key).get(key))}


def claimed(pod: Json) -> list[str]:
    """Return the chips of the Pod's DRA claims, once `resource_claims` has looked them up."""
    return list(pod.get(CLAIMED, []))


def wants_chips(pod: Json) -> bool:
    return bool(requested(pod) or claimed(pod))


def requests_a_device(pod: Json) -> bool:
    return bool(wants_chips(pod) or requested(pod, "kae."))


def is_finished(pod: Json) -> bool:
    return dig(pod, "status", "phase") in FINISHED


def started_at(pod: Json) -> str:
    """Return when the Pod's first container last started, by its node's clock. Empty unless it runs."""
    return str(dig((dig(pod, "status", "containerStatuses") or [{}])[0], "state", "running", "startedAt", default=""))


def title(pod: Json) -> str:
    """Return NAMESPACE/NAME."""
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def nearest(key: str, real: Iterable[str]) -> str:
    """Return the real key that is most like this one, or the empty string if there is none."""
    by_lower = {candidate.lower(): candidate for candidate in sorted(real)}
    return next((by_lower[match] for match in difflib.get_close_matches(key.lower(), by_lower, 1, 0)), "")


def slim(pod: Json) -> Json:
    """Keep only the fields that we read, since there may be tens of thousands of Pods."""
    metadata = {
        key: pod["metadata"][key]
        for key in ("name", "namespace", "uid", "ownerReferences", "creationTimestamp", "deletionTimestamp")
        if key in pod["metadata"]
    }
    annotations = dig(pod, "metadata", "annotations", default={})
    metadata["annotations"] = {
        key: text for key, text in annotations.items() if len(text) < 1 << 14 and "last-applied" not in key
    }
    metadata["labels"] = {
        key: text for key, text in dig(pod, "metadata", "labels", default={}).items() if key in KEPT_LABELS
    }
    spec = {key: pod["spec"].get(key) for key in ("nodeName", "schedulerName", "runtimeClassName", "resourceClaims")}
    spec |= {key: pod["spec"].get(key) for key in ("tolerations", "restartPolicy")}
    spec["volumes"] = [volume for volume in pod["spec"].get("volumes") or [] if volume.keys() & KEPT_VOLUMES]
    is_daemon = any(owner["kind"] == "DaemonSet" for owner in metadata.get("ownerReferences") or [])
    kept = ("name", "image", "resources", "restartPolicy", *(("command", "args") if is_daemon else ()))
    for kind in ("containers", "initContainers"):
        spec[kind] = [{key: entry.get(key) for key in kept} for entry in pod["spec"].get(kind, [])]
    status = {key: dig(pod, "status", key) for key in KEPT_STATUS}
    if since := started_at(pod):
        status["containerStatuses"] = [{"state": {"running": {"startedAt": since}}}]
    return {"metadata": metadata, "spec": spec, "status": status}
