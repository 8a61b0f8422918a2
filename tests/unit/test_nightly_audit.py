"""The manual's cron file, with the example inventory and cron's environment. No node answers."""

import json
import shutil
import subprocess

from lab.host import CHECKOUT
from support.cron import NightlyAudit


def test_the_audit_starts_and_shares_its_folder_with_runs_by_hand(tmp_path):
    audit = NightlyAudit(tmp_path)
    for name in ("inventory.yml", "ansible.cfg"):
        shutil.copy(CHECKOUT / "examples" / name, audit.fleet)
    # It stands in for ssh, so nothing is contacted.
    (tmp_path / "ssh").write_text('#!/bin/sh\necho "No route to host" >&2\nexit 255\n')
    (tmp_path / "ssh").chmod(0o755)
    (audit.fleet / "group_vars/ascend_nodes.yml").write_text(f"ansible_ssh_executable: {tmp_path}/ssh\n")

    done = subprocess.run(audit.argv, input="", capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (2, "", "")
    metrics = (audit.report / "metrics.prom").read_text().splitlines()
    assert {'ascend_node_passing{node="npu-08"} 0', 'ascend_fabric_unproved{node="npu-08"} 1'} <= set(metrics)
    (api,) = json.loads((audit.report / "report.json").read_text())["cluster"]["checks"]
    assert f"{audit.home}/.kube/audit" in api["detail"]
    assert {path.name for path in audit.report.glob("summary-*")} == {"summary-fabric.txt", "summary-verify.txt"}
    # The folder is the inventory's, so a run by hand has it too.
    assert "ascend_report_dir" not in audit.argv[-1]
