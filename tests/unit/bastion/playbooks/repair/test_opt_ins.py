"""Each step of a repair needs its own opt-in, and the plan says what it would stop."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips.reset import ResetDone, ResetPlan
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.reset_command import ResetScope
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from support.inspections import but
from support.kube_objects import pod
from support.model.bastion import ModelHost
from support.model.node import RESETTABLE
from support.model.plugin import VERSIONS, Plugin
from support.schedules import RESET

EVICT, REBOOT = {"ascend_allow_eviction": True}, {"ascend_allow_reboot": True}
IN_SERVICE = ("", False)


def resets_alone(node):
    """Each chip of this node resets by itself."""

    def reset(planned, attempts, seconds, question):
        node.record_attempts([attempt for attempt in attempts if attempt.chip == planned.chip])
        del node.sick[planned.chip]
        return ResetDone(planned.chips, [])

    node.plan_reset = lambda chip: ResetPlan(chip, [chip], ResetScope.CHIP, "it resets alone")
    node.reset_and_record = reset


def job_on(fleet, chip):
    annotations = {"huawei.com/AscendReal": f"Ascend910-{chip}"}
    fleet.api.put("pods", pod(f"on-{chip}", 1, owner="Job", annotations=annotations, nodeName="a"))


@pytest.mark.parametrize(
    ("allowed", "state", "resets", "jobs_left"),
    [
        ({}, "planned", 0, 1),
        (RESET, "deferred", 0, 1),
        (EVICT, "deferred", 0, 1),
        (REBOOT | EVICT, "deferred", 0, 1),
        (RESET | EVICT, "mended", 1, 0),
    ],
)
def test_a_reset_under_a_neighbours_job_needs_both_opt_ins(play, run, allowed, state, resets, jobs_left):
    def story(fleet):
        fleet.start_job("a")
        fleet.chip_fails("a")
        done = run(fleet, "repair", **allowed)
        assert (done.states, done.result["is_failure"]) == ({"a": state}, state == "deferred")
        verdict = outcome.verdict(ModelHost(done, "a")) or {}
        assert verdict.get("code") == ("deferred" if state == "deferred" else None)
        assert (fleet.nodes["a"].resets, len(fleet.jobs_on("a")), fleet.standing("a")) == (
            resets,
            jobs_left,
            IN_SERVICE,
        )
        assert "Job/job-a" in done.said["a"] or resets

    play(story)


def test_a_job_on_a_chip_that_stays_up_is_spared_though_eviction_is_allowed(play, run):
    def story(fleet):
        resets_alone(fleet.nodes["a"])
        job_on(fleet, 0)
        fleet.chip_fails("a")
        assert (run(fleet, "repair", **RESET | EVICT).states, len(fleet.jobs_on("a"))) == ({"a": "mended"}, 1)

    play(story)


def test_the_plan_has_a_step_for_each_chip_that_resets_alone_and_names_its_work(play, run):
    def story(fleet):
        resets_alone(fleet.nodes["a"])
        job_on(fleet, 0)
        fleet.nodes["a"].sick = dict.fromkeys((0, 1), RESETTABLE)
        return run(fleet, "repair").result["summary"]

    assert ["Job/on-0" in line for line in play(story) if "It stops" in line] == [True, False]


def test_only_the_chip_that_the_user_names_is_repaired(play, run):
    def story(fleet):
        node = fleet.nodes["a"]
        resets_alone(node)
        Plugin(fleet, "a", VERSIONS[0]).see(dict.fromkeys((0, 1), RESETTABLE))
        assert list(run(fleet, "repair", **RESET, ascend_device="7").errors) == ["a"]
        done = run(fleet, "repair", **RESET, ascend_device="1")
        assert (done.states, list(node.sick), fleet.standing("a")) == ({"a": "mended"}, [0], IN_SERVICE)

    play(story)


@pytest.mark.parametrize(("sick", "steps"), [(RESETTABLE, ["reset", "reboot"]), ("Missing", ["reboot"])])
def test_a_reboot_needs_its_own_opt_in(play, run, sick, steps):
    def story(fleet):
        node = fleet.nodes["a"]
        node.reset_error = Code.RESET_REFUSED
        Plugin(fleet, "a", VERSIONS[0]).see({1: sick})
        stopped = run(fleet, "repair", **RESET | EVICT)
        assert (stopped.states, node.boots, fleet.standing("a")) == ({"a": "deferred"}, 1, IN_SERVICE)
        assert "ascend_allow_reboot=true" in stopped.said["a"]
        assert (run(fleet, "repair", **RESET | REBOOT).states, node.boots) == ({"a": "mended"}, 2)
        assert [attempt.step for attempt in node.attempts] == steps

    play(story)


def test_a_node_that_would_boot_without_a_driver_is_not_rebooted(play, run):
    def story(fleet):
        node, verify = fleet.nodes["a"], fleet.nodes["a"].verify
        node.verify = lambda expected: but(verify(expected), checks=[Check("driver.next_boot", FAIL, "No driver.")])
        fleet.smi_hangs("a")
        done = run(fleet, "repair", **REBOOT)
        assert (done.states, node.boots, node.attempts) == ({"a": "deferred"}, 1, [])

    play(story)


def test_a_code_that_asks_only_for_another_run_of_the_job_gets_no_step(play, run):
    def story(fleet):
        Plugin(fleet, "a", VERSIONS[0]).see({1: "Alarm 80CB8009"})
        done = run(fleet, "repair", **RESET | REBOOT | EVICT)
        assert (done.states, fleet.nodes["a"].attempts) == ({"a": "nothing to do"}, [])
        assert [entry["remedy"] for entry in done.result["bad_chips"]] == ["rerun"]

    play(story)


def test_the_plan_counts_the_pods_that_it_evicts_and_names_the_data_that_they_lose(play, run):
    def story(fleet):
        fleet.start_job_with_data("a")
        fleet.chip_fails("a")
        return run(fleet, "repair").result["summary"]

    stops, loses = [line for line in play(story) if line.startswith(("  It stops", "  Lost for good"))]
    assert (stops, "checkpoints" in loses) == ("  It stops - 1 Pod of Job/job-a in vision", True)
