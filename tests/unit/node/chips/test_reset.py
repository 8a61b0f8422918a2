"""A reset counts only if sysfs or the vendor's logs show it."""

import contextlib
import re
import shlex
import time
from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips import repairs, reset
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.repair_record import REPAIRS, Attempt
from ansible_collections.npuops.ascend.plugins.module_utils._system import holders
from support.reset_rig import ALL, LOGS_DONE, LOGS_REFUSAL, SAYS_FAIL, SAYS_OK, Rig, rescans
from support.samples import samples

WORKS, REFUSED = [rescans(ALL), LOGS_DONE, SAYS_OK], [LOGS_REFUSAL, SAYS_OK]
IN_A_VM = "It's SMP mode, it will reboot all devices in this SMP system, do you want to continue reboot? [y/n]"


@pytest.fixture
def rig(tmp_path, monkeypatch):
    return Rig(tmp_path, monkeypatch)


def outcome():
    """Reset chip 3. Return the chips that went down, or the error's code."""
    try:
        return reset.reset(reset.plan_reset(3), 5, Question()).chips
    except AscendError as error:
        return error.code


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        pytest.param(WORKS, ALL, id="sysfs and the log"),
        pytest.param([rescans(ALL), SAYS_OK], ALL, id="only sysfs"),
        pytest.param([LOGS_DONE, SAYS_OK], ALL, id="only the log"),
        pytest.param([rescans(ALL), SAYS_FAIL], ALL, id="done, though npu-smi fails"),
        pytest.param(REFUSED, "reset_refused", id="refused, though npu-smi succeeds"),
        pytest.param([SAYS_FAIL], "reset_refused", id="refused"),
        pytest.param([SAYS_OK], "reset_unconfirmed", id="no trace"),
        pytest.param(
            ["echo 'set pre reset success. card_id=3' >>op.log", SAYS_FAIL], "reset_refused", id="only prepared"
        ),
    ],
)
def test_a_reset_is_judged_by_its_traces_and_not_by_npu_smis_answer(rig, steps, expected):
    rig.script(steps)
    assert outcome() == expected


def test_an_earlier_resets_lines_do_not_count(rig):
    (rig.folder / "op.log").write_text("Resetting all npu successfully.\n")
    (rig.folder / "err.log").write_text("Failed to reset device0-7. errcode: -8013.\n")
    rig.script([SAYS_OK])
    assert outcome() == "reset_unconfirmed"
    # It may have happened, and then the chips have lost their addresses.
    assert (rig.tries, rig.recovered) == (1, ALL)


def test_a_rotated_log_is_read_from_its_start(rig):
    (rig.folder / "op.log").write_text("an old line\n" * 100)
    rig.script(["mv op.log op.log.1", LOGS_DONE, SAYS_OK])
    assert outcome() == ALL


@pytest.mark.parametrize("refused", [REFUSED, [SAYS_FAIL]], ids=["910b", "310p"])
def test_a_reset_that_meets_a_query_is_tried_again_after_another_last_look(rig, refused):
    rig.script(refused, refused, WORKS)
    assert (outcome(), rig.tries, rig.last_looks) == (ALL, 3, 3)


def test_a_reset_that_takes_down_only_other_chips_is_not_tried_again_and_they_get_their_network_back(rig):
    rig.script([rescans([0, 1]), SAYS_FAIL])
    assert (outcome(), rig.tries) == ("reset_refused", 1)
    assert {0, 1} <= set(rig.recovered)


def test_a_910_in_a_vm_takes_down_the_four_chips_of_its_smp_system(tmp_path, monkeypatch):
    rig = Rig(tmp_path, monkeypatch, "910")
    rig.script([rescans([0, 1, 2, 3]), SAYS_OK], question=IN_A_VM)
    assert outcome() == [0, 1, 2, 3]
    assert {0, 1, 2, 3} <= set(rig.recovered)


def test_planning_a_reset_does_not_scan_the_nodes_processes(rig, monkeypatch):
    monkeypatch.delattr(holders, "find")
    rig.script(WORKS)
    assert reset.require_planned_scope(reset.plan_reset(3)).physical_id == 3


@pytest.mark.parametrize(
    ("steps", "is_unconfirmed", "has_error"), [(WORKS, False, False), (REFUSED, False, True), ([SAYS_OK], True, False)]
)
def test_the_node_records_how_each_reset_ended(rig, steps, is_unconfirmed, has_error):
    rig.script(steps)
    with contextlib.suppress(AscendError):
        repairs.reset_and_record(reset.plan_reset(3), [Attempt(3, "SN3", [], "reset")], 5, Question())
    (attempt,) = REPAIRS.load().attempts
    assert (bool(attempt.error), attempt.is_unconfirmed) == (has_error, is_unconfirmed)


def test_a_cure_is_recorded_only_for_the_chips_that_are_well_and_old_attempts_no_longer_count(rig, monkeypatch):
    repairs.record_attempts([Attempt(chip, f"SN{chip}", [], "reset") for chip in (2, 3)])
    repairs.record_cures([3])
    assert [(attempt.chip, attempt.has_cured) for attempt in repairs.recent_attempts(30)] == [(2, True), (3, False)]
    later = time.time() + 31 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert repairs.recent_attempts(30) == []


def test_a_reset_that_would_now_reach_further_than_planned_is_not_sent(rig):
    rig.script(WORKS)
    with pytest.raises(AscendError) as caught:
        reset.reset(replace(reset.plan_reset(3), chips=[3]), 5, Question())
    assert (caught.value.code, (rig.folder / "commands").exists()) == (Code.CHIPS_BUSY, False)


def test_a_chip_that_the_node_lacks_gets_no_plan(rig):
    rig.script(WORKS)
    with pytest.raises(AscendError, match="chip 8"):
        reset.plan_reset(8)


def replays(path):
    """Return each run of a transcript as a step that prints its output and exits as it did."""
    runs = re.findall(r"(?ms)^\$ npu-smi [^\n]*\n(.*?)^\(exit (\d+)\)", path.read_text())
    return [f"printf %s {shlex.quote(output)}; exit {status}" for output, status in runs]


@pytest.mark.parametrize("path", samples("real-outputs/npu-smi-reset-910b.txt"))
@pytest.mark.parametrize("is_refused", [False, True])
def test_the_real_910bs_answer_is_the_same_for_a_refused_reset(rig, path, is_refused):
    works, with_one_yes, refused = replays(path)
    reset_itself = f"{LOGS_REFUSAL}; {refused}" if is_refused else f"{rescans(ALL)}; {works}"
    rig.script([f"read b || {{ {with_one_yes}; }}", reset_itself], question="")
    assert outcome() == ("reset_refused" if is_refused else ALL)


@pytest.mark.parametrize("path", samples("real-outputs/npu-smi-reset-950.txt"))
def test_the_real_950_without_a_bmc_is_reset_in_band(tmp_path, monkeypatch, path):
    rig = Rig(tmp_path, monkeypatch, "950")
    through_bmc, in_band = replays(path)
    rig.script([through_bmc], [rescans([3]), in_band], question="")
    assert outcome() == [3]
    assert (tmp_path / "commands").read_text().splitlines() == re.findall(r"(?m)^\$ npu-smi (.*)", path.read_text())
