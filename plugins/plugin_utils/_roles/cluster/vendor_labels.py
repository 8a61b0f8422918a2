"""The labels by which the vendor's manifests select nodes. Others set them too, so an annotation says which ones we did."""

from __future__ import annotations

from ..._data import Json
from ..._kube import nodes as kube_nodes
from ..._kube.node_list import Nodes
from ..._kube.objects import Objects

ANNOTATION = "labels"


def _recorded(node: Json) -> dict[str, Json]:
    """Return, for each label that we set, the value that we `set` and the one that it had `before`."""
    found: dict[str, Json] = kube_nodes.annotation(node, ANNOTATION).get("labels", {})
    return found


def put(objects: Objects, nodes: Nodes, node: Json, wanted: dict[str, str]) -> None:
    """Set the labels, and record their earlier values in the same write."""
    now, recorded = kube_nodes.labels(node), _recorded(node)
    for key, value in wanted.items():
        if now.get(key) != value:
            is_still_ours = key in recorded and recorded[key]["set"] == now.get(key)
            recorded[key] = {"set": value, "before": recorded[key]["before"] if is_still_ours else now.get(key)}
    nodes.label(objects, node, dict(wanted), kube_nodes.annotation_patch(ANNOTATION, {"labels": recorded}))


def take_back(objects: Objects, nodes: Nodes, node: Json, keys: list[str]) -> None:
    """Give these labels their earlier values, as far as we have set them."""
    if earlier := {key: value for key, value in to_restore(node).items() if key in keys}:
        recorded = {key: entry for key, entry in _recorded(node).items() if key not in keys}
        nodes.label(objects, node, earlier, kube_nodes.annotation_patch(ANNOTATION, {"labels": recorded}))


def to_restore(node: Json) -> dict[str, str | None]:
    """Return the earlier value of each label that we set, unless someone has changed it since."""
    return {
        key: entry["before"]
        for key, entry in _recorded(node).items()
        if kube_nodes.labels(node).get(key) == entry["set"]
    }
