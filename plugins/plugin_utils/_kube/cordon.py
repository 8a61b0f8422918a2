"""Cordon a Node in a way that tells our cordon from someone else's."""

from __future__ import annotations

from .._core import change_plan
from .._data import Json, dig
from .._older_formats import REBOOT_CORDON
from . import nodes
from .client import MANAGER, NODE, PREFIX
from .objects import Objects

# The annotation that says why we cordoned a Node. Without it, a cordon is someone else's and stays.
CORDON = f"{PREFIX}cordon"


def cordon_patch(node: Json, reason: str) -> Json:
    """Return a patch that cordons the Node and records why. It is empty if the Node is cordoned already."""
    if dig(node, "spec", "unschedulable"):
        return {"metadata": {"annotations": {}}, "spec": {}}
    return {"metadata": {"annotations": {CORDON: reason}}, "spec": {"unschedulable": True}}


def uncordon_patch(node: Json, reason: str) -> Json:
    """Return a patch that lifts the cordon which we set for this reason. Someone else's stays."""
    if dig(node, "metadata", "annotations", CORDON) != reason:
        return {"metadata": {"annotations": {}}, "spec": {}}
    # The annotation outlives our cordon if someone lifts that and later sets their own.
    is_theirs = any(entry.get("manager") != MANAGER for entry in nodes.cordon_writers(node))
    return {"metadata": {"annotations": {CORDON: None}}, "spec": {} if is_theirs else {"unschedulable": None}}


def hand_over_patch(node: Json, reason: str) -> Json:
    """Return a patch that drops our annotation and keeps the cordon, for a person to lift."""
    return uncordon_patch(node, reason) | {"spec": {}}


def lift_reboot_cordon(objects: Objects, node: Json) -> None:
    """Lift our cordon for a reboot that has no claim."""
    patch = uncordon_patch(node, REBOOT_CORDON)
    if patch["metadata"]["annotations"]:
        if not objects.host.check_mode:
            objects.cluster.merge(NODE, nodes.name_of(node), patch)
        after = "schedulable" if patch["spec"] else "cordoned by someone else"
        objects.host.show_change(f"Node {nodes.name_of(node)}", "cordoned for a reboot", after)
        change_plan.change_in_cluster(objects.host, "Lift our cordon of a finished reboot", nodes.name_of(node))
