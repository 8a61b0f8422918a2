"""Stop the DaemonSets' Pods that need the driver, on one node, and bring them back."""

from __future__ import annotations

from collections import defaultdict

from .._chips.usage import activity
from .._core.waiting import wait_until
from .._data import Json, dig
from .._kube import daemon_set, resources
from .._kube.client import DAEMON_SET, POD, ApiError, Cluster, is_ours
from .._older_formats import has_paused_image
from . import placeholder
from .placeholder import PauseGroup


def needs_driver(pod: Json) -> bool:
    return resources.wants_chips(pod) or daemon_set.is_plugin(pod) or daemon_set.mounts_driver(pod)


def is_ending(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def owners(pods: list[Json]) -> set[str]:
    """Return the uids of these Pods' controllers."""
    return {owner["uid"] for pod in pods for owner in pod["metadata"].get("ownerReferences", [])}


def _as_pod(found: Json) -> Json:
    return {"metadata": found["metadata"], "spec": found["spec"]["template"]["spec"]}


def placeholders(daemon_sets: list[Json], node: str, daemons: list[Json], image: str) -> list[Json]:
    """Return the Pods that hold off these Pods' DaemonSets, and any other whose Pods need the driver."""
    stopped, groups = owners(daemons), defaultdict(list)
    for found in daemon_sets:
        pod = _as_pod(found)
        if found["metadata"]["uid"] in stopped or needs_driver(pod):
            groups[PauseGroup.WORK if resources.wants_chips(pod) else PauseGroup.HELPERS].append(found)
    return [placeholder.manifest(node, group, members, stopped, image) for group, members in groups.items()]


def hold_off(cluster: Cluster, node: str, daemons: list[Json], image: str) -> None:
    """Create the placeholders, so that a Pod which replaces one of these stays Pending."""
    _create(cluster, placeholders(list(cluster.each(DAEMON_SET)), node, daemons, image))


def hold_off_chip_users(cluster: Cluster, node: str) -> None:
    """Keep the DaemonSets that request a chip off a node that is not proved yet."""
    if users := [found for found in cluster.each(DAEMON_SET) if resources.wants_chips(_as_pod(found))]:
        _create(cluster, [placeholder.manifest(node, PauseGroup.UNPROVED, users, stopped=set(), image="")])


def _create(cluster: Cluster, pods: list[Json]) -> None:
    for pod in pods:
        found = cluster.get(POD, pod["metadata"]["name"], daemon_set.NAMESPACE)
        if found and not resources.is_finished(found):
            continue
        if found:
            # A kubelet that shuts down ends its Pods, and one that has ended holds nothing off.
            cluster.delete(POD, found, gracePeriodSeconds=0)
        try:
            cluster.create(POD, pod)
        except ApiError as error:
            # Our own request arrived, and only its answer was lost.
            if error.status != 409:
                raise


def _waiting_for(cluster: Cluster, node: str) -> list[Json]:
    """Return the Pending DaemonSet Pods for this node. A DaemonSet names the node in the affinity of each Pod."""
    here = [{"key": "metadata.name", "operator": "In", "values": [node]}]
    path = ("spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
    return [
        pod
        for pod in cluster.each(POD, fields="spec.nodeName=")
        if activity.is_daemon(pod) and any(term.get("matchFields") == here for term in dig(pod, *path, default=[]))
    ]


def resume(cluster: Cluster, node: str, seconds: float = 0, only: PauseGroup | None = None) -> None:
    """Delete the placeholders, and wait that long for the DaemonSets' Pods to run.

    It does not fail if they stay away: whether the node then works is for the checks to say.
    """
    pods = list(cluster.each(POD, fields=f"spec.nodeName={node}"))
    groups = (only,) if only else placeholder.GROUPS_OF_A_CLAIM
    holding = [pod for pod in pods if is_ours(pod) and placeholder.group_of(pod) in groups]
    if only == PauseGroup.UNPROVED and not holding:
        return
    paused = list(filter(has_paused_image, pods))
    for pod in (*holding, *paused):
        cluster.delete(POD, pod, gracePeriodSeconds=1 if pod in paused else 0)
    # The scheduler may take five minutes to look again at a Pod that it has refused, and looks at a new one at once.
    for pod in _waiting_for(cluster, node):
        cluster.delete(POD, pod)
    awaited = owners(paused).union(*map(placeholder.stopped_by, holding))

    def are_back() -> bool:
        pods = [pod for pod in activity.pods_on(cluster, node) if not has_paused_image(pod) and not is_ending(pod)]
        return awaited <= owners([pod for pod in pods if dig(pod, "status", "phase") == "Running"])

    if awaited and seconds:
        wait_until(are_back, seconds)
