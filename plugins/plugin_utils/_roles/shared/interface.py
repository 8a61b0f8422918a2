"""The base class of the Python side of each Ansible role. A role overrides the methods that it needs.

To add a check, see "Adding a check" in docs/architecture.md. A check of one node is made in `Role.check`, one that
compares nodes in `Role.compare`, and one that needs the API server in `Role.check_in_cluster`.
"""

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
    """What the roles know about a node that `remove` is about to work on."""

    node: Inspection
    # The node's Pods. None if there is no API server to ask.
    pods: list[Json] | None
    # The DaemonSets' Pods that run under our handler, and end when the node loses our label.
    leaving: list[Json]


@dataclass(frozen=True)
class DeferredChange:
    """A change that `site` leaves undone while a job runs, and that `maintain` makes."""

    # The words that follow "a change to". It is empty if nothing can be changed yet.
    subject: str
    # The ids of the checks that may fail until it is made.
    fixes_checks: tuple[str, ...] = ()
    # What would stay undone even on a drained node, and why.
    obstacle: str = ""


class Role:
    # Its tag, and its key in the result of node_plan.
    name: str
    # The name of its folder in roles/.
    ansible_name: str
    # The inventory group for whose hosts the playbooks run it.
    group = "ascend_nodes"
    # Roles are planned and reported in this order, and removed in the opposite one.
    order: int
    # The checks that `check_in_cluster` gives every node. They are unknown if the cluster cannot be asked.
    cluster_check_ids: tuple[str, ...] = ()

    def check_variables(self, host: Host, problems: Problems) -> None:
        """Add the problems with the role's variables that its argument spec cannot find."""

    def plan_reads(self, host: Host) -> list[Call]:
        """Return what `plan` needs from the node. All roles' reads go in one round trip."""
        return []

    def plan(self, host: Host, planning: Planning) -> object | None:
        """Store a plan, and return a dataclass that tells the role's tasks what to do. None if there is nothing."""
        return None

    def check_before_change(self, host: Host) -> None:
        """Raise what is wrong with the fleet as a whole. Every host of the batch has been planned, and none changed."""

    def check_reads(self, host: Host) -> list[Call]:
        """Return what `check` needs from the node. They are sent with the plan's reads, and again after a change."""
        return []

    def check(self, host: Host, answers: Answers) -> None:
        """Make the node's checks from the answers to `check_reads`, and pass them to `outcome.record`."""

    def compare(self, host: Host) -> None:
        """Add the checks that compare the batch's nodes with each other. This needs no cluster."""

    def converge_cluster(self, host: Host) -> None:
        """Apply the role's own objects to the cluster, once for all hosts of the batch."""

    def check_in_cluster(self, host: Host, view: ClusterView) -> list[Check]:
        """Add the node checks that need the API server, and return the checks of the cluster as a whole."""
        return []

    def check_before_maintenance(self, host: Host) -> list[Check]:
        """Return the node's checks before it is drained, since one that fails now would also fail in `prove`.

        `_rollout` makes the checks of the driver, the runtime and the chips itself.
        """
        return []

    def has_work_for_maintenance(self, host: Host) -> bool:
        """Whether the host's variables could give `maintain` something to do when the user names no job."""
        return False

    def deferred_change(self, host: Host) -> DeferredChange | None:
        """Return the change that waits for `maintain`, from what `check_before_maintenance` has read."""
        return None

    def make_deferred_change(self, host: Host) -> str:
        """Make the change on the claimed and drained node. Return what stays undone and why, or an empty string."""
        return ""

    def prove(self, objects: Objects, node_name: str) -> list[Check]:
        """Check a claimed node, on the node and in the cluster, before it goes back into service."""
        return []

    def check_removal(self, host: Host, context: RemovalContext, problems: Problems) -> None:
        """Add the problems that forbid `remove`. It is called for every host, whatever its groups."""

    def remove(self, host: Host, context: RemovalContext) -> None:
        """Undo the role's changes on the node, if its record is among `context.node.records`."""
