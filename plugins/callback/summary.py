# Copyright: the npuops.ascend contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: summary
type: stdout
short_description: Show one line for each step, and the summary
version_added: 0.3.0
description:
  - Each step gets one line, with the counts of its hosts. Steps that every host skips get none.
  - It also shows what a wait is for, each warning once, C(debug) tasks, the output of C(--diff), and the playbook's summary.
  - A failure of the collection's tasks is explained in the summary. Any other failure is shown with its cause, and so is one that no summary explains.
  - With C(-v) it also shows skipped steps and each task's result.
requirements:
  - Set C(stdout_callback = npuops.ascend.summary) under C([defaults]) in C(ansible.cfg), or set E(ANSIBLE_STDOUT_CALLBACK).
author: npuops.ascend contributors (@npuops)
"""

EXAMPLES = r"""
# ANSIBLE_STDOUT_CALLBACK=npuops.ascend.summary ansible-playbook npuops.ascend.site
"""

import atexit
import json
import threading
from typing import Any

from ansible import constants
from ansible.plugins.callback import CallbackBase

from ..module_utils._base.errors import Code
from ..plugin_utils._data import Json, plain, printable
from ..plugin_utils._text.ranges import as_ranges
from ..plugin_utils._text.steps import Status, Step, bare_words

COLLECTION = "npuops.ascend."
SUMMARY_ACTION = f"{COLLECTION}_show_summary"
# These only steer the run, so they get no line of their own.
SILENT_ACTIONS = (
    "include_tasks",
    "include_role",
    "._failure_record",
    "._cluster_verdict",
    "._node_verdict",
    SUMMARY_ACTION,
)
# A step that takes longer says that it is still running.
SLOW_STEP_SECONDS = 15
LONGEST_OUTPUT = 1500
# The keys of a result that are shown in another way, or never.
HIDDEN_KEYS = ("changed", "deprecations", "diff", "exception", "invocation", "warnings")


def _part(result: Any, name: str) -> Any:
    """Return the `host`, `task` or `result` of a task's result. Before ansible-core 2.19 they start with an underscore."""
    return getattr(result, name) if hasattr(result, name) else getattr(result, f"_{name}")


def _as_json(values: Json) -> str:
    shown = {key: value for key, value in values.items() if key not in HIDDEN_KEYS and not key.startswith("_ansible")}
    return json.dumps(plain(shown), indent=2, ensure_ascii=False)


def _cause(values: Json) -> str:
    """Return why a task failed: its message, and the end of what its program printed."""
    message = str(values.get("censored") or values.get("msg") or values.get("reason") or "")
    outputs = (values.get(key) for key in ("stderr", "stdout", "module_stderr", "module_stdout"))
    output = str(next(filter(None, outputs), "")).strip()[-LONGEST_OUTPUT:]
    cause = message if output in message else f"{message} Output: {output}"
    return " ".join((cause or _as_json(values)).split())


def _problems(values: Json) -> list[str]:
    """Return the text of each problem that a failed result names."""
    # From ansible-core 2.19, Ansible's own messages start like this.
    text = str(values.get("detail") or _cause(values)).removeprefix("Task failed: ")
    if values.get("code") == Code.SEVERAL.value:
        return text.split("\n- ")[1:] or [text]
    return [text]


def _printable_diff(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _printable_diff(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_printable_diff(item) for item in value]
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return printable(value) if isinstance(value, str) else value


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "npuops.ascend.summary"

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        # The steps that have not been printed, by their tasks' ids. Under the free strategy there are several.
        self._steps: dict[str, Step] = {}
        self._timers: dict[str, threading.Timer] = {}
        # Steps of ours that have failed. Their causes are printed unless a summary explains them.
        self._awaiting_summary: list[Step] = []
        # After Ctrl-C or a broken task file, Ansible ends without telling its callbacks.
        atexit.register(self._print_all)

    @property
    def _is_verbose(self) -> bool:
        return bool(self._display.verbosity)

    def _print(self, lines: list[str], color: str | None = None) -> None:
        if lines:
            self._display.display("\n".join(lines), color=color)

    def _step(self, task: Any) -> Step:
        if task._uuid not in self._steps:
            self._steps[task._uuid] = Step(
                name=str(task.name or task.action),
                # A role's task is named "ROLE : TASK".
                is_ours=task.action.startswith(f"{COLLECTION}_") or task.get_name().startswith(COLLECTION),
                is_silent=task.action.endswith(SILENT_ACTIONS),
                runs_once=task.run_once is True,
                check_mode=task.check_mode is True,
            )
        return self._steps[task._uuid]

    def _print_step(self, task_id: str) -> None:
        step = self._steps.pop(task_id)
        if timer := self._timers.pop(task_id, None):
            timer.cancel()
        if self._is_verbose or not (step.is_silent or step.is_skipped):
            self._print(step.heading(), constants.COLOR_ERROR if step.causes else None)
            self._print(step.output_lines())
        elif step.causes and not step.is_ours:
            self._print(step.heading(), constants.COLOR_ERROR)
        if step.causes and step.is_ours and not self._is_verbose:
            self._awaiting_summary.append(step)
        else:
            self._print(step.cause_lines(), constants.COLOR_ERROR)

    def _drop_explained(self, summary: Json) -> None:
        """Forget the causes that a summary shows. It may lack a host's earlier failure, if that was rescued or ignored."""
        words = bare_words(" ".join(summary["msg"]))
        for step in self._awaiting_summary:
            for host in summary["explained_hosts"]:
                # The summary words this cause in its own way, without the host's address.
                is_unreachable = step.statuses.get(host) is Status.UNREACHABLE and host in summary["unusable_hosts"]
                if step.is_silent or is_unreachable:
                    step.causes.pop(host, None)
                else:
                    step.drop_shown_causes(host, summary["shown_errors"].get(host, []), words)

    def _print_unexplained(self) -> None:
        """Print the causes of our failed steps that no summary has shown."""
        printed_hosts: list[str] = []
        for step in self._awaiting_summary:
            # A verdict only repeats the error of a host's earlier step.
            left_out = printed_hosts if step.is_silent else []
            if lines := step.cause_lines(except_for=left_out):
                self._print([f"FAILED {printable(step.name)}", *lines], constants.COLOR_ERROR)
            printed_hosts += step.causes
        self._awaiting_summary = []

    def _print_all(self) -> None:
        for task_id in list(self._steps):
            self._print_step(task_id)
        self._print_unexplained()

    def _print_slow(self, step: Step) -> None:
        if running := step.running.copy():
            where = "" if step.runs_once else f" on {as_ranges(running)}"
            self._print([printable(f"{step.name}: still running{where}")])

    def _show_warnings(self, values: Json) -> None:
        """Show a result's warnings. Ansible's display drops those that it has shown before."""
        for warning in values.get("warnings") or []:
            self._display.warning(printable(str(warning)))
        self._handle_warnings({"deprecations": values.get("deprecations") or []})

    def _read(self, result: Any) -> tuple[Step, str, Json]:
        """Return a result's step, the name of its host, and its values."""
        values = _part(result, "result")
        self._show_warnings(values)
        return self._step(_part(result, "task")), str(_part(result, "host").get_name()), values

    def _add_output(self, result: Any) -> None:
        """Keep the result of a `debug` task, or with -v of any task."""
        step, host, values = self._read(result)
        if self._run_is_verbose(result):
            is_debug_text = _part(result, "task").action.endswith("debug") and isinstance(values.get("msg"), str)
            step.outputs.append((host, printable(values["msg"] if is_debug_text else _as_json(values))))

    def _add_failure(self, result: Any, status: Status) -> None:
        step, host, values = self._read(result)
        step.finish(host, status)
        # The items of a loop have told their own causes.
        if host not in step.causes:
            step.add_cause(host, _cause(values), _problems(values))
        if self._is_verbose:
            self._add_output(result)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._print_all()

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False) -> None:
        for task_id, step in list(self._steps.items()):
            if task_id != task._uuid and not step.running:
                self._print_step(task_id)
        self._step(task)

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.v2_playbook_on_task_start(task)

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        step = self._step(task)
        step.running.add(str(host.get_name()))
        # A line must not break into the prompt of `pause`.
        if task._uuid not in self._timers and not step.is_silent and not task.action.endswith("pause"):
            timer = self._timers[task._uuid] = threading.Timer(SLOW_STEP_SECONDS, self._print_slow, [step])
            timer.daemon = True
            timer.start()

    def v2_runner_on_ok(self, result: Any) -> None:
        step, host, values = self._read(result)
        step.finish(host, Status.CHANGED if result.is_changed() else Status.OK)
        if _part(result, "task").action == SUMMARY_ACTION:
            # With no_log there is no summary, and nothing is explained.
            if values.get("msg"):
                self._drop_explained(values)
                self._print_unexplained()
                self._print([printable(line) for line in values["msg"]])
        elif "results" not in values or not _part(result, "task").loop:
            self._add_output(result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        step, host, _values = self._read(result)
        step.finish(host, Status.SKIPPED)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if ignore_errors:
            self._add_failure(result, Status.IGNORED)
        elif _part(result, "result").get("code") == "deferred":
            self._add_failure(result, Status.DEFERRED)
        else:
            self._add_failure(result, Status.FAILED)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._add_failure(result, Status.UNREACHABLE)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._add_output(result)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        step, host, values = self._read(result)
        step.add_cause(host, f"item {self._get_item_label(values)}: {_cause(values)}", _problems(values))

    def v2_runner_retry(self, result: Any) -> None:
        step, host, values = self._read(result)
        if values.get("attempts") == 1:
            self._print([printable(f"{host}: retrying {step.name}")])

    def v2_on_file_diff(self, result: Any) -> None:
        step, host, values = self._read(result)
        is_loop = _part(result, "task").loop and "results" in values
        items = values["results"] if is_loop else [values]
        for item in items:
            if item.get("changed") and item.get("diff"):
                step.outputs.append((host, self._get_diff(_printable_diff(item["diff"]))))

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._print_all()
        if not stats.processed:
            self._print(["No task ran. Check the inventory, --limit and --tags."], constants.COLOR_WARN)
