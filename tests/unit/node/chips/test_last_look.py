"""Each operation that disturbs chips asks again on the node, and changes nothing if work has come since the plan."""

from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips import in_use, repairs, reset
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.repair_record import REPAIRS, Attempt
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._driver import (
    copies,
    driver_install,
    driver_state,
    stage,
    stage_modules,
)
from ansible_collections.npuops.ascend.plugins.module_utils._driver.request import DriverRequest
from ansible_collections.npuops.ascend.plugins.module_utils._engine.workloads import Container
from ansible_collections.npuops.ascend.plugins.module_utils._network import port_change, traffic
from ansible_collections.npuops.ascend.plugins.module_utils._network.port_record import (
    RECORD,
    PortRecord,
    SettingChange,
)
from ansible_collections.npuops.ascend.plugins.module_utils._system import accounts, os_packages, process, records
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import hccn_settings
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.reset_command import ResetScope
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi_table import SmiReading
from support.fabrics import port
from support.inspections import DRIVER, STAGED, chip, holder

ASKED, PACKAGE = Question("npu-1"), PackageRef("driver.run", "0" * 64)
NEWER = DriverRequest("25.2.0", SimpleNamespace(user="u", group="g"), False, False, [], "", 1, False, replace=True)
PLANNED = reset.ResetPlan(0, [0, 1], ResetScope.NODE, "")
OPERATIONS = {
    "install": lambda: driver_install.install(NEWER, PACKAGE, [], ASKED),
    "stage": lambda: stage.stage(NEWER, [], b"", ASKED),
    "flash": lambda: driver_install.flash(PACKAGE, "7.7", ASKED),
    "remove": lambda: driver_install.remove(ASKED),
    "reset": lambda: reset.reset(PLANNED, 1, ASKED),
    "repair's reset": lambda: repairs.reset_and_record(PLANNED, [Attempt(0, "SN0", [], "reset")], 1, ASKED),
    "set_ports": lambda: port_change.set_ports({"1": {"MTU": "1500"}}, ASKED),
    "unset_ports": lambda: port_change.unset_ports(ASKED),
}
LATE = {
    "a container that has not opened its chip": Usage(containers=[Container("c", "late", [1])], device_nodes=[0, 1]),
    "a job": Usage(holders=[holder(chips=[1])]),
    "a holder while npu-smi hangs": Usage(holders=[holder(chips=[], possible_chips=[0, 1])]),
}


@pytest.fixture(params=LATE)
def busy_node(request, monkeypatch, tmp_path):
    """All that comes before the last look is a stand-in, and no program may be run after it."""
    stand_ins = {
        (records, "FOLDER"): str(tmp_path),
        (process, "run"): lambda argv, *_more, **_named: pytest.fail(f"{argv} was run"),
        (in_use, "current_usage"): lambda _timeout: LATE[request.param],
        (traffic, "current_usage"): lambda _timeout: LATE[request.param],
        (driver_state, "read"): lambda: DRIVER,
        (driver_install, "keep"): lambda _packages: None,
        (driver_install, "prepare"): lambda *_packages: None,
        (os_packages, "missing"): lambda _kernel: [],
        (accounts, "ensure"): lambda _account: None,
        (reset, "require_planned_scope"): lambda _planned: chip(0),
        (reset, "NpuSmi"): lambda: SimpleNamespace(read=lambda: SmiReading("", [chip(0), chip(1)], [])),
        (port_change, "_read"): lambda _names: [port(0), port(1)],
        (hccn_settings, "saved"): lambda _chip: {},
        (port_change, "require_root"): lambda _doing: None,
        (traffic, "require_root"): lambda _doing: None,
    }
    for (owner, name), stand_in in stand_ins.items():
        monkeypatch.setattr(owner, name, stand_in)
    with RECORD.edited() as record:
        record.ports["1"] = PortRecord(changes={"MTU": SettingChange("1500", "1500")})


@pytest.mark.parametrize("name", OPERATIONS)
def test_it_refuses_and_records_nothing(busy_node, name):
    with pytest.raises(AscendError) as refusal:
        OPERATIONS[name]()
    assert (refusal.value.code, refusal.value.changed_nothing) == (Code.CHIPS_BUSY, True)
    assert (driver_state.RECORD.find(), REPAIRS.load().attempts) == (None, [])


def test_the_bandwidth_test_leaves_that_chip_out(busy_node):
    assert traffic.run_senders([traffic.Transfer(1, "10.0.0.1")], ASKED) == []


def test_a_missing_module_is_not_loaded_under_work(busy_node, monkeypatch):
    monkeypatch.setattr(stage_modules, "missing", lambda _root: ["asdrv_svm"])
    monkeypatch.setattr(copies.procfs, "kernel", lambda: STAGED.driver.kernels[0])
    assert not stage._needs_start(STAGED.driver, ASKED)
    assert copies.read(STAGED.driver).modules_must_wait
