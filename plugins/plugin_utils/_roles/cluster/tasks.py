"""The tasks of the npu_cluster role. Each runs once for all the hosts of a batch."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from ..._core.host import Host
from ..._data import Json
from ..._kube.client import Cluster
from ..._kube.credentials import NoKubeconfig
from ..._kube.node_list import Nodes
from ..._kube.objects import Objects, Scope, connect
from ..._results import cluster_outcome, outcome
from ..shared import duplicate_hosts
from ..shared.members import await_offers, members
from ..shared.npu_verification import mark_changed
from . import device_plugin, disagreement, exporter, labels, quota, runtime_class, scopes
from .admission import converge as admission
from .quota import Quota
from .rehearsal import exceeds_scope, needs_its_task
from .role import ROLE


@dataclass
class ClusterTodo:
    labels: bool = False
    runtime_class: bool = False
    device_plugin: bool = False
    exporter: bool = False
    admission: bool = False
    quotas: list[Quota] = field(default_factory=list)
    prune_quotas: bool = False


def _quotas_that_differ(host: Host, nodes: Nodes, scope: Scope) -> list[Quota]:
    quotas, keys = quota.from_inventory(host.settings.npu_cluster_quotas), quota.real_keys(nodes)
    quota.require_namespaces(nodes.cluster, quotas)
    return [
        entry
        for entry in quotas
        if entry.requests
        and needs_its_task(
            host, nodes.cluster, functools.partial(quota.apply, quota=entry, keys=keys, prunable=True), scope
        )
    ]


def _todo(host: Host, cluster: Cluster) -> ClusterTodo:
    cluster.refuse_if_old()
    settings, nodes, todo = host.settings, Nodes(cluster), ClusterTodo()
    serving = labels.serving(host, nodes)
    if not serving:
        host.warn(
            f"No host of this run is a Node at {cluster.server} that serves the handler, so the cluster was left alone."
        )
        return todo
    disagreement.warn_of_it(host)
    allowed, differs = scopes.of_run(host, nodes), functools.partial(needs_its_task, host, cluster)

    def is_due_as_a_whole(part: Callable[[Objects], object], scope: Scope) -> bool:
        """For a part whose objects work only together, so that none may be written unless all may."""
        return (scope is Scope.ALL or not exceeds_scope(host, cluster, part, scope)) and differs(part, scope)

    def apply_class(objects: Objects) -> None:
        name = settings.ascend_runtime_class
        runtime_class.converge(objects, name, name, replace=settings.npu_cluster_replace_runtime_class)

    own = [node for _entry, node in serving]
    todo.labels = differs(lambda objects: labels.converge(objects, nodes, serving))
    labels.assume(host, nodes)
    todo.runtime_class = is_due_as_a_whole(apply_class, allowed.runtime_class)
    todo.device_plugin = differs(lambda objects: device_plugin.converge(objects, nodes, own), allowed.device_plugin)
    todo.exporter = differs(lambda objects: exporter.converge(objects, nodes, serving), allowed.exporter)
    todo.admission = is_due_as_a_whole(lambda objects: admission.converge(objects, nodes), allowed.admission)
    with cluster_outcome.deferring(host):
        todo.quotas = _quotas_that_differ(host, nodes, allowed.quotas)
        todo.prune_quotas = settings.npu_cluster_prune_quotas and differs(_prune, allowed.quotas)
    return todo


def plan(host: Host, kubeconfig_optional: bool) -> Json:
    cluster_outcome.begin(host)
    duplicate_hosts.fail_all(host)
    cluster = None
    with cluster_outcome.recording(host):
        host.refuse_misspellings()
        if errors := host.settings.problems([ROLE.ansible_name]):
            raise errors[0]
        if outcome.in_cluster(host, ROLE.name):
            with contextlib.suppress(NoKubeconfig) if kubeconfig_optional else contextlib.nullcontext():
                cluster = connect(host)
        todo = _todo(host, cluster) if cluster else ClusterTodo()
    if host.check_mode and todo != ClusterTodo():
        cluster_outcome.mark_planned(host)
    return {"todo": todo, "changes": todo != ClusterTodo() or bool(cluster_outcome.current(host).errors)}


def _opened(host: Host, scope_of: Callable[[scopes.Scopes], Scope]) -> tuple[Objects, Nodes]:
    nodes = Nodes(connect(host))
    if host.check_mode:
        labels.assume(host, nodes)
    return Objects(host, nodes.cluster, scope_of(scopes.of_run(host, nodes))), nodes


def label_nodes(host: Host) -> None:
    with cluster_outcome.recording(host):
        objects = Objects(host, connect(host))
        nodes = Nodes(objects.cluster)
        labels.converge(objects, nodes, labels.serving(host, nodes))


def deploy_device_plugin(host: Host) -> None:
    with cluster_outcome.deferring(host):
        objects, nodes = _opened(host, lambda allowed: allowed.device_plugin)
        own = [node for _entry, node in labels.serving(host, nodes)]
        if device_plugin.converge(objects, nodes, own) and not host.check_mode:
            for name in outcome.batch(host):
                mark_changed(host, name)
            # Quotas are compared with the keys that nodes report.
            await_offers(host, nodes, members(host, ROLE.name))


def deploy_exporter(host: Host) -> None:
    with cluster_outcome.deferring(host):
        objects, nodes = _opened(host, lambda allowed: allowed.exporter)
        serving = labels.serving(host, nodes)
        exporter.converge(objects, nodes, serving)
        if not host.check_mode:
            exporter.await_pods(objects, [node for _entry, node in serving])


def set_up_admission(host: Host) -> None:
    with cluster_outcome.deferring(host):
        admission.converge(*_opened(host, lambda allowed: allowed.admission))


def _prune(objects: Objects) -> None:
    quota.prune(objects, quota.from_inventory(objects.host.settings.npu_cluster_quotas))


def prune_quotas(host: Host) -> None:
    with cluster_outcome.deferring(host):
        _prune(Objects(host, connect(host)))
