"""Whose work a reset of chips 0 and 1 would stop."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import occupancy
from support.inspections import holder
from support.kube_objects import pod


def on(chip, key="huawei.com/AscendReal"):
    return pod(chips=1, annotations={key: f"Ascend910-{chip}"})


@pytest.mark.parametrize(
    ("found", "holders", "is_work", "is_blocked"),
    [
        (on(1), [], True, False),
        (on(10), [], False, False),
        (on(2), [holder("train", [1])], True, False),
        (on(2, "huawei.com/kltDev"), [], True, False),
        (pod(chips=1), [], True, False),
        (pod(annotations={"note": "a dashboard for Ascend910-6"}), [], False, False),
        (pod(chips=1, annotations={"hami.io/vgpu-node": "npu-1", "huawei.com/x": "Ascend910-2"}), [], False, False),
        (pod(chips=1, key="nvidia.com/gpu"), [], False, False),
        (pod(), [holder("train", [0])], True, False),
        (pod(owner="DaemonSet"), [holder("train", [])], False, False),
        (pod(owner="DaemonSet"), [holder("train", [0])], True, False),
        (pod(), [holder("train", [], possible_chips=[1])], True, False),
        (pod(), [holder("", [1])], False, True),
        (pod(), [holder("", [2])], False, False),
    ],
)
def test_only_a_pod_that_is_surely_elsewhere_is_spared(found, holders, is_work, is_blocked):
    result = occupancy.of(Question(chips=[0, 1]), Usage(holders=holders), [found])
    assert (bool(result.work), bool(result.outside.names)) == (is_work, is_blocked)
