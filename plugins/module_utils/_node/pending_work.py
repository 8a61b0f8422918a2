"""Find what could still take the node down after a rollout has finished with it."""

from __future__ import annotations

import time

from .._base.operation import reads
from .._system import files, holders, process, procfs

# The playbooks set it to a mark for the user's tasks, and whatever those start inherits it.
TASK_VARIABLE = "NPUOPS_ASCEND_TASK"
SCHEDULED = "/run/systemd/shutdown/scheduled"


@reads(urgent=True)
def running_tasks(marks: list[str]) -> list[str]:
    """Name the processes that tasks with one of these marks have started, and that have not ended."""
    marked = [pid for pid in procfs.pids() if procfs.environment(pid).get(TASK_VARIABLE) in marks] if marks else []
    return [str(holders.holder(pid, [])) for pid in marked]


@reads(urgent=True)
def coming_shutdown() -> str:
    """Describe the reboot or shutdown that is scheduled or under way. Return the empty string if there is none."""
    scheduled = files.key_values(files.read_text(SCHEDULED))
    # `shutdown -k` only warns the users.
    if scheduled.get("USEC", "").isdigit() and not scheduled.get("MODE", "").startswith("dry-"):
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(int(scheduled["USEC"]) // 1_000_000))
        return f"a {scheduled.get('MODE', 'shutdown')} is scheduled for {when}"
    if process.run(["systemctl", "is-system-running"]).stdout.strip() == "stopping":
        return "it is shutting down"
    return ""
