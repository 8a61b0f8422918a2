"""Record a claimed node's sharing before work that loses it, and put it back before the node takes work again."""

from __future__ import annotations

from ...module_utils._base import chip_names
from ...module_utils._chips import held_sharing
from ...module_utils._chips.sharing import read_sharing
from .._chips.health.slice_offers import Split, restart_plugin
from .._chips.usage.questions import question
from .._core.host import Host
from .._kube.client import Cluster


def hold(host: Host) -> None:
    if host.is_in("ascend_nodes") and (unread := host.run(held_sharing.hold_sharing)):
        host.warn(f"{host.name}: the slices of {chip_names.several(unread)} cannot be read, so a reboot may lose them.")


def drop_unused_hold(host: Host) -> None:
    if host.is_in("ascend_nodes"):
        host.run(held_sharing.drop_unused_hold)


def tell_plugin(host: Host, cluster: Cluster | None, name: str) -> None:
    """Restart the device plugin, since slices have been made or destroyed."""
    if cluster:
        settings = host.settings
        state = host.run(read_sharing, False, True, settings.npu_driver_chip_wait, settings.npu_verify_timeout)
        restart_plugin(host, cluster, name, Split.of(len(state.chips), state.slices), is_changed=True)


def put_back(host: Host, cluster: Cluster | None, name: str) -> str:
    """Return why a sound chip still lacks its sharing, or the empty string."""
    done = host.run(held_sharing.put_sharing_back, question(host))
    if done.has_changed:
        host.say("its slices and switches are put back")
        tell_plugin(host, cluster, name)
    return " ".join(done.problems)
