"""A program that ends with 0 and changes nothing is not believed."""

import contextlib
from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_install, driver_state, installer
from ansible_collections.npuops.ascend.plugins.module_utils._engine import images
from ansible_collections.npuops.ascend.plugins.module_utils._engine.choice import EnginePreference
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import daemon, pins
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import daemon as docker_daemon
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_devices, setup
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import driver_mount
from ansible_collections.npuops.ascend.plugins.module_utils._system import (
    accounts,
    kept_packages,
    os_packages,
    process,
    records,
    systemd,
)
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree

PACKAGE = PackageRef("package.run", "0" * 64)


@pytest.fixture(autouse=True)
def programs(monkeypatch, tmp_path):
    """No program runs. Each ends with 0, and prints what `says` has for it."""
    says = {}
    monkeypatch.setattr(
        process, "run", lambda argv, *_limits, **_more: process.CommandResult(0, says.get(argv[0], ""), "")
    )
    monkeypatch.setattr(records, "FOLDER", str(tmp_path / "state/records"))
    monkeypatch.setattr(records, "PACKAGES", str(tmp_path / "state/records/packages"))
    monkeypatch.setattr(kept_packages, "keep", lambda _parcel: "package.tar")
    monkeypatch.setattr(kept_packages, "drop", lambda _checksum: None)
    monkeypatch.setattr(systemd, "UNITS", str(tmp_path))
    monkeypatch.setattr(driver_tree, "INSTALL_INFO", str(tmp_path / "install.info"))
    monkeypatch.setattr(driver_tree, "USUAL", str(tmp_path / "usual"))
    return says


@pytest.mark.parametrize("on_disk", ["", "7.1"])
def test_firmware_that_was_not_installed_is_still_owed(monkeypatch, on_disk):
    monkeypatch.setattr(driver_install, "require_idle", lambda _question: None)
    monkeypatch.setattr(driver_state, "read", lambda: SimpleNamespace(firmware=on_disk))
    driver_state.RECORD.save(driver_state.DriverRecord(firmware_owed="7.7"))
    with pytest.raises(AscendError):
        driver_install.flash(PACKAGE, "7.7", Question())
    assert (driver_state.RECORD.load().firmware_owed, driver_state.RECORD.load().reboot_after) == ("7.7", "")
    monkeypatch.setattr(driver_state, "read", lambda: SimpleNamespace(firmware="7.7"))
    driver_install.flash(PACKAGE, "7.7", Question())
    assert driver_state.RECORD.load().firmware_owed == ""


def test_an_uninstaller_that_leaves_the_driver(tmp_path):
    (tmp_path / "usual").mkdir()
    (tmp_path / "usual/version.info").write_text("Version=24.1.0\n")
    with pytest.raises(AscendError, match=r"24\.1\.0"):
        installer.uninstall(driver_state.DriverRecord(uninstall=["rpm", "--erase", "driver"]), keep_loaded=False)


@pytest.mark.parametrize("engine", ["containerd", "docker"])
def test_an_import_that_brings_no_image(monkeypatch, engine):
    monkeypatch.setattr(images, "ids", lambda _engine, names: dict.fromkeys(names, "") | {"plugin:1": "sha256:0"})
    monkeypatch.setattr(images.time, "sleep", lambda _seconds: None)
    monkeypatch.setattr(daemon, "find", lambda: SimpleNamespace(ctr=["ctr"]))
    monkeypatch.setattr(docker_daemon, "find", lambda: SimpleNamespace(must_run=lambda *_words, timeout: ""))
    monkeypatch.setattr(pins, "_labels", lambda _daemon, _name: None)
    with pytest.raises(AscendError, match="probe:1") as raised:
        images.import_images([PACKAGE], EnginePreference(engine), pins.Owner.RUNTIME, ["plugin:1", "probe:1"])
    assert "plugin:1" not in str(raised.value)


def test_a_pin_that_does_not_take(monkeypatch):
    monkeypatch.setattr(pins, "_labels", lambda _daemon, _name: {})
    with pytest.raises(AscendError, match="probe:1"):
        pins.pin(SimpleNamespace(ctr=["ctr"]), pins.Owner.RUNTIME, ["probe:1"])


def test_a_pin_that_stays_is_still_recorded_as_ours(monkeypatch, programs):
    programs["ctr"] = "probe:1"
    monkeypatch.setattr(pins, "_labels", lambda _daemon, _name: {pins.LABEL: pins.PINNED})
    monkeypatch.setattr(daemon, "find", lambda: SimpleNamespace(ctr=["ctr"]))
    pins.record_of(pins.Owner.RUNTIME).save(pins.PinRecord(["probe:1"]))
    with pytest.raises(AscendError, match="probe:1"):
        pins.unpin_all(pins.Owner.RUNTIME, is_chosen=True)
    assert pins.record_of(pins.Owner.RUNTIME).load().images == ["probe:1"]


def test_a_unit_that_is_not_enabled():
    with pytest.raises(AscendError, match=r"ours\.service"):
        systemd.install("ours.service", "[Unit]\n")


@pytest.mark.parametrize(("active_state", "stays"), [("active", True), ("inactive", False), ("failed", False)])
def test_a_unit_that_does_not_stop_stays_for_the_next_run(programs, tmp_path, active_state, stays):
    programs["systemctl"] = f"ActiveState={active_state}"
    (tmp_path / "ours.mount").touch()
    with pytest.raises(AscendError) if stays else contextlib.nullcontext():
        systemd.uninstall("ours.mount")
    assert (tmp_path / "ours.mount").exists() == stays


def test_a_mount_that_shows_no_driver(monkeypatch, tmp_path):
    monkeypatch.setattr(systemd, "install", lambda _unit, _text: None)
    with pytest.raises(AscendError, match="usual"):
        driver_mount.install(str(tmp_path / "tree"))


def test_an_account_that_is_not_made():
    with pytest.raises(AscendError, match="npuops-absent"):
        accounts.ensure(accounts.Account("npuops-absent", "npuops-absent"))


@pytest.mark.parametrize("tool", ["apt", "dnf"])
def test_a_package_that_is_not_installed(monkeypatch, tool):
    monkeypatch.setattr(os_packages, "manager", lambda: tool)
    with pytest.raises(AscendError, match="no-such-kernel"):
        os_packages.install([os_packages.headers_package(tool, "no-such-kernel")], [], "no-such-kernel")


@pytest.mark.parametrize(("parameters", "vfs"), [({"pf_q_num": "64"}, None), ({}, 2)])
def test_a_kae_engine_that_keeps_its_old_setup(monkeypatch, parameters, vfs):
    engine = SimpleNamespace(engine="hisi_zip", driver="hisi_zip", address="0000:75:00.0", is_vf=False, uacce="zip-0")
    spec = SimpleNamespace(parameters=parameters, vfs=vfs)
    monkeypatch.setattr(kae_devices, "scan", lambda: [engine])
    monkeypatch.setattr(kae_devices, "users", lambda _functions: {})
    monkeypatch.setattr(kae_devices, "parameters", lambda _engine: {"pf_q_num": "256"})
    monkeypatch.setattr(kae_devices, "count", lambda _pf, name: 63 if name == "sriov_totalvfs" else 0)
    monkeypatch.setattr(setup, "_set_vfs", lambda _pf, _number: None)
    monkeypatch.setattr(setup.SetupPlanner, "own_values", lambda _setup: {})
    with pytest.raises(AscendError, match="hisi_zip"):
        setup.apply(SimpleNamespace(engines={"hisi_zip": spec}, of=lambda _engine: spec), {})
