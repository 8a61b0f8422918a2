"""What we rely on of Ansible's private API, as checks that run on any ansible-core and need no lab."""

import json
import os
import re
import subprocess
import sys

import yaml
from lab.host import CHECKOUT

# Stands for ssh, and runs the command on this machine.
SSH = '#!/bin/sh\nfor word; do last=$word; done\nexec sh -c "$last"\n'
PROBE = """
import gc, os, time
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import failed_task
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import heartbeat
from ansible_collections.npuops.ascend.plugins.plugin_utils._ansible.action import Action

LOADED_BY = os.getpid()

class ActionModule(Action):
    OPTIONS = {"reboot": {"type": "bool"}, "beat": {"type": "str"}, "quote": {"type": "bool"}}

    def perform(self, host, options):
        if options["beat"]:
            heartbeat.LAST_BEAT.put(host.store, heartbeat.Beat(heartbeat.Outcome(options["beat"]), time.time()), host.name)
        if options["quote"]:
            host.say(f"quotes <{failed_task.cause(host)}>")
        if options["reboot"]:
            host.reboot()
        if gc.get_freeze_count() > 10000 and LOADED_BY != os.getpid():
            host.say("frozen before the fork")
        host.say("runs " + ",".join(tag for tag in ("driver", "kae") if host.runs_tag(tag)) + ".")
"""


class Player:
    def __init__(self, programs, folder):
        self.programs, self.folder = programs, folder
        (folder / "collections/ansible_collections/npuops").mkdir(parents=True)
        (folder / "collections/ansible_collections/npuops/ascend").symlink_to(CHECKOUT)
        (folder / "action_plugins").mkdir()
        (folder / "action_plugins/probe.py").write_text(PROBE)
        (folder / "ssh").write_text(SSH)
        (folder / "ssh").chmod(0o755)

    def play(self, tasks, *arguments, debug=False, **keywords):
        (self.folder / "play.yml").write_text(
            json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks, **keywords}])
        )
        environment = os.environ | {
            "ANSIBLE_COLLECTIONS_PATH": str(self.folder / "collections"),
            "ANSIBLE_DEBUG": str(debug),
            "ANSIBLE_HOME": str(self.folder / "home"),
            "ANSIBLE_LOCAL_TEMP": str(self.folder / "local"),
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
            "ANSIBLE_SSH_EXECUTABLE": str(self.folder / "ssh"),
            "LC_ALL": "C.UTF-8",
        }
        command = [self.programs / "ansible-playbook", "-i", "node,", self.folder / "play.yml", *arguments]
        done = subprocess.run(
            command, env=environment, input="", capture_output=True, text=True, timeout=120, check=False
        )
        return " ".join((done.stdout + done.stderr).split())


def check_a_secret_operations_answer_is_not_logged(player):
    """It rests on the connection's own copy of no_log."""
    secret = {"npuops.ascend.containerd_handler": {"config": "/absent", "containerd": "absent", "restart": False}}
    hidden = player.play([secret], "-vvv")
    assert "The program absent was not found" in hidden
    assert '"replies"' not in hidden
    # The newest ansible-core prints no answer at -vvv. That the connection has heard us shows in its debug log.
    for task, is_secret in ((secret, True), ({"npuops.ascend._node_devices": {}}, False)):
        said = player.play([task], "-vvv", debug=True)
        assert ("stdout and stderr censored due to no log" in said, "node_step" in said) == (is_secret, True)


def check_workers_share_a_store_that_ends_with_the_run(player):
    """It rests on DEFAULT_LOCAL_TMP."""
    refused, verdict = {"npuops.ascend._node_plan": {}, "ignore_errors": True}, {"npuops.ascend._node_verdict": {}}
    assert "node.preflight: The inventory has no host" in player.play([refused, verdict])
    assert list((player.folder / "local").iterdir()) == []


def check_the_builtin_reboot_can_be_built_by_hand(player):
    """The builtin refuses a local connection, and would only pretend in check mode."""
    said = player.play([{"probe": {"reboot": True}}], "--check", connection="local")
    assert "did not come back from its reboot" in said
    assert "with local connection would reboot the control node" in said


def check_an_always_of_the_users_is_told_from_our_own(player):
    """It rests on the task's play."""
    assert "runs kae." in player.play([{"probe": {}, "tags": "always"}], "--tags", "kae")
    assert "runs driver,kae." in player.play([{"probe": {}, "tags": "always"}], "--tags", "other", tags="always")


def check_a_verdict_that_might_have_run_once_fails_only_its_own_host(player):
    """It rests on Ansible's templating run_once before it asks whom a failure concerns."""
    verdict = yaml.safe_load((CHECKOUT / "roles/npu_verify/tasks/report.yml").read_text())[1]["block"][0]
    refused = {"npuops.ascend._node_plan": {}, "ignore_errors": True, "when": "inventory_hostname == 'other'"}
    tasks = [refused, verdict, {"ansible.builtin.debug": {"msg": "{{ inventory_hostname }} goes on"}}]

    def said(any_failed):
        return player.play(tasks, "-i", "other,third,", vars={"__npu_verify_report": {"any_failed": any_failed}})

    assert sorted(re.findall(r"(\w+) goes on", said(True))) == ["node", "third"]
    assert said(False).partition("Fail each node")[2].count("skipping:") == 1


def check_workers_leave_the_objects_of_the_main_process_alone(player):
    """It rests on Ansible's loading an action before it forks."""
    assert "frozen before the fork" in player.play([{"probe": {}}])


def check_each_of_the_users_tasks_asks_for_the_claim_and_is_marked(player):
    """It rests on a dynamic include's handing `apply` down to the includes within it."""
    block = yaml.safe_load((CHECKOUT / "playbooks/tasks/maintain_node.yml").read_text())[1]["block"]
    include = next(task for task in block if "ansible.builtin.include_tasks" in task)
    log = player.folder / "log"

    def step(name):
        return {"ansible.builtin.shell": f"echo {name}=$NPUOPS_ASCEND_TASK >>{log}"}

    inner = [step("inner"), {"probe": {"beat": "lost"}}, {"block": [step("late")], "always": [step("always")]}]
    (player.folder / "inner.yml").write_text(json.dumps(inner))
    outer = [step("outer"), {"ansible.builtin.include_tasks": "inner.yml"}, step("last")]
    (player.folder / "outer.yml").write_text(json.dumps(outer))
    turn = {
        "__ascend_turn": {"tasks": str(player.folder / "outer.yml"), "digest": "0e12"},
        "__ascend_look": {"under_way": True},
    }
    player.play([{"probe": {"beat": "held"}}, include], vars=turn)
    assert log.read_text().split() == ["outer=0e12", "inner=0e12"]


def _reading_task():
    plan = yaml.safe_load((CHECKOUT / "playbooks/maintain.yml").read_text())[0]["tasks"]
    task = next(task for task in plan if "ansible.builtin.include_tasks" in task)
    return json.loads(json.dumps(task).replace('"tasks/', f'"{CHECKOUT}/playbooks/tasks/'))


def check_the_users_file_is_read_and_nothing_in_it_is_worked_out(player):
    """It rests on an import's being loaded with the file that holds it, before that file's first task runs."""
    trace = player.folder / "trace"
    valid = [
        {"ansible.builtin.command": "echo node", "register": "peer"},
        {"ansible.builtin.ping": None, "delegate_to": "{{ peer.stdout }}"},
        {"ansible.builtin.ping": None, "loop": f"{{{{ query('pipe', 'touch {trace}') }}}}", "tags": "always"},
    ]

    def read(tasks):
        (player.folder / "mine.yml").write_text(json.dumps(tasks))
        plan = {"ascend_maintain_plan": {"task_files": [str(player.folder / "mine.yml")]}}
        return player.play([_reading_task()], "--check", vars=plan)

    assert ("failed=0" in read(valid), trace.exists()) == (True, False)
    assert "ansible.builtin.comand" in read([{"ansible.builtin.comand": "true"}])


def check_a_failed_task_is_quoted_unless_it_has_no_log(player):
    """It rests on the mark of no_log in ansible_failed_result."""
    failing = {"ansible.builtin.shell": "echo $((6 * 7000)) >&2; false"}
    quote = [{"probe": {"quote": True}}]
    tasks = [{"block": [failing], "rescue": quote}, {"block": [{"block": [failing], "no_log": True}], "rescue": quote}]
    assert ["42000" in said for said in re.findall(r"quotes <(.*?)>", player.play(tasks))] == [True, False]


CHECKS = [function for name, function in list(globals().items()) if name.startswith("check_")]
