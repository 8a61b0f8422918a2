"""One run's claim on one node. It stores the phase, and all that the next run needs to resume."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError, Code, Impact
from ...module_utils._node.upgrade_record import Maintenance
from .._data import Json, dig
from .._kube import cordon, lease
from .._kube import nodes as kube_nodes
from .._kube.client import Cluster
from .._kube.nodes import CLAIM_LABEL, PROBE_ANNOTATION
from . import service_record
from .claim_record import (
    ANNOTATION,
    Acceptance,
    ClaimRecord,
    Owner,
    Phase,
    Purpose,
    is_claimed_for_other_than,
    is_held,
    owner_of,
    phase_of,
    purpose_of,
    record_of,
    refusal,
)
from .claim_store import ClaimStore, HostClaimStore
from .limit import Limit
from .orchestrator import Kubernetes, Orchestrator

MAX_REASON = 1500


class NoRoom(AscendError):
    """The node cannot be claimed now: the limit is reached, or another run has it."""

    code = Code.NO_ROOM


class Overtaken(AscendError):
    """Another run has dealt with the node since this one made its plan."""

    code = Code.OVERTAKEN

    def __init__(self, phase: str, record: ClaimRecord) -> None:
        super().__init__(
            f"Another run has worked on it, and left it {phase}. {record.reason}".strip(), impact=Impact.UNKNOWN
        )
        self.phase = phase
        self.record = record


class ClaimLost(AscendError):
    """The claim is no longer this run's."""

    code = Code.CLAIM_LOST


def _lost() -> ClaimLost:
    return ClaimLost(
        "Another run has taken the node over, or its claim was edited.", "Run again.", "This run did no more to it."
    )


@dataclass(frozen=True)
class Release:
    """How a claim is to end."""

    phase: str | None
    reason: str


class _ClaimedCluster(Cluster):
    """The API server as the holder of a claim uses it: it confirms the claim before each write."""

    def __init__(self, cluster: Cluster, confirm: Callable[[], None]) -> None:
        self._cluster, self._confirm = cluster, confirm
        self.server = cluster.server

    def request(
        self, method: str, path: str, body: object = None, content_type: str = "application/json", **query: str
    ) -> Json:
        if method != "GET" and not query.get("dryRun"):
            self._confirm()
        return self._cluster.request(method, path, body, content_type, **query)


class Claim:
    """One run's claim on one node. Get one with `ownership.claimed`."""

    def __init__(self, store: ClaimStore, me: str = "") -> None:
        """`me` identifies the process that holds the claim, by default this one."""
        self.store = store
        self.cluster: Cluster | None = None
        self.orchestrator: Orchestrator = store.orchestrator
        if store.cluster:
            self.cluster = _ClaimedCluster(store.cluster, self.confirm)
            self.orchestrator = Kubernetes(self.cluster, store.name)
        self.name = store.name
        self.phase = ""
        self.record = ClaimRecord()
        # Another run has taken it over, or it was edited.
        self.is_lost = False
        # What `release` has been asked for, while the user's after tasks have yet to run.
        self.postponed_release: Release | None = None
        self._me = me or lease.own_identity()
        self._watch = lease.HolderWatch()

    @property
    def is_taken(self) -> bool:
        """Whether this run has taken the node and not let it go. Another may have taken it over since."""
        return self.record.active

    def _is_worked_on(self, node: Json) -> bool:
        """Return whether another run has the node, and is alive."""
        record = record_of(node)
        if not (record and record.active and record.run != self._me and kube_nodes.is_claimed(node)):
            return False
        return not self._watch.is_dead(record.run, (record.heartbeat, dig(node, "status", "heartbeat")))

    def acquire(
        self,
        limit: Callable[[dict[str, Json]], Limit],
        planned_owner: Owner,
        fresh: ClaimRecord,
        is_wanted: Callable[[], bool],
        may_wait: Callable[[], bool],
    ) -> None:
        """Claim and cordon the node within the limit, or take over from a run that died.

        It waits only while a live run may yet make room. Raise NoRoom or Overtaken if the node cannot be claimed.
        """
        pause = 0.3
        while True:
            with self.store.locked() as still_has_lock:
                nodes = self.store.fleet()
                if (node := nodes.get(self.name)) is None:
                    raise NoRoom("Its Node has left the cluster.", impact=Impact.UNKNOWN)
                if is_claimed_for_other_than(node, fresh.purpose):
                    refused = refusal(node, fresh.host)
                    raise NoRoom(refused.detail, refused.fix, Impact.UNKNOWN)
                record, room = record_of(node), limit(nodes)
                if record and not record.active and owner_of(node) != planned_owner:
                    raise Overtaken(phase_of(node), record)
                live = [name for name in room.claimed if self._is_worked_on(nodes[name])]
                obstacle = "The rollout has stopped."
                if is_wanted() or self.name in room.claimed:
                    obstacle = room.obstacle(self.name)
                if obstacle and not (live and is_wanted()):
                    raise NoRoom(obstacle, impact=Impact.UNKNOWN)
                may_take = not obstacle and self.name not in live and still_has_lock()
                if may_take and self._take(node, fresh, Phase.CORDONED):
                    return
                if not may_wait():
                    raise NoRoom(obstacle or "Another run is working on it.", impact=Impact.UNKNOWN)
            time.sleep(pause)
            pause = min(pause * 1.3, 5)

    def acquire_without_limit(
        self, fresh: ClaimRecord, first_phase: Phase, *inherits: Purpose, planned_owner: Owner | None = None
    ) -> None:
        """Claim the Node, or go on with a claim for one of these purposes. It waits for a run that is alive.

        With `planned_owner`, it raises Overtaken if a run has finished the Node since the plan saw that owner.
        """
        while True:
            node = self.store.read()
            if node is None:
                raise NoRoom("Its Node has left the cluster.", "Run again.")
            if is_claimed_for_other_than(node, *inherits):
                refused = refusal(node, fresh.host)
                raise NoRoom(refused.detail, refused.fix)
            record, is_finished = record_of(node), phase_of(node) in (Phase.DONE, Phase.ROLLED_BACK)
            if record and is_finished and planned_owner not in (None, owner_of(node)):
                raise Overtaken(phase_of(node), record)
            if not self._is_worked_on(node) and self._take(node, fresh, first_phase):
                return
            time.sleep(1)

    def acquire_if_orphaned(self, purpose: Purpose) -> None:
        """Take over a claim for that purpose whose run has ended. A heartbeat shows that it has not."""
        first = None
        while (node := self.store.read()) and kube_nodes.is_claimed(node):
            sign_of_life = (record_of(node), dig(node, "status", "heartbeat"))
            first = first or sign_of_life
            if purpose_of(node) != purpose or sign_of_life != first:
                break
            if not self._is_worked_on(node) and self._take(node, ClaimRecord(purpose=purpose), Phase.CORDONED):
                return
            time.sleep(1)

    def _take(self, node: Json, fresh: ClaimRecord, first_phase: Phase) -> bool:
        """Write our claim, or take over the unfinished one. Return False if the node has changed since it was read."""
        phase: str = first_phase
        record = fresh
        if is_held(node):
            phase, record = phase_of(node), record_of(node) or fresh
        if not record.touched and fresh.previous.driver:
            record = replace(record, previous=fresh.previous)
        record = replace(record, target=fresh.target, run=self._me, active=True, heartbeat=0)
        # Someone may have lifted a closed node's cordon. The new one must outlast the claim.
        cordon_reason = service_record.CORDON_REASON if service_record.of(node).closed else ANNOTATION
        if not self._patch(node, cordon.cordon_patch(node, cordon_reason), phase, record):
            return False
        self.phase, self.record = phase, record
        self.store.orchestrator.announce_claim(record)
        return True

    def _patch(self, node: Json, patch: Json, phase: str | None, record: ClaimRecord | None) -> bool:
        """Write the phase and the claim. Return False if the Node has changed since it was read."""
        patch.setdefault("metadata", {"annotations": {}})
        patch["metadata"]["annotations"] |= kube_nodes.annotation_patch(ANNOTATION, wire.dump(record))
        patch["metadata"]["labels"] = {CLAIM_LABEL: phase}
        return self.store.write(node, patch)

    def _require_own_claim(self, node: Json | None) -> tuple[str, ClaimRecord]:
        """Return the stored phase and record. Raise ClaimLost unless the claim is still ours."""
        record = record_of(node) if node else None
        if not (node and record and (record.run, record.active) == (self._me, True)):
            self.is_lost |= self.is_taken
            raise _lost()
        return phase_of(node), record

    def _write(
        self,
        phase: str | None,
        changes: Callable[[ClaimRecord], ClaimRecord],
        also: Callable[[Json], Json] = lambda _node: {},
    ) -> None:
        """Store the phase and the changed record, and try again on a conflict.

        With no phase, the claim is deleted. `also` returns more to patch in the same write.
        """
        record, tried = changes(self.record), False
        new_owner = Owner(record.run, record.active) if phase else Owner()
        changes_owner = new_owner != Owner(self._me, True)
        while True:
            node = self.store.read() or {}
            if node and tried and changes_owner and owner_of(node) == new_owner:
                # Our last write arrived, and only its answer was lost.
                break
            # A count that another run has seen before would make this one look dead.
            record = replace(record, heartbeat=self._require_own_claim(node)[1].heartbeat + 1)
            if self._patch(node, also(node), phase, record if phase else None):
                break
            tried = True
        self.phase, self.record = phase or "", record
        if not record.active:
            self.store.orchestrator.announce_release(phase, record)

    def pass_to(self, holder: str) -> None:
        """Make another process of this run the claim's holder."""
        self._write(self.phase, lambda record: replace(record, run=holder))
        self._me = holder

    def adopt(self) -> None:
        """Continue with the claim that an earlier task of this run has taken."""
        self.phase, self.record = self._require_own_claim(self.store.read())

    def beat(self) -> None:
        """Show that the run is alive, so that no other takes over for lease.SILENT_SECONDS. Raise ClaimLost if one has."""
        if isinstance(self.store, HostClaimStore):
            if not self.store.beat(self._me):
                raise _lost()
            return
        while True:
            node = self.store.read()
            phase, record = self._require_own_claim(node)
            if self._patch(node or {}, {}, phase, replace(record, heartbeat=record.heartbeat + 1)):
                return

    def confirm(self) -> None:
        """Raise unless the node is still ours. It comes before each change, since the bastion may have slept."""
        if self.is_taken:
            self.beat()

    def set_maintenance(self, maintenance: Maintenance) -> None:
        self._write(self.phase, lambda record: replace(record, maintenance=maintenance))

    def set_acceptance(self, acceptance: Acceptance) -> None:
        self._write(Phase.TESTING, lambda record: replace(record, acceptance=acceptance))

    def set_after_tasks(self, name: str) -> None:
        self._write(self.phase, lambda record: replace(record, after_tasks=name))

    def enter(self, phase: str) -> None:
        self._write(phase, lambda record: record)

    def begin_rollback(self, reason: str) -> None:
        reason = reason[:MAX_REASON]
        self._write(Phase.ROLLING_BACK, lambda record: replace(record, reason=reason, rollback_reason=reason))

    def set_old_boot(self, phase: str, boot_id: str | None) -> None:
        """Enter the phase, and record the boot id from before a reboot. None says that no reboot is under way."""
        self._write(phase, lambda record: replace(record, old_boot=boot_id))

    def mark_touched(self) -> None:
        """Record that the node may differ from what it was from now on. Its stored probe result no longer counts."""
        self._write(
            self.phase,
            lambda record: replace(record, touched=True),
            lambda _node: {"metadata": {"annotations": kube_nodes.annotation_patch(PROBE_ANNOTATION, None)}},
        )

    def leave_cordoned(self, phase: str, reason: str) -> None:
        """Stop working on the node, and leave it claimed for a later run."""
        self._write(phase, lambda record: replace(record, active=False, reason=reason[:MAX_REASON]))

    def release(self, phase: str | None, reason: str = "") -> None:
        """Give the node back. If the claim owes the user's after tasks, that waits until they have run."""
        if self.record.after_tasks:
            self.postponed_release = Release(phase, reason)
        else:
            self.release_now(phase, reason)

    def release_now(self, phase: str | None, reason: str = "") -> None:
        """Uncordon the node and end the claim. With no phase, our label and annotation are deleted too."""
        self._write(
            phase,
            lambda record: replace(record, active=False, after_tasks="", reason=reason[:MAX_REASON]),
            lambda node: cordon.uncordon_patch(node, ANNOTATION),
        )

    def hand_over(self) -> None:
        """End the claim, and leave the node cordoned as if a person had done that."""
        self._write(
            None,
            lambda record: replace(record, active=False, reason="It was given up, and the node stays cordoned."),
            lambda node: cordon.hand_over_patch(node, ANNOTATION),
        )
