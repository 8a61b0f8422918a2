"""The state that a rollout's tasks share: an entry for each host, and one record of the whole rollout."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...module_utils._base.str_enum import StrEnum
from ...module_utils._chips.cann import CannUser
from ...module_utils._chips.in_use import Question
from ...module_utils._node.upgrade_record import Maintenance, PreviousVersions, TargetVersions
from .._chips.health.slice_offers import Split
from .._chips.usage.jobs import Workload
from .._chips.usage.questions import question
from .._claims.claim_record import Owner, Purpose
from .._claims.drain import Deferred, DrainPolicy
from .._core.host import Host
from .._core.store import Slot
from .._kube.node_list import Machine

BUSY_FIX = "Let it end, or set ascend_upgrade_reserve, ascend_upgrade_wait or ascend_upgrade_evict."
BUSY_FIX_WITH_WAIT = "Run again when it has ended, raise ascend_upgrade_wait, or set ascend_upgrade_evict."
BUSY_FIX_WITH_RESERVE = "This run could not reserve it. Run again later, or set ascend_upgrade_evict."


class NodeState(StrEnum):
    # In the plan.
    RESUMED = "resumed"
    IDLE = "idle"
    BUSY = "busy"
    # In the plan and in the summary.
    CURRENT = "current"
    BLOCKED = "blocked"
    QUARANTINED = "quarantined"
    # Between the rounds of a node's turn.
    UNDER_WAY = "under way"
    # In the summary.
    UPGRADED = "upgraded"
    MAINTAINED = "maintained"
    DEFERRED = "deferred"
    RESERVED = "reserved"
    FAILED = "failed"
    ROLLED_BACK = "rolled-back"
    ABANDONED = "abandoned"


@dataclass
class Entry:
    """One host's line in the plan, and later in the summary."""

    state: NodeState = NodeState.IDLE
    # The reason for that state, and what the run changes on the node, as the user reads them.
    detail: str = ""
    change: str = ""
    # None if the node could not be inspected.
    machine: Machine | None = None
    # Chip, OS and kernel, with the kind of change. Each kind has its canary.
    kind: str = ""
    reboot: bool = False
    pauses_daemons: bool = False
    runs_installer: bool = False
    has_npus: bool = True
    split: Split | None = None
    # Whether the run is to give up the node's claim, by ascend_upgrade_abandon.
    abandons: bool = False
    # Whether the run works on the node also if that is quarantined.
    takes_quarantined: bool = False
    # The paths of its before and after tasks, and whether it has the latter.
    task_files: list[str] = field(default_factory=list)
    has_after_tasks: bool = False
    # Whether it gets its turn even if it is busy, since its before tasks may free it.
    tries_before_tasks: bool = False
    # The node has the record of a run that changed nothing.
    has_stale_record: bool = False
    has_record_to_abandon: bool = False
    # An earlier run has recorded on the node that it waits for an upgrade.
    is_marked_due: bool = False
    previous: PreviousVersions = field(default_factory=PreviousVersions)
    # What this run wants, and what an interrupted one wanted.
    target: TargetVersions = field(default_factory=TargetVersions)
    earlier_target: TargetVersions | None = None
    maintenance: Maintenance | None = None
    earlier_maintenance: Maintenance | None = None
    # Where the interrupted run was.
    phase: str = ""
    node: str = ""
    purpose: Purpose = Purpose.UPGRADE
    owner: Owner = field(default_factory=Owner)
    is_standalone: bool = False
    # False where the runtime, and so the Node's label, is not ours to set up.
    has_runtime: bool = True
    # For a busy node, the fix. Only the summary shows it.
    busy_fix: str = ""
    # What keeps it busy: the workloads of its Pods, and whether there is also a container or a process outside them.
    workloads: list[Workload] = field(default_factory=list)
    has_outside_work: bool = False
    # The driver that it is to get, and its running containers whose CANN is not known to work with that.
    new_driver: str = ""
    cann_outside_table: list[CannUser] = field(default_factory=list)
    # The playbook that has reserved it and, if that was only for a wait, the id of the run.
    reserved_by: str = ""
    reserved_for_run: str = ""
    # Someone has lifted the reservation's cordon, which cancels it.
    was_uncordoned: bool = False
    # The hosts of its job, itself among them, which are closed together when one is waited for.
    closed_with: list[str] = field(default_factory=list)

    def block(self, reason: str) -> None:
        self.state, self.detail = NodeState.BLOCKED, reason

    @property
    def is_waiting(self) -> bool:
        """Whether the rollout leaves it for a later run only because of its work, or of the limit."""
        return self.state in (NodeState.BUSY, NodeState.DEFERRED)

    @property
    def falls_idle(self) -> bool:
        """Whether all its work is known to end by itself."""
        return not self.has_outside_work and all(work.ends for work in self.workloads)

    @property
    def needs_label(self) -> bool:
        return self.has_npus and self.has_runtime and not self.is_standalone

    def question(self, host: Host) -> Question:
        """Return what its change would take away from the node's workloads."""
        return question(host, None, self.reboot, self.pauses_daemons, self.runs_installer)


@dataclass
class Rollout:
    hosts: list[str]
    batch_size: int
    # Its Nodes that have no NPU.
    other_nodes: list[str] = field(default_factory=list)
    # The host whose failure has stopped it.
    stopped_at: str = ""
    # The kinds of node whose canary has passed.
    passed_kinds: list[str] = field(default_factory=list)
    # The hosts whose turn has paused and not ended.
    under_way: list[str] = field(default_factory=list)


# Both last until the next rollout's plan. The first is by host.
ENTRY = Slot("upgrade-entry", Entry)
ROLLOUT = Slot("upgrade-rollout", Rollout)


def entry_of(host: Host, name: str) -> Entry:
    return ENTRY.require(host.store, name)


def save_entry(host: Host, name: str, entry: Entry) -> None:
    ENTRY.put(host.store, entry, name)


def begin_rollout(host: Host, batch_size: int, other_nodes: list[str]) -> None:
    ROLLOUT.put(host.store, Rollout(host.play_hosts(), batch_size, other_nodes))


def rollout(host: Host) -> Rollout:
    return ROLLOUT.require(host.store)


def entries(host: Host) -> dict[str, Entry]:
    return {name: entry_of(host, name) for name in rollout(host).hosts}


def stop_rollout(host: Host, at: str = "") -> None:
    """Let no further node begin its turn, because this host, or the host `at`, has failed."""
    with ROLLOUT.held(host.store):
        ROLLOUT.put(host.store, replace(rollout(host), stopped_at=at or host.name))


def mark_canary_passed(host: Host, kind: str) -> None:
    with ROLLOUT.held(host.store):
        now = rollout(host)
        ROLLOUT.put(host.store, replace(now, passed_kinds=sorted({*now.passed_kinds, kind})))


def set_under_way(host: Host, name: str, is_under_way: bool) -> None:
    with ROLLOUT.held(host.store):
        now = rollout(host)
        others = [other for other in now.under_way if other != name]
        ROLLOUT.put(host.store, replace(now, under_way=[*others, name] if is_under_way else others))


def takes_busy_nodes(host: Host) -> bool:
    return bool(host.settings.ascend_upgrade_wait or host.settings.ascend_upgrade_evict)


def stages_busy_nodes(host: Host) -> bool:
    """A reserved node gets its packages before its job ends, so that it stands idle for as short a time as it can."""
    return takes_busy_nodes(host) or host.settings.ascend_upgrade_reserve


def drain_policy(host: Host) -> DrainPolicy:
    settings = host.settings
    if settings.ascend_upgrade_wait:
        fix = BUSY_FIX_WITH_WAIT
    else:
        fix = BUSY_FIX_WITH_RESERVE if settings.ascend_upgrade_reserve else BUSY_FIX
    return DrainPolicy(
        settings.ascend_upgrade_evict, settings.ascend_upgrade_wait, fix, settings.ascend_allow_data_loss
    )


def stop_reason(host: Host) -> str:
    """Return why no further node may begin its turn, or the empty string."""
    stopped = rollout(host).stopped_at
    return f"The rollout stopped at {stopped}." if stopped else ""


def state_after(stop: Exception) -> NodeState:
    return NodeState.DEFERRED if isinstance(stop, Deferred) else NodeState.BLOCKED
