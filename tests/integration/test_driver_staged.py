"""The precompiled mode against what an installed driver really has."""

import functools

import pytest
from lab import packages
from lab.spec import KERNEL
from lab.vendor import archives, driver_tree
from support.bastion import NODES_ALONE
from support.driver import ADDRESSES, FIRMWARE, STATE, VERSION, owners, reloads, zero

KUBERNETES = None
FLEET = ()
TREE = f"{STATE}/bundles/{VERSION}/{KERNEL}/driver"
WATCH_OPENS = """
import ctypes, os, subprocess
libc = ctypes.CDLL(None)
watcher = libc.inotify_init1(os.O_NONBLOCK)
libc.inotify_add_watch(watcher, b"/dev/davinci7", 0x20)
subprocess.run(["systemctl", "restart", "npuops-ascend-driver"], check=True)
print(len(os.read(watcher, 4096)) > 0)
"""


@pytest.fixture
def stage(converge, tmp_path):
    return functools.partial(converge, npu_driver_mode="precompiled", ascend_packages_dir=str(tmp_path))


@pytest.fixture
def staged(fresh, stage, tmp_path):
    """A 910B node with addresses, on which the role has staged a bundle."""

    def add(**spec):
        node = fresh(**spec)
        node.write("/etc/hccn.conf", ADDRESSES)
        packages.bundle(tmp_path, "910b", VERSION)
        assert stage().status == 0
        return node

    return add


@pytest.mark.extended
def test_staging_waits_for_the_last_chip_now_and_at_boot(staged, checks):
    node = staged(chip_start=8)
    for _boot in range(2):
        assert owners(node) == ["8", "HwHiAiUser:HwHiAiUser", "660"]
        assert checks()["chips.network"].startswith("pass: 8 chips")
        node.reboot()


@pytest.mark.extended
def test_one_slow_chip_does_not_cost_the_others_and_is_taken_in_later_even_with_no_boot_hook(
    fresh, stage, checks, tmp_path
):
    node = fresh(immutable=True)
    node.write("/etc/hccn.conf", ADDRESSES)
    node.ssh("lab-hardware fault silent 2")
    packages.bundle(tmp_path, "910b", VERSION)
    assert "7 of 8 chips have started after 6 s" in stage(npu_driver_chip_wait=6).text
    assert owners(node) == ["7", "HwHiAiUser:HwHiAiUser", "660"]
    node.ssh("lab-hardware heal")
    assert "/dev/davinci2 appeared too late" in checks()["driver.files"]
    assert stage(npu_driver_chip_wait=6).changed == {"node": 1}
    assert owners(node) == ["8", "HwHiAiUser:HwHiAiUser", "660"]
    found = checks()
    assert found["chips.network"].startswith("pass: 8 chips")
    assert "After a reset, run `/run/ascend/driver/tools/hccn_tool -a -cfg recovery`" in found["driver.files"]


def test_a_staged_driver_has_what_an_installed_one_has_outside_its_tree(staged, bastion, checks):
    node = staged()
    assert "WARNING" not in node.ssh("npu-smi info")
    node.ssh("lab-hardware fault health 5 Critical; lab-hardware reset 3")
    found = checks()
    assert "is Critical" in found["chips.health"]
    assert found["chips.network"].startswith("pass: 8 chips")
    assert owners(node) == ["8", "HwHiAiUser:HwHiAiUser", "660"]
    tuned = "cd /sys/kernel/mm/transparent_hugepage; cat enabled shmem_enabled /proc/sys/net/unix/max_dgram_qlen"
    assert node.ssh(tuned).split() == ["madvise", "advise", "51200"]
    assert node.ssh("python3 -", stdin=WATCH_OPENS).strip() == "True"
    assert "lib64/inner" not in node.ssh("ldconfig -p")
    assert reloads(node) == 0
    bastion.must_play("remove", "--limit", "node", *NODES_ALONE)
    left = (
        "/etc/ascend_install.info /etc/dms_events_conf.lst /usr/bin/device_boot_init.sh /var/lib/npuops/ascend/stage*"
    )
    assert node.ssh(f"ls -d {left} 2>/dev/null; true") == ""
    assert reloads(node) == 0


@pytest.mark.extended
def test_firmware_is_flashed_under_a_staged_driver(fresh, stage, checks, tmp_path):
    fresh()
    packages.bundle(tmp_path, "910b", VERSION)
    archives.firmware(tmp_path, "910b", FIRMWARE)
    assert stage(npu_driver_firmware_version=FIRMWARE, ascend_allow_reboot=True).status == 0
    assert checks(firmware_version=FIRMWARE)["firmware.version"].startswith("pass")


@pytest.mark.extended
def test_modules_load_under_selinux_with_the_kernels_own_and_only_five_may_fail(fresh, stage, checks, tmp_path):
    node = fresh("a3")
    packages.bundle(tmp_path, "a3", VERSION)
    node.ssh("lab-hardware fault selinux; lab-hardware fault module ts_agent")
    assert "ts_agent does not load: Cannot allocate memory" in stage().text
    assert owners(node) == ["16", "HwHiAiUser:HwHiAiUser", "660"]
    node.ssh("lab-hardware fault module tc_pcidev")
    assert stage().status == 0
    assert {"ts_agent", "vfio"} < set(node.ssh("ls /sys/module").split())
    node.ssh("rmmod ts_agent")
    assert (
        "fail: The chips may run no work, since these modules are not loaded: ts_agent." in checks()["driver.modules"]
    )
    assert stage().changed == {"node": 1}
    assert checks()["driver.modules"].startswith("pass")


def test_a_bundle_of_a_node_has_every_module_and_the_severity_table(fresh, bastion, tmp_path):
    node = fresh("a3", preinstalled=VERSION)
    bastion.must_play("bundle", ascend_packages_dir=str(tmp_path))
    (bundle,) = tmp_path.glob("*.tar.gz")
    installed = {f"driver/host/{name}" for name in node.ssh(f"ls /lib/modules/{KERNEL}/updates").split()}
    assert {"driver/host/tc_pcidev.ko", "driver/host/ts_debug.ko"} < installed
    assert installed | {"etc/dms_events_conf.lst"} < set(packages.run("tar", "-tf", bundle).split())


@pytest.mark.parametrize("family", ["910b", "310", "950"])
@pytest.mark.extended
def test_an_extracted_package_becomes_a_bundle_that_boots(fresh, bastion, checks, tmp_path_factory, tmp_path, family):
    node = fresh(family)
    extracted = tmp_path_factory.mktemp("extracted")
    driver_tree.payload(extracted, family, VERSION, kernel=KERNEL)
    (extracted / "driver/version.info").write_text(f"Version={VERSION}\n")
    wanted = {"ascend_packages_dir": str(tmp_path), "ascend_bundle_family": family, "npu_driver_mode": "precompiled"}
    # Both playbooks in one run, which must see the bundle that it has just made.
    bastion.must_play("bundle", bastion.role("npu_driver"), ascend_bundle_tree=str(extracted / "driver"), **wanted)
    found = checks()
    assert [found[name][:4] for name in ("chips.visible", "driver.files")] == ["pass"] * 2
    assert node.ssh("ls /usr/local/dcmi/libdcmi.so; ls /sys/module | grep -c _vm; true").split()[1] == "0"


@pytest.mark.extended
def test_a_damaged_tree_or_boot_program_is_seen_and_mended_live_and_at_boot(staged, stage, checks):
    node = staged()
    for path in (f"{TREE}/tools/npu-smi", f"$(ls -d {STATE}/stage_driver*)"):
        zero(node, path)
        assert checks()["driver.files"].startswith("fail")
        assert stage().changed == {"node": 1}
        found = checks()
        assert [found[name][:4] for name in ("chips.visible", "driver.files")] == ["pass"] * 2
    zero(node, f"{TREE}/device/ascend_910b_tee.bin")
    node.reboot()
    assert "ascend_910b_tee.bin" in node.ssh("journalctl --boot --unit npuops-ascend-driver")
    assert "ascend_910b_tee.bin" in checks()["driver.files"]
    assert stage().status == 0
    assert checks()["chips.visible"].startswith("pass")
    node.ssh(f"mkdir {STATE}/bundles/{VERSION}/5.10.0-uninstalled")
    assert checks()["driver.files"].startswith("pass")
    assert stage().changed == {"node": 0}


@pytest.mark.extended
def test_a_staged_driver_is_still_ours_after_its_record_is_lost(staged, stage, checks):
    node, record = staged(), f"{STATE}/driver.json"
    node.ssh(f": >{record}")
    assert "delete it and run again" in stage().text
    for reboots in (False, True):
        node.ssh(f"rm {record}")
        if reboots:
            node.reboot()
        else:
            assert checks()["driver.files"].startswith("fail: Our record of the driver is gone")
        assert stage().changed == {"node": 1}
        found = checks()
        assert [found[name][:4] for name in ("chips.visible", "driver.files")] == ["pass"] * 2
