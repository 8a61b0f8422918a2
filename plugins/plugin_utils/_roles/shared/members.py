"""Verified NPU hosts, matched with their Nodes."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base.check import PASS
from ....module_utils._node.verification import Verification
from ..._chips.health.slice_offers import Split, is_outdated
from ..._core.host import Host
from ..._core.waiting import wait_with_progress
from ..._data import Json, dig
from ..._engine import engines
from ..._kube import daemon_set, resources
from ..._kube.node_list import Machine, Nodes
from ..._kube.nodes import has_hamis_devices, is_hamis, is_ready
from . import npu_verification

# What must hold on the node before NPU Pods may be sent to it.
FOR_LABEL = ("driver.loaded", "runtime.paths", "runtime.mounts")
SERVED = [manager.served_check for manager in engines.MANAGERS]


def serves_handler(result: Verification) -> bool:
    """Whether the driver, the runtime and the engine's handler all work, so that NPU Pods can run."""
    passed = {check.id for check in result.checks if check.status == PASS}
    return passed.issuperset(FOR_LABEL) and not passed.isdisjoint(SERVED)


@dataclass
class Member:
    """A verified NPU host, with its Node in the cluster."""

    machine: Machine
    verified: Verification
    just_changed: bool = False
    node: Json | None = None
    accept_required: bool | None = None

    @property
    def split(self) -> Split:
        return Split.of(len(self.verified.chips), self.verified.slices)

    @property
    def has_runtime(self) -> bool:
        """Whether the runtime on it is ours to set up. If not, neither is its label or its plugin."""
        return self.verified.node.has_engine


def members(host: Host, role: str) -> list[Member]:
    """Return the batch's hosts in a cluster that this role has verified."""
    return [
        Member(
            entry.machine,
            entry.result,
            npu_verification.has_changed(host, entry.machine.host),
            accept_required=entry.accept_required,
        )
        for entry in npu_verification.of_batch(host, role)
        if entry.result
    ]


def _has_yet_to_offer_its_chips(member: Member) -> bool:
    node = member.node
    if not (node and member.just_changed and serves_handler(member.verified)):
        return False
    healthy = sum(chip.is_sound for chip in member.verified.chips)
    is_of_this_boot = dig(node, "status", "nodeInfo", "bootID") == member.verified.node.boot_id
    if is_hamis(node) and not has_hamis_devices(node):
        return not is_of_this_boot or not is_ready(node)
    is_short = sum(resources.offered(node).values()) < healthy or is_outdated(node, member.split)
    return is_short or not is_of_this_boot or not is_ready(node)


def await_offers(host: Host, nodes: Nodes, found: list[Member]) -> None:
    """Give each member its Node. Wait for those that this run changed, whose plugin needs a moment to offer the chips."""

    def are_all_offered() -> bool:
        for member in found:
            member.node = nodes.find(member.machine)
        return not any(map(_has_yet_to_offer_its_chips, found))

    def have_caught_up() -> bool:
        nodes.refresh()
        return are_all_offered()

    if not are_all_offered():
        # With no DaemonSet in sight a plugin may still run in some other way, but is not waited for as long.
        seconds = host.settings.npu_verify_plugin_wait
        wait_with_progress(
            host.say,
            "the device plugin to offer the chips",
            have_caught_up,
            seconds if daemon_set.existing(nodes.cluster) else min(seconds, 10),
        )
