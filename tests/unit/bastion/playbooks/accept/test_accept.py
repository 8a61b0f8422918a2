"""What `accept` does with nodes, on the model of a fleet."""

import json
from pathlib import Path

import pytest
from support.schedules import NEW, RESET

IN_SERVICE, CLOSED = ("", False), ("", True)
REQUIRED, BOTH = {"ascend_accept_required": True}, {"ascend_upgrade_max_unavailable": 2}
BURN_IN = {"ascend_accept_level": "burn-in", "ascend_accept_burn_in_minutes": 2}
FOUR = ("a", "b", "c", "d")


def named(run, key="findings"):
    """The model has no probe, of which every node warns."""
    return [
        (entry["node"], entry["physical_id"], entry["test"]) for entry in run.result[key] if entry["test"] != "probe"
    ]


def make_new(fleet, operator, *names):
    for name in names:
        fleet.delete_node(name)
    operator.run("site", **REQUIRED)


def test_new_nodes_are_tested_at_once_with_one_fork_and_no_place_in_the_limit_and_are_opened(tell):
    def story(fleet, operator):
        make_new(fleet, operator, *FOUR)
        for node in fleet.nodes.values():
            node.test_seconds = 100
        run = operator.run("accept", ansible_forks=1)
        starts = [node.test_starts[0][0] for node in fleet.nodes.values()]
        assert (set(run.states.values()), run.failed, max(starts) - min(starts) < 100) == ({"accepted"}, [], True)
        assert {(fleet.closed(name), fleet.standing(name)) for name in FOUR} == {("", IN_SERVICE)}

    tell(story, FOUR)


@pytest.mark.parametrize("is_standalone", [False, True])
def test_nodes_in_service_go_within_the_limit_and_a_busy_one_is_not_touched(tell, is_standalone):
    def story(fleet, operator):
        fleet.start_job("b")
        run = operator.run("accept")
        assert (run.states, run.failed) == ({"a": "accepted", "b": "deferred", "c": "accepted", "d": "accepted"}, ["b"])
        starts = [fleet.nodes[name].test_starts[0][0] for name in "acd"]
        assert (starts[0] + 4 < starts[1] < starts[2] - 4, fleet.nodes["b"].test_starts) == (True, [])

    tell(story, FOUR, is_standalone)


@pytest.mark.parametrize("is_standalone", [False, True])
def test_a_slow_chip_is_measured_again_and_named_and_its_node_is_quarantined(tell, is_standalone):
    def story(fleet, operator):
        fleet.nodes["b"].speeds = {1: 0.9}
        run = operator.run("accept", **BOTH)
        assert (run.states, named(run)) == ({"a": "accepted", "b": "rejected"}, [("b", 1, "compute")])
        (finding,) = run.result["findings"]
        assert (finding["serial"], round(finding["figure"] / finding["median"], 1)) == ("b1", 0.9)
        assert [len(plan.tests) for _time, plan in fleet.nodes["b"].test_starts] == [16, 1]
        assert (fleet.closed("b"), fleet.standing("b")[0]) == ("quarantined", "")
        fleet.nodes["b"].speeds = {}
        assert (operator.run("accept", "b").states, fleet.service("b")) == ({"b": "accepted"}, {})

    tell(story, is_standalone=is_standalone)


def test_the_history_has_each_verdict_before_what_it_has_caused(tell):
    def story(fleet, operator):
        for speeds in ({1: 0.9}, {}):
            fleet.nodes["b"].speeds = speeds
            operator.run("accept", **BOTH)
        log = json.loads(Path(operator.inventory["ascend_report_dir"], "events.json").read_text())
        return [event["kind"] for event in log["events"] if event["node"] == "b"]

    assert tell(story) == ["first seen", "rejected", "quarantined", "accepted", "opened"]


@pytest.mark.parametrize(("second", "state"), [(1, "accepted"), (None, "unknown")])
def test_one_low_figure_rejects_nothing(tell, second, state):
    def story(fleet, operator):
        fleet.nodes["b"].speeds = {1: [0.5, second]}
        run = operator.run("accept", **BOTH)
        assert (run.states["b"], named(run), fleet.closed("b")) == (state, [], "")

    tell(story)


def test_stored_figures_are_the_peers_of_a_node_that_is_slow_as_a_whole(tell):
    def story(fleet, operator):
        operator.run("accept", "a", "b")
        fleet.nodes["c"].speeds = {0: 0.9, 1: 0.9}
        assert named(operator.run("accept", "c")) == [("c", 0, "compute"), ("c", 1, "compute")]

    tell(story, ("a", "b", "c"))


def test_a_slow_node_that_was_tested_first_is_tested_again_when_its_peers_are_known(tell):
    def story(fleet, operator):
        fleet.nodes["a"].speeds = {0: 0.9, 1: 0.9}
        assert operator.run("accept").states == {"a": "rejected", "b": "accepted", "c": "accepted"}

    tell(story, ("a", "b", "c"))


def test_too_few_peers_are_said_and_a_floor_still_holds(tell):
    def story(fleet, operator):
        run = operator.run("accept")
        assert (run.states, ("a", None, "compute") in named(run, "node_warnings")) == ({"a": "accepted"}, True)
        assert named(operator.run("accept", ascend_accept_floors={"compute": 400})) == [
            ("a", 0, "compute"),
            ("a", 1, "compute"),
        ]

    tell(story, ("a",))


def test_a_chip_that_has_become_slower_is_noticed_by_its_serial_number_also_in_another_node(tell):
    def story(fleet, operator):
        a, b = fleet.nodes.values()
        a.speeds = {1: 1.04}
        operator.run("accept", **BOTH)
        a.serials[1], b.serials[0], a.speeds, b.speeds = b.serials[0], a.serials[1], {}, {0: 0.97}
        run = operator.run("accept", **BOTH)
        assert (set(run.states.values()), named(run, "node_warnings")) == ({"accepted"}, [("b", 0, "compute")])

    tell(story)


def test_cards_that_all_give_one_serial_number_are_still_told_apart(tell):
    def story(fleet, operator):
        for node in fleet.nodes.values():
            node.serials = {0: "0", 1: "0"} if node.name == "a" else {0: "x", 1: "y"}
        fleet.nodes["b"].speeds, fleet.nodes["a"].speeds = {1: 0.9}, {0: 0.9}
        run = operator.run("accept", ascend_upgrade_max_unavailable=3)
        assert named(run) == [("a", 0, "compute"), ("b", 1, "compute")]

    tell(story, ("a", "b", "c"))


def test_a_wrong_pass_mark_closes_no_more_nodes_in_service_than_the_limit(tell):
    def story(fleet, operator):
        make_new(fleet, operator, "d")
        run = operator.run("accept", ascend_accept_floors={"compute": 999})
        assert (set(run.states.values()), run.failed) == ({"rejected"}, list(FOUR))
        assert [fleet.closed(name) for name in FOUR] == ["quarantined", "", "", "quarantined"]

    tell(story, FOUR)


@pytest.mark.parametrize("trouble", ["dmi_error", "why_no_dmi"])
def test_what_could_not_be_measured_opens_no_node_and_closes_none(tell, trouble):
    def story(fleet, operator):
        make_new(fleet, operator, "a")
        for node in fleet.nodes.values():
            setattr(node, trouble, "It does not work.")
        run = operator.run("accept")
        assert (run.states, named(run), run.failed) == ({"a": "unknown", "b": "unknown"}, [], ["a", "b"])
        assert (fleet.closed("a"), fleet.standing("a"), fleet.standing("b")) == ("new", CLOSED, IN_SERVICE)
        assert operator.run("accept", "a", ascend_accept_level="inspect").states == {"a": "accepted"}

    tell(story)


def test_a_low_figure_beside_the_exporter_is_unknown(tell):
    def story(fleet, operator):
        fleet.nodes["b"].speeds, fleet.nodes["b"].has_exporter = {1: 0.9}, True
        assert operator.run("accept", **BOTH).states == {"a": "accepted", "b": "unknown"}

    tell(story)


@pytest.mark.parametrize("mishap", ["switch_off", "smi_hangs"])
def test_a_node_that_cannot_be_read_is_unknown(tell, mishap):
    def story(fleet, operator):
        getattr(fleet, mishap)("a")
        assert operator.run("accept", **BOTH).states == {"a": "unknown", "b": "accepted"}

    tell(story)


def test_a_node_that_restarts_under_load_is_not_accepted(tell):
    def story(fleet, operator):
        make_new(fleet, operator, "a")
        run = operator.start("accept", "a", **BURN_IN)
        fleet.clock.sleep(30)
        fleet.power_cut("a")
        fleet.clock.join(run.process)
        assert (run.states, fleet.closed("a"), fleet.standing("a")) == ({"a": "unknown"}, "new", CLOSED)

    tell(story)


def test_a_job_that_comes_during_the_tests_defers_the_node(tell):
    def story(fleet, operator):
        run = operator.start("accept", "a", **BURN_IN)
        fleet.clock.sleep(30)
        fleet.start_process("a")
        fleet.clock.join(run.process)
        assert (run.states, fleet.standing("a")) == ({"a": "deferred"}, IN_SERVICE)

    tell(story)


def test_errors_under_load_reject_the_chip_and_a_lower_level_does_not_open_its_node(tell):
    def story(fleet, operator):
        fleet.nodes["a"].errors_under_load = {1: 1}
        assert named(operator.run("accept", "a", **BURN_IN)) == [("a", 1, "ecc")]
        assert (operator.run("accept", "a").states, fleet.closed("a")) == ({"a": "unknown"}, "quarantined")

    tell(story)


@pytest.mark.parametrize("is_asked", [False, True])
def test_the_voltage_stress_runs_only_when_it_is_asked_for(tell, is_asked):
    def story(fleet, operator):
        operator.run("accept", "a", **BURN_IN, **({"ascend_accept_voltage_stress": True} if is_asked else {}))
        ((_time, plan),) = fleet.nodes["a"].test_starts
        assert [wanted.test for wanted in plan.tests if not wanted.place] == ["load", "voltage_stress"][: 1 + is_asked]

    tell(story)


@pytest.mark.parametrize("is_standalone", [False, True])
@pytest.mark.parametrize("later", [5, 500])
def test_the_next_run_finishes_a_killed_one_without_a_second_burn_in(tell, is_standalone, later):
    def story(fleet, operator):
        killed = operator.start("accept", "a", **BURN_IN)
        fleet.clock.sleep(30)
        fleet.clock.kill(killed.process)
        fleet.clock.sleep(later)
        assert (fleet.standing("a")[0], operator.run("upgrade", "a", npu_driver_version=NEW).states) == (
            "accept",
            {"a": "blocked"},
        )
        assert operator.run("accept", "a", **BURN_IN).states == {"a": "accepted"}
        assert (len(fleet.nodes["a"].test_starts), fleet.standing("a")) == (1, IN_SERVICE)

    tell(story, is_standalone=is_standalone)


def test_giving_up_a_killed_run_stops_its_load(tell):
    def story(fleet, operator):
        killed = operator.start("accept", "a", **BURN_IN)
        fleet.clock.sleep(30)
        fleet.clock.kill(killed.process)
        operator.run("upgrade", "a", ascend_upgrade_abandon=True)
        assert (fleet.nodes["a"].are_tests_running(), fleet.standing("a")) == (False, IN_SERVICE)

    tell(story)


@pytest.mark.parametrize("is_standalone", [False, True])
def test_a_run_on_another_bastion_leaves_a_live_runs_nodes_alone(tell, is_standalone):
    def story(fleet, operator):
        first = operator.start("accept", **BURN_IN, **BOTH)
        fleet.clock.sleep(20)
        second = operator.start("accept", bastion="second", **BOTH)
        fleet.clock.join(second.process)
        fleet.clock.join(first.process)
        assert (set(second.states.values()), set(first.states.values())) == ({"deferred"}, {"accepted"})

    tell(story, is_standalone=is_standalone)


def test_a_quarantine_ends_unless_it_was_set_during_the_tests(tell):
    def story(fleet, operator):
        operator.run("quarantine", "a", ascend_reason="a fan")
        run = operator.start("accept", **BURN_IN)
        fleet.clock.sleep(30)
        operator.run("quarantine", "b", ascend_reason="smoke")
        fleet.clock.join(run.process)
        assert (fleet.closed("a"), fleet.closed("b"), fleet.standing("b")) == ("", "quarantined", CLOSED)

    tell(story)


def test_only_a_node_that_would_be_opened_needs_the_inventorys_versions(tell):
    def story(fleet, operator):
        operator.run("quarantine", "a", ascend_reason="a fan")
        run = operator.run("accept", npu_driver_version=NEW)
        assert (run.states, fleet.closed("a")) == ({"a": "unknown", "b": "accepted"}, "quarantined")

    tell(story)


def test_a_card_with_an_open_case_is_rejected_until_it_is_swapped(tell):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        node.sick, node.serials = {1: "Critical 80E18402"}, {0: "SN0", 1: "SN1"}
        operator.run("repair", "a", **RESET)
        assert named(operator.run("accept", "a")) == [("a", 1, "health"), ("a", 1, "open_case")]
        node.sick = {}
        assert named(operator.run("accept", "a")) == [("a", 1, "open_case")]
        node.serials[1] = "new"
        assert (operator.run("accept", "a").states, fleet.service("a")) == ({"a": "accepted"}, {})

    tell(story)


def test_a_host_setting_that_differs_only_warns(tell):
    def story(fleet, operator):
        fleet.nodes["a"].settings["CPU governor"] = "powersave"
        run = operator.run("accept", ascend_accept_level="inspect")
        assert (set(run.states.values()), named(run, "node_warnings")) == ({"accepted"}, [("a", None, "host")])

    tell(story, ("a", "b", "c"))


def test_a_skipped_test_is_neither_run_nor_judged(tell):
    def story(fleet, operator):
        fleet.nodes["a"].isolated_pages, fleet.nodes["a"].speeds = {0: 64}, {1: 0.5}
        assert operator.run("accept", **BOTH, ascend_accept_skip=["ecc", "compute"]).failed == []
        assert named(operator.run("accept", "a", ascend_accept_level="inspect")) == [("a", 0, "ecc")]

    tell(story)


def test_a_damaged_store_of_figures_ends_the_run_before_any_node_is_claimed(tell, tmp_path):
    def story(fleet, operator):
        (tmp_path / "report").mkdir()
        (tmp_path / "report/figures.json").write_text(json.dumps({"format": 1, "figures": [{"value": "fast"}]}))
        assert "figures.json" in operator.run("accept").errors["a"]
        assert (fleet.api.of("events"), fleet.nodes["a"].test_starts) == ({}, [])

    tell(story)


OWN = {"name": "model", "image": "model:1", "command": "train", "figure": r"step: (\S+) ms", "lower_is_better": True}


@pytest.mark.parametrize(
    ("results", "state"),
    [
        ([(0, "step: 900 ms\nstep: 100 ms")], "accepted"),
        ([(0, "step: 120 ms"), (0, "step: 101 ms")], "accepted"),
        ([(0, "step: 120 ms"), (0, "step: 121 ms")], "rejected"),
        ([(1, "lost"), (0, "step: 100 ms")], "accepted"),
        ([(1, "lost"), (1, "lost")], "rejected"),
        ([(0, "step: 120 ms"), (1, "lost"), (0, "step: 100 ms")], "accepted"),
        ([(125, "Unable to find image")], "unknown"),
        ([(0, "step: nan ms")], "unknown"),
        ([(0, "done")], "unknown"),
    ],
)
def test_a_users_own_test(tell, results, state):
    def story(fleet, operator):
        for node in fleet.nodes.values():
            node.container_results = list(results) if node.name == "c" else [(0, "step: 100 ms")]
        run = operator.run("accept", ascend_accept_tests=[OWN], ascend_upgrade_max_unavailable=3)
        assert (run.states, fleet.nodes["c"].container_results) == ({"a": "accepted", "b": "accepted", "c": state}, [])
        assert named(run) == [("c", None, "model")] * (state == "rejected")

    tell(story, ("a", "b", "c"), is_standalone=True)


def test_a_users_test_is_really_run_again_on_a_node_that_stands_out_only_at_the_end(tell):
    def story(fleet, operator):
        for node in fleet.nodes.values():
            node.container_results = [(0, "step: 150 ms")] * (node.name == "a") + [(0, "step: 100 ms")]
        assert set(operator.run("accept", ascend_accept_tests=[OWN]).states.values()) == {"accepted"}
        assert fleet.nodes["a"].container_results == []

    tell(story, ("a", "b", "c"), is_standalone=True)


@pytest.mark.parametrize(
    "variables",
    [
        {"ascend_accept_level": "all"},
        {"ascend_accept_tolerance": 0.05},
        {"ascend_accept_tolerance": "5%"},
        {"ascend_accept_floors": {"compute": "300 TFLOPS"}},
        {"ascend_accept_floors": {"compute": True}},
        {"ascend_accept_floors": {"flops": 300}},
        {"ascend_accept_skip": ["health"]},
        {"ascend_accept_voltage_stress": True},
        {"ascend_accept_burn_in_minutes": 20000},
        {"ascend_accept_tests": [OWN, OWN]},
        {"ascend_accept_tests": [OWN | {"name": "compute"}]},
        {"ascend_accept_tests": [OWN | {"figure": "(a"}]},
        {"ascend_accept_tests": [OWN | {"figure": "no group"}]},
        {"ascend_accept_tests": [OWN | {"image": "--privileged"}]},
        {"ascend_accept_tests": [OWN | {"command": ["sh", "-c", "train"]}]},
        {"ascend_accept_tests": [{"name": "model"}]},
    ],
    ids=str,
)
def test_bad_input_is_named_and_touches_no_node(tell, variables):
    def story(fleet, operator):
        assert next(iter(variables)) in operator.run("accept", **variables).errors["a"]
        assert (fleet.api.of("events"), fleet.nodes["a"].test_starts) == ({}, [])

    tell(story)
