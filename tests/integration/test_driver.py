"""The npu_driver role alone, on nodes without a cluster. Numbers in names are public field cases'."""

import hashlib
import shutil
import subprocess
import sys

import pytest
from lab import packages
from lab.host import wait_for
from lab.spec import KERNEL
from lab.vendor import archives, driver_tree, system_packages
from support import fingerprints
from support.bastion import NODES_ALONE
from support.driver import ADDRESSES, CALLS, FIRMWARE, VERSION

KUBERNETES = None
FLEET = ()


@pytest.mark.parametrize(("kind", "manager", "query"), [("deb", "apt", "dpkg-query -W"), ("rpm", "dnf", "rpm -qa")])
@pytest.mark.extended
def test_cases_2_to_4_a_system_package_and_its_build_tools_are_installed_and_removed(
    fresh, bastion, converge, checks, tmp_path, kind, manager, query
):
    node = fresh(package_manager=manager)
    system_packages.driver(tmp_path, kind, "910b", VERSION)
    node.ssh("lab-hardware fault build")
    assert "implicit declaration" in converge(ascend_packages_dir=str(tmp_path)).text
    node.ssh("lab-hardware heal")
    assert converge(ascend_packages_dir=str(tmp_path)).status == 0
    installed = node.ssh(query)
    assert all(name in installed for name in ("ascend-hdk-910b-npu-driver", "gcc", "make", KERNEL))
    assert packages.NEXT_KERNEL not in installed
    assert checks()["driver.loaded"].startswith(f"pass: Driver {VERSION} is loaded (os_managed)")
    assert converge().changed == {"node": 0}
    bastion.must_play("remove", "--limit", "node", *NODES_ALONE)
    assert "ascend" not in node.ssh(f"{query}; ls /usr/local/Ascend/driver /var/lib/npuops 2>/dev/null; true")


@pytest.mark.parametrize(
    ("kind", "manager", "platform"), [("deb", "apt", "debian-12"), ("rpm", "dnf", "openeuler-22.03")]
)
@pytest.mark.extended
def test_build_tools_come_from_the_bastion_where_there_is_no_repository(
    fresh, converge, tmp_path, kind, manager, platform
):
    node = fresh(package_manager=manager)
    node.ssh("rm -f /etc/yum.repos.d/lab.repo; : >/etc/apt/sources.list")
    archives.driver(tmp_path, "910b", VERSION)
    refused = converge(ascend_packages_dir=str(tmp_path))
    assert f"in os/{platform}-{archives.ARCH}/ in the packages folder" in refused.text
    shutil.copytree(packages.repository() / kind, tmp_path / f"os/{platform}-{archives.ARCH}")
    assert converge(ascend_packages_dir=str(tmp_path)).status == 0
    assert node.ssh("ls -d /lib/modules/*/build").split() == [f"/lib/modules/{KERNEL}/build"]


@pytest.mark.extended
def test_a_signed_zip_from_a_mirror_brings_driver_then_firmware_and_needs_leave_to_reboot(
    lab, fresh, converge, checks, tmp_path
):
    node = fresh()
    root, stranger = system_packages.authority(tmp_path / "vendor"), system_packages.authority(tmp_path / "stranger")
    archive = system_packages.signed_zip(tmp_path, "910b", VERSION, FIRMWARE, root)
    mirror = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", tmp_path, "8099"]
    wanted = {
        "npu_driver_url": f"http://127.0.0.1:8099/{archive.name}",
        "npu_driver_checksum": f"sha256:{hashlib.sha256(archive.read_bytes()).hexdigest()}",
        "npu_driver_ca_file": str(root),
        "npu_driver_firmware_version": FIRMWARE,
        "env": {"XDG_CACHE_HOME": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"},
    }
    with subprocess.Popen(lab.on_bastion(*mirror), stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            assert "does not match npu_driver_checksum" in converge(**wanted | {"npu_driver_checksum": "0" * 64}).text
            assert "does not verify against" in converge(**wanted | {"npu_driver_ca_file": str(stranger)}).text
        finally:
            server.kill()
    boot = node.boot_id()
    assert "needs a reboot" in converge(**wanted).text
    assert [line.split()[0] for line in node.read(CALLS).splitlines()] == ["driver", "firmware"]
    assert checks()["driver.loaded"].startswith("fail: Driver 25.2.0 or its firmware needs a reboot")
    assert node.boot_id() == boot
    assert converge(**wanted, ascend_allow_reboot=True).status == 0
    assert node.boot_id() != boot
    assert checks(firmware_version=FIRMWARE)["firmware.version"].startswith("pass")


@pytest.mark.extended
def test_cases_10_and_11_the_account_is_as_asked_and_a_virtual_machine_is_not_flashed(fresh, converge, checks):
    node = fresh()
    node.ssh("lab-hardware fault virtual-machine")
    run = converge(npu_driver_uid="1234", npu_driver_gid=4321, npu_driver_firmware_version=FIRMWARE)
    assert run.status == 0
    assert "uid 1234, gid 4321, mode 660" in checks()["devices.nodes"]
    node.ssh("lab-hardware heal")
    assert converge(npu_driver_firmware_version="7.1.0.5.220").changed == {"node": 0}
    assert "The firmware is 7.1.0.5.220, and the inventory wants" in converge(npu_driver_firmware_version=FIRMWARE).text
    assert "firmware" not in node.read(CALLS)


def test_cases_21_to_25_and_27_are_all_named_at_once(fresh, converge):
    node = fresh()
    node.ssh(
        "lab-hardware fault secure-boot; mkdir -p /var/lib/dkms/davinci_ascend /var/lib/npuops;"
        " mount -t tmpfs -o size=100m none /usr/local; mkdir -p /usr/local/bin/npu-smi;"
        " printf 'UserName=other\\nUserGroup=other\\n' >/etc/ascend_install.info"
    )
    before = fingerprints.of_node(node)
    run = converge(npu_driver_uid=2000)
    assert run.status != 0
    for cause in (
        "Secure Boot",
        "davinci_ascend",
        "npu-smi is a directory",
        "other:other",
        "uid 2000 belongs to ops",
        "MB free",
    ):
        assert cause in run.text
    assert fingerprints.of_node(node) == before


def test_cases_3_and_21_a_failed_build_shows_its_log_and_the_next_run_repairs_it(fresh, converge, checks):
    node = fresh()
    node.ssh("lab-hardware fault build")
    failed = converge(npu_driver_extra_packages=["dkms"])
    assert failed.status != 0
    assert "make.log: devdrv_pci.c:412:9: error: implicit declaration" in failed.text
    assert "did not finish" in checks()["driver.loaded"]
    node.ssh("lab-hardware heal; lab-hardware fault needs-reboot")
    assert "needs a reboot" in converge().text
    node.reboot()
    assert checks()["driver.loaded"].startswith("pass")


@pytest.mark.parametrize(
    ("victims", "installs"),
    [("$(pgrep -u ops sshd)", 1), ("$(pgrep python3) $(pgrep install.sh)", 2)],
    ids=["link", "installer"],
)
@pytest.mark.extended
def test_case_24_an_interrupted_install_is_joined_or_repaired(fresh, bastion, converge, checks, victims, installs):
    node = fresh()
    node.ssh("lab-hardware fault slow-build 4")
    first = bastion.start(bastion.role("npu_driver"), npu_driver_version=VERSION)
    wait_for("the build", lambda: node.ssh("ls /run/lab-building"))
    node.ssh(f"kill -9 {victims}; lab-hardware heal")
    assert first.wait().status != 0
    assert converge().status == 0
    assert len(node.read(CALLS).splitlines()) == installs
    assert checks()["driver.loaded"].startswith("pass")


@pytest.mark.parametrize("mode", ["os_managed", "precompiled"])
@pytest.mark.extended
def test_cases_8_and_15_a_new_kernel_is_foreseen_and_repaired_and_the_chips_keep_their_addresses(
    fresh, converge, checks, tmp_path, mode
):
    node = fresh()
    node.write("/etc/hccn.conf", ADDRESSES)
    archives.driver(tmp_path, "910b", VERSION)
    packages.bundle(tmp_path, "910b", VERSION)
    wanted = {"npu_driver_mode": mode, "ascend_packages_dir": str(tmp_path)}
    assert converge(**wanted).status == 0
    node.ssh(f"touch /boot/vmlinuz-{packages.NEXT_KERNEL}; mkdir -p /lib/modules/{packages.NEXT_KERNEL}")
    assert checks()["driver.next_boot"].startswith(f"fail: The node will boot {packages.NEXT_KERNEL}")
    if mode == "precompiled":
        packages.bundle(tmp_path, "910b", VERSION, packages.NEXT_KERNEL)
        assert converge(**wanted).status == 0
    node.write("/etc/lab/kernel", packages.NEXT_KERNEL)
    node.reboot()
    assert converge(**wanted).changed == {"node": int(mode == "os_managed")}
    found = checks()
    assert found["driver.next_boot"].startswith("pass")
    assert found["chips.network"].startswith("pass: 8 chips")
    assert node.ssh("grep -v ^tls_ca_recovered /etc/hccn.conf") == ADDRESSES
    node.ssh("sed -i s/100.103/100.3/ /etc/hccn.conf; lab-hardware fault link-down 4")
    assert "chip 2 has 192.168.100.103, not 192.168.100.3, chip 4: link status: DOWN" in checks()["chips.network"]
    before = fingerprints.of_node(node)
    for other in ({"npu_driver_version": "24.1.0"}, {"npu_driver_mode": "preinstalled"}):
        assert "npuops.ascend.upgrade`, or correct" in converge(**wanted | other).text
    assert fingerprints.of_node(node) == before


@pytest.mark.extended
def test_a_users_own_tree_becomes_a_bundle_and_only_an_exact_one_is_taken(fresh, bastion, converge, checks, tmp_path):
    fresh("310p", immutable=True)
    folder = tmp_path / "packages"
    folder.mkdir()
    other = packages.bundle(folder, "310p", VERSION, packages.NEXT_KERNEL)
    assert f"kernel {KERNEL}. It has: {other.name}" in converge(ascend_packages_dir=str(folder)).text
    driver_tree.built(tmp_path / "payload", tmp_path / "tree", "310p", VERSION, KERNEL)
    bastion.must_play(
        "bundle",
        ascend_packages_dir=str(folder),
        ascend_bundle_tree=str(tmp_path / "tree"),
        ascend_bundle_family="310p",
    )
    assert converge(ascend_packages_dir=str(folder)).status == 0
    found = checks()
    assert "is loaded (precompiled)" in found["driver.loaded"]
    assert found["chips.network"].startswith("skipped: A 310p has no network")


def test_cases_7_12_and_16_someone_elses_driver_is_found_anywhere_judged_and_never_written_to(
    fresh, bastion, converge, checks
):
    node = fresh()
    node.install_driver_by_hand(VERSION, "--install-path=/srv/elsewhere")
    node.ssh("rm /usr/local/bin/npu-smi /usr/local/sbin/npu-smi /etc/ld.so.conf.d/ascend*; ldconfig")
    before = fingerprints.of_node(node)
    assert converge().changed == {"node": 0}
    assert len(bastion.module("node", "npu_info")["chips"]) == 8
    assert "older than the minimum, 25.3.rc1" in converge(npu_driver_min_version="25.3.rc1").text
    assert fingerprints.of_node(node) == before
    node.ssh(
        "cd /srv/elsewhere/driver; chattr -i version.info; sed -i s/25.2.0/25.5.0/ version.info || echo Version=25.5.0 >version.info"
    )
    assert "dracut --force" in checks()["driver.version"]


def test_an_operators_driver_is_used_only_as_preinstalled(fresh, converge):
    fresh().write("/run/ascend/driver/version.info", f"Version={VERSION}\n")
    assert "An operator manages this node's driver" in converge().text
    assert converge(npu_driver_mode="preinstalled").changed == {"node": 0}
