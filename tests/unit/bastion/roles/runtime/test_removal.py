"""Who keeps the runtime on a node."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime.removal import users
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.interface import RemovalContext
from support.inspections import BINARY, NODE, STAGED, but, containerd_with, holder
from support.kube_objects import pod

PLUGIN = pod("plugin", chips=1, owner="DaemonSet")
TAKEN_OVER = but(NODE, engine=containerd_with(taken_over=["runc"]))


def sandbox(name, handler="", binary=""):
    return Sandbox("vision", name, name, handler, binary)


@pytest.mark.parametrize(
    ("node", "pods", "sandboxes", "holders", "expected"),
    [
        pytest.param(NODE, [pod("web")], [sandbox("web")], [], [], id="a Pod with no chip"),
        pytest.param(NODE, [pod(chips=1)], [], [], ["vision/train"], id="a request"),
        pytest.param(NODE, [], [sandbox("web", "ascend")], [], ["vision/web"], id="the handler"),
        pytest.param(NODE, [], [sandbox("web", binary=BINARY)], [], ["vision/web"], id="the handler as the default"),
        pytest.param(TAKEN_OVER, [], [sandbox("web", binary=BINARY)], [], [], id="a runc that was taken over"),
        pytest.param(NODE, [pod()], [], [holder("train")], ["vision/train"], id="a chip that was not requested"),
        pytest.param(STAGED, [], [], [holder()], ["python (pid 4242)"], id="a process"),
        pytest.param(NODE, [], [], [holder(chips=[])], ["python (pid 4242)"], id="the manager, before the uninstaller"),
        pytest.param(STAGED, [], [], [holder(chips=[])], [], id="the manager of a staged driver"),
        pytest.param(NODE, [PLUGIN], [sandbox("plugin", "ascend")], [holder("plugin")], [], id="a Pod that leaves"),
        pytest.param(
            NODE, [pod(chips=1)], [sandbox("train", "ascend")], [holder("train")], ["vision/train"], id="named once"
        ),
    ],
)
def test_the_users_of_chips_and_handler(node, pods, sandboxes, holders, expected):
    asked = Question(unloads_driver=node.driver.mode == "os_managed")
    usage = Usage(holders=holders, sandboxes=sandboxes)
    assert users(RemovalContext(node, pods, leaving=[PLUGIN]), usage, asked, "ascend")[0] == expected


def test_a_holder_whose_chips_are_not_known_keeps_a_staged_driver():
    usage = Usage(holders=[holder(chips=[], possible_chips=[0])])
    names, fix = users(RemovalContext(STAGED, None, leaving=[]), usage, Question("npu-1"), "ascend")
    assert (len(names), "ascend_assume_idle=npu-1" in fix) == (1, True)
