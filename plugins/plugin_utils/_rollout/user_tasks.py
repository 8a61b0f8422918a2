"""Hand the user's tasks to Ansible in the middle of a node's turn, and learn in the next round how they ended."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn

from ...module_utils._base.str_enum import StrEnum
from .._claims import heartbeat, ownership
from .._claims.claim import Claim
from .._claims.drain import CannotProceed, Deferred
from .._core import long_steps
from .._core.host import Host
from .._core.long_steps import Paused
from .._core.store import Slot
from .._data import Json
from .._results import failed_task
from .rollout_state import NodeState

SKIPPED = "Not all of your tasks have run, since this run could not confirm that it still has the node's claim."


class Kind(StrEnum):
    MAINTAIN = "maintain"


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
class Tasks:
    """The tasks that were handed out last."""

    kind: Kind | None = None
    # Whether the turn has been told how they ended.
    is_reviewed: bool = True
    # Which task has failed, and what it said. The latter may hold a secret, so it is never stored on the Node.
    failure: str = ""
    cause: str = ""


# By host. Lasts until its next claim.
TASKS = Slot("user-tasks", Tasks)


def _tasks(host: Host) -> Tasks:
    return TASKS.get(host.store, host.name) or Tasks()


def handed_out(host: Host) -> Kind | None:
    """Return the kind of the tasks that this turn has handed out last."""
    return _tasks(host).kind


def hand_out(host: Host, kind: Kind, path: str, mark: str) -> NoReturn:
    long_steps.prepare_pause(host)
    TASKS.put(host.store, replace(_tasks(host), kind=kind, is_reviewed=False), host.name)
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


def _with_cause(host: Host, detail: str) -> str:
    tasks = _tasks(host)
    if not tasks.cause:
        return detail
    return detail.replace(tasks.failure, f'{tasks.failure} It said: "{tasks.cause}".', 1)


def around(host: Host, claim: Claim, work: Callable[[], tuple[NodeState, str]]) -> tuple[NodeState, str]:
    """Do one round of the work on a claimed node. Return its state, and the summary's text for it."""
    if not ownership.is_kept(host):
        TASKS.forget(host.store, host.name)
    state, detail = work()
    return state, _with_cause(host, detail)
