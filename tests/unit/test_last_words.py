"""How each playbook ends when it must refuse, under the real Ansible with its default settings. No node answers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from lab.host import CHECKOUT

DEAD_SSH = """#!/bin/sh
for word; do case $word in npu-*) echo "ssh: connect to host $word port 22: No route to host" >&2;; esac; done
exit 255
"""
REFUSALS = {
    "remove": ([], "remove was run without --limit"),
    "upgrade": (["-e", "ascend_upgrade_abandon=true"], "ascend_upgrade_abandon is set without --limit"),
    "maintain": (["-e", "ascend_maintain_reboot=true"], "There is no kubeconfig"),
    "repair": ([], "No node is named"),
    "evidence": ([], "No node is named"),
    "find_pods": ([], "ascend_node is not set"),
    "explain": ([], "No namespace is named"),
    "fabric": (["-e", "ascend_fabric_bandwidth=often"], "ascend_fabric_bandwidth is 'often'"),
    "rank_table": (["-e", "ascend_rank_table_master=npu-9"], "which is no host of this run"),
    "bundle": (["-e", "ascend_packages_dir=/absent"], "/absent"),
}


@pytest.fixture
def play(tmp_path):
    (tmp_path / "ansible_collections/npuops").mkdir(parents=True)
    (tmp_path / "ansible_collections/npuops/ascend").symlink_to(CHECKOUT)
    (tmp_path / "inventory").write_text("[ascend_nodes]\nnpu-[1:3]\n")
    (tmp_path / "ssh").write_text(DEAD_SSH)
    (tmp_path / "ssh").chmod(0o755)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_COLLECTIONS_PATH": str(tmp_path),
        "ANSIBLE_SSH_EXECUTABLE": str(tmp_path / "ssh"),
    }

    def run(playbook, *arguments):
        program = Path(sys.executable).with_name("ansible-playbook")
        return subprocess.run(
            [program, "-i", "inventory", f"npuops.ascend.{playbook}", *arguments],
            cwd=tmp_path,
            env=environment,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    return run


@pytest.mark.parametrize("playbook", REFUSALS)
def test_a_refusal_is_printed_once_by_the_last_task_and_ends_the_run(play, playbook, tmp_path):
    arguments, cause = REFUSALS[playbook]
    done = play(playbook, *arguments)
    summary = (tmp_path / "ascend-report/summary.txt").read_text()
    assert (done.returncode, done.stdout.count("\nPLAY [")) == (2, 1), done.stdout
    assert cause in summary
    assert (tmp_path / f"ascend-report/summary-{playbook}.txt").read_text() == summary
    assert summary in done.stdout.rpartition("\nTASK [")[2]


def test_hosts_with_one_error_are_one_range(play, tmp_path):
    play("remove")
    assert (tmp_path / "ascend-report/summary.txt").read_text().splitlines() == [
        "Remove - 3 failed",
        "FAILED",
        "  npu-[1:3] - remove was run without --limit, and so against every node. Nothing was changed.",
        "  Fix - Name the nodes with --limit.",
        "Next - do what is said above, and run the same command again.",
    ]


@pytest.mark.parametrize("playbook", ["verify", "fabric", "rank_table"])
def test_a_dead_rack_is_one_cause(play, playbook, tmp_path):
    assert play(playbook, "-e", "ascend_kubernetes=false").returncode != 0
    summary = " ".join((tmp_path / "ascend-report/summary.txt").read_text().split())
    assert (summary.count("No route to host"), summary.count("npu-[1:3]")) == (1, 1), summary
    assert [path.name for path in tmp_path.glob("ascend-report/summary-*")] == [f"summary-{playbook}.txt"]
