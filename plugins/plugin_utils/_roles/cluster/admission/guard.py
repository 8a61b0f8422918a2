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
from .rules import Guard
from .sample_pods import NotTestable, SamplePods

UNGUARDED = "The cluster is unguarded: any Pod can take chips past the scheduler and quota."
HALF_GUARDED = "The guard still gives our RuntimeClass to Pods that request no chip."
NOT_SUPPORTED = "Before Kubernetes 1.30 the guard needs the webhook, and no image is named for it."
NAME_AN_IMAGE = f"Set npu_cluster_webhook_image to an image with Python 3.7 or later, and run {SITE_ON_ALL}."


@dataclass(frozen=True)
class GuardBlocker:
    """Why the guard is not on, and how to turn it on."""

    detail: str
    fix: str


# Why this run has not turned the guard on, for its report. Lasts until the guard is decided again.
BLOCKER = Slot("guard-blocker", GuardBlocker)


def _is_supported(host: Host, cluster: Cluster) -> bool:
    """Return True if the guard can run here: as a policy, or in the webhook."""
    return bool(host.settings.npu_cluster_webhook_image) or policy.offers_validation(cluster)


def _find_blocker(cluster: Cluster, guard: Guard) -> GuardBlocker | None:
    """Return a blocker if the guard would refuse a running workload, or if that cannot be known."""
    try:
        refused = workloads.refused_by(cluster, guard)
    except ApiError as error:
        return GuardBlocker(
            f"It is not known which running workloads the guard would refuse. {error.detail}",
            f"{error.fix} Then run {SITE_ON_ALL}.".strip(),
        )
    if not refused:
        return None
    exempt = ", ".join([*guard.exempt, *sorted({workload.namespace for workload in refused})])
    return GuardBlocker(
        f"At their next restart the guard would refuse these running workloads: {short_list(list(map(str, refused)), 20)}.",
        f"Correct them, or exempt their namespaces with npu_cluster_guard_exempt_namespaces: [{exempt}]. Then run {SITE_ON_ALL}.",
    )


def decide(objects: Objects) -> Guard | None:
    """Return the guard that the cluster is to have after this run, or None for no guard."""
    host, cluster, settings = objects.host, objects.cluster, objects.host.settings
    BLOCKER.forget(host.store)
    setting = settings.npu_cluster_guard
    wanted = Guard(settings.npu_cluster_guard_exempt_namespaces, settings.ascend_runtime_class)
    if setting is False:
        return None
    if not _is_supported(host, cluster):
        if setting:
            raise AscendError(f"npu_cluster_guard is true. {NOT_SUPPORTED}", NAME_AN_IMAGE, Impact.UNKNOWN)
        return None
    present = policy.guard_in_use(cluster) or webhook.guard_in_use(cluster)
    if present and present.runtime_class:
        return wanted

    if objects.scope is Scope.ALL:
        blocker = _find_blocker(cluster, wanted)
    else:
        blocker = GuardBlocker("Only a run on all hosts turns the guard on.", f"Run {SITE_ON_ALL}.")
    if blocker is None:
        return wanted
    if setting and not present and objects.scope is Scope.ALL:
        host.warn(f"The guard is turned on, since npu_cluster_guard is true. {blocker.detail} {blocker.fix}")
        return wanted
    BLOCKER.put(host.store, blocker)
    host.warn(f"{HALF_GUARDED if present else UNGUARDED} {blocker.detail} {blocker.fix}")
    return replace(wanted, runtime_class="") if present else None


def _why_not_on(host: Host, cluster: Cluster) -> GuardBlocker:
    if host.settings.npu_cluster_guard is False:
        return GuardBlocker(
            "npu_cluster_guard is false.", f"To turn the guard on, unset that variable and run {SITE_ON_ALL}."
        )
    if not _is_supported(host, cluster):
        return GuardBlocker(NOT_SUPPORTED, NAME_AN_IMAGE)
    fix = f"Run {SITE_ON_ALL}. It turns the guard on, or names the workloads that are in the way."
    return BLOCKER.get(host.store) or GuardBlocker("", fix)


def check(host: Host, cluster: Cluster, nodes: Nodes) -> Check:
    """Return the check cluster.guard, from dry runs of sample Pods."""
    by_policy = policy.guard_in_use(cluster)
    present = by_policy or webhook.guard_in_use(cluster)
    if present is None:
        why = _why_not_on(host, cluster)
        status = FAIL if host.settings.npu_cluster_guard else WARN
        return Check("cluster.guard", status, f"{UNGUARDED} {why.detail}".strip(), why.fix)
    try:
        problem = SamplePods(host, cluster, nodes).guard_problem(present)
    except NotTestable as error:
        return Check("cluster.guard", WARN, error.detail, error.fix)
    if problem:
        fix = f"Run {SITE_ON_ALL}." if by_policy else webhook.SEE_ITS_PODS
        return Check("cluster.guard", FAIL, problem, fix)
    if present.runtime_class != host.settings.ascend_runtime_class:
        why = _why_not_on(host, cluster)
        return Check("cluster.guard", WARN, f"{HALF_GUARDED} {why.detail}".strip(), why.fix)
    if not by_policy and (warning := webhook.expiry_warning(cluster)):
        return Check("cluster.guard", WARN, warning, f"Run {SITE_ON_ALL}, which renews it.")
    exempt = short_list(present.exempt) or "none"
    return Check("cluster.guard", PASS, f"Dry runs show that the guard works. Exempt namespaces: {exempt}.")
