"""Decide whether one more node may be taken out of service. Nothing here makes a request."""

from __future__ import annotations

import copy
from collections.abc import Collection

from ...module_utils._base.errors import short_list
from .._data import Json, dig
from .._kube import nodes as kube_nodes
from .._kube import resources
from . import claim_record, service_record

RESERVED = "reserved"


def _why_unavailable(node: Json) -> str:
    if kube_nodes.is_claimed(node):
        return f"claimed by {claim_record.PLAYBOOKS.get(claim_record.purpose_of(node), 'an unknown run')}"
    if service_record.is_reserved(node):
        return RESERVED
    if not kube_nodes.is_ready(node):
        return "not reached" if claim_record.is_host(node) else "not Ready"
    return "cordoned" if dig(node, "spec", "unschedulable") else ""


class Limit:
    """The limit on unavailable nodes.

    It counts every NPU Node and every claimed or reserved Node, whatever --limit says, the `others`, and each host with no cluster.
    It leaves out the new and the quarantined ones, which may wait for weeks.
    """

    def __init__(self, nodes: dict[str, Json], setting: str, others: Collection[str] = ()) -> None:
        self.nodes = nodes
        with_npus = {
            name for name, node in nodes.items() if kube_nodes.is_labelled(node) or resources.offered(node, "capacity")
        }
        self.claimed = {name for name, node in nodes.items() if kube_nodes.is_claimed(node)}
        hosts = {name for name, node in nodes.items() if claim_record.is_host(node)}
        self.quarantined = {name for name, node in nodes.items() if service_record.is_quarantined(node)}
        self._new = {
            name for name, node in nodes.items() if service_record.is_new(node) and not claim_record.lacks_cordon(node)
        }
        self._left_out = self.quarantined | self._new
        reserved = {name for name, node in nodes.items() if service_record.is_reserved(node)}
        counted = {*with_npus, *self.claimed, *reserved, *hosts, *others} - self._left_out
        fleet = {name: node for name, node in nodes.items() if name in counted}
        self._kind = "NPU Nodes" if fleet.keys() <= with_npus else "Nodes"
        if hosts:
            self._kind = "hosts outside a cluster"
        self.size = len(fleet)
        if setting.endswith("%"):
            self.most = max(1, self.size * int(setting[:-1]) // 100)
        else:
            self.most = int(setting)
        self.unavailable = {name: why for name, node in fleet.items() if (why := _why_unavailable(node))}

    def __str__(self) -> str:
        reasons = short_list([f"{name} is {why}" for name, why in self.unavailable.items()], 5)
        now = f"Now {reasons}." if reasons else "All are available now."
        if self.quarantined:
            now += f" Not counted: {len(self.quarantined)} in quarantine ({short_list(sorted(self.quarantined), 5)})."
        if self._new:
            now += f" Not counted: {len(self._new)} new ({short_list(sorted(self._new), 5)})."
        return f"At most {self.most} of {self.size} {self._kind} may be unavailable at a time. {now}"

    def after_return_of(self, names: Collection[str]) -> Limit:
        """Return the limit as it will be when these claimed nodes are in service again."""
        later = copy.copy(self)
        later.claimed = self.claimed - set(names)
        later.unavailable = {name: why for name, why in self.unavailable.items() if name not in names}
        later.nodes = {name: node for name, node in self.nodes.items() if name not in names}
        return later

    def has_room_for(self, names: Collection[str]) -> bool:
        """Return whether all these nodes may be out of service together, from now on."""
        after = {*self.unavailable, *names}
        return len(after) <= max(self.most, len(self.unavailable))

    def needed_for(self, names: Collection[str]) -> int:
        """Return the limit under which these nodes could all be closed, once the reserved and claimed ones are back."""
        lasting = {name for name, why in self.unavailable.items() if why != RESERVED and name not in self.claimed}
        return len({*lasting, *names})

    def obstacle(self, name: str) -> str:
        """Return why the node may not be taken out of service, or the empty string."""
        if name in self.claimed:
            return ""
        # One that is out of service already costs nothing more.
        counted = self.claimed - self._left_out if name in self.unavailable else self.unavailable
        if len(counted) >= self.most and name not in self._left_out:
            return f"{self} Bring nodes back into service, or raise ascend_upgrade_max_unavailable."
        return self.obstacle_to_reboot(name)

    def obstacle_to_reboot(self, name: str) -> str:
        """Return why a control-plane node must wait for another, or the empty string."""
        peers = [other for other, node in self.nodes.items() if other != name and kube_nodes.is_control_plane(node)]
        # A quarantined node may be switched off at any time. Two of them must not keep each other from being upgraded.
        held = self.claimed if name in self.quarantined else self.claimed | self.quarantined
        down = [other for other in peers if other in held or not kube_nodes.is_ready(self.nodes[other])]
        if down and kube_nodes.is_control_plane(self.nodes[name]):
            return f"Control-plane nodes go singly, and {short_list(down)} is not in service."
        return ""
