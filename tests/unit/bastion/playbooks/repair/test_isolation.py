"""A chip that the device plugin isolates, with both versions of the plugin."""

import pytest
from support.model.plugin import VERSIONS, Plugin
from support.schedules import NEW, RESET

ANYTHING = RESET | {"ascend_allow_reboot": True, "ascend_allow_eviction": True}
pytestmark = pytest.mark.parametrize("version", VERSIONS)


def isolated(fleet, version, is_restarted):
    plugin = Plugin(fleet, "a", version)
    plugin.isolate(1)
    if is_restarted:
        plugin.restart()
    return plugin


@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_well_chip_is_freed_at_once_and_no_work_is_stopped(play, run, version, is_restarted):
    def story(fleet):
        plugin, node = isolated(fleet, version, is_restarted), fleet.nodes["a"]
        fleet.start_job("a")
        assert run(fleet, "repair", **ANYTHING, npu_verify_plugin_wait=120).states == {"a": "mended"}
        assert [attempt.step for attempt in node.attempts] == ["free"]
        assert (len(fleet.jobs_on("a")), node.boots, plugin.judge.isolated, node.withheld) == (1, 1, {}, 0)
        # The model's clock: a wait for the plugin that runs out takes 360 s.
        assert fleet.clock.now < 60

    play(story)


def test_a_chip_whose_fault_is_still_there_is_reset_once_and_then_freed(play, run, version):
    def story(fleet):
        plugin, node = isolated(fleet, version, is_restarted=False), fleet.nodes["a"]
        plugin.see({1: "Alarm 80E01801"})
        assert run(fleet, "repair", **ANYTHING).states == {"a": "mended"}
        assert ([attempt.step for attempt in node.attempts], node.boots) == (["reset", "free"], 1)

    play(story)


@pytest.mark.parametrize("is_restarted", [False, True])
def test_verify_fails_the_node_and_upgrade_leaves_it_alone(play, run, version, is_restarted):
    def story(fleet):
        isolated(fleet, version, is_restarted)
        assert fleet.nodes["a"].withheld == (0 if is_restarted and version == "26.1.0" else 1)
        assert list(run(fleet, "verify").said["a"]) == ["node.resources"]
        assert run(fleet, "upgrade", npu_driver_version=NEW).states == {"a": "blocked"}

    play(story)
