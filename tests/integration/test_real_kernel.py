"""One node under QEMU, where the compiler, DKMS, the kernel, udev, GRUB and cgroup v2 are real. The tests are one story."""

import re

import pytest
from lab import images
from lab.host import wait_for
from lab.spec import NodeSpec

pytestmark = pytest.mark.vm
KUBERNETES = ""
VARIABLES = {
    "ansible_ssh_timeout": 60,
    "ascend_kubernetes": False,
    "npu_driver_mode": "os_managed",
    "npu_driver_version": "24.1.0",
}
FLEET = (NodeSpec("vm", containerd="1.6", docker="20.10", kubelet=False, virtual=True, variables=VARIABLES),)
USE_COUNT = "/sys/module/drv_pcie_host/refcnt"
# Each uses the manager device once, in a way of its own, and then waits.
MANAGER = "f = open('/dev/davinci_manager')"
USERS = {
    "opens": (1, MANAGER),
    "maps": (2, f"{MANAGER}; libc.mmap(None, 4096, 1, 1, f.fileno(), 0); f.close()"),
    "threaded": (4, f"{MANAGER}; threading.Thread(target=time.sleep, args=[9999]).start(); libc.pthread_exit(0)"),
}


@pytest.fixture(scope="module")
def node(bastion, nodes):
    bastion.must_play("site", "--tags", "driver")
    return nodes["vm"]


def can_open(node, container, path):
    return node.ssh(f"docker exec {container} sh -c ': <{path}' 2>&1 && echo yes; true").strip()


def test_a_container_keeps_its_chip_across_site(bastion, node):
    assert node.ssh("docker info --format '{{.CgroupDriver}} {{.CgroupVersion}}'").split() == ["systemd", "2"]
    node.ssh(f"docker run -d --name job --device /dev/davinci3 {images.BUSYBOX}")
    major = node.ssh("stat --format=%Hr /dev/davinci0").strip()
    node.ssh(f"docker exec job mknod /dev/other c {major} 0")
    found = bastion.must_play("site")
    assert found.changed["vm"] > 0
    assert "both through the runtime and with --device" in found.said("vm", "probe.container")
    assert can_open(node, "job", "/dev/davinci3") == "yes"
    assert "Operation not permitted" in can_open(node, "job", "/dev/other")
    node.ssh("docker rm -f job")


def test_our_scan_of_processes_agrees_with_the_kernels_use_count(bastion, node):
    assert node.read(USE_COUNT) == "0\n"
    for name, (chip, use) in USERS.items():
        node.write(
            f"/run/{name}.py", f"import ctypes, threading, time\nlibc = ctypes.CDLL(None)\n{use}\ntime.sleep(9999)\n"
        )
        node.ssh(f"systemd-run --collect --unit={name} --setenv=LAB_JOB_CHIPS={chip} python3 /run/{name}.py")
    # This one has chip 5 under the name of chip 0.
    renumbered = "--device /dev/davinci5:/dev/davinci0"
    node.ssh(f"docker run -d --name job {renumbered} {images.BUSYBOX} sh -c 'exec sleep 9999 </dev/davinci0'")
    try:
        # The kernel counts each use twice: for the device, and for its operations.
        wait_for("the users", lambda: int(node.read(USE_COUNT)) == 2 * (len(USERS) + 1))
        text = (bastion.must_play("collect").folder / "ascend-report/collected-vm.txt").read_text()
        assert sorted(re.findall(r"\(pid \d+\).* chips \[(\d?)\]", text)) == ["", "", "", "5"]
        found = bastion.must_play("find_pods", ascend_node="vm").data("find_pods")
        assert [(entry["name"], entry["devices"]) for entry in found["containers"]] == [("job", ["davinci5"])]

        node.ssh("docker rm -f job; systemctl stop maps threaded")
        assert "is in use" in node.ssh("rmmod drv_pcie_host 2>&1; true")
        # In a virtual machine every upgrade of the driver takes a reboot.
        busy = bastion.play("upgrade", npu_driver_version="25.2.0", ascend_allow_reboot=True).data("upgrade")["nodes"][
            "vm"
        ]
        assert (busy["state"], "python3 (pid" in busy["detail"]) == ("deferred", True)
    finally:
        node.ssh(f"docker rm -f job; systemctl stop {' '.join(USERS)}; true")


def test_os_managed_survives_a_reboot(bastion, node):
    node.reboot()
    assert "is loaded (os_managed)" in bastion.must_play("verify").said("vm", "driver.loaded")


def test_a_second_kernel_is_foreseen_by_verify_and_rolled_out_by_maintain(bastion, node):
    following = node.ssh("ls /srv/next-kernel/vmlinuz-*").strip().partition("vmlinuz-")[2]
    node.ssh("mv /srv/next-kernel/* /boot && update-grub")
    assert f"warn: The node will boot {following}; DKMS has yet" in bastion.play("verify").said(
        "vm", "driver.next_boot"
    )
    found = bastion.must_play("maintain", ascend_maintain_reboot=True)
    assert found.new_data("maintain")["nodes"]["vm"]["state"] == "maintained"
    assert node.ssh("uname -r; cat /sys/module/drv_pcie_host/version").split() == [following, "24.1.0"]


def test_precompiled_survives_a_reboot(bastion, node):
    staged = {"npu_driver_mode": "precompiled"}
    bastion.must_play("bundle", ascend_node="vm")
    bastion.must_play("upgrade", **staged, ascend_allow_reboot=True)
    assert node.ssh("find /lib/modules -name 'drv_pcie_host*'") == ""
    node.reboot()
    assert "is loaded (precompiled)" in bastion.must_play("verify", **staged).said("vm", "driver.loaded")
