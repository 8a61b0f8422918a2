"""When the runtime's role has work to do."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Problem
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import change
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime import tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime.role import sees_new_chips
from support.inspections import NO_DRIVER, NODE, but, functions, handlers

ON_UNIFIED_BUS = but(NO_DRIVER, pci=[], known_addresses=[], knows_chip_ids=False, on_unified_bus=True)


@pytest.mark.parametrize(
    ("node", "gets_driver", "expected"),
    [
        pytest.param(NODE, False, False, id="the same chips"),
        pytest.param(but(NODE, pci=functions(count=3)), False, True, id="one more"),
        pytest.param(
            but(NODE, pci=functions(count=1), knows_chip_ids=False), False, False, id="a lost card stays missed"
        ),
        pytest.param(but(NODE, knows_chip_ids=False), False, True, id="the ids can be learnt"),
        pytest.param(
            but(NODE, knows_chip_ids=False, driver={"reboot_pending": True}), False, False, id="not before the reboot"
        ),
        pytest.param(ON_UNIFIED_BUS, True, True, id="the driver will show them"),
        pytest.param(ON_UNIFIED_BUS, False, False, id="nothing will show them"),
    ],
)
def test_when_the_chips_are_recorded(node, gets_driver, expected):
    assert sees_new_chips(node, gets_driver) is expected


@pytest.mark.parametrize(
    ("changes", "variables"),
    [
        ({"containerd": {"on_disk": handlers(binary="")}}, {}),
        ({"containerd": {"served": handlers(binary="")}}, {}),
        ({"containerd": {"on_disk": handlers(binary="/other"), "served": handlers(binary="/other")}}, {}),
        ({"containerd_pending": True}, {}),
        ({"containerd_pending": True, "containerd": None, "engine_problem": Problem("It is down.")}, {}),
        ({}, {"npu_runtime_default": True}),
        ({}, {"ascend_runtime_class": "npu"}),
    ],
)
def test_a_handler_that_is_due_is_rehearsed_with_the_plan(make_host, changes, variables):
    host = make_host({inspect: but(NODE, changes), change.read: None}, **variables)
    assert plan(host, ["npu_runtime"])["runtime"].deploy
    assert tasks.install(host)["engine_to_configure"] == "containerd"
    assert host.trips == [["inspect"], ["read"]]


@pytest.mark.parametrize(
    ("changes", "sign"),
    [
        ({"containerd": None, "engine_problem": Problem("The kubelet uses CRI-O.")}, "CRI-O"),
        ({"runtime": {"folder": "/opt/my runtime"}}, "npu_runtime_dir"),
        ({"containerd": {"served": None}}, "The rehearsal failed"),
    ],
)
def test_what_would_stop_the_handler_stops_the_plan(make_host, changes, sign):
    host = make_host({inspect: but(NODE, changes), change.read: AscendError("The rehearsal failed.")})
    with pytest.raises(AscendError, match=sign):
        plan(host, ["npu_runtime"])
