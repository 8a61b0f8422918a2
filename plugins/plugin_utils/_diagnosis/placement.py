"""Why the scheduler finds no node for a Pod. It makes no request itself."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass

from ...module_utils._base import commands
from ...module_utils._base.errors import short_list
from .._core.data import Json, dig
from .._kube import nodes as kube_nodes
from .._kube import resources
from .._kube import taints as kube_taints

# The NPU Operator's labels, each with the values that mean "not now".
OPERATOR_LABELS = {
    "npu.openfuyao.com/driver-upgrade-state": ("", "upgrade-done"),
    "npu.openfuyao.com/reboot-required": ("", "false"),
}
# In the order in which they are reported, each with its fix.
OBSTACLES = {
    "upgrade": (
        "is in a driver upgrade or recovery",
        f"Let it finish; if it is ours and has stopped, run {commands.UPGRADE} again.",
    ),
    "not_ready": ("is not Ready", "See the kubelet's log there."),
    "cordon": ("is cordoned", "Find out why, then uncordon it."),
    "taint": ("has a taint that the Pod does not tolerate", "Add a toleration, or remove the taint."),
    "handler": ("has no verified handler, so the RuntimeClass keeps the Pod off it", f"Run {commands.SITE}."),
    "selector": ("does not match the Pod's node selector or affinity", "Correct the selector, or the node's labels."),
}


@dataclass(frozen=True)
class Finding:
    id: str
    cause: str
    fix: str


def extended(pod: Json) -> dict[str, int]:
    """All that it requests from device plugins, misspelt keys too."""
    containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", [])]
    keys = {key for entry in containers for key in dig(entry, "resources", "limits", default={}) if "/" in key}
    return {key: number for key in sorted(keys) if (number := resources.requested(pod, key).get(key))}


def _holds(rule: Json, values: dict[str, str]) -> bool:
    value, listed = values.get(rule["key"]), rule.get("values", [])
    if rule["operator"] in ("Gt", "Lt"):
        if not all(re.fullmatch(r"-?[0-9]+", text) for text in (value or "", *listed)):
            return False
        return int(value or 0) > int(listed[0]) if rule["operator"] == "Gt" else int(value or 0) < int(listed[0])
    return {"In": value in listed, "NotIn": value not in listed, "Exists": value is not None}.get(
        rule["operator"], value is None
    )


def _mismatch(pod: Json, node: Json) -> str:
    labels = kube_nodes.labels(node)
    for key, value in pod["spec"].get("nodeSelector", {}).items():
        if key != kube_nodes.READY_LABEL and labels.get(key) != value:
            return f"the Pod wants {key}={value}, the node has {labels.get(key, 'none')}"
    terms = dig(
        pod,
        "spec",
        "affinity",
        "nodeAffinity",
        "requiredDuringSchedulingIgnoredDuringExecution",
        "nodeSelectorTerms",
        default=[],
    )
    values = labels | {"metadata.name": kube_nodes.name_of(node)}
    broken = [
        [
            rule["key"]
            for rule in term.get("matchExpressions", []) + term.get("matchFields", [])
            if not _holds(rule, values)
        ]
        for term in terms
    ]
    return f"its affinity for {short_list(broken[0])}" if broken and all(broken) else ""


def _maintenance(node: Json) -> str:
    labels = kube_nodes.labels(node)
    if kube_nodes.is_mid_upgrade(node):
        reason = kube_nodes.annotation(node, "upgrade").get("reason")
        return f"{kube_nodes.UPGRADE_LABEL}={labels[kube_nodes.UPGRADE_LABEL]}" + (f": {reason}" if reason else "")
    return short_list(
        [f"{key}={labels[key]}" for key, idle in OPERATOR_LABELS.items() if labels.get(key, "") not in idle]
    )


def _obstacle(pod: Json, node: Json, offers_chips: bool) -> tuple[str, str] | None:
    """Return the most telling thing that keeps the Pod off this node, with its details."""
    if mismatch := _mismatch(pod, node):
        return "selector", mismatch
    taints = kube_taints.against(pod, node)
    if (taints or not offers_chips) and (mark := _maintenance(node)):
        return "upgrade", mark
    if taints and not kube_nodes.is_ready(node):
        return "not_ready", ""
    if any(taint["key"] == "node.kubernetes.io/unschedulable" for taint in taints):
        return "cordon", ""
    if taints:
        return "taint", kube_taints.title(taints[0])
    if kube_nodes.READY_LABEL in pod["spec"].get("nodeSelector", {}) and not kube_nodes.is_labelled(node):
        return "handler", ""
    return None


def _amounts(node: Json, which: str) -> dict[str, int]:
    return {key: resources.count(value) for key, value in dig(node, "status", which, default={}).items() if "/" in key}


def _reports(node: Json, key: str) -> bool:
    # A paused plugin's key stays on its Node, at zero.
    capacity = _amounts(node, "capacity")
    return bool(capacity.get(key) or (key in capacity and _maintenance(node)))


def _unreported(key: str, nodes: list[Json]) -> Finding:
    real = sorted({name for node in nodes for name, number in _amounts(node, "capacity").items() if number})
    if not real:
        return Finding(
            "resource_key",
            f"It requests {key}, and no node reports any device.",
            f"Deploy the device plugin: set npu_cluster_device_plugin_image and run {commands.SITE}.",
        )
    return Finding(
        "resource_key",
        f"It requests {key}, which no node reports; nodes offer {short_list(real)}.",
        f"Request {resources.nearest(key, real)}.",
    )


def _shortage(key: str, need: int, free: dict[str, int], largest: int) -> Finding:
    if need > largest:
        return Finding(
            "too_many",
            f"It requests {need} of {key}, and the largest node that it may use has {largest}.",
            "Split the job into several Pods.",
        )
    total, best = sum(free.values()), max(free, key=free.__getitem__)
    if total >= need:
        cause = f"It needs {need} of {key} on one node; {total} are free in the fleet, but at most {free[best]} together, on {best}."
        return Finding(
            "fragmented",
            cause,
            f"Wait, or move small jobs off {best}; {commands.playbook('find_pods', ascend_node=best)} lists them.",
        )
    return Finding(
        "no_free_chips",
        f"It needs {need} of {key}, and {total} are free on the nodes that it may use.",
        f"Wait for a job to end; {commands.VERIFY} shows chips that are out of service.",
    )


def _blockage(kind: str, nodes: dict[str, str]) -> Finding:
    what, fix = OBSTACLES[kind]
    detail = next(iter(nodes.values()))
    return Finding(
        kind, f"{short_list(list(nodes), 5)} could take it, but {what}{f' ({detail})' if detail else ''}.", fix
    )


def diagnose(pod: Json, nodes: list[Json], used: dict[str, dict[str, int]]) -> list[Finding]:
    """`used` has the devices that each node's Pods request. Empty if nothing that we know of stands in the way."""
    needs = extended(pod)
    if missing := [key for key in needs if not any(_reports(node, key) for node in nodes)]:
        return [_unreported(key, nodes) for key in missing]
    blocked: dict[str, dict[str, str]] = defaultdict(dict)
    open_nodes: list[tuple[Json, dict[str, int]]] = []
    for node in (node for node in nodes if all(_reports(node, key) for key in needs)):
        name, offered = kube_nodes.name_of(node), _amounts(node, "allocatable")
        free = {key: max(0, offered.get(key, 0) - used.get(name, {}).get(key, 0)) for key in needs}
        has_room = all(free[key] >= need for key, need in needs.items())
        obstacle = _obstacle(pod, node, all(offered.get(key) for key in needs))
        if obstacle is None and has_room:
            return []
        if obstacle is None:
            open_nodes.append((node, free))
        elif has_room or obstacle[0] == "upgrade":
            blocked[obstacle[0]][name] = obstacle[1]
    shortages = [
        _shortage(
            key,
            need,
            {kube_nodes.name_of(node): free[key] for node, free in open_nodes},
            max(_amounts(node, "capacity")[key] for node, _free in open_nodes),
        )
        for key, need in needs.items()
        if open_nodes and all(free[key] < need for _node, free in open_nodes)
    ]
    if len(blocked) > 1 or open_nodes:
        # A selector is meant to exclude nodes, so it is a cause only when it leaves none.
        blocked.pop("selector", None)
    return [_blockage(kind, blocked[kind]) for kind in OBSTACLES if kind in blocked] + shortages
