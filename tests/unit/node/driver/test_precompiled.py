"""The role with a bundle, from the plan to the node's files, and at boot."""

import os
import shutil
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._driver import copies, driver_install, driver_state
from ansible_collections.npuops.ascend.plugins.module_utils._driver.stage_system import BOOT_HOOK, HUGE_PAGES
from ansible_collections.npuops.ascend.plugins.module_utils._system import files, older_formats
from support.driver_node import HCCN_CONF, INFO, MODULES, VERSION
from support.inspections import KERNEL, NEW_KERNEL, holder
from support.package_files import firmware
from support.release import MADE
from support.temporary_root import write

BUNDLE = driver_state.bundle_folder(VERSION, KERNEL)
TABLE = "/etc/dms_events_conf.lst"
ACCOUNT = ("HwHiAiUser", "HwHiAiUser")
JOB = Usage(holders=[holder()])


@pytest.fixture(autouse=True)
def _bundle(node):
    node.offer_bundle()


def access(node, path):
    return node.owners.get(path), os.stat(path).st_mode & 0o777


def test_a_staged_driver_has_what_an_installed_one_has_now_and_after_a_reboot(node):
    write(HCCN_CONF, "address_0=192.168.100.101\n")
    node.converge()
    for _boot in range(2):
        assert (node.troubles(), node.loaded_modules()) == ({}, {*MODULES, "vfio"})
        assert [access(node, f"/dev/davinci{name}") for name in (0, 1, "_manager")] == [(ACCOUNT, 0o660)] * 3
        assert all(map(os.path.isfile, (TABLE, BOOT_HOOK, "/usr/local/dcmi/libdcmi.so", "/etc/vnpu.cfg")))
        tuned = (f"{HUGE_PAGES}/enabled", "/proc/sys/net/unix/max_dgram_qlen", "/proc/sys/net/core/wmem_max")
        assert [Path(path).read_text().strip() for path in tuned] == ["madvise", "51200", "9999999"]
        assert node.calls("hccn_tool").count(["-a", "-cfg", "recovery"]) == node.boots
        assert not node.converge().changed
        node.boot()


def test_remove_leaves_nothing_of_it_and_unloads_no_module(node):
    def lasting():
        return {path for path in node.contents() if not path.startswith("/dev/")}

    before = lasting()
    node.converge()
    assert driver_install.remove(Question())
    assert (lasting() - before, node.binds) == ({driver_state.RECORD.path}, {})
    assert set(MODULES) < node.loaded_modules()
    node.converge()
    assert node.troubles() == {}


def test_firmware_is_flashed_under_it_and_remove_keeps_the_firmwares_lines(node):
    node.offer(firmware("7.7.0"))
    node.converge(npu_driver_firmware_version="7.7.0")
    write(INFO, Path(INFO).read_text() + "Firmware_Install_Type=full\n")
    node.boot()
    assert node.troubles(npu_driver_firmware_version="7.7.0") == {}
    driver_install.remove(Question())
    assert [line for line in Path(INFO).read_text().split() if "_" in line] == ["Firmware_Install_Type=full"]


def test_one_slow_chip_does_not_cost_the_others_and_is_taken_in_later(node):
    write(HCCN_CONF, "address_0=192.168.100.101\naddress_1=192.168.100.102\n")
    node.silent_chips = {1}
    (warning,) = node.converge().warnings
    assert ("npu_driver_chip_wait" in warning, access(node, "/dev/davinci0")) == (True, (ACCOUNT, 0o660))
    node.silent_chips = set()
    node.start_chips()
    assert node.troubles() == {"driver.files": "warn"}
    node.usage, node.commands = JOB, []
    node.converge()
    assert (node.troubles(), access(node, "/dev/davinci1")) == ({}, (ACCOUNT, 0o660))
    assert [words for words in node.calls("hccn_tool") if "recovery" in words] == [["-i", "1", "-cfg", "recovery"]]


def test_it_fails_if_no_chip_starts(node):
    node.silent_chips = {0, 1}
    with pytest.raises(AscendError, match="0 of 2"):
        node.converge()
    assert not driver_state.read().complete


def test_without_a_boot_hook_verify_says_how_a_chip_gets_its_address_back(node, monkeypatch):
    monkeypatch.setattr(files, "is_read_only", lambda path: path == BOOT_HOOK)
    write(HCCN_CONF, "address_0=192.168.100.101\n")
    node.converge()
    check = node.checks()["driver.files"]
    assert (check.status, "`/run/ascend/driver/tools/hccn_tool -a -cfg recovery`" in check.fix) == ("warn", True)


def test_a_module_that_does_not_load_is_named_and_not_those_that_only_lack_its_symbols(node):
    node.bad_modules = {"drv_base"}
    with pytest.raises(AscendError, match=r"drv_base .*Cannot allocate memory") as failed:
        node.converge()
    assert "ts_agent" not in str(failed.value)
    node.bad_modules = {"tc_pcidev"}
    node.converge()
    assert node.troubles() == {}


def test_a_guests_modules_are_not_loaded_beside_the_hosts(node):
    node.offer_bundle(more=["ts_agent_vm"])
    node.converge()
    assert (node.troubles(), "ts_agent_vm" in node.loaded_modules()) == ({}, False)


def test_a_missing_module_is_loaded_only_when_the_node_is_idle(node):
    node.converge()
    os.rmdir("/sys/module/ts_agent")
    node.usage = JOB
    assert (node.converge().changed, node.troubles()) == (False, {"driver.modules": "warn"})
    node.usage = Usage()
    assert node.troubles() == {"driver.modules": "fail"}
    node.converge()
    assert node.troubles() == {}


@pytest.mark.parametrize(
    "path",
    [
        f"{BUNDLE}/driver/device/image",
        f"{BUNDLE}/dcmi/libdcmi.so",
        f"{BUNDLE}/manifest.json",
        driver_state.STAGE_PROGRAM,
    ],
    ids=os.path.basename,
)
def test_a_damaged_file_is_seen_and_restored_under_a_job_with_no_restart(node, path):
    node.converge()
    write(path, "damaged")
    assert node.troubles() == {"driver.files": "fail"}
    node.usage, node.commands = JOB, []
    node.converge()
    assert node.troubles() == {}
    assert [words for words in node.calls("systemctl") if words[0] != "show"] == node.calls("umount") == []


def test_a_damaged_bundle_is_not_started_at_boot_and_the_next_run_restores_it(node):
    node.converge()
    write(f"{BUNDLE}/driver/device/image", "damaged")
    node.boot()
    assert ("driver/device/image" in node.journal, node.loaded_modules()) == (True, set())
    node.converge()
    assert node.troubles() == {}


def test_a_new_kernel_needs_its_own_bundle(node):
    node.converge()
    node.add_kernel(NEW_KERNEL)
    assert node.troubles() == {"driver.next_boot": "fail"}
    node.boot(NEW_KERNEL)
    assert (NEW_KERNEL in node.journal, node.loaded_modules()) == (True, set())
    node.boot(KERNEL)
    node.offer_bundle(kernel=NEW_KERNEL)
    node.converge()
    node.boot(NEW_KERNEL)
    assert (node.troubles(), node.converge().changed) == ({}, False)


def test_the_folder_of_a_kernel_that_is_not_installed_is_ignored(node):
    node.converge()
    os.mkdir(driver_state.bundle_folder(VERSION, "4.19.0-uninstalled"))
    assert (node.troubles(), node.converge().changed) == ({}, False)


@pytest.mark.parametrize("reboots", [False, True])
def test_it_is_still_ours_after_its_record_is_lost(node, reboots):
    node.converge()
    os.unlink(driver_state.RECORD.path)
    if reboots:
        node.boot()
    assert (driver_state.read().mode, node.troubles()["driver.files"]) == ("precompiled", "fail")
    node.converge()
    assert node.troubles() == {}


def test_under_selinux_modules_libraries_and_programs_get_their_labels(node, monkeypatch):
    labels = {}
    node.programs["getenforce"] = lambda: "Enforcing"
    monkeypatch.setattr(os, "setxattr", lambda path, _name, label: labels.update({path: label.split(b":")[2]}))
    node.converge()
    names = ("host/ts_agent.ko", "lib64/driver/libdcmi.so", "tools/npu-smi")
    assert [labels[f"{BUNDLE}/driver/{name}"] for name in names] == [b"modules_object_t", b"lib_t", b"bin_t"]


def test_a_severity_table_that_comes_under_a_running_driver_counts_from_the_next_boot(node):
    def rates_faults():
        return copies.read(driver_state.read()).rates_faults(KERNEL)

    node.offer_bundle(has_table=False)
    node.converge()
    assert (node.troubles(), rates_faults()) == ({"driver.files": "warn"}, False)
    node.offer_bundle()
    node.usage = JOB
    node.converge()
    assert (os.path.isfile(TABLE), node.troubles(), rates_faults()) == (True, {"driver.files": "warn"}, False)
    node.boot()
    assert (node.troubles(), rates_faults()) == ({}, True)


def test_what_the_first_release_staged_is_brought_forward_under_a_job_with_no_restart(node):
    node.offer_bundle(has_table=False)
    node.converge()
    for path in (driver_state.STAGE_PROGRAM, f"{BUNDLE}/.npuops-seal.json", INFO, BOOT_HOOK):
        os.unlink(path)
    write(older_formats.OLD_STAGE_PROGRAM, "the first release's program")
    shutil.copyfile(MADE / "0.1.0/nodes/precompiled/driver.json", driver_state.RECORD.path)
    node.usage, node.commands = JOB, []
    assert node.converge().uploads == []
    assert [words for words in node.calls("systemctl") if words[0] != "show"] == node.calls("insmod") == []
    assert os.readlink(older_formats.OLD_STAGE_PROGRAM) == os.path.basename(driver_state.STAGE_PROGRAM)
    assert copies.waiting_for_boot() == ["tuning"]
    assert not node.converge().changed
    node.boot()
    assert (node.troubles(), copies.waiting_for_boot()) == ({"driver.files": "warn"}, [])
