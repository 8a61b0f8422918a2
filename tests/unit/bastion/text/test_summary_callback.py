"""Our stdout callback, fed with events by hand. `support/internals.py` runs it under the real Ansible."""

from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.callback import summary
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import (
    AscendError,
    Code,
    NodeUnreachable,
    NodeUnusable,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Refused
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import final_summary, outcome


class Run:
    def __init__(self):
        self.lines, self.warnings = [], []
        self.callback = summary.CallbackModule()
        self.display = self.callback._display = SimpleNamespace(
            verbosity=0,
            display=lambda text, color=None: self.lines.extend(text.split("\n")),
            warning=self.warnings.append,
        )

    def start(self, name, hosts, action="command", **keywords):
        fields = {"run_once": False, "check_mode": False, "loop": None} | keywords
        task = SimpleNamespace(_uuid=name, name=name, action=action, get_name=lambda: name, **fields)
        self.callback.v2_playbook_on_task_start(task, False)
        for host in hosts:
            self.callback.v2_runner_on_start(SimpleNamespace(get_name=lambda host=host: host), task)
        return task

    def send(self, event, task, host, **values):
        result = SimpleNamespace(
            task=task,
            host=SimpleNamespace(get_name=lambda: host),
            result=values,
            _result=values,
            is_changed=lambda: values.get("changed", False),
        )
        getattr(self.callback, f"v2_{event}")(result)

    def step(self, name, event, hosts="ab", action="command", **values):
        task = self.start(name, hosts, action)
        for host in hosts:
            self.send(f"runner_on_{event}", task, host, **values)

    def summary(self, explained_hosts, shown_errors=None):
        values = {"explained_hosts": explained_hosts, "shown_errors": shown_errors or {}, "unusable_hosts": []}
        self.step("Summary", "ok", "a", summary.SUMMARY_ACTION, msg=["The summary."], **values)

    def end(self, processed=("a",)):
        self.callback.v2_playbook_on_stats(SimpleNamespace(processed=processed))
        return self.lines


@pytest.fixture
def run():
    return Run()


def test_a_deferral_is_only_in_the_summary(run):
    run.step("Plan", "ok")
    run.step("Verdict", "failed", "a", "npuops.ascend._node_verdict", msg="Deferred: It is busy.", code="deferred")
    run.summary(["a"])
    assert run.end() == ["Plan: 2 ok", "The summary."]


def test_an_error_that_the_summary_does_not_explain_comes_before_it(run):
    run.step("Remove", "failed", "ab", "npuops.ascend._node_remove", msg="It timed out.")
    run.summary(["a"], {"a": ["A task failed: It timed out."]})
    assert run.end() == ["Remove: 2 failed (a, b)", "FAILED Remove", "  b - It timed out.", "The summary."]


def test_a_verdict_with_no_summary_after_it_is_shown_before_the_next_play(run):
    run.step("Verdict", "failed", "a", "npuops.ascend._node_verdict", msg="No driver.")
    run.callback.v2_playbook_on_play_start(None)
    assert run.lines == ["FAILED Verdict", "  a - No driver."]


def test_a_verdict_does_not_repeat_an_error(run):
    run.step("Plan", "failed", "a", "npuops.ascend._node_plan", msg="No driver.")
    run.step("Verdict", "failed", "ab", "npuops.ascend._node_verdict", msg="Not set up.")
    assert run.end()[1:] == ["FAILED Plan", "  a - No driver.", "FAILED Verdict", "  b - Not set up."]


@pytest.mark.parametrize(
    ("action", "event", "values", "cause"),
    [
        ("command", "failed", {"msg": "Status 1.", "stderr": "No\x1b\ndisk"}, "Status 1. Output: No  disk"),
        ("npuops.ascend.npu_reset", "failed", {"msg": "In use."}, "In use."),
        ("include_tasks", "failed", {"reason": "No file."}, "No file."),
        ("ping", "unreachable", {"msg": "No route."}, "No route."),
        ("stat", "failed", {"exists": False}, '{ "exists": false }'),
    ],
)
def test_a_failure_of_the_users_task_is_shown_whatever_the_summary_explains(run, action, event, values, cause):
    run.step("Mine", event, "ab", action, **values)
    run.summary(["a", "b"])
    assert run.end() == [f"Mine: 2 {event} (a, b)", f"  a, b - {cause}", "The summary."]


def test_under_the_free_strategy_a_step_is_printed_when_no_host_runs_it(run):
    slow = run.start("Slow", "ab")
    run.send("runner_on_ok", slow, "a")
    run.step("Next", "ok", "a")
    run.callback._print_slow(run.callback._steps["Slow"])
    run.send("runner_on_ok", slow, "b", changed=True)
    assert run.end() == ["Slow: still running on b", "Slow: 1 ok, 1 changed", "Next: 1 ok"]


def test_hosts_with_the_same_diff_share_it(run):
    task = run.start("Write", "ab", check_mode=True, loop=[1])
    item = {"changed": True, "diff": [{"before": b"old\n", "after": "new\x1b\n"}]}
    for host in "ab":
        run.send("on_file_diff", task, host, results=[item])
        run.send("runner_on_ok", task, host, changed=True, results=[item])
    lines = run.end()
    assert lines[:2] == ["Write: 2 to change", "  a, b:"]
    assert "\n".join(lines).count("+new ") == 1


def test_items_retries_and_warnings_are_shown(run):
    task = run.start("Loop", "a", "debug", loop=[1, 2])
    run.send("runner_retry", task, "a", attempts=1)
    run.send("runner_item_on_ok", task, "a", msg="One.", _ansible_verbose_always=True, warnings=["Look\x07out"])
    run.send("runner_item_on_failed", task, "a", msg="Two.", item=2)
    run.send("runner_on_failed", task, "a", msg="One or more items failed")
    assert run.end() == ["a: retrying Loop", "Loop: 1 failed (a)", "  a - One.", "  a - item 2: Two."]
    assert set(run.warnings) == {"Look out"}


def test_with_v_skipped_steps_results_and_our_errors_are_shown_at_once(run):
    run.display.verbosity = 1
    run.step("Skip", "skipped")
    run.step("Plan", "failed", "a", "npuops.ascend._node_plan", msg="No driver.", code="other")
    run.summary(["a"])
    lines = run.end()
    assert lines[:2] == ["Skip: 2 skipped", "Plan: 1 failed (a)"]
    assert {'      "code": "other"', "  a - No driver."} < set(lines)


def test_a_run_in_which_nothing_ran_says_so(run):
    assert run.end(processed=())[0].startswith("No task ran")


FULL, IN_USE = AscendError("The disk is full.", "Make room."), AscendError("The chips are in use.", "Wait.")


@pytest.mark.parametrize(
    ("failed", "stored", "lines", "is_printed"),
    [
        pytest.param(FULL, None, [], True, id="forgotten, and a later check fails"),
        pytest.param(FULL, IN_USE, [], True, id="replaced by a later error"),
        pytest.param(Refused([FULL, IN_USE]), IN_USE, [], True, id="one of two problems is left"),
        pytest.param(FULL, FULL, [], False, id="stored"),
        pytest.param(Refused([FULL, IN_USE]), Refused([FULL, IN_USE]), [], False, id="both problems are stored"),
        pytest.param(FULL, None, ["  the cluster - The disk", "    is full."], False, id="in the summary's lines"),
        pytest.param(AscendError("No route", impact=""), NodeUnreachable("No route"), [], False, id="unreachable"),
    ],
)
@pytest.mark.parametrize("kind", [outcome.CHANGE_FAILED, outcome.RUN_STOPPED], ids=["report", "no report"])
def test_only_a_cause_that_the_summary_has_is_left_out(run, make_host, kind, failed, stored, lines, is_printed):
    host = make_host(name="a")
    run.step("Install", "failed", "a", "npuops.ascend._runtime_install", **outcome.failed_result(failed))
    if stored:
        with pytest.raises(type(stored)), outcome.recording(host, kind):
            raise stored
    outcome.set_verdict(host, "a", outcome.failure(Code.CHECKS_FAILED, "No runtime."))
    run.step("Verdict", "failed", "a", "npuops.ascend._node_verdict", **outcome.verdict(host))
    run.step("Summary", "ok", "a", summary.SUMMARY_ACTION, **final_summary.show(host, "site", ["Failed.", *lines]))
    assert [line for line in run.end() if line.startswith("FAILED")] == (["FAILED Install"] if is_printed else [])


@pytest.mark.parametrize(
    ("event", "message", "stored"),
    [
        ("unreachable", "No route to 192.0.2.1 port 22", NodeUnreachable("No route to [its address] port 22")),
        ("failed", "Task failed: sudo refuses, at length", NodeUnusable("sudo refuses, at le")),
    ],
)
def test_a_node_that_the_summary_calls_unusable_is_not_repeated(run, make_host, event, message, stored):
    host = make_host(name="a")
    run.step("Plan", event, "a", "npuops.ascend._node_plan", msg=message)
    with pytest.raises(NodeUnusable), outcome.recording(host, outcome.RUN_STOPPED):
        raise stored
    run.step("Summary", "ok", "a", summary.SUMMARY_ACTION, **final_summary.show(host, "remove", []))
    assert "FAILED Plan" not in run.end()
