"""What the vendor's installer and Makefiles need of DKMS."""

import os

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._driver import dkms
from ansible_collections.npuops.ascend.plugins.module_utils._system import os_packages, process, procfs
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree
from lab.vendor import driver_files

RUNNING, NEXT = "5.10.0-60.oe2203.aarch64", "5.10.0-136.oe2203.aarch64"


@pytest.fixture
def program(monkeypatch, tmp_path):
    """Makes a script, which is then all that the node has by that name."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(process, "which", lambda name: str(tmp_path / name) if (tmp_path / name).exists() else "")
    monkeypatch.setattr(procfs, "kernel", lambda: RUNNING)

    def add(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        os.chmod(tmp_path / name, 0o755)

    return add


@pytest.mark.parametrize(
    ("headers", "lacking"),
    [
        (f"kernel-headers-{RUNNING}", []),
        (f"kernel-lt-headers-{RUNNING}", []),
        (f"kernel-headers-{NEXT}", [f"kernel-headers-{RUNNING}"]),
        ("gcc-10", [f"kernel-headers-{RUNNING}"]),
    ],
)
def test_on_rpm_the_installer_registers_only_with_the_running_kernels_headers(monkeypatch, program, headers, lacking):
    monkeypatch.setattr(os_packages, "manager", lambda: "dnf")
    program("dkms", "")
    program("rpm", f"echo kernel-devel-{RUNNING}; echo {headers}")
    assert driver_files.has_headers_for_dkms(RUNNING) == (not lacking)
    assert dkms.needs(NEXT).to_register == lacking


def test_with_apt_only_dkms_itself_is_added(monkeypatch, program):
    monkeypatch.setattr(os_packages, "manager", lambda: "apt")
    assert dkms.needs(NEXT).to_register == ["dkms"]


@pytest.mark.parametrize("mode", ["normal", "vnpu_guest"])
def test_a_build_is_for_the_mode_that_the_driver_was_installed_in(monkeypatch, program, tmp_path, mode):
    (tmp_path / "install.info").write_text(f"Driver_Install_Mode={mode}\n")
    monkeypatch.setattr(driver_tree, "INSTALL_INFO", str(tmp_path / "install.info"))
    monkeypatch.setattr(driver_tree, "has_module", lambda _kernel: True)
    program("dkms", f'echo "$Driver_Install_Mode" >{tmp_path}/built')
    dkms.build(NEXT)
    assert (tmp_path / "built").read_text().strip() == mode
