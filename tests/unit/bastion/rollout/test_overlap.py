"""With one fork, the long steps of several nodes still run at the same time. The clock is the model's."""

import pytest
from support.inspections import but
from support.model.play import with_service_tasks
from support.schedules import NEW, OLD

NODES = ("a", "b", "c", "d")
LONG = 600
ONE_FORK = {"ansible_forks": 1}


def long_steps_in(fleet, work):
    """How many long steps, one after another, the work takes."""
    before = fleet.clock.now
    work()
    return int((fleet.clock.now - before) / LONG)


def with_slow_builds(fleet):
    for node in fleet.nodes.values():
        node.install_seconds = LONG


@pytest.mark.parametrize("is_standalone", [False, True], ids=["cluster", "standalone"])
def test_the_builds_of_a_first_site_overlap(tell, is_standalone):
    def story(fleet, operator):
        with_slow_builds(fleet)
        for node in fleet.nodes.values():
            node.lose_driver()
        assert long_steps_in(fleet, lambda: operator.run("site", **ONE_FORK)) == 1
        assert [(node.installs, node.driver.loaded) for node in fleet.nodes.values()] == [([NEW], True)] * 4

    tell(story, NODES, is_standalone)


def test_a_build_that_fails_in_site_fails_its_own_node(tell):
    def story(fleet, operator):
        for node in fleet.nodes.values():
            node.lose_driver()
        fleet.nodes["b"].does_not_build = (NEW,)
        assert list(operator.run("site", **ONE_FORK).errors) == ["b"]

    tell(story, NODES)


BATCH_OF_THREE = ONE_FORK | {"ascend_upgrade_max_unavailable": "3"}


@pytest.mark.parametrize("is_standalone", [False, True], ids=["cluster", "standalone"])
def test_the_builds_and_the_reboots_of_a_batch_overlap_after_its_canary(tell, is_standalone):
    def story(fleet, operator):
        with_slow_builds(fleet)
        for name, node in fleet.nodes.items():
            node.boot_seconds = LONG
            fleet.chips_stick(name)
        run = operator.start("upgrade", **BATCH_OF_THREE)
        assert long_steps_in(fleet, lambda: fleet.clock.join(run.process)) == 4
        assert set(run.states.values()) == {"upgraded"}
        assert [(node.installs, node.boots) for node in fleet.nodes.values()] == [([NEW], 2)] * 4
        assert [fleet.standing(name) for name in NODES] == [("", False)] * 4

    tell(story, NODES, is_standalone)


def test_the_reboots_of_maintain_overlap(tell):
    def story(fleet, operator):
        for node in fleet.nodes.values():
            node.boot_seconds = LONG
        run = operator.start("maintain", ascend_maintain_reboot=True, **BATCH_OF_THREE)
        assert long_steps_in(fleet, lambda: fleet.clock.join(run.process)) == 2
        assert set(run.states.values()) == {"maintained"}
        assert [(node.task_runs, node.boots) for node in fleet.nodes.values()] == [(1, 2)] * 4

    tell(story, NODES)


def test_a_build_that_fails_while_its_task_has_ended_is_rolled_back(tell):
    def story(fleet, operator):
        fleet.nodes["c"].does_not_build = (NEW,)
        run = operator.run("upgrade", **BATCH_OF_THREE)
        assert run.states == dict.fromkeys("abd", "upgraded") | {"c": "rolled-back"}
        assert fleet.nodes["c"].installs == [NEW, OLD]

    tell(story, NODES)


def test_a_driver_that_does_not_survive_its_reboot_is_rolled_back_and_not_built_again(tell):
    def story(fleet, operator):
        node = fleet.nodes["c"]
        fleet.chips_stick("c")
        run = operator.start("upgrade", **BATCH_OF_THREE)
        while node.is_up:
            fleet.clock.sleep(0.1)
        node.driver = but(node.driver, complete=False)
        fleet.clock.join(run.process)
        assert (run.states["c"], node.installs) == ("rolled-back", [NEW, OLD])

    tell(story, NODES)


def test_a_build_that_a_power_cut_ends_is_done_again(tell):
    def story(fleet, operator):
        with_slow_builds(fleet)
        run = operator.start("upgrade", **BATCH_OF_THREE)
        while not fleet.nodes["d"].installs:
            fleet.clock.sleep(1)
        fleet.power_cut("c")
        fleet.clock.join(run.process)
        assert (set(run.states.values()), fleet.nodes["c"].installs) == ({"upgraded"}, [NEW, NEW])

    tell(story, NODES)


def test_a_reboot_that_is_not_allowed_leaves_the_node_in_the_phase_that_says_so(tell):
    def story(fleet, operator):
        fleet.chips_stick("c")
        run = operator.run("upgrade", ascend_allow_reboot=False, **BATCH_OF_THREE)
        assert (run.states["c"], operator.phase("c"), fleet.nodes["c"].boots) == ("failed", "reboot-needed", 1)

    tell(story, NODES)


@pytest.mark.parametrize("is_standalone", [False, True], ids=["cluster", "standalone"])
def test_a_paused_node_is_not_taken_by_another_run_and_a_killed_run_is_resumed(tell, is_standalone):
    def story(fleet, operator):
        with_slow_builds(fleet)
        killed = operator.start("upgrade", **BATCH_OF_THREE)
        while not fleet.nodes["d"].installs:
            fleet.clock.sleep(1)
        other = operator.start("upgrade", "d", bastion="second", **BATCH_OF_THREE)
        fleet.clock.sleep(LONG / 2)
        assert fleet.takers["d"] is killed
        fleet.clock.kill(killed.process)
        fleet.clock.join(other.process)
        assert other.states == {"d": "upgraded"}
        assert operator.run("upgrade", **BATCH_OF_THREE).failed == []
        assert [node.installs for node in fleet.nodes.values()] == [[NEW]] * 4

    tell(story, NODES, is_standalone)


def test_a_batch_with_too_little_room_keeps_to_the_limit_and_leaves_no_node_out(tell):
    def story(fleet, operator):
        for name in "ef":
            fleet.cordon(name)
        assert operator.run("upgrade", *NODES, **BATCH_OF_THREE).states == dict.fromkeys(NODES, "upgraded")

    tell(story, (*NODES, "e", "f"))


def test_a_node_that_has_fallen_idle_does_not_stay_out_of_service_while_another_job_is_waited_for(tell):
    def story(fleet, operator):
        for name in "bc":
            fleet.start_container(name)
        run = operator.start("upgrade", "a", "b", "c", ascend_upgrade_wait=LONG, **BATCH_OF_THREE)
        while not operator.phase("b"):
            fleet.clock.sleep(1)
        fleet.end_job("b")
        fleet.clock.sleep(LONG / 2)
        assert (operator.phase("b"), run.process.is_alive) == ("done", True)

    tell(story, NODES)


def bare_and_slow_to_boot(fleet):
    for name, node in fleet.nodes.items():
        node.lose_driver()
        node.boot_seconds = LONG
        fleet.chips_stick(name)


@pytest.mark.parametrize("is_standalone", [False, True], ids=["cluster", "standalone"])
@pytest.mark.parametrize(("batch", "steps"), [(1, 4), (2, 2), (3, 2), (4, 1)])
def test_site_reboots_as_many_at_once_as_its_batch_allows_and_no_more(tell, batch, steps, is_standalone):
    def story(fleet, operator):
        bare_and_slow_to_boot(fleet)
        run, most = operator.start("site", npu_driver_reboot_batch=batch, **ONE_FORK), 0
        while run.process.is_alive:
            fleet.clock.sleep(1)
            most = max(most, sum(bool(fleet.standing(name)[0]) for name in NODES))
        assert (int(fleet.clock.now / LONG), most, run.errors) == (steps, batch, {})
        assert [(fleet.nodes[name].boots, fleet.standing(name)) for name in NODES] == [(2, ("", False))] * 4

    tell(story, NODES, is_standalone)


def test_after_a_node_has_not_come_back_site_finishes_the_reboots_under_way_and_begins_no_more(tell):
    def story(fleet, operator):
        bare_and_slow_to_boot(fleet)
        fleet.nodes["a"].boot_seconds = 4 * LONG
        run = operator.run("site", npu_driver_reboot_batch=2, **ONE_FORK)
        assert list(run.errors) == ["a"]
        assert [fleet.nodes[name].boots for name in "bcd"] == [2, 1, 1]
        assert [fleet.standing(name)[1] for name in NODES] == [True, False, False, False]

    tell(story, NODES)


@pytest.mark.parametrize("playbook", ["site", "upgrade"])
def test_control_plane_nodes_still_reboot_singly(tell, playbook):
    def story(fleet, operator):
        for name, node in fleet.nodes.items():
            fleet.api.patch("nodes", name, {"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}}, "")
            fleet.chips_stick(name)
            if playbook == "site":
                node.lose_driver()
        run = operator.start(playbook, npu_driver_reboot_batch=4, **BATCH_OF_THREE)
        while run.process.is_alive:
            fleet.clock.sleep(0.5)
            assert sum(not node.is_up for node in fleet.nodes.values()) <= 1
        assert [node.boots for node in fleet.nodes.values()] == [2] * 4

    tell(story, NODES)


def test_a_host_with_no_cluster_that_is_down_when_its_round_begins_is_waited_for(tell):
    def story(fleet, operator):
        for node in fleet.nodes.values():
            node.install_seconds, node.boot_seconds = 100, 60
        run = operator.start("upgrade", **BATCH_OF_THREE)
        while not fleet.nodes["d"].installs:
            fleet.clock.sleep(0.1)
        fleet.clock.sleep(70)
        fleet.power_cut("c")
        fleet.clock.join(run.process)
        assert set(run.states.values()) == {"upgraded"}

    tell(story, NODES, is_standalone=True)


def test_an_idle_node_does_not_wait_for_one_that_its_before_tasks_have_not_freed(tell):
    def story(fleet, operator):
        operator.inventory = with_service_tasks(operator.inventory) | {"ascend_after_tasks": ""}
        for name in "bc":
            fleet.start_container(name)
        run = operator.start("upgrade", "a", "b", "c", ascend_upgrade_wait=LONG, **BATCH_OF_THREE)
        while not fleet.nodes["c"].service_tasks:
            fleet.clock.sleep(1)
        fleet.end_job("b")
        fleet.clock.sleep(LONG / 2)
        assert (operator.phase("b"), run.process.is_alive) == ("done", True)

    tell(story, NODES)
