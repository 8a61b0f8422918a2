"""The Host that Ansible gives. Only this folder touches Ansible's internals."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from ansible import constants, context
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.utils.display import Display

from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError, Impact, NodeUnreachable, NodeUnusable
from ...module_utils._base.operation import Reply
from .._core.calls import Call
from .._core.host import Host, T
from .._core.long_steps import REBOOT_SECONDS
from .._core.store import RunStore, Slot
from .._data import Json, plain, printable
from .._kube import credentials
from .._settings.invocation import Invocation
from .._settings.settings import Settings
from .._text.outside_text import without_backticks
from . import command_line, stdout

P = ParamSpec("P")


# Lasts until the process ends.
UPLOAD_FOLDER = Slot("upload-folder", str)


def _message_of(error: AnsibleError) -> str:
    """Return the error's message without ssh's debug lines. They repeat its proxy command, which may have a password."""
    return without_backticks(re.sub(r"debug\d: .*\n?", "", str(error)).strip())


def _as_our_errors(method: Callable[Concatenate[AnsibleHost, P], T]) -> Callable[Concatenate[AnsibleHost, P], T]:
    """Make a method raise NodeUnreachable or NodeUnusable in place of Ansible's errors."""

    @functools.wraps(method)
    def translated(host: AnsibleHost, /, *arguments: P.args, **named: P.kwargs) -> T:
        try:
            return method(host, *arguments, **named)
        except AnsibleConnectionFailure as error:
            # Without its address, the nodes of a dead rack have one cause, and so one line in a summary.
            address = re.escape(str(host.variable("ansible_host") or host.name))
            message = re.sub(rf"(?<![\w.-]){address}(?![\w-]|\.\w)", "[its address]", _message_of(error))
            raise NodeUnreachable(message[:300]) from error
        except AnsibleError as error:
            raise NodeUnusable(_message_of(error)[:300]) from error

    return translated


def run_store() -> RunStore:
    return RunStore(Path(constants.DEFAULT_LOCAL_TMP, "npuops-ascend"))


class AnsibleHost(Host):
    def __init__(self, action: Any, variables: Json) -> None:
        self._action = action
        self._variables = variables
        self.name: str = plain(variables["inventory_hostname"])
        self.target: str = plain(action._task.delegate_to or self.name)
        self.play_name: str = plain(variables.get("ansible_play_name", ""))
        self.check_mode: bool = bool(action._task.check_mode)
        self.store = run_store()
        self.settings = Settings(self.variable)
        self.run_pid = os.getppid()
        self.changed = False
        self.facts: Json = {}
        self.diffs: list[Json] = []
        # Whether the stdout callback should show the task's result, as it does for `debug`.
        self.asks_to_show_result = False

    def variable(self, name: str) -> Any:
        try:
            return plain(self._action._templar.template(self._variables[name])) if name in self._variables else None
        except AnsibleError as error:
            raise AscendError(f"{name} cannot be worked out: {error}", "Correct it in the inventory.") from error

    def variable_names(self) -> list[str]:
        return list(self._variables)

    def has_hidden_failure(self) -> bool:
        # `variable` would work out the task's templates, which may run lookups or need the item of a loop.
        return bool(self._variables.get("ansible_failed_task", {}).get("no_log"))

    def inventory_values(self, host: str, names: list[str]) -> dict[str, Any]:
        known, values = self._variables["hostvars"][host], dict.fromkeys(names)
        for name in names:
            # A value may be made from a play's variables, which only that play's hosts have.
            with contextlib.suppress(AnsibleError):
                values[name] = plain(known.get(name))
        return values

    def aliases_of(self, host: str) -> list[str]:
        known = self._variables["hostvars"][host]
        values = (known.get(name) for name in ("ascend_node_name", "ansible_host"))
        return [str(plain(value)) for value in values if value]

    def group(self, name: str) -> list[str]:
        hosts: list[str] = plain(self._variables["groups"].get(name, []))
        return hosts

    def is_in(self, group: str) -> bool:
        return group in self._variables["group_names"]

    def runs_tag(self, tag: str) -> bool:
        # Tags that a user puts on an imported playbook go to its plays. The task's own `always` does not count.
        tags = {tag, *self._action._task.get_play().tags}
        chosen, skipped = (set(self._variables[name]) for name in ("ansible_run_tags", "ansible_skip_tags"))
        if skipped & (tags | {"tagged"}):
            return False
        if "always" in tags or chosen & tags:
            return True
        return bool(chosen & {"all", "tagged"}) and "never" not in tags

    def play_hosts(self) -> list[str]:
        hosts: list[str] = plain(self._variables["ansible_play_hosts_all"])
        return hosts

    def batch(self) -> list[str]:
        hosts: list[str] = plain(self._variables["ansible_play_batch"])
        return hosts

    def reached_hosts(self) -> list[str]:
        active: list[str] = plain(self._variables["ansible_play_hosts"])
        batch = set(self.batch())
        last = max((place for place, name in enumerate(active) if name in batch), default=len(active))
        waiting = set(active[last + 1 :])
        return [name for name in self.play_hosts() if name not in waiting]

    def environment(self) -> dict[str, str]:
        found: dict[str, str] = {}
        self._action._compute_environment_string(found)
        return found

    @functools.cached_property
    def _invocation(self) -> Invocation:
        kubectl = ["kubectl"]
        # The message may be about these very variables.
        with contextlib.suppress(AscendError, AnsibleError):
            of_task = {name: value for name, value in self.environment().items() if value}
            kubeconfig = self.settings.ascend_kubeconfig or of_task.get("KUBECONFIG", "")
            kubectl = credentials.kubectl_command(kubeconfig, self.settings.ascend_context, os.environ | of_task)
        return Invocation(command_line.options(context.CLIARGS), context.CLIARGS.get("subset") or "", kubectl)

    def add_cli_options(self, value: T) -> T:
        completed: T = self._invocation.complete(value) if "`" in str(value) else value
        return completed

    def warn(self, message: str) -> None:
        Display().warning(printable(self.add_cli_options(message)))

    def say(self, message: str) -> None:
        if stdout.callback() is not stdout.Callback.OTHER and not self._action._task.no_log:
            Display().display(printable(f"{self.name}: {message}"))

    def show(self, lines: list[str]) -> None:
        if stdout.callback() is stdout.Callback.DEFAULT and not self._action._task.no_log:
            Display().display("\n".join(map(printable, lines)))
        self.asks_to_show_result = stdout.callback() is stdout.Callback.OTHER

    def show_change(self, what: str, before: str, after: str) -> None:
        self.changed = True
        self.diffs.append(
            {
                "before_header": what,
                "after_header": what,
                "before": _with_newline(before),
                "after": _with_newline(after),
            }
        )

    @_as_our_errors
    def exchange(self, calls: list[Call]) -> list[Reply]:
        options = {"requests": json.dumps(wire.dump([entry.request for entry in calls]))}
        play_context = self._action._connection._play_context
        was_hidden = play_context.no_log
        # At -vvv the connection prints all that the node answers.
        play_context.no_log = was_hidden or any(entry.is_secret for entry in calls)
        try:
            result = self._action._execute_module("npuops.ascend._node_step", options, task_vars=self._variables)
        finally:
            play_context.no_log = was_hidden
        # Interpreter discovery is paid for once only if its result is handed on.
        self.facts.update(result.get("ansible_facts", {}))
        if result.get("failed"):
            raise self._broken_module(result)
        return [wire.load(Reply, reply) for reply in json.loads(result["replies"])]

    def _broken_module(self, result: Json) -> AscendError:
        """Return the error for a module that crashed or could not start. Name the node's Python if it may be too old."""
        interpreter = (
            self._variables.get("ansible_python_interpreter")
            or self.facts.get("discovered_interpreter_python")
            or "python3"
        )
        printed = self._action._low_level_execute_command(f"{shlex.quote(str(interpreter))} -V", sudoable=False)
        version = re.search(r"Python (\d+)\.(\d+)", printed["stdout"] + printed["stderr"])
        lines = f"{result.get('module_stdout', '')}\n{result.get('module_stderr', '')}".strip().splitlines()
        words = without_backticks(f"{plain(result.get('msg', ''))} {lines[-1][:300] if lines else ''}")
        detail = f"Ansible could not run its module on the node: {words}"
        if version and (int(version[1]), int(version[2])) < (3, 9):
            fix = "Nodes need Python 3.7 or later. ansible-core 2.16 and 2.17 run on 3.7, 2.18 and 2.19 on 3.8; newer ones need 3.9."
            return AscendError(f"The node has {version[0]}. {detail}", fix, impact=Impact.UNKNOWN)
        return AscendError(detail, "Check sudo, Python and the free space on the node.", impact=Impact.UNKNOWN)

    @_as_our_errors
    def upload_folder(self) -> str:
        folder = UPLOAD_FOLDER.get(self.store, self.name)
        if folder is None:
            setting = self._action.get_shell_option("remote_tmp", "~/.ansible/tmp")
            quoted = "~/" + shlex.quote(setting[2:]) if setting.startswith("~/") else shlex.quote(setting)
            done = self._action._low_level_execute_command(
                f"umask 77 && mkdir -p {quoted} && cd {quoted} && pwd", sudoable=False
            )
            if done["rc"]:
                raise AscendError(
                    f"Cannot make {setting} on the node: {without_backticks(done['stderr'].strip())}",
                    "Free some space, or set remote_tmp.",
                )
            folder = plain(done["stdout"]).strip().splitlines()[-1]
            UPLOAD_FOLDER.put(self.store, folder, self.name)
        return str(folder)

    @_as_our_errors
    def upload(self, local: str, remote: str) -> None:
        self._action._transfer_file(local, remote)

    @_as_our_errors
    def fetch(self, remote: str, local: str) -> None:
        self._action._connection.fetch_file(remote, local)
        self._action._low_level_execute_command(f"rm -f -- {shlex.quote(remote)}", sudoable=False)

    @_as_our_errors
    def touch(self, path: str, if_it_has: str) -> bool:
        file, text = shlex.quote(path), shlex.quote(if_it_has)
        script = f"if grep -qsF -- {text} {file}; then touch -c -- {file}; echo touched; else echo untouched; fi"
        done = self._action._low_level_execute_command(script)
        answer = done["stdout"].split()[-1:]
        if answer not in (["touched"], ["untouched"]):
            raise NodeUnusable(f"A shell command failed: {plain(done['stderr']).strip()[:300]}")
        return bool(answer == ["touched"])

    @_as_our_errors
    def reboot(self, waits: bool = True) -> None:
        action, task = self._action, self._action._task.copy()
        task.args = {"reboot_timeout": REBOOT_SECONDS if waits else 0, "msg": "Reboot by npuops.ascend"}
        shared = action._shared_loader_obj
        reboot = shared.action_loader.get(
            "ansible.legacy.reboot",
            task=task,
            connection=action._connection,
            play_context=action._play_context,
            loader=action._loader,
            templar=action._templar,
            shared_loader_obj=shared,
        )
        result = reboot.run(task_vars=self._variables)
        is_sent = not waits and result.get("rebooted")
        if result.get("failed") and not is_sent:
            raise AscendError(
                f"The node did not come back from its reboot: {without_backticks(str(result.get('msg')))}",
                "Look at its console.",
                impact=Impact.UNKNOWN,
            )

    def in_background(self, work: Callable[[], None]) -> None:
        if child := os.fork():
            os.waitpid(child, 0)
            return
        try:
            os.setsid()
            if not os.fork():
                # It must hold none of the task's locks, nor a pipe whose end someone waits for.
                nothing = os.open(os.devnull, os.O_RDWR)
                for descriptor in os.listdir("/dev/fd"):
                    os.dup2(nothing, int(descriptor))
                work()
        finally:
            os._exit(0)


def _with_newline(text: str) -> str:
    return text if not text or text.endswith("\n") else text + "\n"
