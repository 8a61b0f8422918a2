"""The guard refuses Pods that would take chips past the scheduler and quota. Decide whether it is on, and check it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .....module_utils._base.check import FAIL, PASS, WARN, Check
from .....module_utils._base.errors import AscendError, Impact, short_list
from ...._core.host import Host
from ...._core.store import Slot
from ...._kube.client import ApiError, Cluster
from ...._kube.node_list import Nodes
from ...._kube.objects import SITE_ON_ALL, Objects, Scope
from . import policy, webhook, workloads
from .dry_runs import DryRuns, Untried
from .rules import Guard

UNGUARDED = "The cluster is unguarded: any Pod can take chips past the scheduler and quota."
HALF_GUARDED = "The guard still gives our RuntimeClass to Pods that request no chip."
NO_CARRIER = "Before Kubernetes 1.30 the guard needs the webhook, and no image is named for it."
NAME_AN_IMAGE = f"Set npu_cluster_webhook_image to an image with Python 3.7 or later, and run {SITE_ON_ALL}."


@dataclass(frozen=True)
class Obstacle:
    detail: str
    fix: str


# Why this run has not turned the guard on, for its report. Lasts until the guard is decided again.
OBSTACLE = Slot("guard-obstacle", Obstacle)


def _can_be_carried(host: Host, cluster: Cluster) -> bool:
    return bool(host.settings.npu_cluster_webhook_image) or policy.offers_validation(cluster)


def _obstacle(cluster: Cluster, guard: Guard) -> Obstacle | None:
    try:
        refused = workloads.refused_by(cluster, guard)
    except ApiError as error:
        return Obstacle(
            f"It is not known which running workloads the guard would refuse. {error.detail}",
            f"{error.fix} Then run {SITE_ON_ALL}.".strip(),
        )
    if not refused:
        return None
    exempt = ", ".join([*guard.exempt, *sorted({workload.namespace for workload in refused})])
    return Obstacle(
        f"At their next restart the guard would refuse these running workloads: {short_list(list(map(str, refused)), 20)}.",
        f"Correct them, or exempt their namespaces with npu_cluster_guard_exempt_namespaces: [{exempt}]. Then run {SITE_ON_ALL}.",
    )


def decide(objects: Objects) -> Guard | None:
    """Return the guard that the cluster is to have after this run, or None for no guard."""
    host, cluster, settings = objects.host, objects.cluster, objects.host.settings
    OBSTACLE.forget(host.store)
    wish, wanted = (
        settings.npu_cluster_guard,
        Guard(settings.npu_cluster_guard_exempt_namespaces, settings.ascend_runtime_class),
    )
    if wish is False:
        return None
    if not _can_be_carried(host, cluster):
        if wish:
            raise AscendError(f"npu_cluster_guard is true. {NO_CARRIER}", NAME_AN_IMAGE, Impact.UNKNOWN)
        return None
    present = policy.guard_in_use(cluster) or webhook.guard_in_use(cluster)
    if present and present.runtime_class:
        return wanted

    if objects.scope is Scope.ALL:
        obstacle = _obstacle(cluster, wanted)
    else:
        obstacle = Obstacle("Only a run on all hosts turns the guard on.", f"Run {SITE_ON_ALL}.")
    if obstacle is None:
        return wanted
    if wish and not present and objects.scope is Scope.ALL:
        host.warn(f"The guard is turned on, since npu_cluster_guard is true. {obstacle.detail} {obstacle.fix}")
        return wanted
    OBSTACLE.put(host.store, obstacle)
    host.warn(f"{HALF_GUARDED if present else UNGUARDED} {obstacle.detail} {obstacle.fix}")
    return replace(wanted, runtime_class="") if present else None


def _why_not_on(host: Host, cluster: Cluster) -> Obstacle:
    if host.settings.npu_cluster_guard is False:
        return Obstacle(
            "npu_cluster_guard is false.", f"To turn the guard on, unset that variable and run {SITE_ON_ALL}."
        )
    if not _can_be_carried(host, cluster):
        return Obstacle(NO_CARRIER, NAME_AN_IMAGE)
    fix = f"Run {SITE_ON_ALL}. It turns the guard on, or names the workloads that are in the way."
    return OBSTACLE.get(host.store) or Obstacle("", fix)


def check(host: Host, cluster: Cluster, nodes: Nodes) -> Check:
    by_policy = policy.guard_in_use(cluster)
    present = by_policy or webhook.guard_in_use(cluster)
    if present is None:
        why, status = _why_not_on(host, cluster), FAIL if host.settings.npu_cluster_guard else WARN
        return Check("cluster.guard", status, f"{UNGUARDED} {why.detail}".strip(), why.fix)
    try:
        shortfall = DryRuns(host, cluster, nodes).guard_shortfall(present)
    except Untried as error:
        return Check("cluster.guard", WARN, error.detail, error.fix)
    if shortfall:
        fix = f"Run {SITE_ON_ALL}." if by_policy else webhook.SEE_ITS_PODS
        return Check("cluster.guard", FAIL, shortfall, fix)
    if present.runtime_class != host.settings.ascend_runtime_class:
        why = _why_not_on(host, cluster)
        return Check("cluster.guard", WARN, f"{HALF_GUARDED} {why.detail}".strip(), why.fix)
    if not by_policy and (ending := webhook.certificate_ending(cluster)):
        return Check("cluster.guard", WARN, ending, f"Run {SITE_ON_ALL}, which renews it.")
    exempt = short_list(present.exempt) or "none"
    return Check("cluster.guard", PASS, f"Dry runs show that the guard works. Exempt namespaces: {exempt}.")
