"""What a node still has coming after the user's tasks."""

import subprocess
import sys

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._node import pending_work
from ansible_collections.npuops.ascend.plugins.module_utils._system import process


@pytest.mark.parametrize(("asked", "is_found"), [(["before", "0123"], True), (["of-a-later-job"], False), ([], False)])
def test_a_process_counts_only_for_the_job_whose_task_started_it(asked, is_found):
    argv = [sys.executable, "-c", "import time; print(flush=True); time.sleep(60)"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, env={pending_work.TASK_VARIABLE: "0123"}) as task:
        task.stdout.readline()
        found = pending_work.running_tasks(asked)
        task.kill()
    assert any(f"(pid {task.pid})" in name for name in found) == is_found


@pytest.mark.parametrize(
    ("scheduled", "state", "is_coming"),
    [
        (None, "running", False),
        (None, "stopping", True),
        ("USEC=1798675200000000\nWARN_WALL=1\nMODE=reboot\n", "running", True),
        ("USEC=1798675200000000\nWARN_WALL=1\nMODE=dry-reboot\n", "degraded", False),
    ],
)
def test_a_shutdown_that_is_scheduled_or_under_way_is_found(monkeypatch, tmp_path, scheduled, state, is_coming):
    if scheduled:
        (tmp_path / "scheduled").write_text(scheduled)
    monkeypatch.setattr(pending_work, "SCHEDULED", str(tmp_path / "scheduled"))
    monkeypatch.setattr(process, "run", lambda _argv: process.CommandResult(0, f"{state}\n", ""))
    assert bool(pending_work.coming_shutdown()) == is_coming
