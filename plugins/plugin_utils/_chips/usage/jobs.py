"""Tell which job a Pod belongs to, and whether that job ends by itself."""

from __future__ import annotations

from dataclasses import dataclass

from ..._data import Json, dig
from ..._kube import resources
from . import holdings

# Volcano's annotation.
POD_GROUP = "scheduling.k8s.io/group-name"


@dataclass(frozen=True)
class Workload:
    """A job or a service, as one of its Pods shows it."""

    # The same for all its Pods.
    key: str
    # For messages, such as "Job/pretrain in vision".
    name: str
    ends: bool
    # When the Pod was created, as Kubernetes writes it.
    started: str = ""


def _ends(pod: Json) -> bool:
    """A Deployment, a DaemonSet and a StatefulSet demand the policy Always. A job's controller ends its Pods under any."""
    kind = holdings.owner(pod).partition("/")[0].partition(".")[0]
    return kind.endswith("Job") or pod["spec"].get("restartPolicy") in ("Never", "OnFailure")


def _top_owner(pod: Json) -> str:
    """Name the controller at the top. One that owns several Jobs labels their Pods, so no request is needed."""
    labels = dig(pod, "metadata", "labels", default={})
    named = (f"{kind}/{labels[key]}" for key, kind in resources.GROUP_LABELS.items() if key in labels)
    return next(named, holdings.owner(pod))


def of_pod(pod: Json) -> Workload:
    metadata, owner = pod["metadata"], _top_owner(pod)
    group = dig(pod, "metadata", "annotations", POD_GROUP)
    title = owner or (f"PodGroup/{group}" if group else f"Pod/{metadata['name']}")
    key = f"PodGroup/{group}" if group else title
    namespace, started = metadata["namespace"], metadata.get("creationTimestamp", "")
    return Workload(f"{namespace}/{key}", f"{title} in {namespace}", _ends(pod), started)


def of_pods(pods: list[Json]) -> list[Workload]:
    """Return the Pods' workloads, each once. One does not end if any of its Pods here does not."""
    by_key = {entry.key: entry for entry in sorted(map(of_pod, pods), key=lambda entry: not entry.ends)}
    return list(by_key.values())
