"""List a node's Pods from the API server, and tell workloads from helpers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from ..._data import Json, dig
from ..._kube import daemon_set, resource_claims, resources
from ..._kube.client import POD, Cluster, is_ours

MIRROR = "kubernetes.io/config.mirror"


def is_daemon(pod: Json) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences") or [])


def is_static(pod: Json) -> bool:
    return MIRROR in dig(pod, "metadata", "annotations", default={})


def is_work(pod: Json) -> bool:
    """Tell whether the Pod is someone's workload. Our own Pods are not, nor static Pods, nor a DaemonSet's that request no device."""
    is_helper = is_daemon(pod) and not resources.requests_a_device(pod)
    return not (is_helper or is_static(pod) or is_ours(pod) or resources.is_finished(pod))


def pods_on(cluster: Cluster, node: str, may_lag: bool = False) -> list[Json]:
    pods = cluster.each(POD, fields=f"spec.nodeName={node},{resources.UNFINISHED_SELECTOR}", may_lag=may_lag)
    return resource_claims.with_claimed_chips(cluster, list(pods))


def _concerns_a_device(pod: Json) -> bool:
    annotated = any(key.startswith(resources.KAE_QOS) for key in dig(pod, "metadata", "annotations", default={}))
    may_have_chips = resources.requested(pod) or resource_claims.has_claims(pod)
    return bool(annotated or may_have_chips or (is_daemon(pod) and daemon_set.is_plugin(pod)))


def pods_by_node(
    cluster: Cluster, names: set[str], keep: Callable[[Json], bool] = _concerns_a_device
) -> dict[str, list[Json]]:
    """Return the unfinished Pods of these nodes. One node's are asked for by name; a fleet's come in pages."""
    found: dict[str, list[Json]] = defaultdict(list)
    if not names:
        return found
    only = f",spec.nodeName={next(iter(names))}" if len(names) == 1 else ""
    for pod in cluster.each(POD, fields=resources.UNFINISHED_SELECTOR + only):
        if pod["spec"].get("nodeName") in names and keep(pod):
            found[pod["spec"]["nodeName"]].append(resources.slim(pod))
    resource_claims.with_claimed_chips(cluster, [pod for pods in found.values() for pod in pods])
    return found
