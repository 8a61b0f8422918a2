"""Keep a node out of service while a task of the user's still runs on it, or a reboot is coming."""

from __future__ import annotations

from ...module_utils._base.errors import short_list
from ...module_utils._node.pending_work import coming_shutdown, running_tasks
from .._core.calls import call
from .._core.host import Host
from .._core.waiting import wait_with_progress
from .claim import Claim
from .drain import Deferred

CANCEL = "Wait for that, or cancel it with `shutdown -c` on the node."
# The mark of the before tasks. The tasks of `maintain` have their job's digest, and the after tasks may leave a service running.
BEFORE_MARK = "before"


def obstacle(host: Host, claim: Claim) -> str:
    """Return what could still take the node down, with its fix, or the empty string."""
    maintenance = claim.record.maintenance if claim.record.touched else None
    marks = [maintenance.job.digest] if maintenance else []
    if claim.record.after_tasks or host.settings.ascend_before_tasks:
        marks.append(BEFORE_MARK)
    answers = host.ask([call(running_tasks, marks), call(coming_shutdown)])
    if shutdown := answers.of(coming_shutdown):
        return f"On the node, {shutdown}. {CANCEL}"
    tasks = answers.of(running_tasks)
    if tasks and host.settings.ascend_assume_idle != host.target:
        return (
            f"What your tasks have started still runs: {short_list(tasks)}. Let it end, or stop it. "
            f"If it is meant to stay, add -e ascend_assume_idle={host.target}."
        )
    return ""


def require_none(host: Host, claim: Claim, seconds: float = 0) -> None:
    """Raise Deferred unless nothing is pending within that time."""
    found = ""

    def is_clear() -> bool:
        nonlocal found
        found = obstacle(host, claim)
        return not found

    if not wait_with_progress(host.say, "a task or a reboot that is still pending", is_clear, seconds):
        raise Deferred(found)
