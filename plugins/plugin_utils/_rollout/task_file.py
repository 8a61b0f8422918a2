"""Read the user's file of tasks as text, together with the files that it includes by a fixed name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...module_utils._base.errors import AscendError
from .._core.host import Host
from .._data import Json, library

ENDINGS = ("end_host", "end_batch", "end_play")
# Ansible's own, whose values differ from run to run.
ANSIBLE_VARIABLES = re.compile(
    r"ansible_.*|inventory_(dir|file|hostname|hostname_short)|playbook_dir"
    r"|groups|hostvars|omit|play_hosts|role_names|vars|environment"
)


@dataclass
class TaskFile:
    # By path, the file itself first.
    texts: dict[str, bytes] = field(default_factory=dict)
    tasks: list[Json] = field(default_factory=list)
    # It includes a role, or a file that only the run will know.
    may_have_handlers: bool = False

    @property
    def text(self) -> bytes:
        return b"\n".join(self.texts.values())


def _parsed(text: bytes) -> Any:
    """Parse YAML, with tags such as !vault as text. Return None if it is no YAML, which Ansible explains better."""
    yaml = library("yaml")
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return None


def _tasks_in(listed: Any) -> Iterator[Json]:
    """Yield each task and block, with the builtin modules by their short names."""
    if not isinstance(listed, list):
        return
    for entry in listed:
        if isinstance(entry, dict):
            yield {re.sub(r"^ansible\.(builtin|legacy)\.", "", key): value for key, value in entry.items()}
            for section in ("block", "rescue", "always"):
                yield from _tasks_in(entry.get(section))


def _add(found: TaskFile, path: str) -> None:
    found.texts[path] = Path(path).read_bytes()
    for task in _tasks_in(_parsed(found.texts[path])):
        found.tasks.append(task)
        if "include_role" in task or "import_role" in task:
            found.may_have_handlers = True
        if named := task.get("include_tasks") or task.get("import_tasks"):
            name = named.get("file") if isinstance(named, dict) else named
            included = os.path.realpath(os.path.join(os.path.dirname(path), str(name)))
            if not os.path.isfile(included):
                found.may_have_handlers = True
            elif included not in found.texts:
                _add(found, included)


def _refuse_unsupported_tasks(found: TaskFile, variable: str) -> None:
    """Refuse what Ansible accepts at first, and what then ends the run on a cordoned node."""
    for task in found.tasks:
        if task.get("notify") and not found.may_have_handlers:
            raise AscendError(
                f"A task of {variable} notifies {task['notify']}, but a file of tasks has no handlers.",
                "Register the task's result, and make the handler a task with a condition. Or include a role that has it.",
            )
        if task.get("meta") in ENDINGS:
            raise AscendError(
                f"{variable} has meta: {task['meta']}, which would leave the node out of service and not verified.",
                "To skip tasks, put them in a block with a condition. To stop the rollout, use ansible.builtin.fail.",
            )


def path_of(host: Host, variable: str) -> str:
    """Return the absolute path of the file that the variable names, or the empty string."""
    named: str = getattr(host.settings, variable)
    return os.path.abspath(named) if named else ""


def read(host: Host, variable: str) -> TaskFile:
    """Read the file that the variable names, if any. Raise if it cannot be used."""
    found, path = TaskFile(), path_of(host, variable)
    if not path:
        return found
    try:
        _add(found, path)
    except OSError as error:
        raise AscendError(
            f"{error.filename}, of {variable}, cannot be read: {error.strerror}.",
            "Name a file of tasks on the bastion. A relative path starts where you run ansible-playbook.",
        ) from error
    if not re.search(rb"(?m)^[^#\n]*\w", found.text):
        raise AscendError(f"{path} has no tasks.", f"Save the file, or leave {variable} out.")
    _refuse_unsupported_tasks(found, variable)
    return found


def warn_of_unset_variables(host: Host, variable: str) -> None:
    """Warn of variables that the file's tasks use and nobody sets. Ansible would find out only on a claimed node.

    It is no error, since a role or a file of variables may set them.
    """
    text = re.sub(r"(?m)^\s*#.*", "", read(host, variable).text.decode(errors="replace"))
    for name in sorted(set(re.findall(r"{{\s*([A-Za-z_]\w*)\s*}}", text)) - {"item", *host.variable_names()}):
        is_provided_for = re.search(rf"\b{name}['\"]?[:=]|(register|_var)[:=]\s*['\"]?{name}\b|\b{name} is ", text)
        if not is_provided_for and not ANSIBLE_VARIABLES.fullmatch(name):
            host.warn(
                f"{os.path.basename(path_of(host, variable))} uses the variable {name}, which is not set. "
                f"Unless your tasks set it, add -e {name}=VALUE, or the first node fails and may stay out of service."
            )
