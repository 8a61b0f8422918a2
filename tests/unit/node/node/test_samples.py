"""What collect gathers for a bug report holds none of a Pod's variables."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._node import assumptions, gathering
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import log
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import reset_trace

STAMP = "2026/03/04 05:06:07.123456 1       runtime/main.go:88    "
REFUSAL = f"[ERROR]    {STAMP}owner not right /usr/bin/runc 1000\n"


@pytest.mark.parametrize("text", ["TOKEN=hunter2", "password: hunter2", "https://me:hunter2@proxy"])
def test_each_section_has_the_evidences_mask(text):
    assert "hunter2" not in gathering.masked(f"{text}\n")


@pytest.mark.parametrize(
    "line",
    [
        f"[INFO]     {STAMP}args: train --key hunter2",
        f"[ERROR]    {STAMP}bad env [PATH=/bin AWS_ACCESS_KEY=hunter2 ASCEND_VISIBLE_DEVICES=0]",
        f"[ERROR]    {STAMP}bad env db_login=my name hunter2",
    ],
)
def test_of_the_runtimes_log_only_the_refusals_are_taken_and_no_variables_value(tmp_path, monkeypatch, line):
    (tmp_path / "runtime-run.log").write_text(f"{line}\n{REFUSAL}")
    monkeypatch.setattr(log, "LOGS", str(tmp_path))
    taken = assumptions.runtime_refusals()
    assert "hunter2" not in taken
    assert taken.endswith("owner not right /usr/bin/runc 1000")


def test_the_logs_of_a_failed_build_and_of_a_reset_are_taken(tmp_path, monkeypatch):
    (tmp_path / "make.log").write_text("error: implicit declaration\n")
    (tmp_path / "op.log").write_text("Resetting all npu successfully.\n")
    monkeypatch.setattr(assumptions, "BUILD_LOGS", [str(tmp_path / "make.log")])
    monkeypatch.setattr(reset_trace, "OPERATION_LOG", str(tmp_path / "op.log"))
    found = assumptions.evidence()
    assert (found["build log"], found["reset log"]) == (
        "error: implicit declaration",
        "Resetting all npu successfully.",
    )
