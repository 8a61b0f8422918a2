"""Which plain containers and processes make a host busy."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Activity
from ansible_collections.npuops.ascend.plugins.module_utils._engine.running import Container
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.settings import Settings
from ansible_collections.npuops.ascend.plugins.plugin_utils._maintenance import occupancy
from ansible_collections.npuops.ascend.plugins.plugin_utils._usage.outside import Outside

WEB, GIVEN, MONITOR = Container("w", "web", []), Container("j", "job", [3]), Container("m", "monitor", [0], True)
IGNORING = {"ascend_ignore_containers": ["mon*"]}


def opens(chips, container=""):
    return Holder(7, "python", chips, "", container)


@pytest.mark.parametrize(
    ("containers", "holders", "reboot", "variables", "busy", "holds_driver"),
    [
        ([WEB], [], False, {}, "", False),
        ([WEB], [], True, {}, "the container web", False),
        ([WEB, GIVEN], [], False, {}, "the container job", False),
        ([WEB], [opens([1], "w")], False, {}, "the container web", False),
        ([Container("m", "monitor", [], True)], [], False, {}, "the container monitor", False),
        ([MONITOR], [], True, IGNORING, "", False),
        ([MONITOR], [opens([0], "m")], False, IGNORING, "", True),
        ([], [opens([1])], False, {}, "python (pid 7)", False),
        ([], [opens([])], False, {}, "", True),
        ([], [opens([1])], False, {"ascend_kubernetes": True}, "", True),
        ([GIVEN], [], False, {"ascend_kubernetes": True}, "the container job", False),
    ],
)
def test_who_is_in_the_way(containers, holders, reboot, variables, busy, holds_driver):
    settings = Settings(({"ascend_kubernetes": False} | variables).get)
    found = occupancy.of([], holders, reboot, Outside.of(settings, Activity("", holders, [], containers)))
    assert (found.jobs, found.is_held(unloads_driver=True)) == (busy, holds_driver)
