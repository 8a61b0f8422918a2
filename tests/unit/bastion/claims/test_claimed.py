"""What a claim guarantees, on the model: in a cluster, and on a host that has none."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import heartbeat
from support.model.bastion import Run
from support.model.fleet import PHASE
from support.model.play import finished, inventory_in, on_model
from support.schedules import EVICT, OLD, RESET, Command

ABANDON = Command("maintain", ("a",), {"ascend_upgrade_abandon": True})


@pytest.fixture
def inventory(tmp_path):
    return inventory_in(tmp_path)


@pytest.fixture(params=[False, True], ids=["cluster", "standalone"])
def play(request, monkeypatch):
    return lambda story: on_model(("a",), monkeypatch, story, is_standalone=request.param)


@pytest.fixture
def in_cluster(monkeypatch):
    return lambda story, names=("a",): on_model(names, monkeypatch, story)


def until(fleet, condition, pause=0.02):
    while not condition():
        fleet.clock.sleep(pause)


def phase(fleet):
    return fleet.member("a")["metadata"]["labels"].get(PHASE)


def test_a_run_that_wakes_up_without_its_claim_runs_no_further_task(play, inventory):
    def story(fleet):
        sleeper = Run(fleet, "second", Command("maintain"), inventory)
        until(fleet, lambda: fleet.nodes["a"].task)
        fleet.clock.suspend("second", 100)
        assert finished(fleet, ABANDON, inventory).states == {"a": "abandoned"}
        fleet.start_job("a")
        fleet.clock.join(sleeper.process)
        assert (sleeper.states, fleet.nodes["a"].task_runs, fleet.standing("a")) == ({"a": "failed"}, 0, ("", False))

    play(story)


def test_a_run_that_wakes_up_with_its_claim_goes_on(play, inventory):
    def story(fleet):
        sleeper = Run(fleet, "second", Command("maintain"), inventory)
        until(fleet, lambda: fleet.nodes["a"].task)
        fleet.clock.suspend("second", 100)
        fleet.clock.join(sleeper.process)
        assert (sleeper.states, fleet.nodes["a"].task_runs) == ({"a": "maintained"}, 1)

    play(story)


@pytest.mark.parametrize("asleep_in", ["cordoned", "pausing", "driver"])
def test_an_upgrade_that_wakes_up_without_its_claim_changes_nothing_more(play, inventory, asleep_in):
    def story(fleet):
        sleeper, node = Run(fleet, "second", Command("upgrade"), inventory), fleet.nodes["a"]
        until(fleet, lambda: phase(fleet) == asleep_in)
        fleet.clock.suspend("second", 100)
        assert finished(fleet, ABANDON, inventory).states == {"a": "abandoned"}
        before = (node.driver, node.record, fleet.pods_on("a"))
        fleet.clock.join(sleeper.process)
        assert (sleeper.states, (node.driver, node.record, fleet.pods_on("a"))) == ({"a": "failed"}, before)

    play(story)


def test_a_run_that_wakes_up_without_its_claim_evicts_nothing(in_cluster, inventory):
    def story(fleet):
        fleet.start_job("a")
        sleeper = Run(fleet, "second", Command("upgrade", (), EVICT | {"ascend_upgrade_wait": 50}), inventory)
        until(fleet, lambda: phase(fleet))
        fleet.clock.sleep(5)
        fleet.clock.suspend("second", 100)
        finished(fleet, ABANDON, inventory)
        fleet.clock.join(sleeper.process)
        assert (sleeper.states, len(fleet.jobs_on("a"))) == ({"a": "failed"}, 1)

    in_cluster(story)


def test_tasks_that_were_left_out_while_the_api_server_was_away_do_not_count_as_done(in_cluster, inventory):
    def story(fleet):
        run = Run(fleet, "first", Command("maintain", (), {"task_leaves": "process"}), inventory)
        until(fleet, lambda: fleet.nodes["a"].task)
        fleet.api_fails_until = float("inf")
        until(fleet, lambda: heartbeat.UNCONFIRMED.get(run.store, "a"), 1)
        fleet.api_fails_until = 0
        fleet.clock.join(run.process)
        assert (run.states, fleet.nodes["a"].task_runs, fleet.standing("a")) == ({"a": "failed"}, 0, ("maintain", True))
        assert finished(fleet, Command("maintain"), inventory).states == {"a": "maintained"}
        assert fleet.nodes["a"].task_runs == 1

    in_cluster(story)


def test_a_node_is_not_given_up_while_the_task_of_a_killed_run_goes_on(play, inventory):
    def story(fleet):
        killed = Run(fleet, "first", Command("maintain", (), {"task_leaves": "process"}), inventory)
        until(fleet, lambda: fleet.nodes["a"].task)
        fleet.clock.kill(killed.process)
        assert (finished(fleet, ABANDON, inventory).states, fleet.standing("a")[0]) == ({"a": "failed"}, "maintain")
        fleet.clock.join(fleet.nodes["a"].task)
        assert (finished(fleet, ABANDON, inventory).states, fleet.standing("a")) == ({"a": "abandoned"}, ("", False))

    play(story)


@pytest.mark.parametrize(("patience", "state", "boots"), [(300, "maintained", 2), (5, "failed", 1)])
def test_a_reboot_that_a_task_has_scheduled_comes_before_the_node_is_given_back(
    play, inventory, patience, state, boots
):
    def story(fleet):
        run = finished(
            fleet, Command("maintain", (), {"task_leaves": "reboot", "ascend_eviction_timeout": patience}), inventory
        )
        assert (run.states, fleet.nodes["a"].boots) == ({"a": state}, boots)
        assert bool(fleet.standing("a")[0]) == (state == "failed")

    play(story)


@pytest.mark.parametrize("looks", range(6))
@pytest.mark.parametrize(
    "command",
    [Command("upgrade"), Command("repair", ("a",), RESET), Command("remove", ("a",))],
    ids=lambda command: command.playbook,
)
def test_a_job_that_starts_after_any_look_is_spared(play, inventory, command, looks):
    def story(fleet):
        if command.playbook == "repair":
            fleet.chip_fails("a")
        fleet.job_after_a_look("a", looks)
        finished(fleet, command, inventory)
        assert fleet.broken_rules == []

    play(story)


def test_repair_reboots_a_node_whose_npu_smi_hangs_unless_something_else_holds_the_driver(play, inventory):
    def story(fleet):
        def repair(**more):
            run = finished(fleet, Command("repair", ("a",), more), inventory)
            return run.states["a"], fleet.nodes["a"].boots

        fleet.smi_hangs("a")
        fleet.start_process("a")
        assert repair() == repair(ascend_assume_idle="b") == ("deferred", 1)
        fleet.end_job("a")
        assert repair() == ("mended", 2)
        fleet.smi_hangs("a")
        fleet.start_process("a")
        assert repair(ascend_assume_idle="a", ascend_repair_insist=True) == ("mended", 3)
        assert [rule.partition(": ")[2] for rule in fleet.broken_rules] == ["a reboot on a, under a job"]
        fleet.broken_rules.clear()

    play(story)


def test_repair_tells_the_user_to_stop_the_container_in_its_way(play, inventory):
    def story(fleet):
        fleet.chip_fails("a")
        fleet.start_container("a")
        for variables in ({}, RESET, RESET | {"ascend_ignore_containers": ["serving"]}):
            said = finished(
                fleet, Command("repair", ("a",), variables), inventory | {"ascend_allow_reboot": False}
            ).said["a"]
            assert ("`docker stop serving`" in said, "To go ahead" in said, fleet.nodes["a"].resets) == (True, False, 0)

    play(story)


@pytest.mark.parametrize(
    "command",
    [
        Command("upgrade", (), EVICT),
        Command("maintain", (), EVICT),
        Command("repair", ("a",), RESET | {"ascend_allow_eviction": True}),
    ],
    ids=lambda command: command.playbook,
)
def test_a_pod_whose_data_would_be_lost_is_evicted_only_with_the_opt_in(in_cluster, inventory, command):
    def story(fleet):
        if command.playbook == "repair":
            fleet.chip_fails("a")
        fleet.start_job_with_data("a")
        refused = finished(fleet, command, inventory)
        assert (refused.states, len(fleet.jobs_on("a")), fleet.api.of("events")) == ({"a": "deferred"}, 1, {})
        assert "vision/job-a" in refused.said["a"]
        assert "ascend_allow_data_loss" in refused.said["a"]
        finished(fleet, command, inventory | {"ascend_allow_data_loss": True})
        assert fleet.jobs_on("a") == []

    in_cluster(story)


NOT_UNDERSTOOD = {
    "a later format": ("tasks", json.dumps({"format": 2, "purpose": "maintain"})),
    "a new purpose": ("cordoned", json.dumps({"format": 1, "purpose": "burn"})),
    "a new phase": ("burning", json.dumps({"format": 1, "purpose": "upgrade"})),
    "damage": ("driver", '{"format": 1, "purpo'),
}


@pytest.mark.parametrize("claim", NOT_UNDERSTOOD)
@pytest.mark.parametrize(
    "command",
    [
        Command("upgrade"),
        Command("maintain"),
        ABANDON,
        Command("repair", ("a",), RESET),
        Command("remove", ("a",)),
        Command("site"),
    ],
    ids=["upgrade", "maintain", "abandon", "repair", "remove", "site"],
)
def test_a_claim_that_is_not_understood_stops_every_playbook_on_that_node_alone(in_cluster, inventory, command, claim):
    def story(fleet):
        node, (label, annotation) = fleet.nodes["a"], NOT_UNDERSTOOD[claim]
        fleet.api.patch("nodes", "a", {"metadata": {"labels": {PHASE: label}, "annotations": {PHASE: annotation}}}, "")
        if command.playbook == "site":
            node.lose_driver()
        before = node.driver
        run = finished(fleet, command, inventory | {"ascend_upgrade_max_unavailable": "2", "npu_driver_version": OLD})
        assert "Update the collection" in run.said["a"]
        assert (node.driver, node.task_runs, fleet.member("a")["metadata"]["annotations"]) == (
            before,
            0,
            {PHASE: annotation},
        )
        assert "b" not in run.errors

    in_cluster(story, ("a", "b"))
