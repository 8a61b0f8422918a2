"""Run the real ansible-playbook with no lab. A script stands in for ssh, so nothing is contacted."""

import os
import subprocess
import sys
from pathlib import Path

from lab.host import CHECKOUT, SOURCES

DEAD_SSH = """#!/bin/sh
for word; do case $word in npu-*) echo "ssh: connect to host $word port 22: No route to host" >&2;; esac; done
exit 255
"""
# A stdout callback that prints one JSON document: the name and the result of each task that has ended.
JSON_CALLBACK = """
import json
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "as_json"
    results = []

    def v2_runner_on_ok(self, result):
        self.results.append({**result._result, "action": result._task.action, "failed": False})

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self.results.append({**result._result, "action": result._task.action, "failed": True})

    def v2_playbook_on_stats(self, stats):
        self._display.display(json.dumps(self.results, default=str))
"""
DEFAULT, OURS, JSON = "default", "npuops.ascend.summary", "as_json"


class LocalAnsible:
    """It has Ansible's default settings, and `folder` as its home and its working folder."""

    def __init__(self, folder, ssh=DEAD_SSH, programs=None):
        self.folder, self.programs = folder, programs or Path(sys.executable).parent
        collection = folder / "ansible_collections/npuops/ascend"
        collection.mkdir(parents=True)
        for part in ("galaxy.yml", "meta", "playbooks", "plugins", "roles"):
            (collection / part).symlink_to(CHECKOUT / part)
        # Shared with the other tests, since Ansible would compile the collection anew in each run.
        self.bytecode = folder.parent / "bytecode"
        self.bytecode.mkdir(exist_ok=True)
        (folder / "callbacks").mkdir()
        (folder / "callbacks/as_json.py").write_text(JSON_CALLBACK)
        (folder / "ssh").write_text(ssh)
        (folder / "ssh").chmod(0o755)

    def run(self, *arguments, callback=DEFAULT, env=None, umask=-1):
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "LC_ALL": "C.UTF-8",
            "LAB_BYTECODE": str(self.bytecode),
            "PYTHONPATH": str(SOURCES / "files/python"),
            "ANSIBLE_CALLBACK_PLUGINS": str(self.folder / "callbacks"),
            "ANSIBLE_COLLECTIONS_PATH": str(self.folder),
            "ANSIBLE_SSH_EXECUTABLE": str(self.folder / "ssh"),
        }
        if callback != DEFAULT:
            environment["ANSIBLE_STDOUT_CALLBACK"] = callback
        return subprocess.run(
            [self.programs / "ansible-playbook", *arguments],
            cwd=self.folder,
            env=environment | (env or {}),
            umask=umask,
            input="",
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
