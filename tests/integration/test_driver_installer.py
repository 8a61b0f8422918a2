"""The os_managed mode against what the vendor's installer really leaves and takes."""

import pytest
from lab import packages
from lab.host import wait_for
from lab.spec import KERNEL
from lab.vendor import archives
from support.bastion import NODES_ALONE
from support.driver import ADDRESSES, CALLS, FIRMWARE, STATE, VERSION, zero

pytestmark = pytest.mark.extended
KUBERNETES = None
FLEET = ()
STORE = "/root/ascend_check"
LIST = f"{STORE}/ascend_cloud_v2.crl"


def test_the_revocation_list_outlives_remove_and_is_obeyed(fresh, bastion, converge):
    node = fresh()
    node.write(LIST, "CRL 24.1.0\n")
    assert converge().status == 0
    bastion.must_play("remove", "--limit", "node", *NODES_ALONE)
    node.write(f"{STORE}/driver_crl_status_tmp", "")
    for _again in range(2):
        assert "revocation list" in converge(npu_driver_version="24.1.0").text
    assert converge().status == 0
    assert node.read(LIST) == "CRL 24.1.0\n"


def test_a_revocation_list_that_our_interrupted_install_damaged_is_put_back(fresh, bastion, converge):
    node = fresh()
    node.write(LIST, "CRL 24.1.0\n")
    node.ssh("lab-hardware fault slow-build 30")
    first = bastion.start(bastion.role("npu_driver"), npu_driver_version=VERSION)
    wait_for("the build", lambda: node.ssh("ls /run/lab-building"))
    first.kill()
    node.ssh(f"lab-hardware heal; head -c 11 /dev/zero >{LIST}")
    node.reboot()
    assert converge().status == 0
    assert node.read(LIST) == "CRL 24.1.0\n"


def test_firmware_and_checks_wait_for_chips_that_boot_late_after_a_reboot(lab, fresh, converge, checks):
    node = fresh(chip_start=12)
    node.write("/etc/hccn.conf", ADDRESSES)
    node.ssh("lab-hardware fault needs-reboot")
    archives.firmware(lab.packages, "910b", FIRMWARE)
    run = converge(npu_driver_firmware_version=FIRMWARE, ascend_allow_reboot=True)
    assert run.status == 0
    assert "node: waiting up to 600 s for the chips to start" in run.text
    found = checks(firmware_version=FIRMWARE)
    assert [found[name][:4] for name in ("chips.visible", "chips.network", "firmware.version")] == ["pass"] * 3


def test_chips_that_do_not_start_in_time_are_named_with_the_variable(fresh, converge, checks):
    node = fresh(chip_start=300)
    node.ssh("lab-hardware fault needs-reboot")
    run = converge(ascend_allow_reboot=True, npu_driver_chip_wait=2)
    assert run.status != 0
    assert "0 of 8 chips have started after 2 s" in run.text
    assert "npu_driver_chip_wait" in run.text


@pytest.mark.parametrize("default", ["0", "1>2"])
def test_site_does_not_reboot_into_a_kernel_that_may_have_no_driver(fresh, converge, default):
    node = fresh()
    node.write("/etc/default/grub", f'GRUB_DEFAULT="{default}"\n')
    node.ssh(f"lab-hardware fault needs-reboot; touch /boot/vmlinuz-{packages.NEXT_KERNEL}")
    boot = node.boot_id()
    run = converge(ascend_allow_reboot=True)
    assert "The reboot of node is deferred" in run.text
    assert packages.NEXT_KERNEL in run.text
    assert node.boot_id() == boot


def test_a_node_that_returns_on_another_kernel_all_the_same_gets_its_driver_rebuilt(fresh, converge, checks):
    node = fresh()
    node.ssh(f"lab-hardware fault needs-reboot; mkdir /lib/modules/{packages.NEXT_KERNEL}")
    node.write("/etc/lab/kernel", packages.NEXT_KERNEL)
    # As when an update is installed on the way down, after we have asked which kernel comes next.
    node.write("/etc/tmpfiles.d/update.conf", f"f! /boot/vmlinuz-{packages.NEXT_KERNEL}\n")
    assert converge(ascend_allow_reboot=True).status == 0
    assert checks()["chips.visible"].startswith("pass")


def test_a_second_reboot_asks_again_which_kernel_comes_next(lab, fresh, converge):
    node = fresh()
    archives.firmware(lab.packages, "910b", FIRMWARE)
    node.write("/boot/grub/grubenv", f"next_entry={KERNEL}\n")
    node.write("/etc/tmpfiles.d/as-grub-does.conf", "r! /boot/grub/grubenv\n")
    node.ssh(f"lab-hardware fault needs-reboot; touch /boot/vmlinuz-{packages.NEXT_KERNEL}")
    run = converge(npu_driver_firmware_version=FIRMWARE, ascend_allow_reboot=True)
    assert f"needs another reboot. A reboot would start kernel {packages.NEXT_KERNEL}" in run.text


def test_a_virtual_machine_with_a_slice_of_a_chip_gets_the_guests_modules(fresh, converge, checks):
    node = fresh("slice")
    assert converge().status == 0
    assert "--vnpu_guest" in node.read(CALLS)
    assert checks()["chips.visible"].startswith("pass")


def test_chips_on_the_unified_bus_get_their_driver_and_are_missed(lab, fresh, bastion, checks):
    node = fresh("950dt")
    archives.driver(lab.packages, "950", "26.1.0")
    archives.runtime(lab.packages, "26.0.1")
    wanted = {"npu_driver_version": "26.1.0", "npu_verify_probe_image": ""}
    too_old = bastion.play("site", *NODES_ALONE, **wanted, npu_runtime_version="7.3.0")
    assert "A 950 needs runtime 26.0 or later" in too_old.said("node", "node.preflight")
    run = bastion.must_play("site", *NODES_ALONE, **wanted, npu_runtime_version="26.0.1")
    assert run.said("node", "chips.bus").startswith("pass: 8 x 950")
    assert bastion.must_play("site", *NODES_ALONE, **wanted).changed == {"node": 0}
    node.ssh("lab-hardware fault silent 3")
    assert "Missing: ub:3" in checks()["chips.bus"]
    node.ssh(f"rm -r /lib/modules/{KERNEL}/updates")
    node.reboot()
    assert "Missing: ub:3" in bastion.play("site", *NODES_ALONE, **wanted, npu_driver_chip_wait=2).said(
        "node", "chips.bus"
    )


def test_a_damaged_copy_of_the_installer_is_seen_and_sent_again(fresh, converge, checks):
    node = fresh()
    assert converge().status == 0
    zero(node, f"$(ls {STATE}/packages/*/*.run)")
    assert checks()["driver.files"].startswith("warn: The node's copy of Ascend-hdk-910b-npu-driver")
    assert converge().changed == {"node": 1}
    assert checks()["driver.files"].startswith("pass")
    assert node.ssh(f"sh {STATE}/packages/*/*.run --check").strip().endswith("All good.")
    assert len(node.read(CALLS).splitlines()) == 1


def test_ipv6_addresses_are_kept_and_checked_unless_the_check_is_turned_off(fresh, converge, checks):
    node = fresh()
    node.write("/etc/hccn.conf", "".join(f"IPv6address_{n}=2001:DB8:0::1{n}\nIPv6netmask_{n}=64\n" for n in range(8)))
    node.ssh("lab-hardware fault keeps-hccn-conf")
    assert converge().status == 0
    assert checks()["chips.network"].startswith("pass: 8 chips")
    node.ssh("lab-hardware fault link-down 4")
    assert checks()["chips.network"].startswith("fail: chip 4: link status: DOWN")
    assert checks(network=False)["chips.network"].startswith("skipped")
