"""The driver's checks."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import (
    FAIL,
    PASS,
    SKIPPED,
    UNKNOWN,
    WARN,
)
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_checks
from ansible_collections.npuops.ascend.plugins.module_utils._driver.copies import Copies
from ansible_collections.npuops.ascend.plugins.module_utils._driver.driver_state import AtStartOnly
from support.inspections import DRIVER, KERNEL, NEW_KERNEL, NO_DRIVER, PREINSTALLED, STAGED, but


@pytest.mark.parametrize(
    ("driver", "status", "sign"),
    [
        (DRIVER, PASS, "os_managed"),
        (NO_DRIVER.driver, FAIL, "No driver"),
        (but(DRIVER, complete=False), FAIL, "did not finish"),
        (but(DRIVER, reboot_pending=True), FAIL, "ascend_allow_reboot"),
        (but(DRIVER, loaded=False), FAIL, "is not loaded. Run `ansible-playbook npuops.ascend.site`"),
        (but(DRIVER, loaded=False, kernels=[]), FAIL, f"no module for the running kernel, {KERNEL}"),
        (but(PREINSTALLED.driver, loaded=False), FAIL, "not repaired"),
    ],
)
def test_loaded(driver, status, sign):
    check = driver_checks.loaded(driver, KERNEL)
    assert check.status == status
    assert sign in f"{check.detail} {check.fix}"


@pytest.mark.parametrize(
    ("changes", "running", "mode", "wanted", "status"),
    [
        ({}, "24.1.0", "auto", "", PASS),
        ({}, None, "os_managed", "24.1.0", PASS),
        ({"version": "23.0.RC1"}, "23.0.rc1", "auto", "23.0.rc1", PASS),
        ({"reboot_pending": True}, "23.0.0", "auto", "", PASS),
        ({}, "23.0.0", "auto", "", FAIL),
        ({}, "24.1.0", "auto", "25.2.0", FAIL),
        ({}, "24.1.0", "precompiled", "", FAIL),
        ({"version": "22.0.4"}, "22.0.4", "auto", "", FAIL),
        ({"version": ""}, None, "auto", "", FAIL),
    ],
)
def test_version(changes, running, mode, wanted, status):
    assert driver_checks.version_check(but(DRIVER, changes), running, mode, wanted, minimum="23.0").status == status


@pytest.mark.parametrize(
    ("driver", "kernel", "dkms_rebuilds", "status"),
    [
        (DRIVER, KERNEL, False, PASS),
        (DRIVER, NEW_KERNEL, False, FAIL),
        (DRIVER, NEW_KERNEL, True, WARN),
        (DRIVER, "", False, WARN),
        (STAGED.driver, KERNEL, False, PASS),
        (STAGED.driver, NEW_KERNEL, True, FAIL),
        (but(STAGED.driver, stage_program=""), KERNEL, False, FAIL),
        (but(PREINSTALLED.driver, owned_by_operator=True), NEW_KERNEL, False, SKIPPED),
    ],
)
def test_next_boot(driver, kernel, dkms_rebuilds, status):
    assert driver_checks.next_boot(driver, kernel, dkms_rebuilds).status == status


@pytest.mark.parametrize(
    ("missing", "under_work", "status"), [([], False, PASS), (["drv"], False, FAIL), (["drv"], True, WARN)]
)
def test_a_missing_module_only_warns_under_running_work(missing, under_work, status):
    assert driver_checks.modules(Copies(missing_modules=missing, modules_must_wait=under_work)).status == status


@pytest.mark.parametrize(
    ("changes", "status", "sign"),
    [
        ({}, PASS, "match"),
        ({"damaged_bundles": {KERNEL: ["npu-smi"]}}, FAIL, "npu-smi"),
        ({"program_checksum": "another"}, FAIL, "damaged"),
        ({"program_checksum": ""}, WARN, "is old"),
        ({"is_installer_damaged": True}, WARN, "gone or damaged"),
        ({"outdated_files": ["/etc/vnpu.cfg"]}, WARN, "/etc/vnpu.cfg"),
        ({"loses_addresses_on_reset": True}, WARN, "boot hook"),
        ({"late_nodes": ["davinci7"]}, WARN, "davinci7"),
        ({"bundle_gaps": {KERNEL: ["dms_events_conf.lst"]}}, WARN, "every fault as a Warning"),
        *(({"waits_for_boot": [what]}, WARN, "next boot") for what in AtStartOnly),
    ],
)
def test_files(changes, status, sign):
    (check,) = driver_checks.files(STAGED.driver, but(STAGED.copies, changes))
    assert check.status == status
    assert sign in check.detail


def test_a_notice_of_npu_smi_only_warns():
    assert [check.status for check in driver_checks.notices(DRIVER, ["The install is not complete."])] == [WARN]


@pytest.mark.parametrize(
    ("running", "is_virtual", "status"),
    [
        (["7.5.0", "7.5.0"], False, PASS),
        (["7.5.0", "7.1.0"], False, FAIL),
        (["7.5.0", "NA"], False, UNKNOWN),
        (["7.5.0", ""], False, UNKNOWN),
        (["7.1.0"], True, SKIPPED),
    ],
)
def test_firmware(running, is_virtual, status):
    assert driver_checks.firmware(dict(enumerate(running)), "7.5.0", is_virtual).status == status
