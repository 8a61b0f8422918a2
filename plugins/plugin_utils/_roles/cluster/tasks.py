"""The tasks of the npu_cluster role. Each runs once for all the hosts of a batch."""

from __future__ import annotations

import contextlib

from ..._core import change_plan
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._kube.client import Cluster
from ..._kube.credentials import NoKubeconfig
from ..._kube.node_list import Nodes
from ..._kube.objects import Objects, Scope, connect
from ..._results import outcome
from ..shared import duplicate_hosts
from . import labels, parts, run_coverage, variable_conflicts
from .dry_run import exceeds_scope, would_change_or_fail
from .parts import ClusterPart
from .role import ROLE

# The name of a prerequisite part that has begun and not succeeded. Lasts until it does, or until the next plan.
UNFINISHED_PREREQUISITE = Slot("cluster-prerequisite", str)


def _parts_that_differ(host: Host, cluster: Cluster) -> list[ClusterPart]:
    cluster.refuse_if_old()
    nodes = Nodes(cluster)
    serving = labels.serving(host, nodes)
    if not serving:
        host.warn(
            f"No host of this run is a Node at {cluster.server} that serves the handler, so the cluster was left alone."
        )
        return []
    variable_conflicts.warn_of_conflicts(host)
    coverage = run_coverage.of_run(host, nodes)

    def differs(part: ClusterPart) -> bool:
        def converge(objects: Objects) -> None:
            part.converge(objects, nodes, serving)

        scope = part.scope(coverage)
        if part.is_all_or_nothing and scope is not Scope.ALL and exceeds_scope(host, cluster, converge, scope):
            return False
        return would_change_or_fail(host, cluster, converge, scope)

    differing = []
    for part in parts.PARTS:
        if differs(part):
            differing.append(part)
        if part is parts.LABELS:
            labels.apply_in_memory(serving)
    return differing


def plan(host: Host, kubeconfig_optional: bool) -> Json:
    """Run each part in check mode, and return the name and the description of those that would change or fail."""
    change_plan.begin(host)
    UNFINISHED_PREREQUISITE.forget(host.store)
    outcome.forget_cluster(host)
    duplicate_hosts.fail_all(host)
    cluster = None
    with outcome.recording(host, outcome.CLUSTER_FAILED):
        host.refuse_misspellings()
        if errors := host.settings.problems([ROLE.ansible_name]):
            raise errors[0]
        if outcome.in_cluster(host, ROLE.name):
            with contextlib.suppress(NoKubeconfig) if kubeconfig_optional else contextlib.nullcontext():
                cluster = connect(host)
        differing = _parts_that_differ(host, cluster) if cluster else []
    if host.check_mode and differing:
        outcome.mark_cluster_planned(host)
    return {"parts": [{"name": part.name, "description": part.describe(host.settings)} for part in differing]}


def _apply(host: Host, part: ClusterPart) -> None:
    nodes = Nodes(connect(host))
    serving = labels.serving(host, nodes)
    if host.check_mode and part is not parts.LABELS:
        labels.apply_in_memory(serving)
    objects = Objects(host, nodes.cluster, part.scope(run_coverage.of_run(host, nodes)))
    part.converge(objects, nodes, serving)


def apply(host: Host, name: str) -> Json:
    """Apply one part. Only a prerequisite's error is raised at once; the role's last task raises the others."""
    part = parts.BY_NAME[name]
    # Ansible goes on with a loop after an item has failed.
    if unfinished := UNFINISHED_PREREQUISITE.get(host.store):
        return {"skipped": True, "msg": f"It needs the part {unfinished}, which has failed."}
    if part.is_prerequisite:
        UNFINISHED_PREREQUISITE.put(host.store, name)
        with outcome.recording(host, outcome.CLUSTER_FAILED):
            _apply(host, part)
        UNFINISHED_PREREQUISITE.forget(host.store)
    else:
        with outcome.deferring_cluster_error(host):
            _apply(host, part)
    return {}
