"""A node is given back only when it is proved, and while no bad chip can be given work."""

import re

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, Check
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify import container_probe, probe
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.probe import ProbeResult
from support.inspections import but
from support.model.bastion import Run
from support.model.fleet import PHASE
from support.model.node import RESETTABLE
from support.model.play import inventory_in
from support.model.plugin import VERSIONS, Plugin
from support.schedules import RESET, Command

BROKEN = "Critical 80E18402"
REBOOT = RESET | {"ascend_allow_reboot": True}
PROBED = RESET | {"npu_verify_probe_image": "busybox"}
IN_SERVICE, HELD, CLOSED = ("", False), ("repair", True), ("", True)
PASSED, FAILED = (Check("probe.pod", status, "It ran.") for status in (PASS, FAIL))


def after_the_reset(node, change):
    """`change` comes about as the node is verified."""
    verify = node.verify
    node.verify = lambda expected: change(verify(expected)) if node.resets else verify(expected)


@pytest.mark.parametrize(
    ("result", "standing", "is_proved"),
    [
        pytest.param(ProbeResult(PASSED, chips=[0, 1]), IN_SERVICE, True, id="it ran there"),
        pytest.param(ProbeResult(PASSED, chips=[0]), IN_SERVICE, False, id="it was given another chip"),
        pytest.param(ProbeResult(FAILED, is_unschedulable=True), IN_SERVICE, False, id="it was not placed"),
        pytest.param(ProbeResult(FAILED, chips=[0, 1]), HELD, False, id="it failed"),
    ],
)
def test_a_pod_asks_for_all_free_chips_to_prove_the_repaired_one(play, run, monkeypatch, result, standing, is_proved):
    def run_pods(_probes, targets):
        return {target.node: result if target.chips == 2 else ProbeResult(PASSED, chips=[0]) for target in targets}

    def story(fleet):
        fleet.chip_fails("a")
        done = run(fleet, "repair", **PROBED)
        assert (done.result["is_failure"], fleet.standing("a")) == (standing == HELD, standing)
        assert ("A Pod ran on chip 1" in done.said["a"]) == is_proved

    monkeypatch.setattr(probe.Probes, "run", run_pods)
    play(story)


@pytest.mark.parametrize(("check", "state", "claim"), [(PASSED, "mended", ""), (FAILED, "not mended", "repair")])
def test_with_no_cluster_a_container_proves_the_repaired_chip(play, run, monkeypatch, check, state, claim):
    def prove(_host, _verified, _passed, on_chips=None):
        return check if on_chips == [1] else PASSED

    def story(fleet):
        fleet.chip_fails("a")
        assert (run(fleet, "repair", **RESET).states, fleet.standing("a")[0]) == ({"a": state}, claim)

    monkeypatch.setattr(container_probe, "check_host", prove)
    play(story, is_standalone=True)


def test_a_node_that_fails_a_check_stays_cordoned_until_a_later_repair_proves_it(play, run):
    def story(fleet):
        node = fleet.nodes["a"]
        fleet.chip_fails("a")
        after_the_reset(node, lambda found: but(found, checks=[Check("chips.network", FAIL, "No link.")]))
        done = run(fleet, "repair", **RESET)
        assert (done.states, fleet.standing("a"), "chips.network" in done.said["a"]) == (
            {"a": "not mended"},
            HELD,
            True,
        )
        del node.verify
        assert (run(fleet, "repair").states, fleet.standing("a")) == ({"a": "planned"}, HELD)
        assert (run(fleet, "repair", **RESET).states, fleet.standing("a"), node.resets) == (
            {"a": "mended"},
            IN_SERVICE,
            1,
        )

    play(story)


def test_a_fault_that_comes_during_the_proof_keeps_the_node_cordoned(play, run):
    def story(fleet):
        fleet.chip_fails("a")
        after_the_reset(fleet.nodes["a"], lambda found: fleet.chip_fails("a") or found)
        assert (run(fleet, "repair", **RESET).states, fleet.standing("a")) == ({"a": "deferred"}, HELD)
        assert [attempt.has_cured for attempt in fleet.nodes["a"].attempts] == [False]

    play(story)


def test_a_broken_card_that_nothing_withholds_keeps_the_node_cordoned_until_it_is_swapped(play, run):
    def story(fleet):
        node, facts = fleet.nodes["a"], fleet.nodes["a"].device_facts
        node.sick = {1: BROKEN}
        assert (run(fleet, "repair").states, fleet.standing("a")) == ({"a": "not mended"}, IN_SERVICE)
        assert (run(fleet, "repair", **REBOOT).states, fleet.standing("a")) == ({"a": "not mended"}, CLOSED)
        assert (node.resets, node.boots, fleet.closed("a")) == (0, 1, "quarantined")
        # Neither the passing of its code nor another chip's repair gives it back.
        node.sick = {}
        assert run(fleet, "repair", **RESET, ascend_device="0").states == {"a": "not mended"}
        assert fleet.standing("a") == CLOSED
        swap = {"serials": {"0": "SN0", "1": "new"}, "new_cards": [1], "recorded_serials": {"1": "SN1"}}
        node.device_facts = lambda **asked: but(facts(**asked), **swap)
        assert (run(fleet, "repair", **RESET).states, fleet.standing("a")) == ({"a": "mended"}, IN_SERVICE)

    play(story)


def test_a_broken_card_that_the_plugin_withholds_leaves_the_other_chips_in_service(play, run):
    def story(fleet):
        node, reset = fleet.nodes["a"], fleet.nodes["a"].reset_and_record
        plugin = Plugin(fleet, "a", VERSIONS[0])
        plugin.see({0: BROKEN, 1: RESETTABLE})
        node.reset_and_record = lambda **asked: (reset(**asked), plugin.see({0: BROKEN}))[0]
        done = run(fleet, "repair", **REBOOT)
        assert (done.states, fleet.standing("a"), node.resets, node.boots) == ({"a": "not mended"}, IN_SERVICE, 1, 1)
        assert [entry["physical_id"] for entry in done.result["bad_chips"]] == [0]

    play(story)


def test_a_fault_that_is_back_after_a_reset_gets_no_second_one(play, run):
    def story(fleet):
        plugin = Plugin(fleet, "a", VERSIONS[0])
        for state in ("mended", "not mended"):
            plugin.see({1: RESETTABLE})
            assert run(fleet, "repair", **REBOOT).states == {"a": state}
        assert (fleet.nodes["a"].resets, fleet.nodes["a"].boots) == (1, 1)

    play(story)


def test_a_persons_cordon_stays_and_is_named(play, run):
    def story(fleet):
        fleet.cordon("a")
        fleet.chip_fails("a")
        done = run(fleet, "repair", **RESET)
        assert (done.states, fleet.standing("a"), "uncordon a" in done.said["a"]) == ({"a": "mended"}, ("", True), True)

    play(story)


@pytest.mark.parametrize("phase", ["cordoned", "resetting", "rebooting", "verifying"])
def test_a_killed_repair_is_finished_with_one_reset_and_one_reboot(play, run, tmp_path, phase):
    def story(fleet):
        node, reset = fleet.nodes["a"], fleet.nodes["a"].reset_and_record
        node.reset_and_record = lambda **asked: (reset(**asked), fleet.chip_fails("a"))[0]
        fleet.chip_fails("a")
        killed = Run(fleet, "first", Command("repair", ("a",), REBOOT), inventory_in(tmp_path))
        while fleet.member("a")["metadata"]["labels"].get(PHASE) != phase or (phase == "rebooting" and node.is_up):
            fleet.clock.sleep(0.02)
        fleet.clock.kill(killed.process)
        assert fleet.standing("a") == HELD
        assert run(fleet, "repair", **REBOOT).states == {"a": "mended"}
        assert (node.resets, node.boots, fleet.standing("a")) == (1, 2, IN_SERVICE)

    play(story)


def test_a_new_card_is_named_with_both_serial_numbers(play, run):
    def story(fleet):
        node, facts = fleet.nodes["a"], fleet.nodes["a"].device_facts
        swap = {"serials": {"0": "SN0", "1": "NEW"}, "new_cards": [1], "recorded_serials": {"0": "SN0", "1": "OLD"}}
        node.device_facts = lambda **asked: but(facts(**asked), **swap)
        return run(fleet, "repair", **RESET).result

    result = play(story)
    card = {"physical_ids": [1], "npu_id": 1, "bus_id": "0000:C1:00.0", "serial": "NEW", "old_serial": "OLD"}
    assert (result["state"], result["new_cards"]) == ("mended", [card])
    assert any(re.match(r"a - .*chip 1 .*NEW.*0000:C1:00\.0.*OLD", line) for line in result["summary"])
    assert any("npuops.ascend.verify --limit a" in line for line in result["summary"])


@pytest.mark.parametrize(("is_certain", "wording"), [(True, "Reset chip"), (False, "Reset what is probably chip")])
def test_an_inferred_physical_id_is_not_given_as_a_fact(play, run, is_certain, wording):
    def story(fleet):
        node, facts = fleet.nodes["a"], fleet.nodes["a"].device_facts
        node.device_facts = lambda **asked: but(facts(**asked), usage=but(facts(**asked).usage, ids_certain=is_certain))
        fleet.chip_fails("a")
        return run(fleet, "repair", **RESET).result

    assert wording in play(story)["detail"]
