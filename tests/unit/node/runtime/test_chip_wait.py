"""The unit that holds Docker back at boot, and its program."""

import os
import sys

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, WARN
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import daemon
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import chip_wait, chip_wait_boot, runtime_checks
from ansible_collections.npuops.ascend.plugins.module_utils._system import files, process, records, systemd
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import chip_start, driver_tree
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.chip_start import BootProgress

UNIT = systemd.CHIP_WAIT_UNIT
LINK = f"units/multi-user.target.wants/{UNIT}"


@pytest.fixture
def commands(proc, monkeypatch, tmp_path):
    """A host with Docker in a folder. Gives the commands that are run on it."""
    ran = []

    def run(argv, *_limits):
        ran.append(argv)
        if argv[1] == "enable":
            (tmp_path / LINK).symlink_to(tmp_path / "units" / UNIT)
        return process.CommandResult(0, "ActiveState=inactive" if argv[1] == "show" else "", "")

    (tmp_path / LINK).parent.mkdir(parents=True)
    monkeypatch.setattr(process, "run", run)
    monkeypatch.setattr(process, "which", {"dockerd": "/usr/bin/dockerd"}.get)
    monkeypatch.setattr(systemd, "UNITS", str(tmp_path / "units"))
    monkeypatch.setattr(records, "FOLDER", str(tmp_path / "state/records"))
    monkeypatch.setattr(records, "PACKAGES", str(tmp_path / "state/records/packages"))
    monkeypatch.setattr(chip_wait, "PROGRAM", str(tmp_path / "state/records/chip_wait"))
    daemon._await_start.cache_clear()
    return ran


def status(is_needed=True):
    return runtime_checks.docker_boot(chip_wait.read(), is_needed).status


def unit(tmp_path):
    return files.key_values((tmp_path / "units" / UNIT).read_text())


def test_it_is_installed_with_no_start_and_no_reload_and_leaves_nothing_behind(commands, tmp_path):
    assert (status(), status(is_needed=False)) == (FAIL, WARN)
    chip_wait.install(b"program", 30)
    assert commands == [["systemctl", "enable", "--no-reload", UNIT]]
    assert (status(), chip_wait.read().seconds) == (PASS, 30)
    chip_wait.remove()
    assert not (tmp_path / "state").exists()
    assert list((tmp_path / "units").rglob("*.service")) == []


def test_it_only_orders_docker_and_has_a_time_limit(commands, tmp_path):
    chip_wait.install(b"program", 0)
    settings = unit(tmp_path)
    assert (settings["Before"], settings["WantedBy"]) == ("docker.service", "multi-user.target")
    assert "RequiredBy" not in settings
    # To systemd, 0 means no limit.
    assert int(settings["TimeoutStartSec"]) > 0


@pytest.mark.parametrize("lost", [LINK, f"units/{UNIT}", "state/records/chip_wait", "python"])
def test_the_loss_of_any_part_is_noticed(commands, monkeypatch, tmp_path, lost):
    (tmp_path / "python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    chip_wait.install(b"program", 30)
    (tmp_path / lost).unlink()
    assert (status(), chip_wait.read().seconds) == (FAIL, None)


def test_dockers_unit_may_have_another_name_but_sshd_is_never_held_back(commands, proc, tmp_path):
    chip_wait.install(b"program", 30)
    proc.add(10, "dockerd", cgroup="0::/system.slice/ssh.service")
    assert status() == PASS
    proc.add(11, "dockerd", cgroup="0::/system.slice/snap.docker.dockerd.service")
    assert status() == FAIL
    chip_wait.install(b"program", 30)
    assert (status(), unit(tmp_path)["Before"]) == (PASS, "docker.service snap.docker.dockerd.service")


def test_a_host_with_no_docker_needs_none(commands, monkeypatch):
    monkeypatch.setattr(process, "which", {}.get)
    assert chip_wait.read() is None


def test_a_masked_unit_is_not_written_through_its_link(commands, monkeypatch, tmp_path):
    null = tmp_path / "null"
    null.touch()
    monkeypatch.setattr(os, "devnull", str(null))
    (tmp_path / "units" / UNIT).symlink_to(null)
    with pytest.raises(AscendError):
        chip_wait.install(b"program", 30)
    assert null.read_text() == ""


def test_a_run_that_comes_just_before_docker_starts_waits_for_it(commands, proc, monkeypatch):
    jobs = ["Job=", "Job=71", "Job=71"]

    def run(_argv, *_limits):
        if len(jobs) == 1:
            proc.add(10, "dockerd")
        return process.CommandResult(0, jobs.pop(), "")

    monkeypatch.setattr(process, "run", run)
    assert daemon.find().pid == 10


def test_but_not_for_ever(commands, monkeypatch):
    monkeypatch.setattr(process, "run", lambda *_arguments: process.CommandResult(0, "Job=71", ""))
    monkeypatch.setattr(daemon, "START_SECONDS", 0.1)
    with pytest.raises(AscendError):
        daemon.find()


@pytest.mark.parametrize(
    ("tree", "started", "waits", "fails"),
    [
        pytest.param(driver_tree.USUAL, 8, [30], False, id="all start"),
        pytest.param("/srv/elsewhere/driver", 7, [30], True, id="one is dead"),
        pytest.param(driver_tree.STAGED, 7, [], False, id="staging has waited already"),
        pytest.param("/var/lib/Ascend/driver", 0, [], False, id="an operator's Pod loads the driver"),
        pytest.param("", 0, [], False, id="no driver"),
    ],
)
def test_the_program_waits_only_for_a_driver_that_loads_by_itself(monkeypatch, tree, started, waits, fails):
    waited = []
    monkeypatch.setattr(sys, "argv", ["chip_wait", "30"])
    monkeypatch.setattr(driver_tree, "find", lambda: tree)
    monkeypatch.setattr(chip_start, "wait", lambda seconds: waited.append(seconds) or BootProgress(started, 8))
    assert (bool(chip_wait_boot.main()), waited) == (fails, waits)
