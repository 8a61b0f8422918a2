"""What verify says of a node whose driver is loaded."""

import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import PASS, Check
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._driver import mounted_files
from ansible_collections.npuops.ascend.plugins.module_utils._driver.copies import Copies
from ansible_collections.npuops.ascend.plugins.module_utils._engine.choice import EngineChoice
from ansible_collections.npuops.ascend.plugins.module_utils._node import observed, upgrade_record, verification
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import (
    PreviousVersions,
    TargetVersions,
    UpgradeRecord,
)
from ansible_collections.npuops.ascend.plugins.module_utils._system import boot, process, records
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import buses, chip_start, driver_tree
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.npu_verification import expected
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.health_check import expect_any_versions
from lab.vendor.hardware import MODELS
from lab.vendor.tables import Layout, fields
from support.inspections import NODE, PREINSTALLED, RUNTIME, but
from support.memory_host import MemoryHost

MODEL = MODELS["910b"]
TABLE = Layout(MODEL).head("24.1.0") + "".join(Layout(MODEL).chip(chip, "OK") for chip in MODEL.chips[:2])
INCOMPLETE = "[WARNING]The driver package may not be completely installed. Please reinstall it.\n"


@pytest.fixture
def checks(monkeypatch, tmp_path):
    stand_ins = {
        (records, "FOLDER"): str(tmp_path / "records"),
        (verification, "require_root"): lambda _doing: None,
        (verification, "survey"): lambda _reading: Usage(),
        (buses, "scan"): lambda: NODE.pci,
        (boot, "is_virtual_machine"): lambda: False,
        (driver_tree, "chip_nodes"): list,
        (observed, "driver"): lambda: (PREINSTALLED.driver, Copies()),
        (observed, "next_kernel"): lambda: "",
        (observed, "engine"): lambda *_: observed.ObservedEngine(EngineChoice(None)),
        (observed, "runtime"): lambda *_: RUNTIME,
        (NpuSmi, "_search"): lambda _smi: "npu-smi",
    }
    for (owner, name), stand_in in stand_ins.items():
        monkeypatch.setattr(owner, name, stand_in)

    def verify(compatibility=("OK", "OK"), table=TABLE, expecting=expected, further=()):
        answers = {
            f"info -t board -i {card}": fields({"Compatibility": said}) for card, said in enumerate(compatibility)
        }
        answers.update(further, info=table)
        monkeypatch.setattr(
            NpuSmi,
            "run",
            lambda _smi, *words, **_limits: process.CommandResult(0, answers.get(" ".join(words), ""), ""),
        )
        return {check.id: check for check in verification.verify(expecting(MemoryHost(tmp_path))).checks}

    return verify


def test_isolated_pages_fail_the_node(checks):
    pages = fields({"HBM Double Bit Error Count": 0, "HBM Double Bit Isolated Pages Count": 64})
    assert checks(further={"info -t ecc -i 1 -c 0": pages})["chips.ecc"].status == "fail"


def test_firmware_that_does_not_suit_the_driver_fails_though_the_inventory_names_none(checks):
    check = checks(["OK", "NOK"])["firmware.compatibility"]
    assert (check.status, "NPU 1" in check.detail, "NPU 0" in check.detail) == ("fail", True, False)


@pytest.mark.parametrize(
    ("said", "status"),
    [(["OK", "OK"], "pass"), (["OK", "UNKNOWN"], "skipped"), (["NOT SUPPORT"] * 2, "skipped"), ([], "skipped")],
)
def test_only_a_clear_answer_is_a_pass(checks, said, status):
    assert checks(said)["firmware.compatibility"].status == status


def test_it_does_not_keep_a_node_out_of_service_after_work_that_changes_no_version(checks):
    assert "firmware.compatibility" not in checks(["NOK", "NOK"], expecting=expect_any_versions)


def test_a_file_that_has_become_a_folder_is_named_in_place_of_a_reinstall(checks, monkeypatch, tmp_path):
    info, other = tmp_path / "ascend_install.info", tmp_path / "hccn.conf"
    monkeypatch.setattr(mounted_files, "FILES", (str(info), str(other)))
    monkeypatch.setattr(driver_tree, "INSTALL_INFO", str(info))
    assert "driver.paths" not in checks()
    other.mkdir()
    found = checks(table=TABLE + INCOMPLETE)
    assert (found["driver.paths"].status, str(other) in found["driver.paths"].detail) == ("warn", True)
    assert "driver.notices" in found
    info.mkdir()
    found = checks(table=TABLE + INCOMPLETE)
    assert str(info) in found["driver.paths"].detail
    assert "driver.notices" not in found


def test_every_file_that_containers_are_told_to_mount_is_looked_at():
    names = {path.rpartition("/")[2] for path in mounted_files.FILES}
    assert names >= {"ascend_install.info", "version.info", "npu-smi", "hccn.conf", "hccn_tool", "vnpu.cfg"}


@pytest.mark.parametrize("is_booting", [False, True])
def test_while_chips_still_boot_the_advice_is_to_wait_and_not_to_be_root(checks, monkeypatch, is_booting):
    monkeypatch.setattr(chip_start, "is_booting", lambda _seconds: is_booting)
    check = checks(table="dcmi module initialize failed. ret is -8005")["chips.visible"]
    assert check.status == "fail"
    assert (chip_start.STILL_BOOTING in check.fix, "as root" in check.fix) == (is_booting, not is_booting)


@pytest.mark.parametrize(
    ("family", "is_confirmed", "name"),
    [("310p", True, "Chip 5"), ("310p", False, "npu-smi's NPU 32896:1"), ("a3", False, "Chip 3")],
)
def test_a_faulty_chip_is_named_by_its_physical_id_only_if_that_is_certain(
    checks, monkeypatch, family, is_confirmed, name
):
    model = MODELS[family]
    layout, chips = Layout(model), list(model.chips[:4])
    rows = [layout.chip(chip, "Alarm" if chip is chips[3] else "OK") for chip in chips]
    monkeypatch.setattr(driver_tree, "chip_nodes", lambda: [chip.physical for chip in chips])
    monkeypatch.setattr(verification.chip_checks, "device_nodes", lambda *_given: Check("devices.nodes", PASS, ""))
    monkeypatch.setattr(NpuSmi, "confirms_physical_id", lambda _smi, _chip: is_confirmed)
    answers = {"info -m": layout.mapping(chips), f"info -t board -i {chips[3].card}": fields({"Serial Number": "SN"})}
    detail = checks(table=layout.head("24.1.0") + "".join(rows), further=answers)["chips.health"].detail
    assert detail == f"{name} (serial number SN, PCI address {chips[3].bus}) is Alarm."


HAS = PreviousVersions(PREINSTALLED.driver.mode, PREINSTALLED.driver.version, runtime=RUNTIME.version)
WANTS = TargetVersions(driver="25.2.0", firmware="7.7")
WITH_OLD_FIRMWARE = {f"info -t board -i {card}": fields({"Firmware Version": "7.1"}) for card in (0, 1)}


def version_statuses(checks, table=TABLE, **changed):
    wanted = {"driver_version": "25.2.0", "firmware_version": "7.7", "may_wait_for_upgrade": True} | changed
    found = checks(table=table, expecting=lambda host: but(expected(host), **wanted), further=WITH_OLD_FIRMWARE)
    return [found[name].status for name in ("driver.version", "firmware.version")]


def test_old_versions_only_warn_while_the_node_waits_for_its_turn(checks):
    assert version_statuses(checks) == ["fail", "fail"]
    upgrade_record.mark_due(HAS, WANTS)
    assert version_statuses(checks) == ["warn", "warn"]
    upgrade_record.save(UpgradeRecord(HAS, touched=True))
    upgrade_record.end()
    assert version_statuses(checks) == ["fail", "fail"]


@pytest.mark.parametrize(
    ("has", "days", "changed"),
    [
        pytest.param(HAS, 15, {}, id="no run has come for two weeks"),
        pytest.param(HAS, 0, {"driver_version": "25.3.0"}, id="the inventory has changed again"),
        pytest.param(but(HAS, driver="23.0.0"), 0, {}, id="the driver was changed by hand"),
        pytest.param(HAS, 0, {"may_wait_for_upgrade": False}, id="a rollout asks"),
    ],
)
def test_old_versions_fail_if_the_record_is_not_about_this_rollout(checks, monkeypatch, has, days, changed):
    upgrade_record.mark_due(has, WANTS)
    later = time.time() + days * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert version_statuses(checks, **changed) == ["fail", "fail"]


def test_a_waiting_node_still_fails_if_another_driver_runs_than_is_installed(checks):
    upgrade_record.mark_due(HAS, WANTS)
    assert version_statuses(checks, TABLE.replace("24.1.0", "23.0.0")) == ["fail", "warn"]


def test_an_old_mcu_fails_the_node_unless_it_waits_for_that_upgrade(checks):
    def status(**wanted):
        further = {f"upgrade -b mcu -i {card}": fields({"Version": "23.3.6"}) for card in (0, 1)}
        found = checks(expecting=lambda host: but(expected(host), may_wait_for_upgrade=True, **wanted), further=further)
        return found["mcu.version"].status if "mcu.version" in found else None

    assert [status(), status(mcu_version="23.3.6"), status(mcu_version="25.52.29")] == [None, "pass", "fail"]
    upgrade_record.mark_due(HAS, TargetVersions(others={"mcu": "25.52.29"}))
    assert [status(mcu_version="25.52.29"), status(mcu_version="25.55.23")] == ["warn", "fail"]
