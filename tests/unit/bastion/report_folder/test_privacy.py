"""A real run leaves no password in the report folder, and its files are as private as the user's umask asks."""

import os
import shlex
import stat

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._node import samples
from ansible_collections.npuops.ascend.plugins.module_utils._system import files
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks import collect
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import publishing
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import progress
from support.local_ansible import LocalAnsible

# It stands in for ssh, so nothing is contacted. With -v, the real one also tells of its proxy command.
SSH = '#!/bin/sh\necho "debug1: Executing proxy command: $*" >&2\necho "No route to host" >&2\nexit 255\n'
PROXY = shlex.quote("ProxyCommand=sshpass -p hunter2 ssh -W %h:%p jump")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """verify of a node that cannot be reached, whose summary suggests a command. Gives its output and its folder."""
    folder = tmp_path_factory.mktemp("run")
    (folder / "inventory").write_text("[ascend_nodes]\nnpu-1 ascend_kubernetes=false\n")
    arguments = ("-i", "inventory", "npuops.ascend.verify", f"--ssh-common-args=-o {PROXY}")
    return LocalAnsible(folder, SSH).run(*arguments, umask=0o077).stdout, folder / "ascend-report"


def test_a_password_in_sshs_arguments_reaches_no_file_and_no_summary(run):
    output, folder = run
    assert "--ssh-common-args" in (folder / "summary.txt").read_text()
    assert [path.name for path in folder.rglob("*") if path.is_file() and "hunter2" in path.read_text()] == []
    # Before the summary, Ansible prints all that a verbose ssh has said.
    summary = output[output.index("Nodes - ") : output.index("PLAY RECAP")]
    assert "hunter2" not in summary


def test_the_umask_holds_for_all_but_the_file_that_node_exporter_reads(run):
    folder = run[1]
    assert {"report.html", "report.json", "summary.txt", "fleet.json", "chips.csv", "history"} < set(os.listdir(folder))
    assert {path.name: mode(path) for path in (folder, *folder.rglob("*")) if mode(path) & 0o077} == {
        "metrics.prom": 0o644
    }


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


def test_a_teams_umask_is_honoured_and_a_mode_that_the_user_chose_stays(make_host, tmp_path, umask):
    umask(0o007)
    host, folder = make_host(), tmp_path / "report"
    publishing.publish(host, "explain", {}, [])
    progress.ReportFolderStore(host).merge({"key": "note"})
    assert [mode(folder / name) for name in (".", "explain.json", "maintain-progress.json")] == [0o770, 0o660, 0o660]
    (folder / "explain.json").chmod(0o640)
    publishing.publish(host, "explain", {}, [])
    assert mode(folder / "explain.json") == 0o640


def test_a_nodes_files_keep_their_modes_under_any_umask(tmp_path, umask):
    umask(0o077)
    files.write(str(tmp_path / "etc/unit"), b"")
    assert (mode(tmp_path / "etc"), mode(tmp_path / "etc/unit")) == (0o755, 0o644)


@pytest.mark.parametrize("is_replaced", [False, True])
def test_only_its_owner_can_read_what_collect_saves(make_host, tmp_path, umask, is_replaced):
    path = tmp_path / "report/collected-npu-1.txt"
    if is_replaced:
        files.write(str(path), b"from an earlier release")
    collect.collect(make_host({samples.collect: "logs"}))
    assert (path.read_text(), mode(path)) == ("logs", 0o600)
