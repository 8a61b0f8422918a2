"""The driver as a .deb or .rpm, and what its installer needs on a node, through real apt and dnf."""

import json
import shutil

import pytest
from lab import packages
from lab.spec import KERNEL
from lab.vendor import archives, system_packages
from lab.vendor.system_packages import stand_in
from support.bastion import NODES_ALONE
from support.driver import VERSION

pytestmark = pytest.mark.extended
KUBERNETES = None
FLEET = ()


@pytest.fixture
def offline(fresh, tmp_path):
    """An RPM node with no repository, and its folder of OS packages on the bastion."""
    node = fresh(package_manager="dnf")
    node.ssh("rm /etc/yum.repos.d/lab.repo")
    archives.driver(tmp_path, "910b", VERSION)
    return node, shutil.copytree(packages.repository() / "rpm", tmp_path / f"os/openeuler-22.03-{archives.ARCH}")


@pytest.mark.parametrize(("kind", "manager", "query"), [("deb", "apt", "dpkg-query -W"), ("rpm", "dnf", "rpm -qa")])
def test_a_system_package_and_its_build_tools_are_installed_and_removed(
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
    assert checks()["driver.loaded"].startswith("pass")
    assert converge().changed == {"node": 0}
    bastion.must_play("remove", "--limit", "node", *NODES_ALONE)
    assert "ascend" not in node.ssh(f"{query}; ls /usr/local/Ascend/driver /var/lib/npuops 2>/dev/null; true")


def test_build_tools_come_from_the_bastion_where_apt_has_no_repository(fresh, converge, tmp_path):
    node = fresh()
    node.ssh(": >/etc/apt/sources.list")
    archives.driver(tmp_path, "910b", VERSION)
    assert f"os/debian-12-{archives.ARCH}/" in converge(ascend_packages_dir=str(tmp_path)).text
    shutil.copytree(packages.repository() / "deb", tmp_path / f"os/debian-12-{archives.ARCH}")
    assert converge(ascend_packages_dir=str(tmp_path)).status == 0
    assert node.ssh("ls -d /lib/modules/*/build").split() == [f"/lib/modules/{KERNEL}/build"]


def test_the_rpm_folder_gives_only_what_is_needed_and_never_downgrades(offline, converge, tmp_path):
    node, folder = offline
    stand_in(tmp_path / "newer", "rpm", "glibc", "usr/lib/glibc", "2.34.2")
    (tmp_path / "newer/glibc-2.34.2-1.noarch.rpm").rename(node.lab.packages / "glibc.rpm")
    node.ssh("rpm -i /srv/packages/glibc.rpm")
    (node.lab.packages / "glibc.rpm").unlink()
    stand_in(folder, "rpm", "glibc", "usr/lib/glibc", "2.34.1")
    for version in ("5.10.1", "5.10.2"):
        stand_in(folder, "rpm", "kernel-headers", "usr/include/linux.h", version)
    stand_in(folder, "rpm", "cpp", "usr/bin/cpp")
    stand_in(folder, "rpm", "gcc", "usr/bin/gcc", rpm_fields="Requires: glibc = 2.34.1-1")
    refused = converge(ascend_packages_dir=str(tmp_path))
    assert "would downgrade glibc" in refused.text

    stand_in(folder, "rpm", "gcc", "usr/bin/gcc", rpm_fields="Requires: glibc >= 2.34, kernel-headers, /usr/bin/cpp")
    assert converge(ascend_packages_dir=str(tmp_path)).status == 0
    installed = node.ssh("rpm -qa --queryformat '%{NAME}-%{VERSION} '").split()
    assert {"glibc-2.34.2", "kernel-headers-5.10.2", "cpp-1"} < set(installed)
    assert "dkms-1" not in installed


def test_headers_are_found_by_what_they_provide(offline, converge, tmp_path):
    node, folder = offline
    next(folder.glob(f"kernel-devel-{KERNEL}*")).unlink()
    provides = f"Provides: kernel-devel-uname-r = {KERNEL.replace('-', '.', 1)}"
    node.write("/etc/lab/kernel", KERNEL.replace("-", ".", 1))
    node.reboot()
    build = f"usr/lib/modules/{KERNEL.replace('-', '.', 1)}/build/Makefile"
    stand_in(folder, "rpm", "kernel-lt-devel", build, "6.1.0.30", provides)
    (folder / "kernel-lt-devel-6.1.0.30-1.noarch.rpm").rename(folder / "kernel-lt-devel-6.1.0.30-lab.rpm")
    assert converge(ascend_packages_dir=str(tmp_path)).status == 0
    assert node.ssh("rpm -q kernel-lt-devel").startswith("kernel-lt-devel")


def test_a_guest_on_rpm_is_known_to_dkms_before_the_tasks_and_gets_its_own_modules(fresh, bastion, converge, tmp_path):
    node, new = fresh("slice", package_manager="dnf"), packages.NEXT_KERNEL
    assert converge().status == 0
    tasks = [
        {"ansible.builtin.command": "test -d /var/lib/dkms/davinci_ascend"},
        {
            "ansible.builtin.shell": f"touch /boot/vmlinuz-{new}; mkdir -p /lib/modules/{new}; echo {new} >/etc/lab/kernel"
        },
    ]
    (tmp_path / "kernel.yml").write_text(json.dumps(tasks))
    job = {"ascend_maintain_tasks": str(tmp_path / "kernel.yml"), "ascend_maintain_reboot": True}
    bastion.must_play("maintain", **job, ascend_kubernetes=False, npu_runtime_engine="none")
    assert node.ssh(f"ls /lib/modules/{new}/updates") == node.ssh(f"ls /lib/modules/{KERNEL}/updates")
