"""The npu_driver role alone, with real SSH, systemd and mounts. tests/unit/node/driver has its decisions."""

import functools
import hashlib
import subprocess
import sys

import pytest
from lab import packages
from lab.host import wait_for
from lab.spec import KERNEL
from lab.vendor import system_packages
from support.bastion import NODES_ALONE
from support.driver import ADDRESSES, CALLS, FIRMWARE, STATE, VERSION, owners, reloads, zero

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


@pytest.mark.parametrize(
    ("victims", "installs"),
    [("$(pgrep -u ops sshd)", 1), ("$(pgrep python3) $(pgrep install.sh)", 2)],
    ids=["link", "installer"],
)
def test_an_interrupted_install_is_finished_by_the_next_run(fresh, bastion, converge, checks, victims, installs):
    node = fresh()
    node.ssh("lab-hardware fault slow-build 4")
    first = bastion.start(bastion.role("npu_driver"), npu_driver_version=VERSION)
    wait_for("the build", lambda: node.ssh("ls /run/lab-building"))
    node.ssh(f"kill -9 {victims}; lab-hardware heal")
    assert first.wait().status != 0
    assert converge().status == 0
    assert len(node.read(CALLS).splitlines()) == installs
    assert checks()["driver.loaded"].startswith("pass")


def test_firmware_from_a_signed_zip_on_a_mirror_is_flashed_and_the_reboot_waits_for_its_opt_in(
    lab, fresh, converge, checks, tmp_path
):
    node = fresh()
    node.write("/etc/hccn.conf", ADDRESSES)
    root = system_packages.authority(tmp_path / "vendor")
    archive = system_packages.signed_zip(tmp_path, "910b", VERSION, FIRMWARE, root)
    mirror = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "--directory", tmp_path, "8099"]
    wanted = {
        "npu_driver_url": f"http://127.0.0.1:8099/{archive.name}",
        "npu_driver_checksum": f"sha256:{hashlib.sha256(archive.read_bytes()).hexdigest()}",
        "npu_driver_ca_file": str(root),
        "npu_driver_firmware_version": FIRMWARE,
        "env": {"XDG_CACHE_HOME": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"},
    }
    boot = node.boot_id()
    with subprocess.Popen(lab.on_bastion(*mirror), stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            converge(**wanted)
        finally:
            server.kill()
    assert [line.split()[0] for line in node.read(CALLS).splitlines()] == ["driver", "firmware"]
    assert (checks()["driver.loaded"][:4], node.boot_id()) == ("fail", boot)
    assert converge(**wanted, ascend_allow_reboot=True).status == 0
    assert node.boot_id() != boot
    found = checks(firmware_version=FIRMWARE)
    assert [found[name][:4] for name in ("chips.visible", "chips.network", "firmware.version")] == ["pass"] * 3


def test_a_staged_driver_works_as_an_installed_one_and_is_mended_and_removed_with_no_reload(
    fresh, bastion, converge, checks, tmp_path
):
    node = fresh()
    node.write("/etc/hccn.conf", ADDRESSES)
    packages.bundle(tmp_path, "910b", VERSION)
    stage = functools.partial(converge, npu_driver_mode="precompiled", ascend_packages_dir=str(tmp_path))
    assert stage().status == 0
    zero(node, f"{TREE}/tools/npu-smi")
    assert stage().changed == {"node": 1}
    assert "Version" in (table := node.ssh("/usr/local/bin/npu-smi info"))
    assert "WARNING" not in table

    node.ssh("lab-hardware fault health 5 Critical; lab-hardware reset 3")
    found = checks()
    assert "Critical" in found["chips.health"]
    assert [found[name][:4] for name in ("chips.network", "driver.files")] == ["pass"] * 2
    assert owners(node) == ["8", "HwHiAiUser:HwHiAiUser", "660"]
    assert node.ssh("python3 -", stdin=WATCH_OPENS).strip() == "True"
    assert "lib64/inner" not in node.ssh("ldconfig -p")

    bastion.must_play("remove", "--limit", "node", *NODES_ALONE)
    left = f"/etc/ascend_install.info /etc/dms_events_conf.lst /usr/bin/device_boot_init.sh {STATE}/stage*"
    assert node.ssh(f"ls -d {left} 2>/dev/null; true") == ""
    assert reloads(node) == 0
