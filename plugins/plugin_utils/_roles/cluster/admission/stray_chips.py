"""Find running Pods that have chips which they were not allocated.

The guard sees only a Pod's spec. ASCEND_VISIBLE_DEVICES can also come from the image or through envFrom, and then only
the node shows it.
"""

from __future__ import annotations

import re

from .....module_utils._base import chip_names
from .....module_utils._base.check import FAIL, Check
from .....module_utils._base.errors import short_list
from .....module_utils._chips.usage import Usage
from ...._chips.usage import holdings
from ...._data import Json, dig
from ...._kube import nodes as kube_nodes
from ...._kube import resource_claims, resources
from ...._kube.client import POD, Cluster
from . import admission_webhook, policy, webhook

FIX = (
    "Take ASCEND_VISIBLE_DEVICES out of its image and of what its envFrom reads, and create it again. "
    "If it is meant, add its namespace to npu_cluster_guard_exempt_namespaces."
)


def _has_stray_chips(pod: Json, usage: Usage) -> bool:
    has = usage.pod_chips.get(pod["metadata"]["uid"], [])
    if resource_claims.has_claims(pod):
        return False
    allocated = holdings.allocated_by_kubelet(pod, usage)
    if allocated is not None:
        return not set(has) <= allocated
    return len(has) > sum(number for key, number in resources.requested(pod).items() if not key.endswith("-memory"))


def _mounts_devices(pod: Json) -> bool:
    """Return True if the Pod mounts chips by hostPath. Pod Security, and not the guard, decides whether that is allowed."""
    paths = [dig(volume, "hostPath", "path", default="") for volume in pod["spec"].get("volumes") or []]
    return any(re.fullmatch(r"/dev/?|/dev/v?davinci[0-9]+", path) for path in paths)


def _is_guarded(pod: Json, exempt: list[str]) -> bool:
    request = {"namespace": pod["metadata"]["namespace"], "object": pod, "userInfo": {"groups": ["system:nodes"]}}
    return admission_webhook.is_guarded(request, exempt)


def checks(cluster: Cluster, node: Json, usage: Usage, device_pods: list[Json]) -> list[Check]:
    """Return a failed check if there is such a Pod. A node whose `device_pods` explain its chips costs no request."""
    explained = {pod["metadata"]["uid"] for pod in device_pods if not _has_stray_chips(pod, usage)}
    if usage.pod_chips.keys() <= explained:
        return []
    guard = policy.guard_in_use(cluster) or webhook.guard_in_use(cluster)
    if guard is None:
        return []
    pods = cluster.each(POD, fields=f"spec.nodeName={kube_nodes.name_of(node)},{resources.UNFINISHED_SELECTOR}")
    offenders = [
        f"{resources.title(pod)} ({chip_names.several(usage.pod_chips[pod['metadata']['uid']])})"
        for pod in pods
        if pod["metadata"]["uid"] in usage.pod_chips.keys() - explained
        and _has_stray_chips(pod, usage)
        and _is_guarded(pod, guard.exempt)
        and not _mounts_devices(pod)
    ]
    if not offenders:
        return []
    detail = (
        f"These Pods have chips that they were not allocated, and that other jobs may get: {short_list(offenders)}."
    )
    return [Check("node.allocation", FAIL, detail, FIX)]
