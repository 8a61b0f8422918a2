"""Set up the admission that gives NPU Pods the RuntimeClass, and the guard, by policy or by webhook. Prove that they work."""

from __future__ import annotations

from .....module_utils._base.check import FAIL, PASS, SKIPPED, WARN, Check
from .....module_utils._base.errors import AscendError, Impact, short_list
from ...._core.host import Host
from ...._core.waiting import wait_until
from ...._kube import nodes as kube_nodes
from ...._kube import resources
from ...._kube.client import Cluster
from ...._kube.node_list import Nodes
from ...._kube.objects import SITE_ON_ALL, Objects
from ...._packages import delivery, images
from . import guard, policy, webhook
from .rules import Guard
from .sample_pods import NotTestable, SamplePods
from .webhook import WebhookSettings

SETTLE_SECONDS = 120
NAME_AN_IMAGE = "Set npu_cluster_webhook_image to an image with Python 3.7 or later, or npu_cluster_admission to none."


def _unlabelled(nodes: Nodes) -> list[str]:
    """Return the Nodes that have NPUs and lack our label. A Pod that has the class could not go there."""
    return [
        name
        for name, node in nodes.by_name.items()
        if any(resources.offered(node, "capacity").values()) and not kube_nodes.is_labelled(node)
    ]


def _effective_mode(given: str, nodes: Nodes) -> str:
    """Return the admission mode to use, given npu_cluster_admission.

    The class would keep Pods off the nodes that run Docker. Where all do, auto means none.
    """
    labelled = [node for node in nodes.by_name.values() if kube_nodes.is_labelled(node)]
    if given == "none" or all(map(kube_nodes.takes_class, labelled)):
        return given
    if given != "auto" or any(map(kube_nodes.takes_class, labelled)):
        raise kube_nodes.mixed_engines()
    return "none"


def _webhook_node_selector(host: Host, nodes: Nodes) -> dict[str, str]:
    """Keep the webhook on our nodes if its image comes from an archive, since only they have been given it."""
    name = images.full_name(host.settings.npu_cluster_webhook_image)
    if all(entry.name != name for entry in images.archived(delivery.catalog(host))):
        return {}
    labelled = [node for node in nodes.by_name.values() if kube_nodes.is_labelled(node)]
    if labelled and not any(map(kube_nodes.takes_class, labelled)):
        return kube_nodes.BY_DEFAULT
    return kube_nodes.READY


class PolicyHasNoEffect(AscendError):
    """The API server accepted the policy and does not enforce it. Before the feature is stable, each has its own flag."""


def converge(objects: Objects, nodes: Nodes) -> None:
    """Set up the guard and the admission that sets the class, each by policy or by webhook."""
    wanted = guard.decide(objects)
    by_policy = wanted is not None and policy.offers_validation(objects.cluster)
    if wanted and by_policy:
        _guard_by_policy(objects, nodes, wanted)
    _converge_with_fallback(objects, nodes, None if by_policy else wanted)
    if not by_policy:
        policy.remove_guard(objects)


def _guard_by_policy(objects: Objects, nodes: Nodes, wanted: Guard) -> None:
    """Apply the guard's policy, and wait until it refuses a sample Pod.

    It raises otherwise, so that a webhook which has been the guard so far stays in place.
    """
    host, cluster = objects.host, objects.cluster
    changed = policy.apply_guard(objects, wanted)
    replaces = webhook.guard_in_use(cluster) is not None
    if host.check_mode or not (changed or replaces):
        return
    pods = SamplePods(host, cluster, nodes, webhook.BYPASS_LABELS)
    try:
        if wait_until(lambda: not pods.guard_problem(wanted), SETTLE_SECONDS):
            return
    except NotTestable as error:
        if replaces:
            raise
        host.warn(f"{error.detail} {error.fix}")
        return
    # Left in place, it would pass for a guard that is on.
    policy.remove_guard(objects)
    raise AscendError(
        f"The guard's admission policy had no effect in {SETTLE_SECONDS} s.",
        "Turn on the API server's admission plugin ValidatingAdmissionPolicy, or set npu_cluster_guard to false.",
        "The webhook stays meanwhile." if replaces else "The cluster is unguarded meanwhile.",
    )


def _converge_with_fallback(objects: Objects, nodes: Nodes, webhook_guard: Guard | None) -> None:
    """Set up the admission that sets the class. In mode auto, use the webhook if the policy has no effect."""
    settings = objects.host.settings
    may_fall_back = settings.npu_cluster_admission == "auto" and bool(settings.npu_cluster_webhook_image)
    may_use_policy = not (may_fall_back and webhook.is_fallback_for_policy(objects.cluster))
    try:
        _converge(objects, nodes, webhook_guard, may_use_policy)
    except PolicyHasNoEffect as error:
        if not may_fall_back:
            raise
        objects.host.warn(f"{error.detail} The webhook is used instead.")
        _converge(objects, nodes, webhook_guard, may_use_policy=False)
        webhook.mark_as_fallback(objects.cluster)


def _converge(objects: Objects, nodes: Nodes, webhook_guard: Guard | None, may_use_policy: bool) -> None:
    """Apply the policy or the webhook, wait until it works, and then remove the other.

    `webhook_guard` is the guard that the webhook must enforce, where no policy does.
    """
    host, cluster, settings = objects.host, objects.cluster, objects.host.settings
    mode = _effective_mode(settings.npu_cluster_admission, nodes)
    version, image = policy.offered_version(cluster), settings.npu_cluster_webhook_image
    if mode == "policy" and not version:
        raise AscendError(
            "npu_cluster_admission is policy, but this cluster offers no MutatingAdmissionPolicy.",
            "Use auto or webhook.",
            Impact.UNKNOWN,
        )
    by_policy = bool(version) and mode != "webhook" and may_use_policy
    if not image and mode == "webhook":
        raise AscendError(
            "This cluster needs the admission webhook, and no image is named for it.", NAME_AN_IMAGE, Impact.UNKNOWN
        )
    if not by_policy and not image and mode == "auto":
        return

    waiting = [] if mode == "none" else _unlabelled(nodes)
    sets_class = mode != "none" and (not waiting or _sets_class_already(cluster, version))
    if waiting and not sets_class:
        host.warn(
            f"Admission stays off until these nodes with NPUs have been through site too: {short_list(waiting, 20)}."
        )
    runtime_class = settings.ascend_runtime_class if sets_class else ""
    changed, was_on = False, webhook.settings_in_use(cluster) is not None
    if by_policy and runtime_class:
        changed |= policy.apply(objects, version, runtime_class)
    for_webhook = WebhookSettings("" if by_policy else runtime_class, webhook_guard)
    by_webhook = for_webhook.has_work
    if by_webhook:
        changed |= webhook.apply(objects, image, for_webhook, _webhook_node_selector(host, nodes))

    if not host.check_mode:
        try:
            _await_new_mechanism(host, cluster, nodes, version, runtime_class, for_webhook, changed)
        except NotTestable as error:
            if _replaces_other_mechanism(cluster, version, by_webhook):
                raise
            host.warn(f"{error.detail} {error.fix}")
        except AscendError:
            # Each Pod's creation would wait for a webhook that does not answer.
            if by_webhook and not was_on:
                objects.remove(webhook.CONFIGURATION, webhook.NAME)
            raise
    if not by_webhook:
        webhook.remove(objects)
    if not (by_policy and runtime_class):
        policy.remove(objects, version)


def _replaces_other_mechanism(cluster: Cluster, version: str, by_webhook: bool) -> bool:
    return policy.is_on(cluster, version) if by_webhook else webhook.settings_in_use(cluster) is not None


def _await_new_mechanism(
    host: Host,
    cluster: Cluster,
    nodes: Nodes,
    version: str,
    runtime_class: str,
    for_webhook: WebhookSettings,
    changed: bool,
) -> None:
    """Wait until the new policy or webhook works, and raise if it does not.

    While the old one is still in place, only a sample Pod that bypasses it can show that.
    """
    by_webhook = for_webhook.has_work
    replaces = _replaces_other_mechanism(cluster, version, by_webhook)
    if not (changed or (replaces and runtime_class)):
        return
    if by_webhook and replaces:
        policy.allow_bypass(cluster, version)
    pods = SamplePods(host, cluster, nodes, policy.BYPASS_LABELS if by_webhook else webhook.BYPASS_LABELS)
    for_neither = SamplePods(host, cluster, nodes, policy.BYPASS_LABELS | webhook.BYPASS_LABELS)

    def works() -> bool:
        if by_webhook and not webhook.is_rolled_out(cluster):
            return False
        # Until the API server has taken up the bypass, the policy would make the webhook look as if it worked.
        if by_webhook and replaces and for_neither.given_class() == runtime_class:
            return False
        if for_webhook.guard and pods.guard_problem(for_webhook.guard):
            return False
        return not pods.class_problem(runtime_class)

    if wait_until(works, SETTLE_SECONDS):
        return
    if by_webhook:
        raise AscendError(
            f"The admission webhook did not come up in {SETTLE_SECONDS} s.",
            f"{webhook.SEE_ITS_PODS} The API server must be able to reach port {webhook.PORT} of those Pods.",
            "The policy stays meanwhile." if replaces else "Pods are admitted unchanged meanwhile.",
        )
    if runtime_class:
        # Left in place, it would pass for admission that is on.
        policy.remove(Objects(host, cluster), version)
        raise PolicyHasNoEffect(
            f"The admission policy had no effect in {SETTLE_SECONDS} s.",
            "Turn on the API server's feature gate MutatingAdmissionPolicy, or set npu_cluster_webhook_image and leave npu_cluster_admission at auto.",
            "The webhook stays meanwhile." if replaces else "Pods are admitted unchanged meanwhile.",
        )


def _sets_class_already(cluster: Cluster, version: str) -> bool:
    """Return True if admission is on. It then stays on when a node joins that is not verified yet."""
    return policy.is_on(cluster, version) or bool((in_use := webhook.settings_in_use(cluster)) and in_use.runtime_class)


def check(host: Host, cluster: Cluster, nodes: Nodes) -> Check:
    """Return the check cluster.admission, from dry runs of sample Pods."""
    settings = host.settings
    try:
        mode = _effective_mode(settings.npu_cluster_admission, nodes)
    except AscendError as error:
        return Check("cluster.admission", FAIL, error.detail, error.fix)
    if mode != settings.npu_cluster_admission:
        return Check("cluster.admission", SKIPPED, "The nodes run Docker, where Pods need no RuntimeClass.")
    if mode == "none":
        return Check(
            "cluster.admission", SKIPPED, "Admission is turned off, so NPU Pods must set runtimeClassName themselves."
        )
    try:
        problem = SamplePods(host, cluster, nodes).class_problem(settings.ascend_runtime_class)
    except NotTestable as error:
        return Check("cluster.admission", WARN, error.detail, error.fix)
    in_use = webhook.settings_in_use(cluster)
    by_webhook = bool(in_use and in_use.runtime_class)
    if not problem and by_webhook and (warning := webhook.expiry_warning(cluster)):
        return Check("cluster.admission", WARN, warning, f"Run {SITE_ON_ALL}, which renews it.")
    if not problem:
        return Check(
            "cluster.admission", PASS, f"Dry runs show that admission works ({'webhook' if by_webhook else 'policy'})."
        )
    version = policy.offered_version(cluster)
    is_on = _sets_class_already(cluster, version)
    if not is_on and (waiting := _unlabelled(nodes)):
        return Check(
            "cluster.admission",
            WARN,
            f"Admission is off until these nodes are verified too: {short_list(waiting)}.",
            f"Run {SITE_ON_ALL}, with those nodes in the inventory.",
        )
    if not is_on and not version and not settings.npu_cluster_webhook_image:
        return Check(
            "cluster.admission",
            WARN,
            "This cluster has no mutating policies, so NPU Pods must set runtimeClassName themselves.",
            NAME_AN_IMAGE,
        )
    fix = webhook.SEE_ITS_PODS if by_webhook else f"Run {SITE_ON_ALL}."
    return Check("cluster.admission", FAIL, problem, fix)
