"""A suggested command has the user's own options, and none of their secrets or consents."""

import json
import shlex
import subprocess

import pytest
from ansible.cli.playbook import PlaybookCLI
from ansible_collections.npuops.ascend.plugins.module_utils._base import commands
from ansible_collections.npuops.ascend.plugins.plugin_utils._ansible import command_line
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.invocation import Invocation
from ansible_collections.npuops.ascend.plugins.plugin_utils._text.screen import wrapped


def options(*words):
    """Through Ansible's own parser."""
    cli = PlaybookCLI(["ansible-playbook", *words, "play.yml"])
    cli.init_parser()
    return command_line.options(vars(cli.post_process_args(cli.parser.parse_args(cli.args[1:]))))


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("", ""),
        ("--check --diff -vvv --tags driver --forks 50", ""),
        ("-i /srv/a.yml -i '/srv/my fleet'", "-i /srv/a.yml -i '/srv/my fleet'"),
        ("--user ops -K --ask-vault-pass --private-key /k", "-u ops --private-key /k -K --ask-vault-pass"),
        ("--ssh-common-args='-J jump'", "'--ssh-common-args=-J jump'"),
        ("-e @/srv/vars.yml", "-e @/srv/vars.yml"),
        ("-e 'npu_driver_version=25.2.0 ansible_become_password=x'", "-e npu_driver_version=25.2.0"),
        ("-e npu_driver_url=https://me:secret@files/d.run -e ascend_allow_reboot=true -e ascend_node=a", ""),
        ("-e ascend_assume_idle=npu-1 -e ascend_forget_nodes=npu-2", ""),
        ("-e ascend_upgrade_evict=true -e npu_runtime_force_restart=true -e ascend_evict=true", ""),
        (
            "-e '{ascend_packages_dir: /my files, npu_verify_chips: 8}'",
            "-e '{ascend_packages_dir: /my files}' -e npu_verify_chips=8",
        ),
        ("-e '{password: !vault abc}'", ""),
        ("-e npu_verify_probe_image=me:secret@registry/probe:1", ""),
        (
            "-e npu_verify_probe_image=registry:5000/probe@sha256:ab",
            "-e npu_verify_probe_image=registry:5000/probe@sha256:ab",
        ),
        ("-e ascend_packages_dir=https://token@files/ascend", ""),
        (r"""-e '{ascend_kubeconfig: "users:\n- token: secret"}'""", ""),
    ],
)
def test_what_is_kept_of_a_command_line(given, kept):
    assert options(*shlex.split(given)) == shlex.split(kept)


@pytest.mark.parametrize(
    "arguments",
    [
        "-J ops@jump:2222 -p 22",
        "-F /srv/ssh_config -o StrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null",
        "-o ProxyCommand='ssh -q -W %h:%p -i ~/.ssh/jump ops@jump'",
    ],
)
def test_ssh_arguments_that_can_hold_no_secret_are_repeated(arguments):
    command = Invocation(options(f"--ssh-extra-args={arguments}")).complete(commands.SITE)
    assert shlex.split(command.strip("`"))[1] == f"--ssh-extra-args={arguments}"


@pytest.mark.parametrize("flag", ["--ssh-common-args", "--ssh-extra-args"])
@pytest.mark.parametrize(
    "arguments",
    [
        "-o ProxyCommand='sshpass -p hunter2 ssh -W %h:%p jump'",
        "-o 'proxycommand sshpass -p hunter2 ssh jump'",
        "-oProxyCommand='ncat --proxy-auth me:hunter2 %h %p'",
        "-o ProxyCommand='ssh jump login hunter2'",
        "-o ProxyCommand='ssh -o SetEnv=TOKEN=hunter2 -W %h:%p jump'",
        "-o SetEnv=TOKEN=hunter2",
        "-J me:hunter2@jump",
        "-o 'unclosed hunter2",
    ],
)
def test_other_ssh_arguments_come_from_the_shell_and_the_command_does_not_run_without_them(flag, arguments):
    command = Invocation(options(f"{flag}={arguments}")).complete(commands.SITE).strip("`")
    assert "hunter2" not in command
    shown = ["/bin/sh", "-c", command.replace("ansible-playbook", "printf '%s\\n'", 1)]
    assert subprocess.run(shown, env={}, capture_output=True, check=False).returncode != 0
    variable = flag[2:].upper().replace("-", "_")
    assert subprocess.check_output(shown, env={variable: arguments}, text=True).splitlines()[0] == f"{flag}={arguments}"


def test_a_password_in_another_option_comes_from_the_shell_too():
    command = Invocation(options("-i", "me:hunter2@npu-1,")).complete(commands.SITE)
    assert command == '`ansible-playbook --inventory="${INVENTORY:?}" npuops.ascend.site`'


MINE = Invocation(["-i", "my fleet"], "rack_3", ["kubectl", "--context", "prod"])


@pytest.mark.parametrize(
    ("command", "typed"),
    [
        (commands.SITE, "ansible-playbook -i 'my fleet' npuops.ascend.site --limit rack_3"),
        (commands.on("a;b", "upgrade"), r"ansible-playbook -i 'my fleet' npuops.ascend.upgrade --limit '~a\x3bb$'"),
        (commands.FIND_UNHEALTHY, "ansible-playbook -i 'my fleet' npuops.ascend.find_pods -e ascend_device=unhealthy"),
        (commands.kubectl("cordon", "a"), "kubectl --context prod cordon a"),
    ],
)
def test_a_command_is_completed_once(command, typed):
    answer = {"checks": [{"fix": f"Run {command}.", "count": 1}]}
    assert MINE.complete(MINE.complete(answer)) == {"checks": [{"fix": f"Run `{typed}`.", "count": 1}]}


def test_a_summary_keeps_a_command_on_one_line():
    command = MINE.complete(commands.on("npu-1", "upgrade", ascend_upgrade_abandon=True))
    assert any(command in line for line in wrapped(f"{'word ' * 15}{command} {'word ' * 30}", "  "))


def test_a_value_with_spaces_reaches_ansible_whole():
    command = commands.playbook("repair", ascend_device="NPU 3 chip 0").strip("`")
    assert json.loads(shlex.split(command)[-1]) == {"ascend_device": "NPU 3 chip 0"}
