"""The user's tasks stop an inference server before a node's turn, and start it again afterwards."""

import json
from pathlib import Path

import pytest
from support.model.fleet import PHASE
from support.model.operator import fails_with
from support.model.play import with_service_tasks
from support.schedules import NEW, OLD, RESERVE, RESET

DONE = {"upgrade": "upgraded", "maintain": "maintained", "repair": "mended"}
FAILURE = {"ansible_failed_result": {"msg": "hunter2 was refused"}}
ABANDON = {"ascend_upgrade_abandon": True}
IN_SERVICE = ("", False)
each_playbook = pytest.mark.parametrize("playbook", DONE)


@pytest.fixture(params=[False, True], ids=["cluster", "standalone"])
def serving(request, tell):
    """Runs a story on nodes that each have the server. For `repair`, a has a chip that a reset cures."""

    def run(story, playbook="upgrade", names=("a",)):
        def prepared(fleet, operator):
            operator.inventory = with_service_tasks(operator.inventory) | RESET
            for name in names:
                fleet.start_service(name)
            if playbook == "repair":
                fleet.chip_fails("a")
            story(fleet, operator)

        tell(prepared, names, request.param)

    return run


def until(fleet, condition):
    while not condition():
        fleet.clock.sleep(0.01)


def service(fleet, name="a"):
    return fleet.nodes[name].service_tasks, fleet.serves(name), fleet.standing(name)[0]


@each_playbook
def test_the_server_is_stopped_for_the_work_and_serves_again(serving, playbook):
    def story(fleet, operator):
        assert operator.run(playbook, "a", ascend_before_tasks="", ascend_after_tasks="").states == {"a": "deferred"}
        assert operator.run(playbook, "a").states == {"a": DONE[playbook]}
        assert (service(fleet), fleet.standing("a")) == ((["before", "after"], True, ""), IN_SERVICE)
        assert "after_tasks" not in str(fleet.member("a"))

    serving(story, playbook)


@pytest.mark.parametrize("playbook", ["upgrade", "maintain"])
@pytest.mark.parametrize("limit", [1, 2])
def test_no_more_servers_are_down_than_the_limit_allows(serving, playbook, limit):
    def story(fleet, operator):
        run, most = operator.start(playbook, ascend_upgrade_max_unavailable=str(limit)), 0
        while run.process.is_alive:
            down = [name for name in fleet.nodes if not fleet.serves(name)]
            assert all(fleet.standing(name)[0] == playbook for name in down)
            most = max(most, len(down))
            fleet.clock.sleep(0.05)
        assert (set(run.states.values()), most) == ({DONE[playbook]}, limit)

    serving(story, names=("a", "b", "c"))


def test_a_node_that_needs_no_change_keeps_serving(serving):
    def story(fleet, operator):
        assert operator.run("upgrade", npu_driver_version=OLD).states == {"a": "current"}
        assert operator.run("repair", "a").states == {"a": "nothing to do"}
        assert service(fleet) == ([], True, "")

    serving(story)


def test_a_repair_that_is_not_allowed_stops_nothing(serving):
    def story(fleet, operator):
        assert operator.run("repair", "a", ascend_allow_reset=False).states == {"a": "deferred"}
        assert service(fleet)[:2] == ([], True)

    serving(story, "repair")


def test_it_serves_again_after_a_rollback_and_the_next_node_is_not_stopped(serving):
    def story(fleet, operator):
        fleet.nodes["a"].does_not_build = (NEW,)
        assert operator.run("upgrade").states == {"a": "rolled-back", "b": "deferred"}
        assert [service(fleet, name) for name in "ab"] == [(["before", "after"], True, ""), ([], True, "")]

    serving(story, names=("a", "b"))


@pytest.mark.parametrize("playbook", ["upgrade", "maintain"])
def test_it_serves_again_if_other_work_defers_the_node(serving, playbook):
    def story(fleet, operator):
        fleet.start_process("a")
        assert operator.run(playbook).states == {"a": "deferred", "b": DONE[playbook]}
        assert (service(fleet), fleet.nodes["a"].installs) == ((["before", "after"], True, ""), [])

    serving(story, names=("a", "b"))


def test_it_is_not_started_on_a_node_that_could_not_be_rolled_back_until_a_later_run_has_fixed_that(serving):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        fails_with(node, OLD, NEW)
        assert operator.run("upgrade").states == {"a": "failed"}
        assert service(fleet) == (["before"], False, "upgrade")
        del node.verify
        assert operator.run("upgrade").states == {"a": "upgraded"}
        assert service(fleet) == (["before", "before", "after"], True, "")

    serving(story)


@each_playbook
def test_after_a_kill_at_any_moment_the_next_run_leaves_it_serving(serving, playbook):
    for tenths in range(1, 100, 4):

        def story(fleet, operator, seconds=tenths / 10):
            killed = operator.start(playbook, "a")
            fleet.clock.sleep(seconds)
            fleet.clock.kill(killed.process)
            again = operator.run(playbook, "a")
            fleet.clock.sleep(5)
            assert again.states["a"] in (DONE[playbook], "current", "nothing to do"), again.said
            assert (fleet.serves("a"), fleet.standing("a")) == (True, IN_SERVICE), seconds

        serving(story, playbook)


def killed_with_the_server_down(fleet, operator, playbook):
    killed = operator.start(playbook, "a")
    until(fleet, lambda: not fleet.serves("a"))
    fleet.clock.kill(killed.process)


@each_playbook
def test_a_run_without_the_owed_after_tasks_does_not_give_the_node_back(serving, playbook):
    def story(fleet, operator):
        killed_with_the_server_down(fleet, operator, playbook)
        said = operator.run(playbook, "a", ascend_after_tasks="").said["a"]
        assert ("after.yml" in said, "ascend_after_tasks" in said) == (True, True)
        assert service(fleet) == (["before"], False, playbook)

    serving(story, playbook)


def test_giving_up_runs_the_after_tasks(serving):
    def story(fleet, operator):
        killed_with_the_server_down(fleet, operator, "upgrade")
        run = operator.run("upgrade", "a", **ABANDON)
        assert (run.states, "uncordon" in run.said["a"]) == ({"a": "abandoned"}, False)
        assert service(fleet) == (["before", "after"], True, "")

    serving(story)


def test_giving_up_without_the_after_tasks_says_that_they_have_not_run(serving):
    def story(fleet, operator):
        killed_with_the_server_down(fleet, operator, "upgrade")
        run = operator.run("upgrade", "a", ascend_after_tasks="", **ABANDON)
        assert (run.states, "after tasks have not run" in run.said["a"]) == ({"a": "abandoned"}, True)
        assert service(fleet) == (["before"], False, "")

    serving(story)


def test_the_after_tasks_wait_for_a_before_task_that_a_killed_run_has_left_running(serving):
    def story(fleet, operator):
        killed = operator.start("upgrade", before_seconds=100)
        until(fleet, lambda: fleet.nodes["a"].task)
        fleet.clock.kill(killed.process)
        operator.run("upgrade", npu_driver_version=OLD)
        fleet.clock.sleep(200)
        assert operator.run("upgrade", npu_driver_version=OLD).failed == []
        assert service(fleet)[1:] == (True, "")

    serving(story)


@pytest.mark.parametrize("playbook", ["upgrade", "maintain"])
def test_a_failed_before_task_changes_nothing_stops_the_rollout_and_is_followed_by_the_after_tasks(serving, playbook):
    def story(fleet, operator):
        run = operator.run(playbook, failing_file=operator.inventory["ascend_before_tasks"], **FAILURE)
        assert (run.states, "hunter2" in run.said["a"]) == ({"a": "failed", "b": "deferred"}, True)
        assert [service(fleet, name) for name in "ab"] == [(["before", "after"], True, ""), ([], True, "")]
        assert (fleet.nodes["a"].installs, fleet.nodes["a"].task_runs) == ([], 0)
        assert "hunter2" not in str(fleet.api.objects)

    serving(story, names=("a", "b"))


def test_a_failed_before_task_keeps_repair_from_resetting(serving):
    def story(fleet, operator):
        run = operator.run("repair", "a", failing_file=operator.inventory["ascend_before_tasks"], **FAILURE)
        assert (run.states, "hunter2" in run.said["a"], fleet.nodes["a"].resets) == ({"a": "deferred"}, True, 0)
        assert "hunter2" not in str([fleet.api.objects, fleet.nodes["a"].claim])

    serving(story, "repair")


@each_playbook
def test_a_failed_after_task_keeps_the_node_claimed_and_the_next_run_does_only_those_again(serving, playbook):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        run = operator.run(playbook, "a", failing_file=operator.inventory["ascend_after_tasks"], **FAILURE)
        assert run.states == {"a": "not mended" if playbook == "repair" else "failed"}
        assert ("hunter2" in run.said["a"], fleet.standing("a")[0]) == (True, playbook)
        assert "hunter2" not in str([fleet.api.objects, node.claim])
        assert operator.run(playbook, "a").states == {"a": DONE[playbook]}
        assert service(fleet) == (["before", "after", "after"], True, "")
        assert len(node.installs) + node.task_runs + node.resets == 1

    serving(story, playbook)


def test_a_failed_after_task_does_not_make_the_next_run_repeat_an_upgrade_that_was_rolled_back(serving):
    def story(fleet, operator):
        fleet.nodes["a"].does_not_build = (NEW,)
        operator.run("upgrade", failing_file=operator.inventory["ascend_after_tasks"], **FAILURE)
        assert (operator.run("upgrade").states, fleet.nodes["a"].installs) == ({"a": "rolled-back"}, [NEW, OLD])

    serving(story)


def test_a_server_that_a_reboot_has_started_is_stopped_again_for_the_rollback(serving):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        node.starts_service_at_boot = True
        fleet.chips_stick("a")
        fails_with(node, NEW)
        assert operator.run("upgrade").states == {"a": "rolled-back"}
        assert service(fleet) == (["before", "before", "after"], True, "")

    serving(story)


def test_a_node_whose_card_must_be_replaced_gets_no_after_tasks(tell):
    def story(fleet, operator):
        operator.inventory = with_service_tasks(operator.inventory) | RESET
        fleet.card_dies("a")
        assert operator.run("repair", "a").states == {"a": "not mended"}
        assert (service(fleet), fleet.closed("a")) == (([], False, ""), "quarantined")

    tell(story, is_standalone=True)


def test_reserving_runs_no_before_tasks(tell):
    def story(fleet, operator):
        operator.inventory = with_service_tasks(operator.inventory)
        fleet.start_gang("a", "b")
        run = operator.run("upgrade", ascend_upgrade_max_unavailable="2", **RESERVE)
        assert (set(run.states.values()), [node.service_tasks for node in fleet.nodes.values()]) == (
            {"reserved"},
            [[], []],
        )

    tell(story, ("a", "b"))


def test_the_claim_has_only_the_name_of_the_file(serving):
    def story(fleet, operator):
        killed_with_the_server_down(fleet, operator, "upgrade")
        assert json.loads(fleet.member("a")["metadata"]["annotations"][PHASE])["after_tasks"] == "after.yml"

    serving(story)


@pytest.mark.parametrize("variable", ["ascend_before_tasks", "ascend_after_tasks"])
@pytest.mark.parametrize("text", [None, "# later\n", "- meta: end_host\n"])
def test_a_file_that_cannot_be_used_is_refused_before_any_node_is_claimed(serving, variable, text):
    def story(fleet, operator):
        path = Path(operator.inventory[variable])
        path.unlink() if text is None else path.write_text(text)
        assert variable in operator.run("upgrade").errors["a"]
        assert service(fleet) == ([], True, "")

    serving(story)


def test_the_driver_is_not_replaced_while_a_process_of_the_before_tasks_runs_on(serving):
    def story(fleet, operator):
        node, run = fleet.nodes["a"], operator.start("upgrade")
        until(fleet, lambda: node.task)
        node.task = fleet.clock.spawn(lambda: fleet.clock.sleep(60))
        node.task.digest = "before"
        until(fleet, lambda: node.installs)
        assert not node.task.is_alive
        fleet.clock.join(run.process)
        assert (run.states, fleet.serves("a")) == ({"a": "upgraded"}, True)

    serving(story)


def test_a_failed_after_task_on_the_last_node_does_not_make_maintain_start_over(tell):
    def story(fleet, operator):
        operator.inventory = with_service_tasks(operator.inventory)
        run = operator.start("maintain")
        until(fleet, lambda: fleet.nodes["b"].task_runs)
        fleet.clock.sleep(0.5)
        run.variables.update(failing_file=operator.inventory["ascend_after_tasks"], **FAILURE)
        fleet.clock.join(run.process)
        assert run.states == {"a": "maintained", "b": "failed"}
        assert operator.run("maintain").states == {"a": "current", "b": "maintained"}

    tell(story, ("a", "b"))


def test_a_node_that_was_quarantined_by_hand_gets_no_after_tasks(serving):
    def story(fleet, operator):
        operator.run("quarantine", "a", ascend_reason="a fan")
        run = operator.run("upgrade", ascend_upgrade_quarantined=True)
        assert (run.states, "after tasks have not run" in run.said["a"]) == ({"a": "upgraded"}, True)
        assert (service(fleet), fleet.closed("a")) == ((["before"], False, ""), "quarantined")

    serving(story)


@pytest.mark.no_cover
def test_a_large_batch_that_has_room_for_one_node_leaves_none_out(tell):
    due, cordoned = [f"n{number}" for number in range(24)], [f"c{number}" for number in range(22)]

    def story(fleet, operator):
        operator.inventory = with_service_tasks(operator.inventory) | {"ascend_before_tasks": ""}
        for name in cordoned:
            fleet.cordon(name)
        assert operator.run("upgrade", *due, ascend_upgrade_max_unavailable="23").failed == []

    tell(story, (*due, *cordoned))
