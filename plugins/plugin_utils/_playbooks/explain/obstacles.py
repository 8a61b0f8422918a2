"""Find what keeps a Pod off one node, however many chips it has free. It makes no request itself."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from ....module_utils._base import commands
from ....module_utils._base.errors import short_list
from ..._claims import claim_record, service_record
from ..._claims.service_record import Closed
from ..._data import Json, dig
from ..._kube import nodes as kube_nodes
from ..._kube import taints as kube_taints

# The NPU Operator's labels, each with the values that mean "not now".
OPERATOR_LABELS = {
    "npu.openfuyao.com/driver-upgrade-state": ("", "upgrade-done"),
    "npu.openfuyao.com/reboot-required": ("", "false"),
}
# In the order in which they are reported.
KINDS = (
    "quarantined",
    "new",
    "reserved",
    "upgrade",
    "not_ready",
    "plugin_down",
    "cordon",
    "taint",
    "handler",
    "selector",
)


@dataclass(frozen=True)
class Obstacle:
    kind: str
    what: str
    fix: str
    # Nodes that differ only in this are reported together.
    detail: str = ""


def _matches(rule: Json, values: dict[str, str]) -> bool:
    """Evaluate one rule of a node affinity against the node's labels."""
    operator, value, listed = rule["operator"], values.get(rule["key"]), rule.get("values", [])
    if operator in ("Gt", "Lt"):
        if value is None or not all(re.fullmatch(r"-?[0-9]+", text) for text in (value, *listed)):
            return False
        return int(value) > int(listed[0]) if operator == "Gt" else int(value) < int(listed[0])
    if operator == "In":
        return value in listed
    if operator == "NotIn":
        return value not in listed
    if operator == "Exists":
        return value is not None
    return value is None


def _mismatch(pod: Json, node: Json) -> str:
    """Say which of the Pod's selectors or affinities the node fails. Return the empty string if it fails none."""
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
            if not _matches(rule, values)
        ]
        for term in terms
    ]
    return f"its affinity for {short_list(broken[0])}" if broken and all(broken) else ""


def maintenance(node: Json, host_of: Callable[[Json], str]) -> Obstacle | None:
    closed = service_record.of(node).closed
    if closed and closed.state == Closed.QUARANTINED:
        return Obstacle(
            "quarantined", "is closed", f"When it is fixed, {closed.how_to_open(host_of(node))}", str(closed)
        )
    if (
        closed
        and closed.state == Closed.NEW
        and not claim_record.lacks_cordon(node)
        and not kube_nodes.is_claimed(node)
    ):
        return Obstacle("new", "is closed", closed.how_to_open(host_of(node)), str(closed))
    if kube_nodes.is_claimed(node):
        reason = claim_record.reason_of(node)
        fix = f"Let it finish. If it has stopped: {claim_record.refusal(node, host_of(node)).fix}"
        return Obstacle("upgrade", f"is {claim_record.describe_claim(node)}", fix, reason)
    if closed and closed.state == Closed.RESERVED:
        cancel = commands.on(host_of(node), closed.playbook, ascend_upgrade_abandon=True)
        fix = f"The next {closed.playbook} that finds it idle opens it. {cancel} cancels the reservation."
        return Obstacle("reserved", "is closed", fix, str(closed))
    labels = kube_nodes.labels(node)
    if marks := [f"{key}={labels[key]}" for key, idle in OPERATOR_LABELS.items() if labels.get(key, "") not in idle]:
        return Obstacle("upgrade", "is in the NPU Operator's upgrade or recovery", "Let it finish.", short_list(marks))
    return None


def find(
    pod: Json, node: Json, offers_chips: bool, plugin_down: Obstacle | None, host_of: Callable[[Json], str]
) -> Obstacle | None:
    """Return the most telling thing that keeps the Pod off this node."""
    if mismatch := _mismatch(pod, node):
        what = "does not match the Pod's node selector or affinity"
        return Obstacle("selector", what, "Correct the selector, or the node's labels.", mismatch)
    taints = kube_taints.untolerated(pod, node)
    if (taints or not offers_chips) and (held := maintenance(node, host_of)):
        return held
    if taints and not kube_nodes.is_ready(node):
        return Obstacle("not_ready", "is not Ready", "See the kubelet's log there.")
    if plugin_down:
        return plugin_down
    if any(taint["key"] == "node.kubernetes.io/unschedulable" for taint in taints):
        return Obstacle("cordon", "is cordoned", "Find out why, then uncordon it.")
    if taints:
        what = "has a taint that the Pod does not tolerate"
        return Obstacle("taint", what, "Add a toleration, or remove the taint.", kube_taints.title(taints[0]))
    if kube_nodes.READY.items() <= pod["spec"].get("nodeSelector", {}).items() and not kube_nodes.takes_class(node):
        if kube_nodes.is_labelled(node):
            return Obstacle(
                "handler", "runs Docker, which takes no RuntimeClass", "Take runtimeClassName out of the Pod."
            )
        what = "has no verified handler, so the RuntimeClass keeps the Pod off it"
        return Obstacle("handler", what, commands.RUN_SITE)
    return None
