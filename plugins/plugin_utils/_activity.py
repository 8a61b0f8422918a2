"""Who is using a node: its Pods, as the API server has them, and the processes that hold the driver."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._procfs import Holder
from . import _resources
from ._data import Json, dig, load
from ._host import Host
from ._kube import POD, Cluster, is_ours


def is_daemon(pod: Json) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences") or [])


def is_work(pod: Json) -> bool:
    """A DaemonSet's Pod and a static one come back with the node, and our own do no one's work."""
    is_static = "kubernetes.io/config.mirror" in dig(pod, "metadata", "annotations", default={})
    return not (is_daemon(pod) or is_static or is_ours(pod) or _resources.is_finished(pod))


def pods_on(cluster: Cluster, node: str) -> list[Json]:
    return list(cluster.each(POD, fields=f"spec.nodeName={node},{_resources.UNFINISHED_SELECTOR}"))


def pod_of(holder: Holder, pods: list[Json]) -> Json | None:
    return next((pod for pod in pods if holder.pod_uid and pod["metadata"]["uid"] == holder.pod_uid), None)


@dataclass(frozen=True)
class Activity:
    boot_id: str
    holders: list[Holder]
    # Each has the namespace, name, uid and handler of a Pod that containerd runs.
    sandboxes: list[Json]


def of(host: Host) -> Activity:
    return load(Activity, host.call("devices.activity"))
