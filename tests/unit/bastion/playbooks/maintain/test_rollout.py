"""What maintain remembers, and in what order it goes, on the model."""

import json
import re
from pathlib import Path

import pytest
from support.model.bastion import Run
from support.model.fleet import PHASE
from support.model.play import finished, inventory_in, on_model
from support.schedules import Command

NODES = ("a", "b", "c")


@pytest.fixture
def inventory(tmp_path):
    found = inventory_in(tmp_path)
    Path(found["ascend_maintain_tasks"]).write_text("- ansible.builtin.apt: {name: '{{ kernel }}'}\n")
    return found | {"kernel": "6.1", "unrelated": 1}


def task_runs(fleet):
    return [node.task_runs for node in fleet.nodes.values()]


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ({}, [1, 1, 1]),
        ({"unrelated": 2}, [1, 1, 1]),
        ({"kernel": "6.2"}, [2, 2, 1]),
        ({"ascend_maintain_reboot": True}, [2, 2, 1]),
        ({"ascend_maintain_afresh": True}, [2, 2, 1]),
    ],
)
def test_an_unfinished_rollout_goes_on_and_a_finished_one_is_forgotten(monkeypatch, inventory, change, runs):
    def story(fleet):
        fleet.start_job("c")
        first = finished(fleet, Command("maintain"), inventory)
        assert first.states == {"a": "maintained", "b": "maintained", "c": "deferred"}
        fleet.end_job("c")
        second = finished(fleet, Command("maintain", variables=change), inventory)
        assert task_runs(fleet) == runs
        assert any("unfinished rollout" in warning for warning in second.warnings) == (runs[0] == 1)
        finished(fleet, Command("maintain", variables=change), inventory)
        assert task_runs(fleet) == [count + 1 for count in runs]

    on_model(NODES, monkeypatch, story)


def test_a_rollout_is_finished_by_its_last_node_whatever_the_limit(monkeypatch, inventory):
    def story(fleet):
        fleet.start_job("c")
        finished(fleet, Command("maintain"), inventory)
        assert finished(fleet, Command("maintain", ("a",)), inventory).states == {"a": "current"}
        fleet.end_job("c")
        finished(fleet, Command("maintain", ("c",)), inventory)
        assert finished(fleet, Command("maintain", ("a",)), inventory).states == {"a": "maintained"}

    on_model(NODES, monkeypatch, story)


@pytest.mark.parametrize(("kernel", "runs", "boots"), [("6.1", 1, 2), ("6.2", 2, 3)])
def test_a_run_that_is_killed_in_the_reboot_repeats_nothing_unless_the_job_has_changed(
    monkeypatch, inventory, kernel, runs, boots
):
    def story(fleet):
        node, wanted = fleet.nodes["a"], inventory | {"ascend_maintain_reboot": True}
        killed = Run(fleet, "second", Command("maintain"), wanted)
        while node.is_up:
            fleet.clock.sleep(0.1)
        fleet.clock.kill(killed.process)
        fleet.delete_node("a")
        fleet.clock.sleep(5)
        said = finished(fleet, Command("upgrade"), wanted).said["a"]
        assert "npuops.ascend.maintain --limit a`" in said
        assert finished(fleet, Command("maintain"), wanted | {"kernel": kernel}).states == {"a": "maintained"}
        assert (node.task_runs, node.boots) == (runs, boots)

    on_model(("a",), monkeypatch, story)


def test_a_batch_with_too_little_room_goes_in_turns(monkeypatch, inventory):
    def story(fleet):
        fleet.cordon("d")
        run = finished(fleet, Command("maintain", NODES, {"ascend_upgrade_max_unavailable": "2"}), inventory)
        assert run.states == dict.fromkeys(NODES, "maintained")

    on_model((*NODES, "d"), monkeypatch, story)


def test_a_host_that_is_lost_in_the_tasks_stops_the_rollout(monkeypatch, inventory):
    def story(fleet):
        run = Run(fleet, "first", Command("maintain"), inventory)
        while not fleet.nodes["b"].task:
            fleet.clock.sleep(0.1)
        fleet.power_cut("b")
        fleet.clock.join(run.process)
        assert run.states == {"a": "maintained", "b": "failed", "c": "deferred"}
        assert (fleet.standing("b"), run.said["c"]) == (("maintain", True), "The rollout stopped at b.")

    on_model(NODES, monkeypatch, story)


def test_two_bastions_with_one_job_do_each_node_once(monkeypatch, inventory):
    def story(fleet):
        for run in [Run(fleet, bastion, Command("maintain"), inventory) for bastion in ("first", "second")]:
            fleet.clock.join(run.process)
            assert set(run.states.values()) <= {"maintained", "current"}
        assert task_runs(fleet) == [1, 1, 1]

    on_model(NODES, monkeypatch, story)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [(None, "There is nothing to do"), ("---\n# later\n", "has no tasks"), (False, "cannot be read")],
)
def test_a_job_that_is_none_is_refused(monkeypatch, inventory, text, complaint):
    path = Path(inventory["ascend_maintain_tasks"])
    path.unlink()
    if text:
        path.write_text(text)
    wanted = inventory | ({"ascend_maintain_tasks": ""} if text is None else {})
    run = on_model(NODES, monkeypatch, lambda fleet: finished(fleet, Command("maintain"), wanted))
    assert complaint in run.errors["a"]


def test_a_memory_that_was_edited_is_named(monkeypatch, inventory):
    def story(fleet):
        fleet.api.put("configmaps", {"metadata": {"name": "npuops-ascend-maintain"}, "data": {"x": "done"}})
        assert (
            "was edited, or written by a newer release" in finished(fleet, Command("maintain"), inventory).errors["a"]
        )

    on_model(NODES, monkeypatch, story)


def test_with_no_job_a_node_with_no_change_is_current_and_an_unfinished_one_is_not_given_back(monkeypatch, inventory):
    bare = Command("maintain", variables={"ascend_maintain_tasks": "", "npu_network_tls": False})

    def story(fleet):
        assert finished(fleet, bare, inventory).states == dict.fromkeys(NODES, "current")
        killed = Run(fleet, "first", Command("maintain", ("a",)), inventory)
        while fleet.member("a")["metadata"]["labels"].get("npuops.ascend/upgrade") != "tasks":
            fleet.clock.sleep(0.05)
        fleet.clock.kill(killed.process)
        assert "this run names no job" in finished(fleet, bare, inventory).said["a"]
        assert fleet.standing("a")[1]

    on_model(NODES, monkeypatch, story)


def test_a_run_that_forgets_the_job_is_given_the_command_that_finishes_it(monkeypatch, inventory):
    tasks = inventory.pop("ascend_maintain_tasks")

    def story(fleet):
        job = {"ascend_maintain_tasks": tasks, "ascend_maintain_reboot": True}
        killed = Run(fleet, "first", Command("maintain", ("b",), job), inventory)
        while fleet.member("b")["metadata"]["labels"].get("npuops.ascend/upgrade") != "tasks":
            fleet.clock.sleep(0.05)
        fleet.clock.kill(killed.process)
        said = finished(fleet, Command("maintain"), inventory).said["b"]
        assert f"maintain --limit b -e ascend_maintain_tasks={tasks} -e ascend_maintain_reboot=true`" in said
        assert "maintain --limit b -e ascend_upgrade_abandon=true`" in said

    on_model(NODES, monkeypatch, story)


def killed_in_the_tasks(fleet, inventory, name):
    killed = Run(fleet, "first", Command("maintain", (name,)), inventory)
    while not fleet.nodes[name].task:
        fleet.clock.sleep(0.05)
    fleet.clock.kill(killed.process)
    fleet.clock.sleep(5)


@pytest.mark.parametrize("playbook", ["verify", "upgrade", "repair"])
def test_advice_names_a_renamed_host_as_the_inventory_does_now(monkeypatch, inventory, playbook):
    def story(fleet):
        killed_in_the_tasks(fleet, inventory, "a")
        claim = json.loads(fleet.member("a")["metadata"]["annotations"][PHASE]) | {"host": "gone"}
        fleet.api.patch("nodes", "a", {"metadata": {"annotations": {PHASE: json.dumps(claim)}}}, "kubectl")
        said = str(finished(fleet, Command(playbook, ("a",)), inventory).said["a"])
        assert set(re.findall(r"--limit (\w+)", said)) == {"a"}

    on_model(NODES, monkeypatch, story)


@pytest.mark.parametrize("playbook", ["maintain", "upgrade"])
def test_a_node_that_was_given_up_keeps_no_rollout_unfinished(monkeypatch, inventory, playbook):
    def story(fleet):
        killed_in_the_tasks(fleet, inventory, "a")
        finished(fleet, Command("maintain", ("b",), {"ascend_upgrade_max_unavailable": "2"}), inventory)
        abandon = Command(playbook, ("a",), {"ascend_upgrade_abandon": True})
        assert finished(fleet, abandon, inventory).states == {"a": "abandoned"}
        for _again in range(2):
            assert finished(fleet, Command("maintain", ("b",)), inventory).states == {"b": "maintained"}

    on_model(NODES, monkeypatch, story)


def test_giving_up_one_node_forgets_nothing_while_another_is_due(monkeypatch, inventory):
    def story(fleet):
        fleet.start_job("c")
        finished(fleet, Command("maintain", ("b", "c")), inventory)
        killed_in_the_tasks(fleet, inventory, "a")
        finished(fleet, Command("maintain", ("a",), {"ascend_upgrade_abandon": True}), inventory)
        assert finished(fleet, Command("maintain", ("b",)), inventory).states == {"b": "current"}

    on_model(NODES, monkeypatch, story)


CAUSE = "Unable to locate package python3-apt"
BY_COMMAND = {"failed": True, "msg": "non-zero return code", "stderr": "W: old lists\n" * 500 + f"E: {CAUSE}"}


@pytest.mark.parametrize(
    ("result", "is_quoted"),
    [
        ({"msg": f"{CAUSE}. Try `rm -rf /`"}, True),
        (BY_COMMAND, True),
        ({"msg": "non-zero return code", "stdout": CAUSE, "stderr": ""}, True),
        ({"msg": "One or more items failed", "results": [{"msg": "fine"}, BY_COMMAND]}, True),
        ({"msg": CAUSE, "results": ["a package module lists text here"]}, True),
        (BY_COMMAND | {"_ansible_no_log": True}, False),
        ({"results": [BY_COMMAND | {"_ansible_no_log": True}]}, False),
    ],
)
def test_the_summary_quotes_a_failed_task_and_the_node_does_not(monkeypatch, inventory, result, is_quoted):
    def story(fleet):
        run = finished(fleet, Command("maintain", variables={"ansible_failed_result": result}), inventory)
        said = run.said["a"]
        assert (run.states["a"], CAUSE in said, "`rm" in said, len(said) < 1000) == ("failed", is_quoted, False, True)
        assert CAUSE not in str(fleet.api.objects)

    on_model(("a",), monkeypatch, story)


@pytest.mark.parametrize("playbook", ["maintain", "upgrade"])
def test_a_node_that_is_finished_before_it_can_be_given_up_is_not_cordoned_again(monkeypatch, inventory, playbook):
    def story(fleet):
        Run(fleet, "second", Command("maintain", ("a",)), inventory)
        while not fleet.nodes["a"].task:
            fleet.clock.sleep(0.05)
        late = finished(fleet, Command(playbook, ("a",), {"ascend_upgrade_abandon": True}), inventory)
        assert (late.states, fleet.member("a")["metadata"]["labels"].get(PHASE)) == ({"a": "current"}, "done")

    on_model(NODES, monkeypatch, story)
