"""Find out beforehand whether a node's DaemonSets could be paused, and would come back. It changes nothing."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from ...module_utils._base import commands
from .._data import Json, dig
from .._kube import nodes as kube_nodes
from .._kube import resources, taints
from .._kube.client import DAEMON_SET, POD, ApiError, Cluster, is_ours
from . import daemon_pause, placeholder
from .placeholder import GROUPS_OF_A_CLAIM


def taint_obstacle(pods: list[Json], node: Json) -> str:
    """Return the taint's problem if one would keep these Pods from coming back, or the empty string."""
    for pod in pods:
        # Kubernetes' own taints follow the Node's state, such as our cordon or a reboot, and pass with it.
        if lasting := [
            taint for taint in taints.untolerated(pod, node) if not taint["key"].startswith("node.kubernetes.io/")
        ]:
            how = (
                f"Add it to ascend_tolerations and run {commands.SITE}"
                if is_ours(pod)
                else "Let its DaemonSet tolerate it"
            )
            return (
                f"{resources.title(pod)} must be stopped, and the taint {taints.title(lasting[0])} would keep it from coming back. "
                f"{how}, or remove the taint."
            )
    return ""


def pod_limit_obstacle(pods: list[Json], node: Json) -> str:
    """Return the problem if the node has no room for the placeholder Pods, or the empty string."""
    most = resources.count(dig(node, "status", "allocatable", "pods"))
    if most and sum(not placeholder.group_of(pod) for pod in pods) + len(GROUPS_OF_A_CLAIM) > most:
        return f"It has nearly all of the {most} Pods that it may, and pausing takes {len(GROUPS_OF_A_CLAIM)} more. Move some away."
    return ""


def _replacement(found: Json) -> Json:
    """Return a Pod as that DaemonSet would make it."""
    metadata, template = found["metadata"], found["spec"]["template"]
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": metadata["name"], "uid": metadata["uid"]}
    own = {"generateName": f"{metadata['name']}-", "namespace": metadata["namespace"], "ownerReferences": [owner]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": template["metadata"] | own, "spec": template["spec"]}


class PauseDryRun:
    """Tries a pause as dry runs. It asks once for each DaemonSet, however many nodes it is asked about."""

    def __init__(self, cluster: Cluster, image: str) -> None:
        self.cluster = cluster
        self.image = image
        self._refusals: dict[str, str] = {}

    @functools.cached_property
    def daemon_sets(self) -> dict[str, Json]:
        return {found["metadata"]["uid"]: found for found in self.cluster.each(DAEMON_SET)}

    def _refusal(self, what: str, request: Callable[[], object]) -> str:
        """Return why the API server refuses the request, or the empty string."""
        if what not in self._refusals:
            self._refusals[what] = ""
            try:
                request()
            except ApiError as error:
                if error.status not in (400, 403, 409, 422):
                    raise
                # The Pod that is to be replaced still counts against its quota, and a placeholder may be there.
                if error.status != 409 and "exceeded quota" not in error.body.get("message", ""):
                    fix = error.fix or "Let the cluster's policies allow it."
                    self._refusals[what] = f"{what} would be refused. {error.detail} {fix}"
        return self._refusals[what]

    def _refusals_for(self, node: str, daemons: list[Json]) -> Iterator[str]:
        def create(pod: Json) -> Callable[[], object]:
            return lambda: self.cluster.create(POD, pod, dry_run=True)

        for pod in daemon_pause.placeholders(list(self.daemon_sets.values()), node, daemons, self.image):
            yield self._refusal(f"The Pod that pauses the DaemonSets ({placeholder.group_of(pod)})", create(pod))
        for pod in daemons:
            for found in filter(None, map(self.daemon_sets.get, daemon_pause.owners([pod]))):
                title, delete = resources.title(found), functools.partial(self.cluster.delete, POD, pod, dryRun=["All"])
                yield self._refusal(f"Stopping a Pod of the DaemonSet {title}", delete)
                yield self._refusal(f"A new Pod of the DaemonSet {title}", create(_replacement(found)))

    def obstacle(self, node: Json, pods: list[Json], daemons: list[Json]) -> str:
        """Return why these `daemons`, among the node's `pods`, must not be stopped, or the empty string."""
        return (
            taint_obstacle(daemons, node)
            or pod_limit_obstacle(pods, node)
            or next(filter(None, self._refusals_for(kube_nodes.name_of(node), daemons)), "")
        )
