"""Label the Nodes that serve the handler, which is what lets NPU Pods go there."""

from __future__ import annotations

from ....module_utils._base.errors import AscendError, Impact
from ....module_utils._node.verification import Verification
from ..._claims import reboot
from ..._core.host import Host
from ..._data import Json
from ..._engine import engines
from ..._kube.daemon_set import HAMIS_SELECTOR
from ..._kube.node_list import Nodes
from ..._kube.nodes import (
    BY_DEFAULT,
    DRIVER_LABEL,
    FAMILY_LABEL,
    HAMI,
    PLUGIN_LABEL,
    READY,
    as_label_value,
    is_hamis,
    is_labelled,
)
from ..._kube.objects import Objects
from ..shared import gate, npu_verification
from ..shared.members import serves_handler
from ..shared.npu_verification import Verified, mark_changed
from . import device_plugin, vendor_labels
from .role import ROLE

# Hosts that serve the handler, each with its Node.
ServingNodes = list[tuple[Verified, Json]]


def serving(host: Host, nodes: Nodes) -> ServingNodes:
    """Return the batch's hosts that serve the handler or, in check mode, will. Each comes with its Node."""
    verified = npu_verification.of_batch(host, ROLE.name)
    ready = [entry for entry in verified if entry.has_engine and (entry.result is None or serves_handler(entry.result))]
    found = [(entry, node) for entry in ready if (node := nodes.find(entry.machine))]
    for entry, _node in found:
        if entry.handler != host.settings.ascend_runtime_class:
            raise AscendError(
                f"ascend_runtime_class is {entry.handler} for {entry.machine.host}, and {host.settings.ascend_runtime_class} for others.",
                "Give it one value for the cluster.",
                Impact.UNKNOWN,
            )
    return found


def _wanted(engine: str, family: str, driver: str, is_hami: bool) -> dict[str, str | None]:
    runtime = READY if engines.BY_NAME[engine].uses_runtime_class else BY_DEFAULT
    plugin = {PLUGIN_LABEL: HAMI if is_hami else None}
    return {**runtime, **plugin, FAMILY_LABEL: family, DRIVER_LABEL: as_label_value(driver) or None}


def _label(objects: Objects, nodes: Nodes, node: Json, wanted: dict[str, str | None]) -> None:
    """Set our labels. A Node that changes sides first loses the label that has brought the other side's plugin."""
    is_hami = bool(wanted[PLUGIN_LABEL])
    if is_hami != is_hamis(node):
        vendor_labels.take_back(objects, nodes, node, device_plugin.SELECTING_LABELS if is_hami else [*HAMIS_SELECTOR])
    nodes.label(objects, node, wanted)
    if is_hami:
        vendor_labels.put(objects, nodes, node, HAMIS_SELECTOR)


def converge(objects: Objects, nodes: Nodes, found: ServingNodes) -> None:
    """Label these Nodes, after closing the new ones. End any cordon that we set for their reboot."""
    for entry, node in found:
        if not is_labelled(node) and not objects.host.check_mode:
            mark_changed(objects.host, entry.machine.host)
        gate.close_before_label(objects.host, objects.cluster, entry, node)
        _label(objects, nodes, node, _wanted(entry.engine, entry.family, entry.driver_version, entry.is_hami))
        reboot.release_orphaned_claim(objects, node)


def restore(objects: Objects, nodes: Nodes, node: Json, verified: Verification) -> None:
    """Label a Node after a rollout's turn. Its driver may be new, and one that was deleted and has rejoined has no labels."""
    is_hami = objects.host.settings.npu_sharing_hami
    _label(objects, nodes, node, _wanted(verified.node.engine, verified.node.family, verified.versions.driver, is_hami))
    device_plugin.label_node(objects, nodes, node)


def apply_in_memory(found: ServingNodes) -> None:
    """Set the labels on our copies of the Nodes only, so that in check mode the later parts see them."""
    for entry, node in found:
        wanted = _wanted(entry.engine, entry.family, entry.driver_version, entry.is_hami)
        merged = node["metadata"].get("labels", {}) | {
            key: value for key, value in wanted.items() if value or key == PLUGIN_LABEL
        }
        node["metadata"]["labels"] = {key: value for key, value in merged.items() if value is not None}
