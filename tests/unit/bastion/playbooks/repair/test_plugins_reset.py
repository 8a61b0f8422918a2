"""The device plugin resets chips itself, and a query of the driver would make that fail."""

import json

import pytest
from support.model.node import RESETTABLE
from support.model.plugin import VERSIONS, Plugin
from support.schedules import RESET


def turn_on_hot_reset(fleet):
    pod = fleet.api.of("pods")["ascend-device-plugin-a"]
    pod["spec"] = pod["spec"] | {"containers": [pod["spec"]["containers"][0] | {"args": ["-hotReset=0"]}]}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_node_is_not_asked_while_the_plugins_reset_is_awaited(play, run, version):
    def story(fleet):
        turn_on_hot_reset(fleet)
        plugin, node = Plugin(fleet, "a", version), fleet.nodes["a"]
        plugin.see({1: RESETTABLE})

        def reset_later():
            fleet.clock.sleep(100)
            plugin.see({})

        fleet.clock.spawn(reset_later)
        assert run(fleet, "repair", **RESET).states == {"a": "mended"}
        assert ([time for time in node.queries if 20 < time < 100], node.resets) == ([], 0)
        assert fleet.clock.now < 200

    play(story)


def test_the_node_is_not_asked_if_the_plugins_reset_has_begun(play, run):
    def story(fleet):
        turn_on_hot_reset(fleet)
        info = {"DeviceInfo": {"DeviceList": {"huawei.com/Ascend910-Recovering": "Ascend910-1"}}}
        data = {"DeviceInfoCfg": json.dumps(info)}
        fleet.api.put("configmaps", {"metadata": {"name": "mindx-dl-deviceinfo-a"}, "data": data})
        assert list(run(fleet, "repair", **RESET).errors) == ["a"]
        assert fleet.nodes["a"].queries == []

    play(story)


def test_a_reset_that_never_comes_is_not_awaited_twice(play, run):
    def story(fleet):
        turn_on_hot_reset(fleet)
        Plugin(fleet, "a", VERSIONS[0]).see({1: RESETTABLE})
        for _time in range(2):
            stopped = run(fleet, "repair", **RESET, npu_driver_chip_wait=5)
            assert (stopped.states, len(fleet.nodes["a"].attempts)) == ({"a": "deferred"}, 1)
        assert "ascend_allow_reboot=true" in stopped.said["a"]

    play(story)


@pytest.mark.parametrize(
    ("is_reset", "has_functions", "expected"),
    [
        pytest.param(True, True, (False, False), id="sysfs shows a reset"),
        pytest.param(False, True, (True, False), id="sysfs shows none"),
        pytest.param(True, False, (False, True), id="the chips have no PCI function"),
    ],
)
def test_the_plugins_reset_counts_only_if_sysfs_shows_it(play, run, is_reset, has_functions, expected):
    def story(fleet):
        turn_on_hot_reset(fleet)
        node = fleet.nodes["a"]
        node.has_functions = has_functions
        Plugin(fleet, "a", VERSIONS[0]).see({1: RESETTABLE})

        def reset_in_vain():
            fleet.clock.sleep(50)
            node.resets += is_reset

        fleet.clock.spawn(reset_in_vain)
        run(fleet, "repair", **RESET | {"ascend_allow_reboot": not has_functions}, npu_driver_chip_wait=100)
        assert ([(bool(attempt.error), attempt.is_unconfirmed) for attempt in node.attempts], node.boots) == (
            [expected],
            1,
        )

    play(story)
