"""Evict Pods through the Eviction API, by UID, honouring disruption budgets."""

from __future__ import annotations

from ...module_utils._base.errors import short_list
from .._core.waiting import wait_until
from .._data import Json, dig
from . import resources
from .client import POD, ApiError, Cluster

STABLE_FROM = (1, 22)
ALLOW_DATA_LOSS = "To go on all the same, add -e ascend_allow_data_loss=true."


def evict(cluster: Cluster, pod: Json, dry_run: bool = False) -> str:
    """Ask for the eviction. Return what blocks it, or the empty string if it was accepted or the Pod has gone."""
    metadata = pod["metadata"]
    body = {
        "apiVersion": "policy/v1" if cluster.version >= STABLE_FROM else "policy/v1beta1",
        "kind": "Eviction",
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        "deleteOptions": {"preconditions": {"uid": metadata["uid"]}},
    }
    try:
        cluster.request(
            "POST",
            POD.path(metadata["name"], metadata["namespace"]) + "/eviction",
            body,
            dryRun="All" if dry_run else "",
        )
    except ApiError as error:
        causes = [
            cause["message"]
            for cause in dig(error.body, "details", "causes", default=[])
            if cause.get("reason") == "DisruptionBudget"
        ]
        if causes or "more than one PodDisruptionBudget" in error.body.get("message", ""):
            return f"{resources.title(pod)}: {causes[0] if causes else error.body['message']}"
        if error.status == 429:
            # A webhook that moves the work first, as KubeVirt's does, asks to be tried again.
            return f"{resources.title(pod)}: {error.body.get('message', 'its eviction is put off')}"
        is_going = any(
            cause.get("reason") == "NamespaceTerminating" for cause in dig(error.body, "details", "causes", default=[])
        )
        # 409: another Pod has the name by now.
        if error.status not in (404, 409) and not is_going:
            raise
    return ""


def is_gone(cluster: Cluster, pod: Json) -> bool:
    found = cluster.get(POD, pod["metadata"]["name"], pod["metadata"]["namespace"])
    return found is None or found["metadata"]["uid"] != pod["metadata"]["uid"]


def _loss(pod: Json) -> str:
    """Return what evicting this Pod would lose, or the empty string."""
    if not any(owner.get("controller") for owner in pod["metadata"].get("ownerReferences") or []):
        return "has no controller, so nothing would start it again"
    for volume in pod["spec"].get("volumes") or []:
        # What is in memory is lost with any restart, and nearly every training Pod has such a volume for /dev/shm.
        is_on_disk = "emptyDir" in volume and not dig(volume, "emptyDir", "medium")
        if is_on_disk or "ephemeral" in volume:
            return f"would lose the data in its volume {volume['name']}"
    return ""


def describe_data_loss(pods: list[Json]) -> str:
    """Name the Pods that an eviction would lose for good, or whose data it would. Return the empty string if none."""
    found = [f"{resources.title(pod)} {loss}." for pod in pods if (loss := _loss(pod))]
    return " ".join(found)


def describe_blockers(cluster: Cluster, pods: list[Json]) -> str:
    """Return what disruption budgets say against evicting each Pod alone. Two that share a budget can both pass this."""
    return " ".join(filter(None, (evict(cluster, pod, dry_run=True) for pod in pods)))


def drain(cluster: Cluster, pods: list[Json], seconds: float) -> str:
    """Evict the Pods and wait until they are gone. Return what prevented that, or the empty string.

    Like kubectl, it waits for disruption budgets to recover.
    """
    blockers: list[str] = []

    def accepted() -> bool:
        blockers[:] = [evict(cluster, pod) for pod in pods]
        return not any(blockers)

    if not wait_until(accepted, seconds):
        gone = [resources.title(pod) for pod, blocker in zip(pods, blockers, strict=True) if not blocker]
        return f"{' '.join(filter(None, blockers))}. Evicted before that: {short_list(gone) or 'none'}."
    if not wait_until(lambda: all(is_gone(cluster, pod) for pod in pods), seconds):
        return f"Evicted Pods were still there after {seconds:g} s."
    return ""
