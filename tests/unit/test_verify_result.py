"""The role npu_verify leaves each host its result, under the real Ansible. No node answers, and there is no kubeconfig."""

import base64
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from lab.host import CHECKOUT

PLAYBOOK = """
- hosts: all
  gather_facts: false
  tasks:
    - block:
        - ansible.builtin.include_role: {name: npuops.ascend.npu_verify}
      rescue:
        - ansible.builtin.debug: {msg: "RESULT {{ npu_verify_result | to_json | b64encode }}"}
"""


def test_a_host_that_did_not_pass_has_its_entry_of_the_report(tmp_path):
    (tmp_path / "ansible_collections/npuops").mkdir(parents=True)
    (tmp_path / "ansible_collections/npuops/ascend").symlink_to(CHECKOUT)
    (tmp_path / "inventory").write_text("[ascend_nodes]\nnpu-1\n")
    (tmp_path / "play.yml").write_text(PLAYBOOK)
    (tmp_path / "ssh").write_text("#!/bin/sh\nexit 255\n")
    (tmp_path / "ssh").chmod(0o755)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_COLLECTIONS_PATH": str(tmp_path),
        "ANSIBLE_SSH_EXECUTABLE": str(tmp_path / "ssh"),
    }
    command = [Path(sys.executable).with_name("ansible-playbook"), "-i", "inventory", "play.yml"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True, check=False)
    printed = re.search(r"RESULT ([\w+/=]+)", done.stdout)
    assert printed, done.stdout + done.stderr
    result = json.loads(base64.b64decode(printed[1]))
    report = json.loads((tmp_path / "ascend-report/report.json").read_text())
    assert result["status"] == "unknown"
    assert result.items() >= (report["nodes"]["npu-1"] | {"cluster": report["cluster"]}).items()
