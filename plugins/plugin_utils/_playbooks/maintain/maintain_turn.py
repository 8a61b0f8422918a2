"""One node's turn in `maintain`: `begin`, `look_again`, the user's tasks, and then `finish` or `fail`.

Ansible runs the user's tasks in between, so each of these is a task of its own. NodeMaintenance does their work.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ....module_utils._base import commands
from ....module_utils._base.errors import AscendError
from ....module_utils._node.upgrade_record import Job
from ..._claims import claim_store, heartbeat
from ..._claims.claim import Claim, ClaimLost, NoRoom, Overtaken
from ..._claims.claim_record import Owner, Phase, shown_phase
from ..._claims.ownership import claimed
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._kube import lease
from ..._results import failed_task
from ..._rollout import rollout_summary, turn
from ..._rollout.abandon import abandon
from ..._rollout.node_errors import NODE_ERRORS, describe
from ..._rollout.progress import MaintainProgress, progress_by_location
from ..._rollout.rollout_state import Entry, NodeState, entries, entry_of, save_entry, stop_rollout
from .maintain_plan import jobs_of
from .node_maintenance import NodeMaintenance

# Each round is an include inside the last, and Ansible cannot nest them without end.
MAX_ROUNDS = 20
# By host. Lasts until the process ends.
ROUNDS = Slot("maintain-rounds", int)


class AlreadyDone(Exception):
    """Another run has done the same job on the node meanwhile."""


class Postponed(Exception):
    """The node must wait for another of its batch, which cannot go on until this task has ended for both."""


def _job(entry: Entry) -> Job:
    return entry.maintenance.job if entry.maintenance else Job()


def _keep_alive(host: Host, entry: Entry) -> None:
    """Send the claim's heartbeat also between our tasks, for as long as this run works on the node."""
    run = lease.process_identity(host.run_pid)
    heartbeat.start_in_background(
        host,
        lambda: Claim(claim_store.for_host(host, entry.node), run),
        run,
        is_wanted=lambda: entry_of(host, host.name).state == NodeState.UNDER_WAY,
    )


def _under_way(host: Host) -> list[Entry]:
    return [entry for name in host.batch() if (entry := entry_of(host, name)).state == NodeState.UNDER_WAY]


def _fail_dropped_hosts(host: Host, still_here: list[str]) -> None:
    """Record as failed the hosts that Ansible has dropped in the user's tasks. It runs none of our tasks for those."""
    for name, entry in entries(host).items():
        if entry.state == NodeState.UNDER_WAY and name not in still_here:
            entry.state = NodeState.FAILED
            stays = shown_phase(Phase.CORDONED, entry.is_standalone)
            advice = commands.finish_or_give_up("maintain", name)
            entry.detail = f"Ansible lost it or ended it during your tasks. It stays {stays}. {advice}"
            save_entry(host, name, entry)
            stop_rollout(host, at=name)


def _acquire(host: Host, entry: Entry, claim: Claim, job: Job) -> None:
    """Claim the node. Raise AlreadyDone if another run has done this job, and Postponed if it must wait for its batch."""
    while True:
        if entry.state != NodeState.RESUMED and job.has_steps and MaintainProgress.of(host).done_at(job, host.name):
            raise AlreadyDone
        try:
            turn.acquire(host, entry, claim, may_wait=lambda: not _under_way(host))
        except NoRoom as no_room:
            rounds = ROUNDS.get(host.store, host.name) or 0
            if rounds >= MAX_ROUNDS or not _under_way(host):
                raise
            ROUNDS.put(host.store, rounds + 1, host.name)
            raise Postponed from no_room
        except Overtaken as overtaken:
            theirs = overtaken.record.maintenance
            if overtaken.phase not in (Phase.DONE, Phase.ROLLED_BACK):
                raise
            if theirs and theirs.job.digest == job.digest:
                raise AlreadyDone from overtaken
            entry.state, entry.earlier_maintenance = NodeState.IDLE, None
            entry.owner = Owner(overtaken.record.run, overtaken.record.active)
        else:
            return


def begin(host: Host) -> Json:
    """Claim and drain the node. The result tells the playbook what is next."""
    _fail_dropped_hosts(host, host.batch())
    entry, result = entry_of(host, host.name), {"tasks": "", "put_off": False}
    if entry.state not in (NodeState.RESUMED, NodeState.IDLE, NodeState.BUSY):
        return result | {"under_way": False}

    def start(claim: Claim) -> tuple[NodeState, str]:
        save_entry(host, host.name, replace(entry, state=NodeState.UNDER_WAY))
        _keep_alive(host, entry)
        maintenance = NodeMaintenance(host, claim, _job(entry))
        outcome = maintenance.begin()
        if outcome[0] == NodeState.UNDER_WAY and maintenance.are_tasks_due:
            result.update(tasks=maintenance.job.tasks, digest=maintenance.job.digest)
        return outcome

    def attempt(is_canary: bool) -> tuple[NodeState, str]:
        store = claim_store.for_host(host, entry.node)
        if entry.abandons:
            with claimed(host, store, lambda claim: turn.acquire(host, entry, claim)) as claim:
                return abandon(host, claim)
        if is_canary and any(other.kind == entry.kind for other in _under_way(host)):
            raise Postponed
        try:
            with claimed(
                host, store, lambda claim: _acquire(host, entry, claim, _job(entry)), across_tasks=True
            ) as claim:
                return start(claim)
        except AlreadyDone:
            return NodeState.CURRENT, "Another run has done it."
        except Overtaken as overtaken:
            return NodeState.FAILED, describe(overtaken)

    try:
        with turn.alone_if_canary(host, entry) as is_canary:
            turn.run_and_record(host, entry, lambda: attempt(is_canary))
    except Postponed:
        result["put_off"] = True
    return result | {"under_way": entry_of(host, host.name).state == NodeState.UNDER_WAY}


def _continue_turn(host: Host, step: Callable[[NodeMaintenance], tuple[NodeState, str]]) -> Json:
    """Take a further step under the claim that `begin` has taken, if the node's turn is still under way."""
    entry = entry_of(host, host.name)

    def attempt() -> tuple[NodeState, str]:
        try:
            with claimed(host, claim_store.for_host(host, entry.node), Claim.adopt, across_tasks=True) as claim:
                return step(NodeMaintenance(host, claim, _job(entry)))
        except ClaimLost as error:
            return NodeState.FAILED, describe(error)
        except NODE_ERRORS as error:
            return NodeState.FAILED, f"{describe(error)} {commands.finish_or_give_up('maintain', host.name)}"

    if entry.state == NodeState.UNDER_WAY:
        turn.run_and_record(host, entry, attempt)
    return {"under_way": entry.state == NodeState.UNDER_WAY}


def look_again(host: Host) -> Json:
    return _continue_turn(host, NodeMaintenance.look_again)


def fail(host: Host, task: str) -> Json:
    return _continue_turn(host, lambda maintenance: maintenance.fail(task, failed_task.cause(host)))


def finish(host: Host) -> Json:
    has_skipped_tasks = heartbeat.UNCONFIRMED.get(host.store, host.name)
    return _continue_turn(host, NodeMaintenance.interrupt if has_skipped_tasks else NodeMaintenance.finish)


def summary(host: Host) -> Json:
    """Settle the hosts that got no turn, forget a finished rollout, and return the summary."""
    _fail_dropped_hosts(host, [])
    found = entries(host)
    for name, entry in found.items():
        if entry.state in (NodeState.RESUMED, NodeState.IDLE):
            save_entry(
                host,
                name,
                replace(entry, state=NodeState.DEFERRED, detail="Your tasks ended the play before its turn."),
            )
    jobs, inventory = list(jobs_of(found).values()), set(host.group("all"))
    try:
        records = progress_by_location(host, found.values()).values()
        awaited = inventory - {name for name, entry in found.items() if entry.state == NodeState.QUARANTINED}
        if all(progress.is_finished(jobs, awaited) for progress in records):
            for progress in records:
                progress.forget(jobs, inventory)
    except AscendError as error:
        host.warn(f"The rollout is not forgotten until the next run. {describe(error)}")
    return rollout_summary.summary(host, "maintain")
