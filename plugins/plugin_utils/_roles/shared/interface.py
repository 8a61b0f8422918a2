"""What the playbooks ask of a role, which is one role's subject. A role overrides what it takes part in."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils._base.check import Check
from ....module_utils._node.inspection import Inspection
from ..._core.calls import Answers, Call
from ..._core.host import Host
from ..._core.problems import Problems
from ..._data import Json
from ..._kube.objects import Objects
from .cluster_view import ClusterView


@dataclass
class Planning:
    """What the roles share while they plan for one node."""

    answers: Answers
    problems: Problems
    # The result of each role that has planned so far and has something to do, by its name.
    todo: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class RemovalContext:
    """A node that `remove` is about to work on."""

    node: Inspection
    # None where no API server tells of them.
    pods: list[Json] | None
    # The DaemonSets' Pods that run under our handler, and end when the node loses our label.
    leaving: list[Json]


@dataclass(frozen=True)
class DeferredChange:
    """What `site` leaves undone under a job, and `maintain` does."""

    # It reads on from "a change to". It is empty if nothing can be changed yet.
    subject: str
    # The ids of the checks that may fail until it is made.
    fixes_checks: tuple[str, ...] = ()
    # What would stay undone even on an empty node, and why.
    obstacle: str = ""


class Role:
    # Its tag, and its key in the result of node_plan.
    name: str
    ansible_name: str
    # The inventory group for whose hosts the playbooks run it.
    group = "ascend_nodes"
    # Roles are planned and reported in this order, and removed in the opposite one.
    order: int
    # The checks that `check_in_cluster` gives every node. They are unknown if the cluster cannot be asked.
    cluster_check_ids: tuple[str, ...] = ()

    def check_variables(self, host: Host, problems: Problems) -> None:
        """Add what the role's argument spec cannot see."""

    def plan_reads(self, host: Host) -> list[Call]:
        """What `plan` needs from the node. All roles' reads go in one round trip."""
        return []

    def plan(self, host: Host, planning: Planning) -> object | None:
        """Store a plan, and return a dataclass that tells the role's tasks what to do. None if there is nothing."""
        return None

    def check_before_change(self, host: Host) -> None:
        """Raise what is wrong with the fleet as a whole. Every host of the batch has been planned, and none changed."""

    def check_reads(self, host: Host) -> list[Call]:
        """What `check` needs from the node. They go with the plan's, and are made again only after a change."""
        return []

    def check(self, host: Host, answers: Answers) -> None:
        """Judge the node, and hand the checks to `outcome.record`."""

    def compare(self, host: Host) -> None:
        """Add to the batch's nodes what shows only beside the others. It needs no cluster."""

    def converge_cluster(self, host: Host) -> None:
        """Apply the role's own objects to the cluster, once for all hosts of the batch."""

    def check_in_cluster(self, host: Host, view: ClusterView) -> list[Check]:
        """Add to the batch's nodes what only the cluster knows, and return the checks of the cluster as a whole."""
        return []

    def check_before_maintenance(self, host: Host) -> list[Check]:
        """The node's own checks. One that fails now would fail `prove` too. The NPUs' are `_rollout`'s own."""
        return []

    def has_work_for_maintenance(self, host: Host) -> bool:
        """Whether the host's variables could give `maintain` something to do when the user names no job."""
        return False

    def deferred_change(self, host: Host) -> DeferredChange | None:
        """From what `check_before_maintenance` has read."""
        return None

    def make_deferred_change(self, host: Host) -> str:
        """Make the change on the claimed and empty node. Return what stays undone and why, or an empty string."""
        return ""

    def prove(self, objects: Objects, node_name: str) -> list[Check]:
        """Check a claimed node, on the node and in the cluster, before it goes back into service."""
        return []

    def check_removal(self, host: Host, context: RemovalContext, problems: Problems) -> None:
        """Add whatever forbids `remove`. Like `remove`, it is called whatever the host's groups."""

    def remove(self, host: Host, context: RemovalContext) -> None:
        """Take the role's changes off the node, if its record is among `context.node.records`."""
