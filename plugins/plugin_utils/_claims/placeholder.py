"""A Pod that never starts, and keeps some DaemonSets' Pods off one node.

The scheduler honours its anti-affinity, which no toleration overrides. So no DaemonSet is edited, and one that is
being rolled out is held as well. The Pod is also the record of the pause, for any later run.
"""

from __future__ import annotations

import json

from ...module_utils._base.str_enum import StrEnum
from ...module_utils._system.files import digest_of
from .._data import Json, dig
from .._kube import daemon_set
from .._kube.client import POD, PREFIX

LABEL = f"{PREFIX}pause"
# The DaemonSets whose Pods were stopped, by uid, and are waited for afterwards.
STOPPED = f"{PREFIX}stopped"


class PauseGroup(StrEnum):
    """Each group of DaemonSets has a placeholder of its own."""

    # They come back before the node is verified, since the device plugin is one of them.
    HELPERS = "helpers"
    # They request chips, so they come back only with the node.
    WORK = "work"
    # The same DaemonSets, on a node that is not proved yet. This placeholder outlasts any claim.
    UNPROVED = "unproved"


GROUPS_OF_A_CLAIM = (PauseGroup.HELPERS, PauseGroup.WORK)


def group_of(pod: Json) -> str:
    return str(dig(pod, "metadata", "labels", LABEL, default=""))


def stopped_by(pod: Json) -> set[str]:
    """Return the uids of the DaemonSets whose Pods were stopped under this placeholder."""
    return set(dig(pod, "metadata", "annotations", STOPPED, default="").split())


def manifest(node: str, group: PauseGroup, daemon_sets: list[Json], stopped: set[str], image: str) -> Json:
    """Return the placeholder for these DaemonSets.

    `image` is never pulled, so any that admission accepts will do. With none, it is a DaemonSet's.
    """
    terms = [
        {
            "labelSelector": found["spec"]["selector"],
            "namespaces": [found["metadata"]["namespace"]],
            "topologyKey": "kubernetes.io/hostname",
        }
        for found in daemon_sets
    ]
    name = f"npuops-pause-{group}-{digest_of(json.dumps([node, terms], sort_keys=True).encode())[:12]}"
    container = {
        "name": "never-starts",
        "image": image or daemon_sets[0]["spec"]["template"]["spec"]["containers"][0]["image"],
        "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "10m", "memory": "16Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
        "volumeMounts": [{"name": "absent", "mountPath": "/absent"}],
    }
    spec = {
        "nodeName": node,
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}},
        # No Pod that it holds off may preempt it.
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        # The kubelet waits for this ConfigMap for ever.
        "volumes": [{"name": "absent", "configMap": {"name": "npuops-pause-never-starts"}}],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
    }
    ours = sorted(stopped & {found["metadata"]["uid"] for found in daemon_sets})
    pod = POD.new(name, daemon_set.NAMESPACE, {STOPPED: " ".join(ours)}, spec=spec)
    pod["metadata"]["labels"][LABEL] = group.value
    return pod
