"""Each card that must be replaced is an open case, and a node that would give it work is quarantined."""

from dataclasses import replace

import pytest
from support.inspections import but
from support.model.bastion import Run
from support.model.node import RESETTABLE
from support.model.play import inventory_in
from support.model.plugin import VERSIONS, Plugin
from support.schedules import NEW, RESET, Command

BROKEN = "Critical 80E18402"
IN_SERVICE, CLOSED = ("", False), ("", True)
OPEN = {"ascend_quarantine_open": True}


def cards(fleet):
    return [(case["serial"], case["physical_ids"]) for case in fleet.service("a").get("cases", [])]


def swap(node):
    """The node reports a new card until it has recorded that."""
    facts, new_cards = node.device_facts, [1]
    serials = {"serials": {"0": "SN0", "1": "new"}, "recorded_serials": {"1": "SN1"}}
    node.sick, node.remember_chips = {}, new_cards.clear
    node.device_facts = lambda **asked: but(facts(**asked), **serials, new_cards=list(new_cards))


def test_a_card_that_the_plugin_withholds_is_a_case_on_a_node_that_stays_in_service(play, run):
    def story(fleet):
        plugin = Plugin(fleet, "a", VERSIONS[0])
        plugin.see({1: BROKEN})
        run(fleet, "repair")
        assert fleet.service("a") == {}
        run(fleet, "repair", **RESET)
        (case,) = fleet.service("a")["cases"]
        assert (cards(fleet), "80E18402" in case["reason"], fleet.standing("a")) == ([("SN1", [1])], True, IN_SERVICE)
        fleet.clock.sleep(100)
        run(fleet, "repair", **RESET)
        assert fleet.service("a")["cases"] == [case]
        swap(fleet.nodes["a"])
        plugin.see({})
        assert (run(fleet, "repair", **RESET).states, fleet.service("a")) == ({"a": "mended"}, {})

    play(story)


@pytest.mark.parametrize("is_standalone", [False, True])
def test_a_card_that_nothing_withholds_quarantines_the_node_until_the_swap(play, run, is_standalone):
    def story(fleet):
        fleet.nodes["a"].sick = {1: BROKEN}
        assert run(fleet, "repair", **RESET).states == {"a": "not mended"}
        assert (fleet.closed("a"), cards(fleet), fleet.standing("a")[0]) == ("quarantined", [("SN1", [1])], "")
        assert run(fleet, "quarantine", **OPEN).errors
        swap(fleet.nodes["a"])
        assert "ascend_allow_reset=true" in run(fleet, "quarantine", **OPEN).errors["a"]
        assert (run(fleet, "repair").states, fleet.closed("a")) == ({"a": "planned"}, "quarantined")
        assert run(fleet, "repair", **RESET).states == {"a": "mended"}
        assert (fleet.service("a"), fleet.standing("a")) == ({}, IN_SERVICE)

    play(story, is_standalone=is_standalone)


def test_a_case_outlasts_the_code_and_the_nodes_memory(play, run):
    def story(fleet):
        node = fleet.nodes["a"]
        node.sick = {1: BROKEN}
        run(fleet, "repair", **RESET)
        node.sick, node.attempts = {}, []
        assert run(fleet, "repair", **RESET).states == {"a": "not mended"}
        assert run(fleet, "quarantine", **OPEN).errors
        assert (fleet.closed("a"), cards(fleet)) == ("quarantined", [("SN1", [1])])
        assert run(fleet, "repair", **RESET, ascend_repair_insist=True).states == {"a": "mended"}
        assert (fleet.service("a"), fleet.standing("a")) == ({}, IN_SERVICE)

    play(story)


@pytest.mark.parametrize("last", [("repair", RESET), ("quarantine", OPEN)], ids=["repair", "quarantine"])
def test_a_swapped_node_that_has_missed_an_upgrade_stays_closed_until_it_has_had_it(play, run, last):
    wanted = {"npu_driver_version": NEW}

    def story(fleet):
        fleet.nodes["a"].sick = {1: BROKEN}
        run(fleet, "repair", **RESET)
        swap(fleet.nodes["a"])
        swapped = run(fleet, "repair", **RESET, **wanted)
        assert (swapped.states, fleet.standing("a"), cards(fleet)) == ({"a": "deferred"}, CLOSED, [])
        assert "ascend_upgrade_quarantined=true" in swapped.said["a"]
        run(fleet, "upgrade", **wanted, ascend_upgrade_quarantined=True)
        run(fleet, last[0], **last[1], **wanted)
        assert (fleet.service("a"), fleet.standing("a")) == ({}, IN_SERVICE)

    play(story)


def test_a_persons_quarantine_outlasts_a_reset_and_ends_with_a_swap(play, run):
    def story(fleet):
        run(fleet, "quarantine", ascend_reason="a fan")
        fleet.chip_fails("a")
        assert (run(fleet, "repair", **RESET).states, fleet.standing("a")) == ({"a": "mended"}, CLOSED)
        swap(fleet.nodes["a"])
        assert (run(fleet, "repair", **RESET).states, fleet.standing("a")) == ({"a": "mended"}, IN_SERVICE)

    play(story)


def test_a_node_may_be_opened_beside_a_card_that_the_plugin_withholds(play, run):
    def story(fleet):
        Plugin(fleet, "a", VERSIONS[0]).see({1: BROKEN})
        run(fleet, "repair", **RESET)
        run(fleet, "quarantine", ascend_reason="swap")
        run(fleet, "repair", **RESET)
        assert fleet.closed("a") == "quarantined"
        assert not run(fleet, "quarantine", **OPEN).errors
        assert (fleet.standing("a"), cards(fleet)) == (IN_SERVICE, [("SN1", [1])])

    play(story)


@pytest.mark.parametrize("tenths", range(2, 22, 2))
def test_a_repair_that_is_killed_after_the_swap_is_finished_by_the_next(play, run, tmp_path, tenths):
    def story(fleet):
        fleet.nodes["a"].sick = {1: BROKEN}
        run(fleet, "repair", **RESET)
        swap(fleet.nodes["a"])
        inventory = inventory_in(tmp_path) | {"npu_driver_version": ""}
        killed = Run(fleet, "first", Command("repair", ("a",), RESET), inventory)
        fleet.clock.sleep(tenths / 10)
        fleet.clock.kill(killed.process)
        run(fleet, "repair", **RESET)
        assert (fleet.service("a"), fleet.standing("a")) == ({}, IN_SERVICE)

    play(story)


def test_a_quarantine_whose_cordon_was_lifted_has_it_again_after_a_repair(play, run):
    def story(fleet):
        fleet.nodes["a"].sick = {0: BROKEN}
        run(fleet, "repair", **RESET)
        fleet.uncordon("a")
        fleet.start_job("a")
        run(fleet, "repair", **RESET, ascend_allow_eviction=True)
        assert (fleet.jobs_on("a"), fleet.standing("a")) == ([], CLOSED)

    play(story)


def test_a_card_with_no_serial_number_whose_code_has_passed_stays_a_case_until_the_user_insists(play, run):
    def story(fleet):
        node, facts = fleet.nodes["a"], fleet.nodes["a"].device_facts
        node.sick, node.device_facts = {1: BROKEN}, lambda **asked: replace(facts(**asked), serials={})
        run(fleet, "repair", **RESET)
        node.sick = {}
        again = run(fleet, "repair", **RESET)
        assert (again.states, "ascend_repair_insist=true" in again.said["a"]) == ({"a": "not mended"}, True)
        assert (bool(run(fleet, "quarantine", **OPEN).errors), fleet.standing("a")) == (True, CLOSED)
        assert run(fleet, "repair", **RESET, ascend_repair_insist=True).states == {"a": "mended"}
        assert (fleet.service("a"), fleet.standing("a")) == ({}, IN_SERVICE)

    play(story)


def test_insisting_on_one_chip_does_not_end_anothers_case(play, run):
    def story(fleet):
        fleet.nodes["a"].sick = {1: BROKEN}
        run(fleet, "repair", **RESET)
        fleet.nodes["a"].sick = {0: RESETTABLE}
        run(fleet, "repair", **RESET, ascend_repair_insist=True, ascend_device="0")
        assert (fleet.nodes["a"].resets, cards(fleet), fleet.standing("a")) == (1, [("SN1", [1])], CLOSED)

    play(story)


@pytest.mark.parametrize("is_quarantined", [True, False])
def test_where_acceptance_is_required_a_swapped_card_keeps_the_node_closed(play, run, is_quarantined):
    def story(fleet):
        if is_quarantined:
            run(fleet, "quarantine", ascend_reason="card swap")
        swap(fleet.nodes["a"])
        done = run(fleet, "repair", **RESET, ascend_accept_required=True)
        assert (done.states, fleet.closed("a"), fleet.standing("a")) == ({"a": "mended"}, "new", CLOSED)
        assert "npuops.ascend.accept --limit a" in done.said["a"]
        assert (run(fleet, "repair", **RESET).states, fleet.closed("a")) == ({"a": "nothing to do"}, "new")

    play(story)
