"""`accept` opens no node on tests that were not made, and loses no failure when it is killed."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import Problem
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi_counters import Hccs
from support.inspections import but

BURN_IN = {"ascend_accept_level": "burn-in", "ascend_accept_burn_in_minutes": 2}
OWN = {"name": "model", "image": "model:1", "command": "train", "figure": r"step: (\S+) ms", "lower_is_better": True}
AT_THE_START = 2


def make_new(fleet, operator, *names):
    for name in names:
        fleet.delete_node(name)
    operator.run("site", ascend_accept_required=True)


def change_inspection(node, change, only=None):
    sound, calls = node.inspect_chips, []

    def inspect_chips(timeout):
        calls.append(timeout)
        return change(sound(timeout)) if only in (None, len(calls)) else sound(timeout)

    node.inspect_chips = inspect_chips


def kill_under_load(fleet, operator, later=500):
    killed = operator.start("accept", "a", **BURN_IN)
    fleet.clock.sleep(30)
    fleet.clock.kill(killed.process)
    fleet.clock.sleep(later)


def loads(node):
    return sum(plan.tests[-1].test == "load" for _time, plan in node.test_starts)


def with_alarm(seen):
    first, second = seen.conditions
    return but(seen, conditions=[first, but(second, chip=but(second.chip, health="Alarm"))])


PASSING_TROUBLES = {
    "no answer": lambda seen: but(seen, conditions=[], models={}, problem=Problem("npu-smi gives no answer.")),
    "an alarm": with_alarm,
    "a missing chip": lambda seen: but(seen, conditions=seen.conditions[:1]),
    "an unread model": lambda seen: but(seen, models=seen.models | {"1:0": ""}),
}


@pytest.mark.parametrize("trouble", PASSING_TROUBLES)
def test_a_trouble_that_keeps_a_chip_from_its_tests_and_then_passes_opens_no_node(tell, trouble):
    def story(fleet, operator):
        make_new(fleet, operator, "a")
        fleet.nodes["a"].speeds = {1: 0.5}
        change_inspection(fleet.nodes["a"], PASSING_TROUBLES[trouble], AT_THE_START)
        assert (operator.run("accept", **BURN_IN).states["a"], fleet.closed("a")) == ("unknown", "new")

    tell(story)


def test_nor_does_the_users_test_run_then(tell):
    def story(fleet, operator):
        change_inspection(fleet.nodes["a"], PASSING_TROUBLES["no answer"], AT_THE_START)
        assert operator.run("accept", "a", ascend_accept_tests=[OWN]).states == {"a": "unknown"}

    tell(story, is_standalone=True)


def test_hccs_that_is_not_ok_and_has_no_lane_at_all_is_unknown(tell):
    def without_lanes(seen):
        return but(seen, conditions=[but(entry, hccs=Hccs(False, [0] * 7, 0)) for entry in seen.conditions])

    def story(fleet, operator):
        change_inspection(fleet.nodes["a"], without_lanes)
        assert operator.run("accept", "a").states == {"a": "unknown"}
        assert operator.run("accept", "a", ascend_accept_skip=["hccs"]).states == {"a": "accepted"}

    tell(story)


def test_slow_new_nodes_are_not_opened_before_the_runs_other_figures_are_in(tell):
    def story(fleet, operator):
        make_new(fleet, operator, "a", "b")
        fleet.nodes["a"].speeds = fleet.nodes["b"].speeds = {0: 0.85, 1: 0.85}
        run = operator.start("accept")
        while run.process.is_alive:
            assert all(map(fleet.closed, "ab"))
            fleet.clock.sleep(0.2)
        assert [name for name, state in run.states.items() if state == "rejected"] == ["a", "b"]

    tell(story, tuple("abcde"))


@pytest.mark.parametrize("damage", ["npu-smi hangs", "devices.nodes", "driver.loaded"])
def test_a_node_that_breaks_under_our_load_does_not_go_back_into_service(tell, damage):
    def story(fleet, operator):
        node, sound = fleet.nodes["a"], fleet.nodes["a"].verify
        run = operator.start("accept", "a", **BURN_IN)
        fleet.clock.sleep(30)
        if damage == "npu-smi hangs":
            fleet.smi_hangs("a")
        else:
            node.verify = lambda expected: but(sound(expected), checks=[Check(damage, FAIL, "It is broken.")])
        fleet.clock.join(run.process)
        assert (run.states, fleet.closed("a")) == ({"a": "rejected"}, "quarantined")

    tell(story)


def test_a_kill_while_a_figure_is_measured_again_loses_nothing_of_the_burn_in(tell):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        node.errors_under_load, node.speeds = {1: 1}, {0: [0.8, 1, 1, 1]}
        killed = operator.start("accept", "a", **BURN_IN, ascend_accept_floors={"compute": 300})
        while len(node.test_starts) < 2:
            fleet.clock.sleep(0.5)
        fleet.clock.kill(killed.process)
        assert (operator.run("accept", "a", **BURN_IN).states, loads(node)) == ({"a": "rejected"}, 1)

    tell(story)


@pytest.mark.parametrize("level", ["inspect", "measure"])
@pytest.mark.parametrize("is_standalone", [False, True])
def test_a_killed_burn_in_is_finished_as_one_whatever_the_next_runs_level(tell, level, is_standalone):
    def story(fleet, operator):
        fleet.nodes["a"].errors_under_load = {1: 1}
        kill_under_load(fleet, operator)
        run = operator.run("accept", "a", ascend_accept_level=level)
        assert (run.states, run.result["nodes"]["a"]["level"]) == ({"a": "rejected"}, "burn-in")

    tell(story, is_standalone=is_standalone)


def test_tests_from_before_a_quarantine_do_not_end_it(tell):
    def story(fleet, operator):
        kill_under_load(fleet, operator)
        operator.run("quarantine", "a", ascend_reason="smoke")
        fleet.nodes["a"].speeds = {0: 0.5}
        run = operator.run("accept", "a", **BURN_IN, ascend_accept_floors={"compute": 300})
        assert (run.states, fleet.closed("a")) == ({"a": "rejected"}, "quarantined")

    tell(story)


def test_a_figure_that_stands_out_only_after_the_others_were_measured_again_rejects_nothing(tell):
    def story(fleet, operator):
        fleet.nodes["a"].speeds, fleet.nodes["b"].speeds = {0: [0.8, 1], 1: [0.8, 1]}, {0: [0.93, 1]}
        assert operator.run("accept", ascend_upgrade_max_unavailable=2).states == {"a": "accepted", "b": "unknown"}

    tell(story)


def test_a_chip_that_is_known_to_be_unfit_is_not_stressed(tell):
    def story(fleet, operator):
        fleet.nodes["a"].isolated_pages = {0: 64}
        assert (operator.run("accept", "a", **BURN_IN).states, loads(fleet.nodes["a"])) == ({"a": "rejected"}, 0)

    tell(story)
