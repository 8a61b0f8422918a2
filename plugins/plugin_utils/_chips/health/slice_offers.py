"""Hold a Node's offer against its vNPUs. The device plugin reads those only when it starts, and so must be restarted after a change."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ....module_utils._base import chip_names
from ....module_utils._base.errors import short_list
from ....module_utils._chips.sharing_state import Slice
from ..._core import change_plan
from ..._core.change_plan import Service
from ..._core.host import Host
from ..._core.waiting import wait_until, wait_with_progress
from ..._data import Json, dig
from ..._kube import daemon_set, resources
from ..._kube import nodes as kube_nodes
from ..._kube.client import NODE, POD, Cluster
from ..._text.times import utc
from ..usage import activity
from .plugin_view import PluginViews

DYNAMIC_KEY = "huawei.com/npu-core"
# The kubelet updates its Node every 10 seconds.
STATUS_SECONDS = 12


@dataclass(frozen=True)
class Split:
    """A node's slices, and how many of its chips are whole."""

    slices: list[Slice]
    whole: int

    @classmethod
    def of(cls, chips: int, slices: list[Slice]) -> Split:
        return cls(slices, chips - len({one.physical_id for one in slices}))

    @property
    def kinds(self) -> Counter[str]:
        return Counter(resources.slice_kind(one.template) for one in self.slices if one.template)

    def __str__(self) -> str:
        return ", ".join(
            [f"{self.whole} whole chips", *(f"{count} slices of {kind}" for kind, count in self.kinds.items())]
        )


def is_split_on_demand(node: Json, split: Split) -> bool:
    """Return whether the node's vNPUs are made for each Pod, by HAMi or by Huawei's Volcano."""
    capacity = resources.offered(node, "capacity")
    # HAMi's annotation and the dynamic key stay on the Node after their plugin has gone. HAMi offers each chip several times.
    chips = split.whole + len({one.physical_id for one in split.slices})
    has_shares = sum(capacity.values()) - sum(resources.slices(capacity).values()) > chips
    is_hamis = kube_nodes.is_hamis(node) or (kube_nodes.has_hamis_devices(node) and has_shares)
    return is_hamis or bool(capacity.get(DYNAMIC_KEY))


def _by_kind(amounts: dict[str, int]) -> Counter[str]:
    return Counter({key.rpartition("-")[2]: number for key, number in resources.slices(amounts).items()})


def is_outdated(node: Json, split: Split) -> bool:
    """Return whether the Node offers other slices than it has, or offers a split chip whole."""
    if is_split_on_demand(node, split) or not all(one.template for one in split.slices):
        return False
    offered, capacity = resources.offered(node), _by_kind(resources.offered(node, "capacity"))
    # The kubelet keeps a key that is no longer served in the capacity for some minutes.
    has_others = bool(set(+_by_kind(offered)) - set(split.kinds))
    has_too_many_whole = bool(split.slices) and sum(resources.whole_chips(offered).values()) > split.whole
    return has_others or has_too_many_whole or any(capacity[kind] != count for kind, count in split.kinds.items())


def _plugins(pods: list[Json]) -> list[Json]:
    return [pod for pod in pods if activity.is_daemon(pod) and daemon_set.is_plugin(pod) and resources.started_at(pod)]


def needs_restart(node: Json, pods: list[Json], split: Split) -> bool:
    newest = utc(max((one.created for one in split.slices), default=1) or 1)
    is_older = any(resources.started_at(pod) < newest for pod in _plugins(pods))
    return bool(_plugins(pods)) and not is_split_on_demand(node, split) and (is_older or is_outdated(node, split))


def _obstacle(cluster: Cluster, node: Json, pods: list[Json]) -> str:
    """Return whom a restart would harm, or the empty string. A Pod that runs does not notice it."""
    starting = [pod for pod in pods if resources.wants_chips(pod) and dig(pod, "status", "phase") == "Pending"]
    if starting:
        return f"{short_list(list(map(resources.title, starting)), 3)} is just being given its chips"
    if isolated := PluginViews(cluster).of(node).isolated:
        return f"it would offer {chip_names.several(chip.number for chip in isolated)} again, which it has isolated"
    return ""


def obstacle_to_restart(cluster: Cluster, node: Json) -> str:
    """Return why this Node's device plugin could not be told of new slices now, or the empty string."""
    pods = activity.pods_on(cluster, kube_nodes.name_of(node))
    return _obstacle(cluster, node, pods) if _plugins(pods) else ""


def restart_plugin(host: Host, cluster: Cluster, name: str, split: Split, is_changed: bool = False) -> None:
    """Restart this Node's device plugin if it does not know the slices, and wait for its offer. Warn if that must wait.

    `is_changed` says that the slices have just been changed.
    """

    def read() -> tuple[Json, list[Json]]:
        return cluster.get(NODE, name) or {}, activity.pods_on(cluster, name)

    # A plugin that has only just started knows the slices, though the Node does not show that yet.
    if not is_changed and wait_until(lambda: not needs_restart(*read(), split), STATUS_SECONDS):
        return
    node, pods = read()
    if not _plugins(pods) or is_split_on_demand(node, split):
        return
    if obstacle := _obstacle(cluster, node, pods):
        host.warn(f"The device plugin on {name} is not restarted yet, since {obstacle}.")
        change_plan.defer(host, f"The device plugin's restart, since {obstacle}.")
        return
    host.show_change(f"the device plugin on {name}", "running", "restarted, to see the new slices")
    change_plan.restart(host, Service.DEVICE_PLUGIN, "The device plugin restarts on this node, to see the new slices.")
    if host.check_mode:
        return
    old = {pod["metadata"]["uid"] for pod in _plugins(pods)}
    for pod in _plugins(pods):
        cluster.delete(POD, pod)

    def is_offered() -> bool:
        now = cluster.get(NODE, name) or {}
        is_back = any(pod["metadata"]["uid"] not in old for pod in _plugins(activity.pods_on(cluster, name)))
        whole = sum(resources.whole_chips(resources.offered(now, "capacity")).values())
        return is_back and any(resources.offered(now).values()) and whole >= split.whole and not is_outdated(now, split)

    # Whether it then offers them is for the checks to say.
    wait_with_progress(
        host.say, "the device plugin to offer the slices", is_offered, host.settings.npu_verify_plugin_wait
    )
