"""A rollout's advice and progress fit what has happened, and the kind of host."""

from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Use
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import Job, Maintenance
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.drain import Deferred, Drainer, DrainPolicy
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.limit import Limit
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.maintain.maintain_plan import change_of_resumed
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import rollout_summary
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.rollout_state import (
    Entry,
    NodeState,
    begin_rollout,
    save_entry,
)
from support.kube_objects import VERIFIED, node
from support.model.bastion import ModelHost
from support.model.operator import Operator
from support.model.play import inventory_in, on_model


def test_a_node_that_could_not_be_reserved_is_not_told_to_reserve(tell):
    def story(fleet, operator):
        fleet.start_job("a")
        fleet.start_job("b")
        run = operator.run("upgrade", ascend_upgrade_reserve=True)
        assert run.states == {"a": "reserved", "b": "deferred"}
        return run.said["b"]

    detail = tell(story, ("a", "b"))
    assert ("ascend_upgrade_reserve" in detail, "ascend_upgrade_evict" in detail) == (False, True)


def test_a_wait_that_ran_out_is_named_and_not_advised(tell):
    def story(fleet, operator):
        fleet.start_job("a")
        return operator.run("upgrade", ascend_upgrade_wait=5).said["a"]

    detail = tell(story)
    assert "wait of 5 s" in detail
    assert "raise ascend_upgrade_wait" in detail
    assert "set ascend_upgrade_wait" not in detail


@pytest.mark.parametrize(("state", "repeats"), [(NodeState.DEFERRED, True), (NodeState.ROLLED_BACK, False)])
def test_the_same_command_is_not_advised_after_a_rollback(make_host, state, repeats):
    host = make_host()
    begin_rollout(host, 1, [])
    save_entry(host, host.name, Entry(state, "The build failed."))
    (advice,) = [line for line in rollout_summary.summary(host)["summary"] if line.startswith("Next - ")]
    assert ("same command" in advice) is repeats


@pytest.mark.parametrize(
    ("state", "code"), [(NodeState.DEFERRED, "deferred"), (NodeState.FAILED, "not_done"), (NodeState.CURRENT, None)]
)
def test_a_node_that_is_not_done_fails_with_its_cause_and_a_code(make_host, state, code):
    host = make_host()
    begin_rollout(host, 1, [])
    save_entry(host, host.name, Entry(state, detail="It runs a job."))
    rollout_summary.summary(host)
    verdict = outcome.verdict(host) or {}
    assert (verdict.get("code"), "It runs a job." in verdict.get("msg", "")) == (code, bool(code))


@pytest.mark.parametrize(
    ("earlier", "change"),
    [
        (Job("/old/kernel.yml", True, "1"), "the tasks of kernel.yml and a reboot"),
        (
            Job("/old/kernel.yml", True, "0"),
            "the tasks of kernel.yml and a reboot. kernel.yml or its variables have changed, so its tasks run again",
        ),
        (
            Job("bios.yml", False, "0"),
            "the tasks of kernel.yml and a reboot, in place of the interrupted job (the tasks of bios.yml)",
        ),
    ],
)
def test_a_resumed_maintenance_says_why_its_tasks_run_again(earlier, change):
    entry = Entry(maintenance=Maintenance(Job("kernel.yml", True, "1")), earlier_maintenance=Maintenance(earlier))
    assert change_of_resumed(entry) == change


@pytest.mark.parametrize(
    ("labels", "now"),
    [({}, "All are available"), ({"npuops.ascend/upgrade": "removing"}, "a is claimed by remove")],
)
def test_the_limit_says_what_is_unavailable_and_why(labels, now):
    limit = Limit({"a": node("a", labels=VERIFIED | labels), "b": node("b")}, "1")
    assert "1 of 2" in str(limit)
    assert now in str(limit)


@pytest.mark.parametrize("playbook", ["upgrade", "maintain"])
@pytest.mark.parametrize(("is_standalone", "word"), [(True, "claimed"), (False, "cordoned")])
def test_only_a_node_of_a_cluster_is_called_cordoned(monkeypatch, tmp_path, playbook, is_standalone, word):
    progress = []
    monkeypatch.setattr(ModelHost, "say", lambda _host, message: progress.append(message))

    def story(fleet):
        operator = Operator(fleet, inventory_in(tmp_path))
        operator.kill_in("cordoned", operator.start(playbook))
        refused = operator.run("remove", "a").said["a"]
        operator.run(playbook)
        operator.run("maintain")
        return refused

    refused = on_model(("a",), monkeypatch, story, is_standalone)
    assert {word, f"resuming from {word}"} <= set(progress)
    assert word in refused
    assert ("cordon" in " ".join([*progress, refused])) is not is_standalone


def test_a_wait_that_a_stopped_rollout_has_cut_short_is_not_reported_as_run_out(make_host):
    outside = SimpleNamespace(use=Use.BUSY, fix="End that process.")
    busy = SimpleNamespace(is_busy=True, jobs="Job/train", blocker="", outside=outside)
    claim = SimpleNamespace(record=SimpleNamespace(touched=True), orchestrator=None)
    drainer = Drainer(make_host(), claim, DrainPolicy(False, 3600, ""), lambda: "The rollout has stopped.")
    drainer._look = lambda *_question, **_options: busy
    with pytest.raises(Deferred, match=r"^It runs Job/train"):
        drainer.drain(SimpleNamespace(unloads_driver=True))
