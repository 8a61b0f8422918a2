"""The role with the vendor's installer, from the plan to the node's files."""

import os
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_install, driver_state, installer
from ansible_collections.npuops.ascend.plugins.module_utils._node import facts, upgrade_record
from ansible_collections.npuops.ascend.plugins.module_utils._system import kept_packages, records
from ansible_collections.npuops.ascend.plugins.module_utils._system.process import TimedOut
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Problems
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages import delivery
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.driver import apply, chip_wait, tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.driver.driver_plan import DriverPlanner
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.npu_inspection import inspect
from support.driver_node import FACTORY_FIRMWARE, HCCN_CONF, INFO, LISTS, VERSION
from support.inspections import NEW_KERNEL
from support.package_files import driver, firmware
from support.temporary_root import failure, write

ADDRESSES = "address_0=192.168.100.101\nnetmask_0=255.255.255.0\n"
FLASH = {"npu_driver_firmware_version": "7.7.0"}
REVOCATIONS = Path(LISTS, "ascend_cloud_v2.crl")


@pytest.fixture(autouse=True)
def _packages(node):
    node.offer(driver(VERSION), firmware("7.7.0"))


def replace(node, mode, version):
    """What an upgrade does to the driver."""
    host = node.host()
    found = inspect(host)
    wanted = DriverPlanner(found, host.settings, delivery.catalog(host), Problems()).fresh(mode, version)
    return apply.install_driver(host, found, wanted, replace=True)


def test_a_bare_node_gets_its_account_and_driver_and_a_second_run_changes_nothing(node):
    assert node.troubles() == {"driver.loaded": "fail"}
    node.converge(npu_driver_uid="1234", npu_driver_gid=4321)
    assert node.installs() == [
        ("driver", "--full", "--install-username=HwHiAiUser", "--install-usergroup=HwHiAiUser", "--quiet")
    ]
    assert (node.ids["uid"]["HwHiAiUser"], node.ids["gid"]["HwHiAiUser"]) == (1234, 4321)
    assert (node.troubles(), driver_state.read().mode, os.listdir("/uploads")) == ({}, "os_managed", [])
    before = node.contents()
    assert (node.converge().changed, node.contents()) == (False, before)


@pytest.mark.parametrize(
    ("variable", "flag"),
    [("npu_driver_install_for_all", "--install-for-all"), ("npu_driver_vnpu_guest", "--vnpu_guest")],
)
def test_an_option_reaches_the_installer(node, variable, flag):
    node.converge(**{variable: True})
    assert flag in node.installs()[0]


def test_all_that_would_fail_an_install_is_named_at_once_and_the_node_is_untouched(node):
    write("/sys/firmware/efi/efivars/SecureBoot-8be4", "\x06\x00\x00\x00\x01")
    write(INFO, "UserName=other\nUserGroup=other\n")
    for folder in ("/var/lib/dkms/davinci_ascend", "/usr/local/bin/npu-smi"):
        os.makedirs(folder)
    node.ids["gid"]["HwHiAiUser"] = 7
    before = node.contents()
    with pytest.raises(AscendError) as refusal:
        node.converge(npu_driver_uid=2000, npu_driver_gid=8)
    names = ("Secure Boot", "davinci_ascend", "/usr/local/bin/npu-smi", "other:other", "uid 2000", "gid 7")
    assert [name for name in names if name not in str(refusal.value)] == []
    assert (refusal.value.code, refusal.value.changed_nothing, node.contents()) == (Code.SEVERAL, True, before)


def test_a_failed_build_shows_its_log_and_the_next_run_repairs_it(node):
    node.installer_error = "devdrv_pci.c:412:9: error: implicit declaration of function"
    with pytest.raises(AscendError, match=r"(?s)make\.log.*devdrv_pci\.c:412:9") as failed:
        node.converge()
    assert (failed.value.changed_nothing, node.troubles()["driver.loaded"]) == (False, "fail")
    node.installer_error = ""
    assert node.converge().uploads == []
    assert node.troubles() == {}


def test_a_driver_that_asks_for_a_reboot_fails_until_it_has_had_one_and_only_then_is_flashed(node):
    node.installer_wants_reboot = True
    for _run in range(2):
        node.converge(**FLASH)
    assert ([kind for kind, *_ in node.installs()], node.troubles()) == (["driver"], {"driver.loaded": "fail"})
    node.boot()
    assert apply.continue_after_reboot(node.host(**FLASH))
    assert node.installs()[1:] == [("firmware", "--full", "--quiet")]
    assert node.troubles(**FLASH) == {"driver.loaded": "fail", "firmware.version": "fail"}
    node.boot()
    assert not apply.continue_after_reboot(node.host(**FLASH))
    assert node.troubles(**FLASH) == {}


def test_a_virtual_machine_is_not_flashed(node):
    write("/proc/cpuinfo", "flags: fpu hypervisor")
    node.converge(**FLASH)
    assert [kind for kind, *_ in node.installs()] == ["driver"]


def test_a_live_node_is_not_flashed_and_its_factory_firmware_is_read_from_the_cards(node):
    node.converge()
    assert not node.converge(npu_driver_firmware_version=FACTORY_FIRMWARE).changed
    with pytest.raises(AscendError, match=r"npuops\.ascend\.upgrade"):
        node.converge(**FLASH)
    assert len(node.installs()) == 1


def test_firmware_that_the_cards_had_all_along_is_not_owed_and_so_lets_no_later_run_flash(node):
    node.offer(firmware(FACTORY_FIRMWARE))
    node.installer_wants_reboot = True
    node.converge(npu_driver_firmware_version=FACTORY_FIRMWARE)
    node.boot()
    assert not node.converge(npu_driver_firmware_version=FACTORY_FIRMWARE).changed
    with pytest.raises(AscendError, match=r"npuops\.ascend\.upgrade"):
        node.converge(**FLASH)
    assert len(node.installs()) == 1


def test_a_new_kernel_is_foreseen_and_after_the_reboot_the_driver_is_built_again(node):
    write(HCCN_CONF, ADDRESSES)
    node.converge()
    node.add_kernel(NEW_KERNEL)
    assert node.troubles() == {"driver.next_boot": "fail"}
    node.boot(NEW_KERNEL)
    assert not apply.continue_after_reboot(node.host())
    assert node.installs()[1] == ("driver", "--upgrade", "--quiet")
    assert (node.troubles(), Path(HCCN_CONF).read_text()) == ({}, ADDRESSES)
    assert ["-a", "-cfg", "recovery"] in node.calls("hccn_tool")


def test_chips_that_do_not_start_in_time_are_an_error_that_names_the_variable(node):
    node.converge()
    node.silent_chips = {1}
    node.boot()
    with pytest.raises(AscendError, match=r"1 of 2 .* npu_driver_chip_wait"):
        chip_wait.await_chips(node.host())


def test_a_revoked_driver_is_refused_each_time_and_the_list_outlives_remove(node):
    write(REVOCATIONS, VERSION)
    write(f"{LISTS}/driver_crl_status_tmp")
    for _run in range(2):
        with pytest.raises(AscendError) as refusal:
            node.converge()
        assert refusal.value.code == Code.REVOKED
    node.offer(driver("25.2.0"))
    node.converge(npu_driver_version="25.2.0")
    driver_install.remove(Question())
    assert (os.listdir(LISTS), REVOCATIONS.read_text()) == ([REVOCATIONS.name], VERSION)


def test_a_revocation_list_that_our_interrupted_install_damaged_is_put_back(node):
    def lose_power():
        write(REVOCATIONS, "\0" * 6)
        node.killed_at = node.steps
        del node.programs["the build"]

    write(REVOCATIONS, "23.0.0")
    node.programs["the build"] = lose_power
    assert node.is_killed_in(node.converge, after_steps=1000)
    node.boot()
    node.converge()
    assert (node.troubles(), REVOCATIONS.read_text()) == ({}, "23.0.0")


def test_a_damaged_copy_of_the_installer_is_seen_and_sent_again_but_not_run(node):
    node.converge()
    copy = kept_packages.path_of(driver_state.read().installer)
    write(copy, "damaged")
    assert node.troubles() == {"driver.files": "warn"}
    node.converge()
    assert (node.troubles(), len(node.installs())) == ({}, 1)
    assert Path(copy).read_bytes() == (node.packages / driver(VERSION)).read_bytes()


def test_someone_elses_driver_is_found_anywhere_and_never_written_to_or_removed(node):
    node.install_by_hand(base="/srv/elsewhere")
    before = node.contents()
    assert not node.converge().changed
    assert (driver_state.read().mode, node.troubles()) == ("preinstalled", {})
    driver_install.remove(Question())
    assert node.contents() == before
    write("/srv/elsewhere/driver/version.info", "Version=25.2.0")
    assert node.troubles() == {"driver.version": "fail"}


@pytest.mark.parametrize("sign", ["/run/ascend/driver/version.info", "/var/lib/ascend/state"])
def test_an_operators_driver_is_recognised_and_left_alone(node, sign):
    write(sign, f"Version={VERSION}")
    with pytest.raises(AscendError, match="npu_driver_mode: preinstalled"):
        node.converge()
    assert node.installs() == []


@pytest.mark.parametrize("mode", ["os_managed", "precompiled"])
def test_a_driver_that_appears_after_the_plan_is_not_replaced(node, mode):
    node.offer_bundle()
    host = node.host(npu_driver_mode=mode)
    plan(host, ["npu_driver"])
    node.install_by_hand("25.2.0")
    with pytest.raises(AscendError) as refusal:
        tasks.install_driver(host)
    assert (refusal.value.changed_nothing, driver_state.read().mode, driver_state.read().version) == (
        True,
        "preinstalled",
        "25.2.0",
    )


def test_an_installer_that_refuses_busy_chips_leaves_the_old_driver_as_it_was_recorded(node):
    node.converge()
    node.offer(driver("25.2.0"))
    node.installer_error, before = "[ERROR]The davinci nodes are occupied by some processes", driver_state.RECORD.load()
    with pytest.raises(AscendError):
        replace(node, "os_managed", "25.2.0")
    assert len(node.installs()) == 1 + installer.BUSY_ATTEMPTS
    assert (driver_state.RECORD.load(), node.troubles()) == (before, {})


def test_an_installer_that_ends_well_and_leaves_no_driver_is_not_believed(node):
    node.programs["bash"] = lambda *_words: ""
    with pytest.raises(AscendError):
        node.converge()
    assert not driver_state.read().complete


def test_a_change_of_mode_waits_for_a_reboot_and_keeps_the_addresses_and_only_the_files_in_use(node):
    write(HCCN_CONF, ADDRESSES)
    node.converge()
    node.offer_bundle("25.2.0")
    assert replace(node, "precompiled", "25.2.0")
    assert (node.calls("uninstall.sh"), node.running_version) == ([["--force"]], VERSION)
    node.boot()
    upgrade_record.tidy()
    assert (node.troubles(), node.running_version, kept_packages.checksums()) == ({}, "25.2.0", [])
    node.installer_wants_reboot = True
    assert replace(node, "os_managed", VERSION)
    assert ("--force" in node.installs()[-1], node.binds) == (True, {})
    node.boot()
    upgrade_record.tidy()
    assert (node.troubles(), node.running_version, os.listdir(driver_state.BUNDLES)) == ({}, VERSION, [])
    assert Path(HCCN_CONF).read_text() == ADDRESSES


def test_remove_keeps_the_addresses_and_leaves_no_record(node):
    write(HCCN_CONF, ADDRESSES)
    node.converge()
    assert not driver_install.remove(Question())
    assert (driver_state.read().mode, os.path.exists(records.FOLDER)) == ("none", False)
    assert Path(HCCN_CONF).read_text() == ADDRESSES


def test_a_driver_whose_uninstaller_fails_is_still_ours(node):
    node.converge()
    node.programs["uninstall.sh"] = lambda: failure("[ERROR]Uninstall failed")
    with pytest.raises(AscendError):
        driver_install.remove(Question())
    assert (driver_state.read().mode, node.troubles()) == ("os_managed", {})


def test_facts_count_the_chips_before_there_is_a_driver(node):
    bare = facts.gather(1)
    assert (bare.family, bare.chip_count, bare.chips, bare.driver_mode) == ("910b", 2, [], "none")
    assert bare.smi_error
    node.install_by_hand()
    found = facts.gather(1)
    assert (len(found.chips), found.driver_mode, found.driver_version) == (2, "preinstalled", VERSION)
    assert [chip.physical_id for chip in found.chips] == [0, 1]
    assert (found.firmware_version, found.runtime_version, found.smi_error) == (FACTORY_FIRMWARE, None, None)


def test_a_build_without_dkms_shows_its_own_log_and_no_older_one(node):
    def fail(*_words):
        write(plain_log, "devdrv_pci.c:412:9: error: implicit declaration")
        return failure("[ERROR]Driver_ko_install failed")

    dkms_log, plain_log = installer.BUILD_LOGS
    node.converge()
    write(dkms_log, "old.c:1:1: error: of an earlier build")
    os.utime(dkms_log, (0, 0))
    node.add_kernel(NEW_KERNEL)
    node.boot(NEW_KERNEL)
    node.programs["bash"] = fail
    with pytest.raises(AscendError, match=r"(?s)ascend_rebuild\.log.*devdrv_pci\.c:412:9"):
        node.converge()


def test_a_hung_npu_smi_fails_the_chips_and_the_driver_is_still_judged(node):
    def hang(*_words):
        raise TimedOut("npu-smi gave no answer.")

    node.converge()
    node.programs["npu-smi"] = hang
    assert node.troubles(npu_driver_version="25.2.0") == {"chips.visible": "fail", "driver.version": "fail"}


@pytest.mark.parametrize(
    ("address", "link", "status"),
    [("2001:db8::10", "UP", "pass"), ("2001:db8::11", "UP", "fail"), ("2001:db8::10", "DOWN", "fail")],
)
def test_an_ipv6_address_is_kept_and_checked_in_any_spelling(node, address, link, status):
    saved = "IPv6address_0=2001:DB8:0::10\nIPv6netmask_0=64\n"
    write(HCCN_CONF, saved)
    node.programs["hccn_tool"] = lambda *words: (
        f"ipv6_address:{address}" if "-inet6" in words else f"link status: {link}"
    )
    node.converge(npu_verify_network=True)
    assert (Path(HCCN_CONF).read_text(), node.checks(npu_verify_network=True)["chips.network"].status) == (
        saved,
        status,
    )
