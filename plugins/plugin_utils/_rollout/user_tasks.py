"""Hand the user's tasks to Ansible in the middle of a node's turn, and learn in the next round how they ended.

The before tasks come ahead of each drain. The claim records that after tasks are owed, and is not released until they
have run, so the next run owes them if this one is killed.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

from ...module_utils._base.errors import AscendError
from ...module_utils._base.str_enum import StrEnum
from .._chips.usage.questions import boot_id_of
from .._claims import heartbeat, ownership, pending, service_record
from .._claims.claim import Claim, Release
from .._claims.claim_record import ClaimRecord, Phase, advice
from .._claims.drain import CannotProceed, Deferred
from .._core import long_steps
from .._core.host import Host
from .._core.long_steps import Paused
from .._core.store import Slot
from .._data import Json
from .._results import failed_task
from . import task_file
from .rollout_state import NodeState

BEFORE, AFTER = "ascend_before_tasks", "ascend_after_tasks"
NOT_RUN = "Your after tasks have not run."
SKIPPED = "Not all of your tasks have run, since this run could not confirm that it still has the node's claim."


class Kind(StrEnum):
    BEFORE = "before"
    MAINTAIN = "maintain"
    AFTER = "after"


class TasksDue(Paused):
    """The playbook must run a file of the user's tasks before the next round."""

    def __init__(self, path: str, mark: str) -> None:
        """The tasks' processes get the `mark`, by which we find those that are left running."""
        super().__init__(path)
        self.path, self.mark = path, mark

    def task_result(self) -> Json:
        return super().task_result() | {"tasks": self.path, "mark": self.mark}


class TaskFailed(CannotProceed):
    """One of the user's tasks has failed."""


@dataclass(frozen=True)
class Ending:
    """How the turn has ended. It takes effect when the after tasks have run."""

    state: str
    detail: str
    release: Release


@dataclass(frozen=True)
class Tasks:
    """The tasks that were handed out last."""

    kind: Kind | None = None
    # Whether the turn has been told how they ended.
    is_reviewed: bool = True
    # Which task has failed, and what it said. The latter may hold a secret, so it is never stored on the Node.
    failure: str = ""
    cause: str = ""
    # The id of the boot in which the before tasks have ended.
    prepared_boot: str = ""
    ending: Ending | None = None


# By host. Lasts until its next claim.
TASKS = Slot("user-tasks", Tasks)


def _tasks(host: Host) -> Tasks:
    return TASKS.get(host.store, host.name) or Tasks()


def handed_out(host: Host) -> Kind | None:
    """Return the kind of the tasks that this turn has handed out last."""
    return _tasks(host).kind


def hand_out(host: Host, kind: Kind, path: str, mark: str) -> NoReturn:
    long_steps.prepare_pause(host)
    TASKS.put(host.store, replace(_tasks(host), kind=kind, is_reviewed=False, failure="", cause=""), host.name)
    raise TasksDue(path, mark)


def record_failure(host: Host, task: str) -> None:
    """Store the failure that the playbook's `rescue` section is handling."""
    failure = f"Your task {task!r} failed." if task else "One of your tasks failed."
    TASKS.put(host.store, replace(_tasks(host), failure=failure, cause=failed_task.cause(host)), host.name)


def review(host: Host) -> None:
    """Raise, once, if the tasks that have just ended have failed or were skipped."""
    tasks = _tasks(host)
    if tasks.is_reviewed:
        return
    TASKS.put(host.store, replace(tasks, is_reviewed=True), host.name)
    if tasks.failure:
        raise TaskFailed(tasks.failure)
    if heartbeat.UNCONFIRMED.get(host.store, host.name):
        raise Deferred(SKIPPED)


def with_cause(host: Host, detail: str) -> str:
    """Add what the failed task said to a text for the summary that names it."""
    tasks = _tasks(host)
    if not tasks.cause:
        return detail
    return detail.replace(tasks.failure, f'{tasks.failure} It said: "{tasks.cause}".', 1)


def checked_files(host: Host) -> list[str]:
    """Return the paths of the host's before and after tasks. Raise if one cannot be used."""
    named = [variable for variable in (BEFORE, AFTER) if getattr(host.settings, variable)]
    for variable in named:
        task_file.warn_of_unset_variables(host, variable)
    return [task_file.path_of(host, variable) for variable in named]


def error_if_owed(record: ClaimRecord | None, has_after_tasks: bool) -> AscendError | None:
    """Return the error for a run that lacks the after tasks which an earlier run has left undone.

    The claim's name for the file is not used, since a node can edit its own claim.
    """
    if not record or not record.after_tasks or has_after_tasks:
        return None
    return AscendError(
        f"An earlier run has not run its after tasks, {record.after_tasks}, and this run has none.",
        f"Set {AFTER} again, and any {BEFORE}, best in the inventory. {advice(record.purpose, record.host)}",
    )


def require_before(host: Host, claim: Claim) -> None:
    """Hand out the before tasks, unless they have run in this boot. A reboot may have started what they stopped."""
    if not host.settings.ascend_before_tasks:
        return
    tasks, boot = _tasks(host), boot_id_of(host)
    if tasks.prepared_boot == boot:
        return
    # The before tasks may have left a process running: those that have just ended, or those of a killed run.
    pending.require_none(host, claim, host.settings.ascend_eviction_timeout)
    if tasks.kind == Kind.BEFORE and not tasks.prepared_boot:
        TASKS.put(host.store, replace(tasks, prepared_boot=boot), host.name)
    else:
        TASKS.put(host.store, replace(tasks, prepared_boot=""), host.name)
        hand_out(host, Kind.BEFORE, task_file.path_of(host, BEFORE), pending.BEFORE_MARK)


def _record_after_tasks(host: Host, claim: Claim) -> str:
    """Make the claim owe this run's after tasks. Return a remark if the run gives up those of an earlier one."""
    name = os.path.basename(host.settings.ascend_after_tasks)
    error = error_if_owed(claim.record, bool(name))
    if error and not host.settings.ascend_upgrade_abandon:
        raise error
    if name != claim.record.after_tasks:
        claim.set_after_tasks(name)
    return NOT_RUN if error else ""


def _stay_claimed(host: Host, claim: Claim, release: Release, cause: CannotProceed) -> tuple[str, str]:
    """Leave a node claimed whose after tasks have not passed, so that the next run takes them up."""
    reason = f"{release.reason} {cause}".strip()
    # The next run must finish a rollback, and not try the upgrade again.
    claim.leave_cordoned(claim.phase if claim.phase == Phase.ROLLING_BACK else Phase.FAILED, reason)
    stays = f"It stays {claim.orchestrator.claimed_word} until your after tasks have passed."
    return NodeState.FAILED, f"{with_cause(host, reason)} {stays} {advice(claim.record.purpose, host.name)}"


def _run_after_tasks(host: Host, claim: Claim, ending: Ending) -> tuple[str, str]:
    """Hand out the after tasks or, in the round after that, release the node."""
    try:
        if handed_out(host) != Kind.AFTER:
            pending.require_none(host, claim, host.settings.ascend_eviction_timeout)
            TASKS.put(host.store, replace(_tasks(host), ending=ending), host.name)
            hand_out(host, Kind.AFTER, task_file.path_of(host, AFTER), "")
        review(host)
        pending.require_none(host, claim, host.settings.ascend_eviction_timeout)
    except CannotProceed as cause:
        return _stay_claimed(host, claim, ending.release, cause)
    claim.release_now(ending.release.phase, ending.release.reason)
    return ending.state, ending.detail


def around(host: Host, claim: Claim, work: Callable[[], tuple[str, str]]) -> tuple[str, str]:
    """Do one round of the work on a claimed node, and then its after tasks. Return its state, and the text for that."""
    remark = ""
    if not ownership.is_kept(host):
        TASKS.forget(host.store, host.name)
        remark = _record_after_tasks(host, claim)
    if ending := _tasks(host).ending:
        return _run_after_tasks(host, claim, ending)
    state, detail = work()
    detail = with_cause(host, detail)
    release = claim.postponed_release
    if release and service_record.must_not_serve(claim.store.read() or {}):
        claim.release_now(release.phase, release.reason)
        remark = f"{NOT_RUN} They would give work to a node that is quarantined, or waits for accept."
    elif release:
        return _run_after_tasks(host, claim, Ending(state, detail, release))
    elif claim.record.after_tasks:
        remark = NOT_RUN
    return state, f"{detail} {remark}".strip()
