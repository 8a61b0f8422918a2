"""Check that a Node offers all its chips, and say why if it does not. It makes no API request."""

from __future__ import annotations

from ....module_utils._base import commands
from ....module_utils._base.check import FAIL, PASS, UNKNOWN, WARN, Check
from ..._chips.health import chip_faults
from ..._chips.health.plugin_view import GRANT, PluginView, shortfall
from ..._chips.health.slice_offers import Split, is_outdated, is_split_on_demand
from ..._data import Json
from ..._kube import nodes as kube_nodes
from ..._kube import resources


def resource_check(split: Split, node: Json, has_plugin: bool, view: PluginView) -> Check:
    """Return the check node.resources."""
    offered = resources.offered(node)
    whole = resources.whole_chips(offered)
    listing = ", ".join(f"{number} {key}" for key, number in offered.items())
    if kube_nodes.is_hamis(node) and not any(offered.values()) and not kube_nodes.has_hamis_devices(node):
        return Check("node.resources", WARN, "HAMi's device plugin does not offer these chips yet.", "Install HAMi.")
    if not offered and not has_plugin:
        return Check(
            "node.resources",
            WARN,
            "No device plugin runs, so Pods cannot request these chips.",
            f"Set npu_cluster_device_plugin_image if it is not set, and run {commands.SITE}.",
        )
    if not any(offered.values()) and (view.doubt or not shortfall(node)):
        return Check(
            "node.resources",
            FAIL,
            f"The Node offers no NPU ({listing})." if listing else "The Node offers no NPU.",
            "See the device plugin's Pod on this node, and its log.",
        )
    if is_outdated(node, split):
        fix = f"The device plugin reads the slices only when it starts. {commands.SITE} restarts it where npu_sharing_vnpus is set; elsewhere delete its Pod."
        return Check("node.resources", FAIL, f"The node has {split}, and the Node offers {listing}.", fix)
    is_counted = not is_split_on_demand(node, split) and len(offered) == len(whole) + len(resources.slices(offered))
    is_short = sum(whole.values()) < split.whole or sum(resources.slices(offered).values()) < len(split.slices)
    if not any(offered.values()) or (is_counted and is_short):
        detail = f"{split if split.slices else f'{split.whole} chips'} are present, and the Node offers {listing}. {chip_faults.describe_withheld(view)}"
        return Check("node.resources", FAIL, detail.strip(), chip_faults.suggested_fix(view, kube_nodes.name_of(node)))
    if exposed := [entry for entry in chip_faults.find(None, view) if entry.is_isolated and entry.is_withheld is False]:
        detail = " ".join(f"{entry.symptoms} {entry.plugin_status}" for entry in exposed[:4])
        return Check("node.resources", FAIL, detail, chip_faults.suggested_fix(view, kube_nodes.name_of(node)))
    if is_counted and (unread := [one.id for one in split.slices if not one.template]):
        detail = f"The Node offers {listing}, and npu-smi does not tell the template of vNPU {unread[0]}."
        return Check("node.resources", UNKNOWN, detail, "Look at the chips' health.")
    return Check("node.resources", PASS, listing)


def checks(split: Split, node: Json, has_plugin: bool, view: PluginView) -> list[Check]:
    """Return node.resources and, where its count cannot show withheld chips, node.withheld."""
    offer = resource_check(split, node, has_plugin, view)
    if view.is_forbidden:
        unknown = "Whether the device plugin isolates a chip is not known. The bastion may not read its ConfigMap."
        return [offer, Check("node.withheld", WARN, chip_faults.describe_withheld(view) or unknown, GRANT)]
    if offer.status == PASS and not view.doubt and (withheld := chip_faults.describe_withheld(view)):
        # With shares on offer, the count cannot tell.
        return [
            offer,
            Check("node.withheld", WARN, withheld, chip_faults.suggested_fix(view, kube_nodes.name_of(node))),
        ]
    return [offer]
