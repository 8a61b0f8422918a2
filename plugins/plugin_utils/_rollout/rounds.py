"""Take a node's turn in as many rounds as it needs. Each round is one task of the playbook.

A turn pauses for a long step when forks are short, and for the user's tasks, which only Ansible can run. The node
keeps its claim, and the next round starts the work from the top, as the next run would after a kill.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ...module_utils._base import commands
from .._claims import claim_store, ownership
from .._claims.claim import Claim, ClaimLost, NoRoom
from .._claims.claim_record import Phase, shown_phase
from .._claims.ownership import Take, claimed
from .._core import long_steps
from .._core.host import Host
from .._core.long_steps import Paused
from .._core.store import Slot
from .._data import Json
from . import turn, user_tasks
from .abandon import abandon
from .claimed_node import ClaimedNode
from .node_errors import NODE_ERRORS, describe
from .rollout_state import Entry, NodeState, entries, entry_of, rollout, save_entry, set_under_way, stop_rollout
from .user_tasks import Kind

# The state in which a turn leaves its node, and the summary's text for it.
Ending = tuple[NodeState, str]
HAS_TURN = (NodeState.RESUMED, NodeState.IDLE, NodeState.BUSY, NodeState.UNDER_WAY)
# Each new try is an include inside the last, and Ansible cannot nest them without end.
MOST_POSTPONEMENTS = 60
# By host. Lasts until the process ends.
POSTPONEMENTS = Slot("turn-postponements", int)


class Postponed(Exception):
    """The node must wait for another of its batch, which cannot go on until this task has ended for both."""


def _under_way(host: Host) -> list[Entry]:
    return [entry_of(host, name) for name in rollout(host).under_way]


def _postponements(host: Host) -> int:
    return POSTPONEMENTS.get(host.store, host.name) or 0


def _fail_dropped_hosts(host: Host, still_here: list[str]) -> None:
    """Record as failed the hosts that Ansible has dropped in the user's tasks. It runs none of our tasks for those."""
    for name in set(rollout(host).under_way) - set(still_here):
        entry = entry_of(host, name)
        stays = shown_phase(Phase.CORDONED, entry.is_standalone)
        advice = commands.finish_or_give_up(entry.purpose, name)
        detail = f"Ansible lost it or ended it during your tasks. It stays {stays}. {advice}"
        save_entry(host, name, replace(entry, state=NodeState.FAILED, detail=detail))
        ownership.stop_keeping(host, name)
        stop_rollout(host, at=name)
        set_under_way(host, name, False)


def acquire(host: Host, entry: Entry, claim: Claim) -> None:
    """Claim the node for its turn. Raise Postponed if it must wait for a node of its batch that has paused."""
    try:
        turn.acquire(host, entry, claim, may_wait=lambda: not _under_way(host))
    except NoRoom as no_room:
        if _postponements(host) >= MOST_POSTPONEMENTS or not _under_way(host):
            raise
        POSTPONEMENTS.put(host.store, _postponements(host) + 1, host.name)
        raise Postponed from no_room


def in_claim(host: Host, entry: Entry, take: Take, work: Callable[[Claim], Ending]) -> Ending:
    """Do one round of the work inside the node's claim, or give the claim up if the user asks for that."""
    has_claim = entry.state == NodeState.UNDER_WAY

    def do_work(claim: Claim) -> Ending:
        state, detail = abandon(host, claim) if entry.abandons else work(claim)
        if state == NodeState.FAILED:
            # Its after tasks may take another round, in which no further node must be changed.
            stop_rollout(host)
        return state, detail

    try:
        with claimed(host, claim_store.for_host(host, entry.node), take) as claim:
            has_claim = True
            state, detail = user_tasks.around(host, claim, lambda: do_work(claim))
            return NodeState(state), detail
    except ClaimLost as error:
        return NodeState.FAILED, describe(error)
    except NODE_ERRORS as error:
        if not has_claim:
            raise
        return NodeState.FAILED, f"{describe(error)} {commands.finish_or_give_up(entry.purpose, host.name)}"


def _may_be_busy(entry: Entry) -> bool:
    """Return whether the node's turn may yet wait for a job. It pauses for the before tasks ahead of that wait."""
    was_busy = bool(entry.workloads) or entry.has_outside_work
    return entry.state == NodeState.BUSY or (entry.state == NodeState.UNDER_WAY and was_busy)


def _may_pause(host: Host, entry: Entry) -> bool:
    """Return whether a long step should give up its fork.

    A paused node stays out of service until the round ends, which takes days if another node waits for its job.
    """
    batch = host.batch()
    if not long_steps.are_forks_short(host, len(batch)) or _postponements(host) >= MOST_POSTPONEMENTS - 1:
        return False
    if not host.settings.ascend_upgrade_wait:
        return True
    of_other_jobs = set(batch) - {host.name, *entry.closed_with}
    return not any(_may_be_busy(entry_of(host, name)) for name in of_other_jobs)


def take_round(host: Host, attempt: Callable[[Entry], Ending]) -> Json:
    """Run `attempt` until the turn ends or pauses. The result tells the playbook what is next."""
    _fail_dropped_hosts(host, host.batch())
    entry = entry_of(host, host.name)
    if entry.state not in HAS_TURN:
        return {}
    is_new = entry.state != NodeState.UNDER_WAY
    with turn.alone_if_canary(host, entry) as is_canary:
        if is_canary and is_new and any(other.kind == entry.kind for other in _under_way(host)):
            return {"put_off": True}
        host.may_pause = not is_canary and _may_pause(host, entry)
        try:
            turn.run_and_record(host, entry, lambda: attempt(entry))
        except Postponed:
            return {"put_off": True}
        except Paused as paused:
            save_entry(host, host.name, replace(entry, state=NodeState.UNDER_WAY))
            set_under_way(host, host.name, True)
            return paused.task_result()
    if not is_new:
        set_under_way(host, host.name, False)
    return {}


def confirm_drained(host: Host) -> Json:
    """Look at the node again just before the tasks of `maintain`, since a round ends only with its whole batch."""
    if user_tasks.handed_out(host) != Kind.MAINTAIN:
        return Paused().task_result()
    return take_round(
        host, lambda entry: in_claim(host, entry, Claim.adopt, lambda claim: ClaimedNode(host, claim).look_again())
    )


def end_all(host: Host) -> None:
    """Settle the hosts whose turn has not ended, or never came, when the batches are over."""
    _fail_dropped_hosts(host, [])
    for name, entry in entries(host).items():
        if entry.state in (NodeState.RESUMED, NodeState.IDLE):
            detail = "Your tasks ended the play before its turn."
            save_entry(host, name, replace(entry, state=NodeState.DEFERRED, detail=detail))
