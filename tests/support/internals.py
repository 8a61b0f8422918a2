"""What we rely on of Ansible's private API, as checks that run on any ansible-core and need no lab."""

import json
import re
import sys

import yaml
from lab.host import CHECKOUT

from support.local_ansible import JSON, OURS, LocalAnsible

# Stands for ssh, and runs the command on this machine.
SSH = '#!/bin/sh\nfor word; do last=$word; done\nexec sh -c "$last"\n'
PROBE = """
import gc, os, time
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import failed_task
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import heartbeat
from ansible_collections.npuops.ascend.plugins.plugin_utils._ansible.action import Action

LOADED_BY = os.getpid()

class ActionModule(Action):
    OPTIONS = {"reboot": {"type": "bool"}, "beat": {"type": "str"}, "quote": {"type": "bool"}, "warn": {"type": "str"}}

    def perform(self, host, options):
        if options["beat"]:
            heartbeat.LAST_BEAT.put(host.store, heartbeat.Beat(heartbeat.BeatOutcome(options["beat"]), time.time()), host.name)
        if options["quote"]:
            host.say(f"quotes <{failed_task.cause(host)}>")
        if options["warn"]:
            host.warn(options["warn"])
        if options["reboot"]:
            host.reboot()
        if gc.get_freeze_count() > 10000 and LOADED_BY != os.getpid():
            host.say("frozen before the fork")
        host.say("runs " + ",".join(tag for tag in ("driver", "kae") if host.runs_tag(tag)) + ".")
"""


class Player(LocalAnsible):
    def __init__(self, programs, folder):
        super().__init__(folder, SSH, programs)
        (folder / "action_plugins").mkdir()
        (folder / "action_plugins/probe.py").write_text(PROBE)

    def plays(self, plays, *arguments, debug=False, **options):
        """Run plays on the host `node`, and return the finished process."""
        path = self.folder / "play.yml"
        path.write_text(json.dumps([{"hosts": "all", "gather_facts": False, **play} for play in plays]))
        environment = {
            "ANSIBLE_DEBUG": str(debug),
            "ANSIBLE_LOCAL_TEMP": str(self.folder / "local"),
            "ANSIBLE_PIPELINING": "true",
            "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
        }
        return self.run("-i", "node,", path, *arguments, env=environment, **options)

    def outputs(self, plays, *arguments, **options):
        """Return what each play has printed, as one line. Errors and warnings are added to the last."""
        done = self.plays(plays, *arguments, **options)
        return [" ".join(part.split()) for part in (done.stdout + done.stderr).split("\nPLAY [")[1:]]


def check_a_secret_operations_answer_is_not_logged(player):
    """It rests on the connection's own copy of no_log."""
    options = {"config": "/absent", "containerd": "absent", "restart": False}
    secret = {"tasks": [{"npuops.ascend.containerd_handler": options, "ignore_errors": True}]}
    (hidden,) = player.outputs([secret], "-vvv")
    assert "The program absent was not found" in hidden
    assert '"replies"' not in hidden
    # The newest ansible-core prints no answer at -vvv. That the connection has heard us shows in its debug log.
    logs = player.outputs([secret, {"tasks": [{"npuops.ascend._node_devices": {}}]}], "-vvv", debug=True)
    assert ["stdout and stderr censored due to no log" in log for log in logs] == [True, False]
    assert all("node_step" in log for log in logs)


def check_what_our_actions_need_of_their_workers(player):
    """One run checks several things, since each run takes seconds."""
    refused, verdict = {"npuops.ascend._node_plan": {}}, {"npuops.ascend._node_verdict": {}}
    failing, quote = {"ansible.builtin.shell": "echo $((6 * 7000)) >&2; false"}, [{"probe": {"quote": True}}]
    hidden, by_item = {"block": [failing], "no_log": True}, failing | {"no_log": "{{ item }}", "loop": [True]}
    forked, stored, rebooted, quoted = player.outputs(
        [
            {"tasks": [{"probe": {}}]},
            {"tasks": [refused, verdict], "ignore_errors": True},
            {"tasks": [{"probe": {"reboot": True}}], "connection": "local", "check_mode": True, "ignore_errors": True},
            {"tasks": [{"block": [task], "rescue": quote} for task in (failing, hidden, by_item)]},
        ],
        "--skip-tags",
        "driver",
    )
    # Ansible loads an action before it forks, and tells it the run's tags.
    assert "frozen before the fork" in forked
    assert "runs kae." in forked
    # Workers share a store in DEFAULT_LOCAL_TMP, which ends with the run.
    assert "node.preflight: The inventory has no host" in stored
    assert list((player.folder / "local").iterdir()) == []
    # The builtin reboot can be built by hand. It refuses a local connection, and would only pretend in check mode.
    assert "did not come back from its reboot" in rebooted
    assert "with local connection would reboot the control node" in rebooted
    # ansible_failed_result or ansible_failed_task tells of no_log.
    assert ["42000" in text for text in re.findall(r"quotes <(.*?)>", quoted)] == [True, False, False]


def check_the_plan_is_for_the_roles_whose_tasks_will_run(player):
    """It rests on the task's play, by which an `always` of the user's is told from our own."""

    def roles_under(play_tags, *arguments):
        plays = [{"tasks": [{"probe": {}, "tags": "always"}], "tags": tags} for tags in play_tags]
        return [re.search(r"runs (\S*)\.", output)[1] for output in player.outputs(plays, *arguments)]

    assert roles_under([[], ["npus"], ["always"]], "--tags", "kae,npus") == ["kae", "driver,kae", "driver,kae"]
    assert roles_under([[], ["npus"]], "--tags", "npus", "--skip-tags", "kae") == ["", "driver"]


def check_a_verdict_that_might_have_run_once_fails_only_its_own_host(player):
    """It rests on Ansible's templating run_once before it asks whom a failure concerns."""
    verdict = yaml.safe_load((CHECKOUT / "roles/npu_verify/tasks/report.yml").read_text())[1]["block"][0]
    refused = {"npuops.ascend._node_plan": {}, "ignore_errors": True, "when": "inventory_hostname == 'other'"}
    tasks = [refused, verdict, {"ansible.builtin.debug": {"msg": "{{ inventory_hostname }} goes on"}}]
    plays = [{"tasks": tasks, "vars": {"__npu_verify_report": {"any_failed": failed}}} for failed in (False, True)]
    passed, failed = player.outputs(plays, "-i", "other,third,")
    assert passed.partition(verdict["name"])[2].count("skipping:") == 1
    assert sorted(re.findall(r"(\w+) goes on", failed)) == ["node", "third"]


def check_each_of_the_users_tasks_asks_for_the_claim_and_is_marked(player):
    """It rests on a dynamic include's handing `apply` down to the includes within it."""
    block = yaml.safe_load((CHECKOUT / "playbooks/tasks/user_tasks.yml").read_text())[0]["block"]
    include = next(task for task in block if "ansible.builtin.include_tasks" in task)
    log = player.folder / "log"

    def step(name):
        return {"ansible.builtin.shell": f"echo {name}=$NPUOPS_ASCEND_TASK >>{log}"}

    inner = [step("inner"), {"probe": {"beat": "lost"}}, {"block": [step("late")], "always": [step("always")]}]
    (player.folder / "inner.yml").write_text(json.dumps(inner))
    outer = [step("outer"), {"ansible.builtin.include_tasks": "inner.yml"}, step("last")]
    (player.folder / "outer.yml").write_text(json.dumps(outer))
    turn = {
        "__ascend_turn": {"tasks": str(player.folder / "outer.yml"), "mark": "0e12"},
        "__ascend_look": {"goes_on": True},
    }
    player.plays([{"tasks": [{"probe": {"beat": "held"}}, include], "vars": turn}])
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

    def reading(name, tasks):
        (player.folder / name).write_text(json.dumps(tasks))
        plan = {"ascend_maintain_plan": {"task_files": [str(player.folder / name)]}}
        return {"tasks": [_reading_task()], "vars": plan}

    plays = [reading("valid.yml", valid), reading("invalid.yml", [{"ansible.builtin.comand": "true"}])]
    of_valid, of_invalid = player.outputs(plays, "--check")
    assert ("fatal" in of_valid, trace.exists()) == (False, False)
    assert "ansible.builtin.comand" in of_invalid


def check_another_callback_has_stdout_to_itself(player):
    """It rests on DEFAULT_STDOUT_CALLBACK."""
    summary = {"npuops.ascend._show_summary": {"playbook": "mine", "lines": ["All is well."]}}
    done = player.plays([{"tasks": [{"probe": {"warn": "Look out."}}, summary]}], callback=JSON)
    assert json.loads(done.stdout)[-1]["msg"] == ["All is well."]


def check_our_callback_hides_no_failure_and_shows_no_secret(player):
    """It rests on the results that callbacks get, whose class changed in ansible-core 2.19."""
    fail = {"ansible.builtin.fail": {"msg": "{{ item }}"}, "ignore_errors": True}
    copy = {"content": "new\x1b[2J\n", "dest": str(player.folder / "file")}
    tasks = [
        {"name": "Wait", "probe": {"warn": "Look out."}},
        {"name": "Skip", "ansible.builtin.fail": {}, "when": False},
        {"name": "Tell", "ansible.builtin.debug": {"msg": "Hello\x1b[2J"}},
        {"name": "Copy", "ansible.builtin.copy": copy, "run_once": True},
        {"name": "Loop", **fail, "loop": ["first"]},
        {"name": "Hide", **fail, "loop": ["hunter2"], "no_log": True},
        {"name": "Plan", "npuops.ascend._node_plan": {}, "when": "inventory_hostname == 'other'"},
        {"name": "Run", "ansible.builtin.raw": "echo broken >&2; false", "when": "inventory_hostname == 'third'"},
        {"name": "Reach", "ansible.builtin.ping": {}, "vars": {"ansible_ssh_executable": str(player.folder / "dead")}},
    ]
    (player.folder / "dead").write_text("#!/bin/sh\necho No route >&2\nexit 255\n")
    (player.folder / "dead").chmod(0o755)
    done = player.plays([{"tasks": tasks}], "-i", "other,third,", "--diff", callback=OURS)
    assert re.findall(r"(?m)^[A-Z].*", done.stdout) == [
        "Wait: 3 ok",
        "Tell: 3 ok",
        "Copy: changed",
        "Loop: 3 failed and ignored (node, other, third)",
        "Hide: 3 failed and ignored (node, other, third)",
        "Plan: 2 skipped, 1 failed (other)",
        "Run: 1 skipped, 1 failed (third)",
        "Reach: 1 unreachable (node)",
        "FAILED Plan",
    ], done.stdout + done.stderr
    shown = ["node: runs", "third - Hello", "+new", "item first: first", "broken", "No route", "inventory has no host"]
    assert [text for text in shown if text not in done.stdout] == []
    assert [text for text in ("hunter2", "\x1b") if text in done.stdout + done.stderr] == []
    assert [done.stderr.count(text) for text in ("Look out.", "Callback", "callback")] == [1, 0, 0], done.stderr


CHECKS = [function for name, function in list(globals().items()) if name.startswith("check_")]
