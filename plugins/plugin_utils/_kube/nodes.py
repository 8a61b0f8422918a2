"""Read a Node object: its state, our labels and our annotations."""

from __future__ import annotations

import json
import re

from ...module_utils._base.errors import AscendError
from .._data import Json, dig
from .client import PREFIX

READY_LABEL = f"{PREFIX}runtime"
FAMILY_LABEL = f"{PREFIX}family"
DRIVER_LABEL = f"{PREFIX}driver-version"
CLAIM_LABEL = f"{PREFIX}upgrade"
# On a Node whose chips are served by HAMi's device plugin, and not by ours.
PLUGIN_LABEL, HAMI = f"{PREFIX}plugin", "hami"
READY = {READY_LABEL: "ready"}
# On Docker the runtime is the default, and a Pod that names a RuntimeClass would fail. Our class does not select this.
BY_DEFAULT = {READY_LABEL: "default"}
UNCLAIMED_STATES = ("done", "rolled-back")
# Selects the Nodes that a run has claimed.
CLAIMED = f"{CLAIM_LABEL},{CLAIM_LABEL} notin ({','.join(UNCLAIMED_STATES)})"
ANNOTATION_FORMAT = 1
PROBE_ANNOTATION = "probe"


def name_of(node: Json) -> str:
    return str(node["metadata"]["name"])


def labels(node: Json) -> dict[str, str]:
    found: dict[str, str] = dig(node, "metadata", "labels", default={})
    return found


def as_label_value(text: str) -> str:
    """Return the text with only the characters, and the length, that a label's value may have."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", text)[:63].strip("._-")


def is_labelled(node: Json) -> bool:
    """Return True if the Node has our label, which says that its runtime is set up."""
    return labels(node).get(READY_LABEL) in (READY[READY_LABEL], BY_DEFAULT[READY_LABEL])


def takes_class(node: Json) -> bool:
    """Return True if the Node's NPU Pods need our RuntimeClass, as they do unless it runs Docker."""
    return labels(node).get(READY_LABEL) == READY[READY_LABEL]


def is_hamis(node: Json) -> bool:
    return labels(node).get(PLUGIN_LABEL) == HAMI


def has_hamis_devices(node: Json) -> bool:
    """Return True if HAMi's device plugin has registered chips on the Node."""
    return any(
        key.startswith("hami.io/node-register-Ascend") for key in dig(node, "metadata", "annotations", default={})
    )


def mixed_engines() -> AscendError:
    """Return the error for admission in a cluster that has nodes on Docker."""
    return AscendError(
        "Admission would give NPU Pods the RuntimeClass, which keeps them off the nodes that run Docker.",
        "Set npu_cluster_admission: none. On containerd's nodes Pods then need npu_runtime_default: true, or their own runtimeClassName.",
    )


def is_ready(node: Json) -> bool:
    return any(
        entry["type"] == "Ready" and entry["status"] == "True"
        for entry in dig(node, "status", "conditions", default=[])
    )


def is_claimed(node: Json) -> bool:
    return labels(node).get(CLAIM_LABEL, "done") not in UNCLAIMED_STATES


def cordon_writers(node: Json) -> list[Json]:
    """Return the entries of managedFields that say who set the Node's cordon."""
    entries = dig(node, "metadata", "managedFields", default=[])
    return [entry for entry in entries if "f:unschedulable" in dig(entry, "fieldsV1", "f:spec", default={})]


def is_control_plane(node: Json) -> bool:
    return any(f"node-role.kubernetes.io/{role}" in labels(node) for role in ("control-plane", "master", "etcd"))


def addresses(node: Json) -> list[str]:
    return [entry["address"] for entry in dig(node, "status", "addresses", default=[])]


def annotation(node: Json, name: str) -> Json:
    """Return one of our annotations. One that cannot be read counts as absent, unless a later release wrote it."""
    try:
        found = json.loads(dig(node, "metadata", "annotations", PREFIX + name, default="{}"))
    except (ValueError, RecursionError):
        return {}
    if not isinstance(found, dict):
        return {}
    if isinstance(found.get("format"), int) and found["format"] > ANNOTATION_FORMAT:
        raise AscendError(
            f"{PREFIX}{name} on {name_of(node)} has format {found['format']}; this release reads {ANNOTATION_FORMAT}.",
            "Update the collection.",
        )
    return found if found.get("format") == ANNOTATION_FORMAT else {}


def annotation_patch(name: str, value: Json | None) -> Json:
    """Return the annotations for a merge patch that sets one of ours or, with None, deletes it."""
    return {
        PREFIX + name: None if value is None else json.dumps({**value, "format": ANNOTATION_FORMAT}, sort_keys=True)
    }
