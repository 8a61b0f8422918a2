"""Several users and processes write one report folder, and a folder that cannot be written hides no answer."""

import functools
import json
import os
import resource
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._node import samples
from ansible_collections.npuops.ascend.plugins.module_utils._system import files
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks import collect
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import page
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder import folder as report_folder
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder.folder import ReportFolder
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import final_summary, publishing
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import address_book
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network.node_ports import NodePorts
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import progress
from support.fabrics import port
from support.operators import TEAM, User, at_once, audit, new_run

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
ANN, BOB = 61001, 61002


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """A folder that every user can use. They may be unable to read the checkout, so all is loaded or copied first."""
    use_every_file(tmp_path, tmp_path / "first", 1)
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o1777)
        monkeypatch.setattr(page, "TEMPLATES", shutil.copytree(page.TEMPLATES, Path(name, "templates")))
        yield Path(name)


@pytest.fixture
def folder(scratch):
    (scratch / "report").mkdir()
    return scratch / "report"


def use_every_file(scratch, folder, number):
    """Write each kind of file for one node. Return what went wrong."""
    name = f"npu-{number}"
    host = new_run(scratch, folder, name, {samples.collect: "logs"})
    host.name, host.show = "shared", lambda _lines: None
    collect.collect(host)
    address_book.update(host, [NodePorts(name, "910b", [port(0, f"10.0.0.{number}/24")])])
    progress.ReportFolderStore(host).merge({name: "done"})
    final_summary.show(host, "explain", publishing.publish(host, "explain", {}, ["An answer."])["summary"])
    return host.warnings + (["the audit failed"] if audit(scratch, folder, name)["any_failed"] else [])


def assert_all_is_kept(folder, numbers):
    names = {f"npu-{number}" for number in numbers}
    stored = {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}
    assert (
        set(stored["fleet"]["nodes"]) == set(stored["addresses"]["hosts"]) == set(stored["maintain-progress"]) == names
    )
    assert {row.partition(",")[0] for row in (folder / "chips.csv").read_text().splitlines()[1:]} == names
    assert len(list(folder.glob("history/*"))) == 2 * len(names)
    assert list(folder.rglob(".*")) == []


def test_runs_at_the_same_time_lose_nothing(scratch, folder):
    numbers = range(1, 13)
    assert at_once([functools.partial(use_every_file, scratch, folder, n) for n in numbers]) == [[]] * len(numbers)
    assert_all_is_kept(folder, numbers)


@needs_root
@pytest.mark.parametrize("umask", [0o022, 0o077], ids=oct)
@pytest.mark.parametrize(
    ("owner", "group", "mode", "users"),
    [
        (0, TEAM, 0o2775, (ANN, BOB, 0, ANN)),
        (ANN, TEAM, 0o770, (0, BOB, ANN, BOB)),
        (ANN, ANN, 0o755, (0, ANN, 0, ANN)),
    ],
    ids=["a team's", "a team's with no setgid bit", "a user's who also uses sudo"],
)
def test_users_take_turns_in_one_folder(scratch, folder, umask, owner, group, mode, users):
    os.chown(folder, owner, group)
    folder.chmod(mode)
    for number, uid in enumerate(users):
        assert at_once([functools.partial(use_every_file, scratch, folder, number)], User(uid, umask)) == [[]]
    assert_all_is_kept(folder, range(len(users)))
    collected = (folder / "collected-shared.txt").stat()
    assert (collected.st_uid, stat.S_IMODE(collected.st_mode)) == (users[-1], 0o600)
    assert {path.name for path in folder.rglob("*.*") if path.stat().st_mode & umask & 0o007} <= {"metrics.prom"}


def with_full_disk(work):
    """No file may grow, and as on a full disk the error has no file's name."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    return work()


def test_a_write_that_fails_on_a_node_names_its_file_and_keeps_the_old_one(tmp_path):
    def write():
        with pytest.raises(OSError, match="too large") as caught:
            files.write(str(tmp_path / "unit"), b"new")
        return caught.value.filename

    (tmp_path / "unit").write_text("old")
    assert at_once([lambda: with_full_disk(write)]) == [str(tmp_path / "unit")]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"unit": "old"}


@pytest.mark.parametrize("obstacle", ["history", "fleet.json/", "report.json/", "metrics.prom/"])
def test_a_file_that_cannot_be_written_is_named_and_the_others_are_written(tmp_path, obstacle):
    folder = tmp_path / "report"
    folder.mkdir()
    (Path.mkdir if obstacle.endswith("/") else Path.touch)(folder / obstacle)
    result = audit(tmp_path, folder)
    assert result["any_failed"]
    assert str(folder / obstacle) in " ".join(result["summary"])
    assert all((folder / name).is_file() for name in ("fleet.json", "report.json") if f"{name}/" != obstacle)


@pytest.fixture(params=["a file in its place", pytest.param("another user's", marks=needs_root)])
def refused(request, scratch, folder):
    """Runs a function for which the folder cannot be written."""
    if request.param == "another user's":
        return lambda work: at_once([work], User(ANN))[0]
    folder.rmdir()
    folder.touch()
    return lambda work: work()


def test_the_summary_is_given_and_the_error_names_the_folder(scratch, folder, refused):
    said = " ".join(refused(lambda: audit(scratch, folder, statuses={"chips.health": FAIL}))["summary"])
    assert "FAIL chips.health" in said
    assert str(folder) in said
    assert "become" not in said


def test_an_answer_is_given_with_the_reason_why_it_is_not_saved(scratch, folder, refused):
    lines = refused(lambda: publishing.publish(new_run(scratch, folder), "explain", {}, ["An answer."]))["summary"]
    assert lines[0] == "An answer."
    assert str(folder) in " ".join(lines[1:])


@needs_root
def test_progress_that_another_user_cannot_read_is_not_taken_for_none(scratch, folder):
    def merge():
        with pytest.raises(AscendError, match="maintain-progress"):
            progress.ReportFolderStore(new_run(scratch, folder)).merge({"npu-2": "done"})

    os.chown(folder, ANN, ANN)
    (folder / "maintain-progress.json").write_text('{"npu-1": "done"}')
    (folder / "maintain-progress.json").chmod(0o600)
    at_once([merge], User(ANN))
    assert json.loads((folder / "maintain-progress.json").read_text()) == {"npu-1": "done"}


def test_a_run_does_not_wait_for_ever_for_one_that_is_suspended(tmp_path, monkeypatch):
    monkeypatch.setattr(report_folder, "LOCK_SECONDS", 0)
    with ReportFolder(tmp_path / "report").locked():
        result = audit(tmp_path, tmp_path / "report")
    assert (result["any_failed"], os.listdir(tmp_path / "report")) == (True, [])
    assert str(tmp_path / "report") in " ".join(result["summary"])
