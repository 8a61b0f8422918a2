"""With ascend_maintain_upgrade, a kernel, a driver and a firmware take one drain and one reboot."""

import pytest
from support import package_files
from support.inspections import KERNEL, NEW_KERNEL, but
from support.model.operator import Operator, fails_with
from support.model.play import inventory_in, on_model, with_service_tasks
from support.schedules import EVICT, NEW, OLD, ONE_OUTAGE

FIRMWARE = "7.7.0.1"


@pytest.fixture(params=[False, True], ids=["cluster", "standalone"])
def tell(request, monkeypatch, tmp_path):
    """The old driver does not build for the new kernel. The job's own reboot is the only one that is allowed."""
    inventory = inventory_in(tmp_path) | ONE_OUTAGE | {"ascend_allow_reboot": False}
    package_files.fill(tmp_path / "packages", [package_files.firmware(FIRMWARE)])

    def run(story, names=("a",)):
        def prepared(fleet):
            for node in fleet.nodes.values():
                node.too_old_for_new_kernel = (OLD,)
            story(fleet, Operator(fleet, inventory))

        on_model(names, monkeypatch, prepared, request.param)

    return run


def has(node):
    return node.kernel, node.driver.version, node.driver.loaded, node.boots - 1


def test_the_old_driver_alone_cannot_follow_the_kernel(tell):
    def story(fleet, operator):
        assert operator.run("maintain", ascend_maintain_upgrade=False).states == {"a": "failed"}
        assert has(fleet.nodes["a"]) == (KERNEL, OLD, True, 0)
        # That node is no dead end: the same job with its upgrade finishes it.
        assert operator.run("maintain").states == {"a": "maintained"}
        assert has(fleet.nodes["a"]) == (NEW_KERNEL, NEW, True, 1)

    tell(story)


@pytest.mark.parametrize("forks", [1, 5])
def test_kernel_driver_and_firmware_take_one_claim_one_install_and_one_reboot(tell, forks):
    def story(fleet, operator):
        wanted = {
            "npu_driver_firmware_version": FIRMWARE,
            "ascend_upgrade_max_unavailable": "2",
            "ansible_forks": forks,
        }
        run, outages, was_out = operator.start("maintain", **wanted), 0, False
        while run.process.is_alive:
            fleet.clock.sleep(0.02)
            is_out = bool(fleet.standing("c")[0])
            outages, was_out = outages + (is_out and not was_out), is_out
        assert (set(run.states.values()), outages) == ({"maintained"}, 1)
        for node in fleet.nodes.values():
            assert (has(node), node.driver.firmware) == ((NEW_KERNEL, NEW, True, 1), FIRMWARE)
            assert (node.installs, node.task_runs, node.due, len(node.kept)) == ([NEW], 1, None, 1)

    tell(story, ("a", "b", "c"))


def test_the_plan_names_the_versions_and_the_job(tell):
    def story(fleet, operator):
        change = operator.run("maintain").planned["nodes"]["a"]["change"]
        assert [word for word in (OLD, NEW, "tasks.yml", "reboot") if word not in change] == []

    tell(story)


def test_a_driver_that_does_not_install_is_rolled_back_before_any_task_runs(tell):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        node.does_not_build = (NEW,)
        assert operator.run("maintain").states == {"a": "rolled-back", "b": "deferred"}
        assert (has(node), node.task_runs, fleet.standing("a")) == ((KERNEL, OLD, True, 0), 0, ("", False))
        node.does_not_build = ()
        assert set(operator.run("maintain").states.values()) == {"maintained"}

    tell(story, ("a", "b"))


def test_once_the_tasks_have_begun_nothing_is_rolled_back_also_by_a_later_run(tell):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        fails_with(node, NEW)
        for changed in ({}, {}, {"ascend_maintain_reboot": False}):
            assert operator.run("maintain", **changed).states == {"a": "failed"}
            assert (node.installs, fleet.standing("a")[0]) == ([NEW], "maintain")

    tell(story)


def test_after_a_kill_at_any_moment_the_next_run_finishes_with_one_reboot_in_all(tell):
    for tenths in range(5, 130, 5):

        def story(fleet, operator, seconds=tenths / 10):
            killed = operator.start("maintain")
            fleet.clock.sleep(seconds)
            if killed.process.is_alive and fleet.standing("a")[0]:
                fleet.clock.kill(killed.process)
                fleet.clock.sleep(3)
                assert operator.run("maintain").states == {"a": "maintained"}, seconds
            fleet.clock.join(killed.process)
            assert (has(fleet.nodes["a"]), fleet.standing("a")) == ((NEW_KERNEL, NEW, True, 1), ("", False)), seconds

        tell(story)


def test_a_missing_package_blocks_the_node_before_it_is_drained(tell):
    def story(fleet, operator):
        fleet.start_job("a")
        assert operator.run("maintain", npu_driver_version="26.0.0", **EVICT).states == {"a": "blocked"}
        assert (len(fleet.nodes["a"].jobs()), fleet.nodes["a"].task_runs) == (1, 0)

    tell(story)


@pytest.mark.parametrize("tell", [False], indirect=True, ids=["cluster"])
def test_a_node_that_an_unfinished_rollout_has_done_is_due_again_for_another_version(tell):
    def story(fleet, operator):
        fleet.start_process("b")
        same_kernel = {"task_leaves": ""}
        assert operator.run("maintain", **same_kernel).states == {"a": "maintained", "b": "deferred"}
        assert fleet.nodes["b"].due.driver == NEW
        assert operator.run("maintain", **same_kernel).states["a"] == "current"
        assert operator.run("maintain", npu_driver_version=OLD, **same_kernel).states["a"] == "maintained"

    tell(story, ("a", "b"))


def test_with_no_job_it_only_changes_the_versions(tell):
    def story(fleet, operator):
        no_job = {"ascend_maintain_tasks": "", "ascend_maintain_reboot": False}
        assert [operator.run("maintain", **no_job).states["a"] for _ in range(2)] == ["maintained", "current"]
        assert has(fleet.nodes["a"]) == (KERNEL, NEW, True, 0)

    tell(story)


def test_a_driver_that_does_not_survive_the_reboot_is_not_installed_in_every_round(tell):
    def story(fleet, operator):
        node, operator.inventory = fleet.nodes["a"], with_service_tasks(operator.inventory)
        fleet.chips_stick("a")
        run = operator.start("maintain", task_leaves="")
        while run.process.is_alive and node.boots < 6:
            fleet.clock.sleep(0.1)
            if not node.is_up:
                node.driver = but(node.driver, complete=False)
        fleet.clock.kill(run.process)
        assert (run.states, node.installs, node.boots) == ({"a": "failed"}, [NEW], 2)

    tell(story)


def test_a_run_that_adds_the_upgrade_to_a_job_that_was_killed_before_any_change_can_roll_back(tell):
    def story(fleet, operator):
        operator.kill_in("cordoned", operator.start("maintain", ascend_maintain_upgrade=False))
        fleet.nodes["a"].does_not_build = (NEW,)
        assert (operator.run("maintain").states, fleet.nodes["a"].installs) == ({"a": "rolled-back"}, [NEW, OLD])

    tell(story)


def test_with_no_job_a_node_that_fails_its_checks_is_rolled_back(tell):
    def story(fleet, operator):
        fails_with(fleet.nodes["a"], NEW)
        run = operator.run("maintain", ascend_maintain_tasks="", ascend_maintain_reboot=False)
        assert (run.states, fleet.nodes["a"].installs) == ({"a": "rolled-back"}, [NEW, OLD])

    tell(story)


def test_a_run_that_forgets_the_upgrade_is_given_the_command_that_finishes_it(tell):
    def story(fleet, operator):
        no_job = {"ascend_maintain_tasks": "", "ascend_maintain_reboot": False}
        operator.kill_in("driver", operator.start("maintain", **no_job))
        said = operator.run("maintain", ascend_maintain_upgrade=False, **no_job).said["a"]
        assert ("-e ascend_maintain_upgrade=true`" in said, fleet.standing("a")[0]) == (True, "maintain")

    tell(story)
