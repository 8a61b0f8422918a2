"""How each playbook ends when it fails, under the real Ansible. No node answers.

A run takes seconds, so each playbook is run with only one of the three kinds of stdout callback.
"""

import json

import pytest
from support.local_ansible import DEFAULT, JSON, OURS, LocalAnsible

REFUSALS = {
    "remove": (DEFAULT, "", "npu-[1:3] - remove was run without --limit"),
    "upgrade": (OURS, "ascend_upgrade_abandon=true", "ascend_upgrade_abandon is set without --limit"),
    "maintain": (JSON, "ascend_maintain_reboot=true", "There is no kubeconfig"),
    "repair": (DEFAULT, "", "No node is named"),
    "quarantine": (OURS, "ascend_node=npu-1 ascend_kubernetes=false ascend_reason=a fan", "split off 'fan'"),
    "evidence": (JSON, "", "No node is named"),
    "find_pods": (OURS, "", "ascend_node is not set"),
    "explain": (JSON, "", "No namespace is named"),
    "fabric": (DEFAULT, "ascend_fabric_bandwidth=often", "ascend_fabric_bandwidth is 'often'"),
    "accept": (OURS, "ascend_accept_tolerance=0.05", "ascend_accept_tolerance is 0.05"),
    "rank_table": (DEFAULT, "ascend_rank_table_master=npu-9", "which is no host of this run"),
    "bundle": (OURS, "ascend_packages_dir=/absent", "/absent"),
}


def play(folder, playbook, callback, variable):
    """Return the run's stdout and its saved summary, after checking that the run fails and ends with that summary."""
    (folder / "inventory").write_text("[ascend_nodes]\nnpu-[1:3]\n")
    options = ["-e", variable] if variable else []
    done = LocalAnsible(folder).run("-i", "inventory", f"npuops.ascend.{playbook}", *options, callback=callback)
    assert done.returncode == 2, done.stdout + done.stderr
    summary = (folder / "ascend-report/summary.txt").read_text()
    assert {path.name: path.read_text() for path in folder.glob("ascend-report/summary-*")} == {
        f"summary-{playbook}.txt": summary
    }
    if callback == JSON:
        assert json.loads(done.stdout)[-1]["msg"] == summary.splitlines()
    elif callback == OURS:
        assert done.stdout.endswith(summary)
    else:
        assert summary in done.stdout.rpartition("\nTASK [")[2]
    return done.stdout, summary


def failures(stdout):
    found = [result for result in json.loads(stdout) if result["failed"]]
    assert found
    return found


@pytest.mark.parametrize("playbook", REFUSALS)
def test_a_refusal_is_in_its_task_and_in_the_summary_and_ends_the_run(playbook, tmp_path):
    callback, variable, cause = REFUSALS[playbook]
    stdout, summary = play(tmp_path, playbook, callback, variable)
    assert summary.count(cause) == 1
    if callback == JSON:
        for failed in failures(stdout):
            assert (cause in failed["msg"], cause in failed["detail"], failed["fix"] in failed["msg"]) == (True,) * 3
            assert failed["code"]
    elif callback == OURS:
        assert stdout.count(cause) == 1
    else:
        assert stdout.count("\nPLAY [") == 1


@pytest.mark.parametrize(("playbook", "callback"), [("verify", OURS), ("fabric", JSON), ("rank_table", DEFAULT)])
def test_a_dead_rack_is_one_cause(playbook, callback, tmp_path):
    stdout, summary = play(tmp_path, playbook, callback, "ascend_kubernetes=false")
    summary = " ".join(summary.split())
    assert (summary.count("No route to host"), summary.count("npu-[1:3]")) == (1, 1), summary
    if callback == JSON:
        (verdict,) = failures(stdout)
        assert (verdict["code"], "No route to host" in verdict["msg"]) == ("checks_failed", True)
    elif callback == OURS:
        assert " ".join(stdout.split()).count("No route to host") == 1
