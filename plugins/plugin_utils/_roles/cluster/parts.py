"""The parts of the cluster's set-up, in the order in which they are applied. To add a part, add it to PARTS."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ....module_utils._base.errors import Impact
from ..._core.problems import Problems
from ..._kube.node_list import Nodes
from ..._kube.objects import Objects, Scope
from ..._results import outcome
from ..._settings.settings import Settings
from ..shared.members import await_offers, members
from ..shared.npu_verification import mark_changed
from . import device_plugin, exporter, labels, quota, runtime_class
from .admission import pod_admission
from .labels import ServingNodes
from .role import ROLE
from .run_coverage import RunCoverage

POD_VARIABLES = ("ascend_tolerations", "ascend_image_pull_secrets")


@dataclass(frozen=True)
class ClusterPart:
    """Objects or labels that the role plans and applies together."""

    name: str
    # Returns one line that says what applying the part does. It labels the task's item.
    describe: Callable[[Settings], str]
    # Must change nothing in check mode, since the plan runs it so to find out whether the part differs.
    converge: Callable[[Objects, Nodes, ServingNodes], None]
    # The prefixes of the variables that configure it.
    variables: tuple[str, ...] = ()
    # What a run may change if it leaves out hosts, and if those variables differ from the first host's.
    scope_if_partial: Scope = Scope.ADD
    scope_if_overruled: Scope = Scope.NONE
    # Its objects work only together, so none is written unless the run may write them all.
    is_all_or_nothing: bool = False
    # The later parts need it, and are skipped if it fails.
    is_prerequisite: bool = False

    def scope(self, coverage: RunCoverage) -> Scope:
        """Return how much of this part the run may change."""
        if any(name.startswith(self.variables) for name in coverage.overruled):
            return self.scope_if_overruled
        return self.scope_if_partial if coverage.is_partial else Scope.ALL


def _converge_runtime_class(objects: Objects, _nodes: Nodes, _daemon_set_for: ServingNodes) -> None:
    settings = objects.host.settings
    name = settings.ascend_runtime_class
    runtime_class.converge(objects, name, name, replace=settings.npu_cluster_replace_runtime_class)


def _converge_device_plugin(objects: Objects, nodes: Nodes, serving: ServingNodes) -> None:
    host = objects.host
    changed = device_plugin.converge(objects, nodes, [node for _entry, node in serving])
    if changed and not host.check_mode:
        for name in outcome.batch(host):
            mark_changed(host, name)
        # Quotas are compared with the keys that nodes report.
        await_offers(host, nodes, members(host, ROLE.name))


def _converge_exporter(objects: Objects, nodes: Nodes, serving: ServingNodes) -> None:
    exporter.converge(objects, nodes, serving)
    if not objects.host.check_mode:
        exporter.await_pods(objects, [node for _entry, node in serving])


def _converge_admission(objects: Objects, nodes: Nodes, _daemon_set_for: ServingNodes) -> None:
    pod_admission.converge(objects, nodes)


def _converge_quotas(objects: Objects, nodes: Nodes, _daemon_set_for: ServingNodes) -> None:
    """Apply every quota, also after one has been refused. Prune only if all were applied."""
    settings = objects.host.settings
    quotas, keys = quota.from_inventory(settings.npu_cluster_quotas), quota.real_keys(nodes)
    quota.require_namespaces(objects.cluster, quotas)
    # Check mode writes nothing, so a separate pruning would not see the keys that have just been applied.
    prunes_at_once = settings.npu_cluster_prune_quotas and objects.host.check_mode
    problems = Problems()
    for entry in quotas:
        if entry.requests:
            with problems.collecting():
                quota.apply(objects, entry, keys, prunable=True, prunes=prunes_at_once)
    problems.refuse_if_any(Impact.UNKNOWN)
    if prunes_at_once:
        quota.prune(objects, quotas, except_in={entry.namespace for entry in quotas if entry.requests})
    elif settings.npu_cluster_prune_quotas:
        quota.prune(objects, quotas)


def _describe_quotas(settings: Settings) -> str:
    if settings.npu_cluster_prune_quotas:
        return "Apply the quotas, and remove those that the inventory no longer lists"
    return "Apply the quotas"


LABELS = ClusterPart(
    "labels",
    lambda _settings: "Label the Nodes that serve the handler",
    labels.converge,
    # It touches only the run's own Nodes.
    scope_if_partial=Scope.ALL,
    is_prerequisite=True,
)
PARTS = (
    LABELS,
    ClusterPart(
        "runtime_class",
        lambda settings: f"Apply the RuntimeClass {settings.ascend_runtime_class}",
        _converge_runtime_class,
        variables=("npu_cluster_replace_runtime_class",),
        scope_if_overruled=Scope.ADD,
        is_all_or_nothing=True,
        is_prerequisite=True,
    ),
    ClusterPart(
        "device_plugin",
        lambda settings: f"Deploy the device plugin {settings.npu_cluster_device_plugin_image}".strip(),
        _converge_device_plugin,
        variables=("npu_cluster_device_plugin_", *POD_VARIABLES),
    ),
    ClusterPart(
        "exporter",
        lambda settings: f"Deploy npu-exporter {settings.npu_cluster_exporter_image}".strip(),
        _converge_exporter,
        variables=("npu_cluster_exporter_", *POD_VARIABLES),
    ),
    ClusterPart(
        "admission",
        lambda _settings: "Configure admission for NPU Pods, and the guard",
        _converge_admission,
        variables=("npu_cluster_admission", "npu_cluster_webhook_", "npu_cluster_guard", "ascend_image_pull_secrets"),
        is_all_or_nothing=True,
    ),
    ClusterPart(
        "quotas",
        _describe_quotas,
        _converge_quotas,
        variables=("npu_cluster_quotas", "npu_cluster_prune_quotas"),
        # No node needs a quota, and a new one limits the Pods of every node.
        scope_if_partial=Scope.NONE,
    ),
)
BY_NAME = {part.name: part for part in PARTS}
