"""Check what HAMi needs of a node. We do not install it."""

from __future__ import annotations

from ....module_utils._base import commands, versions
from ....module_utils._base.check import FAIL, PASS, WARN, Check
from ....module_utils._chips.sharing import SharingState
from ..._chips.usage import activity
from ..._data import Json
from ..._kube import daemon_set, resources
from ..._kube import nodes as kube_nodes

HAMI_CHECK = "sharing.hami"
SOFT_SLICES_FROM = "25.5"


def _lacks_for_soft_slices(state: SharingState) -> list[str]:
    needs = {
        f"driver {SOFT_SLICES_FROM} or later": versions.at_least(state.driver_version or "0", SOFT_SLICES_FROM),
        "an Arm host": state.arch == "aarch64",
    }
    return [need for need, is_met in needs.items() if not is_met]


def check(state: SharingState, wants_switch: bool, node: Json, pods: list[Json]) -> Check:
    labels = kube_nodes.labels(node)
    if not (kube_nodes.is_hamis(node) and labels.items() >= daemon_set.HAMIS_SELECTOR.items()):
        return Check(
            HAMI_CHECK, FAIL, "The Node lacks the labels that bring HAMi's plugin and keep ours off.", commands.RUN_SITE
        )
    plugins = [pod for pod in pods if activity.is_daemon(pod) and daemon_set.is_plugin(pod)]
    if others := [
        pod for pod in plugins if not daemon_set.is_hamis(pod) and "deletionTimestamp" not in pod["metadata"]
    ]:
        fix = f"If it is ours, run {commands.SITE} with no --limit. Otherwise keep its DaemonSet off this Node."
        return Check(
            HAMI_CHECK,
            FAIL,
            f"Another device plugin runs here, which HAMi's cannot work beside: {resources.title(others[0])}.",
            fix,
        )
    if not kube_nodes.has_hamis_devices(node):
        return Check(
            HAMI_CHECK,
            WARN,
            "HAMi's device plugin has not registered this node's chips.",
            "Install HAMi and its Ascend plugin.",
        )
    if wants_switch and (lacking := _lacks_for_soft_slices(state)):
        fix = "HAMi can still make vNPUs here. For those alone, set npu_sharing_device_share: false."
        return Check(HAMI_CHECK, WARN, f"HAMi's soft slices need {' and '.join(lacking)}.", fix)
    return Check(HAMI_CHECK, PASS, "The node has what HAMi needs, and HAMi's plugin has registered its chips.")
