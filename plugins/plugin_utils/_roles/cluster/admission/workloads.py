"""Find the running workloads whose next Pod the guard would refuse."""

from __future__ import annotations

from dataclasses import dataclass

from ...._data import Json, dig
from ...._kube import resources
from ...._kube.client import POD, Cluster
from . import admission_webhook
from .rules import Guard


@dataclass(frozen=True, order=True)
class Workload:
    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


def _workload_of(pod: Json) -> Workload:
    metadata = pod["metadata"]
    owner = next((entry for entry in metadata.get("ownerReferences") or [] if entry.get("controller")), None)
    if owner is None:
        return Workload(metadata["namespace"], "Pod", metadata["name"])
    revision = f"-{dig(metadata, 'labels', 'pod-template-hash')}"
    if owner["kind"] == "ReplicaSet" and owner["name"].endswith(revision):
        return Workload(metadata["namespace"], "Deployment", owner["name"].removesuffix(revision))
    return Workload(metadata["namespace"], owner["kind"], owner["name"])


def _is_refused(pod: Json, guard: Guard) -> bool:
    """Return True if the guard would refuse this Pod's replacement.

    The webhook's program decides, so that there is no third copy of the rules.
    """
    # A debugging session is not part of the Pod that replaces this one, and only a kubelet replaces a static Pod.
    replacement = pod | {"spec": pod["spec"] | {"ephemeralContainers": []}}
    request = {"namespace": pod["metadata"]["namespace"], "object": pod, "userInfo": {"groups": ["system:nodes"]}}
    return admission_webhook.is_guarded(request, guard.exempt) and bool(
        admission_webhook.violation_of(replacement, guard.runtime_class)
    )


def refused_by(cluster: Cluster, guard: Guard) -> list[Workload]:
    pods = cluster.each(POD, fields=resources.UNFINISHED_SELECTOR)
    return sorted({_workload_of(pod) for pod in pods if _is_refused(pod, guard)})
