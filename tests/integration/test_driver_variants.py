"""The driver on other hardware and other kinds of node than those of CI."""

import functools

import pytest
from lab import packages
from lab.spec import KERNEL
from lab.vendor import archives, driver_tree
from support.bastion import NODES_ALONE
from support.driver import CALLS, VERSION, owners

pytestmark = pytest.mark.extended
KUBERNETES = None
FLEET = ()


@pytest.fixture
def stage(converge, tmp_path):
    return functools.partial(converge, npu_driver_mode="precompiled", ascend_packages_dir=str(tmp_path))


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
    run = bastion.must_play("site", *NODES_ALONE, **wanted, npu_runtime_version="26.0.1")
    assert run.said("node", "chips.bus").startswith("pass: 8 x 950")
    assert bastion.must_play("site", *NODES_ALONE, **wanted).changed == {"node": 0}
    node.ssh("lab-hardware fault silent 3")
    assert "ub:3" in checks()["chips.bus"]
    node.ssh(f"rm -r /lib/modules/{KERNEL}/updates")
    node.reboot()
    assert "ub:3" in bastion.play("site", *NODES_ALONE, **wanted, npu_driver_chip_wait=2).said("node", "chips.bus")


def test_modules_load_under_selinux_with_the_kernels_own_and_only_five_may_fail(fresh, stage, checks, tmp_path):
    node = fresh("a3")
    packages.bundle(tmp_path, "a3", VERSION)
    node.ssh("lab-hardware fault selinux; lab-hardware fault module ts_agent")
    assert "Cannot allocate memory" in stage().text
    assert owners(node) == ["16", "HwHiAiUser:HwHiAiUser", "660"]
    node.ssh("lab-hardware fault module tc_pcidev")
    assert stage().status == 0
    assert {"ts_agent", "vfio"} < set(node.ssh("ls /sys/module").split())


@pytest.mark.parametrize("family", ["310", "950"])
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
