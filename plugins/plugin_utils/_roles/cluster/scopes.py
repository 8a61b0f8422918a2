"""How much of each part of the cluster's set-up this run may change."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base.errors import AscendError
from ..._core.host import Host
from ..._kube import nodes as kube_nodes
from ..._kube import scope
from ..._kube.node_list import Nodes
from ..._kube.objects import Scope
from ..._results import outcome
from . import disagreement
from .role import ROLE

# By part: the beginnings of the names of the variables that shape it.
OF_ALL_PODS = ("ascend_tolerations", "ascend_image_pull_secrets")
DEVICE_PLUGIN = ("npu_cluster_device_plugin_", *OF_ALL_PODS)
EXPORTER = ("npu_cluster_exporter_", *OF_ALL_PODS)
ADMISSION = ("npu_cluster_admission", "npu_cluster_webhook_", "npu_cluster_guard", "ascend_image_pull_secrets")
QUOTAS = ("npu_cluster_quotas", "npu_cluster_prune_quotas")


@dataclass(frozen=True)
class Scopes:
    runtime_class: Scope
    device_plugin: Scope
    exporter: Scope
    admission: Scope
    quotas: Scope


def of_run(host: Host, nodes: Nodes) -> Scopes:
    overruled = disagreement.overruled(host)
    if "ascend_runtime_class" in overruled:
        raise AscendError(
            f"ascend_runtime_class is {host.settings.ascend_runtime_class} for {host.name}, and another for the inventory's first host.",
            "Give it one value for the cluster.",
            "The cluster was left alone.",
        )
    machines = [entry.machine for entry in outcome.in_cluster(host, ROLE.name).values() if entry.machine]
    is_partial = scope.is_partial(host, ROLE.group, nodes, machines, kube_nodes.is_labelled)
    widest = Scope.ADD if is_partial else Scope.ALL

    def of_part(variables: tuple[str, ...]) -> Scope:
        return Scope.NONE if any(name.startswith(variables) for name in overruled) else widest

    return Scopes(
        runtime_class=Scope.ADD if "npu_cluster_replace_runtime_class" in overruled else widest,
        device_plugin=of_part(DEVICE_PLUGIN),
        exporter=of_part(EXPORTER),
        admission=of_part(ADMISSION),
        # No node needs a quota, and a new one limits the Pods of every node.
        quotas=Scope.NONE if is_partial else of_part(QUOTAS),
    )
