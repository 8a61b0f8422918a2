"""When the runtime's role has work to do."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Problem
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import change
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.containerd import handler
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime import tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.runtime.role import sees_new_chips
from support.inspections import NO_DRIVER, NODE, but, containerd_with, functions, handlers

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
        ({"engine": containerd_with(on_disk=handlers(binary=""))}, {}),
        ({"engine": containerd_with(served=handlers(binary=""))}, {}),
        ({"engine": containerd_with(on_disk=handlers(binary="/other"), served=handlers(binary="/other"))}, {}),
        ({"engine": {"has_unfinished_change": True}}, {}),
        ({"engine": {"has_unfinished_change": True, "details": None, "problem": Problem("It is down.")}}, {}),
        ({}, {"npu_runtime_default": True}),
        ({}, {"ascend_runtime_class": "npu"}),
    ],
)
def test_a_handler_that_is_due_is_rehearsed_with_the_plan(make_host, changes, variables):
    host = make_host({inspect: but(NODE, changes), change.read: None}, **variables)
    assert plan(host, ["npu_runtime"])["runtime"].handler
    assert host.trips == [["inspect"], ["read"]]


@pytest.mark.parametrize(
    ("changes", "sign"),
    [
        ({"engine": {"details": None, "problem": Problem("The kubelet uses CRI-O.")}}, "CRI-O"),
        ({"runtime": {"folder": "/opt/my runtime"}}, "npu_runtime_dir"),
        ({"engine": containerd_with(served=None)}, "The rehearsal failed"),
    ],
)
def test_what_would_stop_the_handler_stops_the_plan(make_host, changes, sign):
    host = make_host({inspect: but(NODE, changes), change.read: AscendError("The rehearsal failed.")})
    with pytest.raises(AscendError, match=sign):
        plan(host, ["npu_runtime"])


def test_the_task_registers_the_handler_that_the_variables_ask_for(make_host, monkeypatch):
    asked = []
    monkeypatch.setattr(handler, "converge", lambda _host, wanted, method: asked.append((wanted, method.force_restart)))
    variables = {"ascend_runtime_class": " npu ", "npu_runtime_default": "yes", "npu_runtime_force_restart": ""}
    host = make_host({inspect: NODE, change.read: None}, **variables)
    plan(host, ["npu_runtime"])
    tasks.register_handler(host)
    assert asked == [(WantedHandler("npu", NODE.runtime.binary, default=True), False)]
