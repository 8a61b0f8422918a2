"""A card that must be replaced, which the device plugin already withholds."""

import pytest
from support.model.node import RESETTABLE
from support.model.plugin import VERSIONS, Plugin
from support.schedules import RESET

BROKEN = "Critical 80E18402"
EVICT = RESET | {"ascend_allow_eviction": True}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_verdict_outlasts_the_code(play, run, version):
    def story(fleet):
        plugin = Plugin(fleet, "a", version)
        plugin.see({1: BROKEN})
        for _time in range(2):
            assert run(fleet, "repair", **RESET).states == {"a": "not mended"}
        assert [(attempt.step, attempt.serial) for attempt in fleet.nodes["a"].attempts] == [("replace", "SN1")]
        plugin.see({})
        assert run(fleet, "repair").states == {"a": "not mended"}

    play(story)


@pytest.mark.parametrize(
    ("chip", "allowed", "jobs_left", "is_named"),
    [
        pytest.param(0, EVICT, 0, True, id="evicted"),
        pytest.param(0, RESET, 1, True, id="eviction is not allowed"),
        pytest.param(0, {}, 1, True, id="only a plan"),
        pytest.param(1, EVICT, 1, False, id="on another chip"),
    ],
)
def test_a_job_on_the_card_is_evicted_or_named(play, run, chip, allowed, jobs_left, is_named):
    def story(fleet):
        plugin = Plugin(fleet, "a", VERSIONS[0])
        fleet.start_job("a")
        plugin.see({chip: BROKEN})
        done = run(fleet, "repair", **allowed)
        assert (done.states, len(fleet.jobs_on("a"))) == ({"a": "not mended"}, jobs_left)
        assert ("Job/job-a" in done.said["a"]) == is_named
        assert ("ascend_allow_eviction=true" in done.said["a"]) == bool(is_named and jobs_left)

    play(story)


def test_a_job_with_data_is_not_evicted_unasked(play, run):
    def story(fleet):
        plugin = Plugin(fleet, "a", VERSIONS[0])
        fleet.start_job_with_data("a")
        plugin.see({0: BROKEN})
        assert "ascend_allow_data_loss=true" in run(fleet, "repair", **EVICT).said["a"]
        assert len(fleet.jobs_on("a")) == 1
        run(fleet, "repair", **EVICT, ascend_allow_data_loss=True)
        assert (fleet.jobs_on("a"), fleet.standing("a")) == ([], ("", False))

    play(story)


def test_a_job_on_a_chip_whose_fault_is_unknown_is_only_named(play, run):
    def story(fleet):
        fleet.start_job("a")
        fleet.nodes["a"].sick = {0: "Critical 12345678"}
        assert "Job/job-a" in run(fleet, "repair", **EVICT).said["a"]
        assert len(fleet.jobs_on("a")) == 1

    play(story)


def test_a_job_that_is_not_known_to_be_on_the_card_is_only_named(play, run):
    def story(fleet):
        plugin = Plugin(fleet, "a", VERSIONS[0])
        fleet.start_job("a")
        # It works on chip 0.
        fleet.api.of("pods")["job-a"]["metadata"]["annotations"] = {"huawei.com/AscendReal": "Ascend910-2"}
        plugin.see({1: BROKEN})
        said = run(fleet, "repair", **EVICT).said["a"]
        assert (len(fleet.jobs_on("a")), "Job/job-a" in said, "ascend_allow_eviction" in said) == (1, True, False)

    play(story)


def test_a_job_on_the_card_is_evicted_although_another_chips_reset_is_not_allowed(play, run):
    def story(fleet):
        plugin = Plugin(fleet, "a", VERSIONS[0])
        fleet.start_job("a")
        plugin.see({0: BROKEN, 1: RESETTABLE})
        run(fleet, "repair", ascend_allow_eviction=True)
        assert (fleet.jobs_on("a"), fleet.nodes["a"].resets) == ([], 0)

    play(story)
