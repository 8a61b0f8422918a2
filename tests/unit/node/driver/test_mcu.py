"""Flashing the MCU, against the simulated npu-smi, with a clock that never waits."""

import contextlib
import io
import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_checks, mcu
from ansible_collections.npuops.ascend.plugins.module_utils._system import files, process
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import mcu_command
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from lab.vendor import mcu as simulated
from support.temporary_root import Killed, TemporaryRoot, write

OLD, NEW = simulated.FACTORY_VERSION, "25.52.29"
QUIET_SECONDS = 120


@pytest.fixture
def root(monkeypatch, tmp_path):
    """`root.asked` has the time and the first argument of each command."""
    root = TemporaryRoot(monkeypatch, tmp_path)
    root.asked = []

    def npu_smi(_upgrade, *arguments):
        root.asked.append((root.now, arguments[0]))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            status = simulated.run(list(arguments))
        return process.CommandResult(status, printed.getvalue(), "")

    root.programs["npu-smi"] = npu_smi
    write("/usr/bin/npu-smi", "#!", 0o755)
    write("/etc/lab/hardware", "910b")
    monkeypatch.setattr(time, "time", lambda: root.now)
    monkeypatch.setattr(simulated.fcntl, "flock", lambda *_arguments: None)
    monkeypatch.setattr(mcu, "require_idle", lambda _question: None)
    return root


def flash(card, version=NEW, suffix="hpm"):
    write("/tmp/upload-1", simulated.image(version))
    package = PackageRef(f"Ascend-hdk-910b-mcu_{version}.{suffix}", files.sha256("/tmp/upload-1"), "/tmp/upload-1")
    mcu.flash(card, package, version, QUIET_SECONDS, Question())


def running(*cards):
    return list(mcu_command.versions(NpuSmi(), list(cards)).values())


def flashes():
    return files.read_text(str(simulated.HISTORY)).splitlines()


def test_one_card_is_flashed_activated_left_alone_and_read_back(root):
    flash(1)
    times = {command: when for when, command in root.asked}
    assert [command for _when, command in root.asked] == ["-b", "-t", "-a", "-b"]
    assert times["-b"] - times["-a"] >= QUIET_SECONDS
    assert running(0, 1) == [OLD, NEW]


def test_a_card_that_shares_its_mcu_with_one_that_is_done_is_not_flashed(root):
    write("/etc/lab/faults/mcu-shared")
    for card in range(4):
        flash(card)
    assert (flashes(), running(0, 1, 2, 3)) == ([f"0 {NEW}", f"2 {NEW}"], [NEW] * 4)


@pytest.mark.parametrize(
    ("fault", "value", "suffix", "sign"),
    [
        ("mcu-fails", "0", "hpm", "Start device upgrade fail"),
        ("mcu-keeps-old", "", "hpm", OLD),
        ("vnpu", "", "hpm", "vNPU"),
        ("none", "", "bin", "File type error"),
    ],
)
def test_a_flash_that_does_not_take_is_an_error_with_its_cause(root, fault, value, suffix, sign):
    write(f"/etc/lab/faults/{fault}", value)
    with pytest.raises(AscendError, match=sign):
        flash(0, suffix=suffix)
    assert running(0) == [OLD]


def test_a_busy_node_is_not_flashed(root, monkeypatch):
    def busy(_question):
        raise AscendError("In use.", code=Code.CHIPS_BUSY)

    monkeypatch.setattr(mcu, "require_idle", busy)
    with pytest.raises(AscendError):
        flash(0)
    assert flashes() == []


def times_of_flashes(root):
    return [when for when, command in root.asked if command == "-t"]


def test_five_minutes_pass_before_the_same_card_is_flashed_again(root):
    flash(0)
    flash(1)
    flash(0, OLD)
    first, other, again = times_of_flashes(root)
    assert (other - first < 300, again - first >= 300) == (True, True)


def test_ten_minutes_pass_after_a_flash_that_was_interrupted(root):
    npu_smi = root.programs["npu-smi"]

    def dies_in_the_flash(*arguments):
        if "-t" in arguments:
            raise Killed
        return npu_smi(*arguments)

    root.programs["npu-smi"] = dies_in_the_flash
    with pytest.raises(Killed):
        flash(0)
    root.programs["npu-smi"], killed_at = npu_smi, root.now
    flash(0)
    assert (times_of_flashes(root)[0] - killed_at >= 600, running(0)) == (True, [NEW])


def test_a_card_that_does_not_tell_its_version_has_none(root):
    write("/etc/lab/hardware", "950")
    assert running(0) == [""]


@pytest.mark.parametrize(
    ("found", "is_virtual", "status"),
    [
        ({"0": NEW, "1": NEW}, False, "pass"),
        ({"0": NEW, "1": OLD}, False, "fail"),
        ({"0": NEW, "1": ""}, False, "unknown"),
        ({}, False, "unknown"),
        ({}, True, "skipped"),
    ],
)
def test_the_check_passes_only_if_every_card_is_known_to_have_the_version(found, is_virtual, status):
    check = driver_checks.mcu_version(found, NEW, is_virtual)
    assert (check.id, check.status) == ("mcu.version", status)
