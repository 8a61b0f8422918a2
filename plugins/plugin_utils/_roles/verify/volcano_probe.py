"""Fit a probe Pod to the scheduler that gives out its node's chips."""

from __future__ import annotations

from dataclasses import replace

from ..._chips.usage import activity
from ..._data import Json
from ..._kube import daemon_set, resources, volcano
from ..._kube import nodes as kube_nodes
from ..._kube.client import Cluster
from ..._kube.volcano import Volcano
from ..._settings.settings import Settings
from .probe import ProbeTarget
from .volcano_checks import TYPE_LABEL

POLICY = "huawei.com/schedule_policy"
# By chip family, the rules for a node with that many chips. A 910 and a 310P have the default ones.
POLICIES = {"910b": "chip8-node{}", "a3": "chip2-node{}", "950": "chip1-node{}"}


def has_plugin_for_volcano(pods: list[Json]) -> bool:
    return any(
        activity.is_daemon(pod) and daemon_set.is_plugin(pod) and daemon_set.runs_for_volcano(pod) for pod in pods
    )


def is_under_volcano(found: Volcano | None, pods: list[Json], settings: Settings) -> bool:
    """Return whether Huawei's Volcano must place this node's NPU Pods."""
    may_be_chosen = settings.npu_verify_probe_scheduler in ("default-scheduler", volcano.SCHEDULER)
    return may_be_chosen and found is not None and not found.is_upstream and has_plugin_for_volcano(pods)


def with_rules(target: ProbeTarget, node: Json) -> ProbeTarget:
    """Return the target for Volcano, with what selects the rules of its node's chips."""
    labels, annotations = kube_nodes.labels(node), {}
    offered = resources.offered(node, "capacity")
    if policy := POLICIES.get(labels.get(kube_nodes.FAMILY_LABEL, "")):
        annotations[POLICY] = policy.format(16 if offered.get(target.key, 0) > 8 else 8)
    # A release before 7.3 knows only the label, and has the rules of a super pod ask for the size of a block.
    selector = {TYPE_LABEL: labels[TYPE_LABEL]} if TYPE_LABEL in labels else {}
    if labels.get(TYPE_LABEL, "").endswith("super-pod"):
        annotations["sp-block"] = str(target.chips)
    # The plugin takes a request for a slice, or for all its devices, without asking Volcano.
    is_part = not resources.slices({target.key: 1}) and target.chips < sum(offered.values())
    return replace(
        target, scheduler=volcano.SCHEDULER, annotations=annotations, selector=selector, proves_handshake=is_part
    )


def for_part_of_node(target: ProbeTarget, node: Json, free: int) -> ProbeTarget:
    """Ask for as little as Volcano allows. On an A3 that is a module, whose two dies Volcano keeps together."""
    is_a3 = kube_nodes.labels(node).get(kube_nodes.FAMILY_LABEL) == "a3" and not resources.slices({target.key: 1})
    return with_rules(replace(target, chips=2 if is_a3 and free > 1 else 1, is_one_die=is_a3 and free == 1), node)


def as_needed(cluster: Cluster, target: ProbeTarget, node: Json, settings: Settings) -> ProbeTarget:
    """Return the target, with Volcano's rules if Volcano must place it."""
    pods = activity.pods_on(cluster, target.node)
    return with_rules(target, node) if is_under_volcano(volcano.installed(cluster), pods, settings) else target
