"""Give a playbook's answer as a task's result, and as a JSON file with a format."""

from __future__ import annotations

import json
import os
import time

from ...module_utils._base.errors import AscendError, explained
from . import history, last_words, report_files
from .data import Json, printable
from .host import Host

FORMAT = 1
WITHOUT_CHECK = "Next - to carry this out, run the same command without --check."


def utc(seconds: float | None = None) -> str:
    """A time as our files and Kubernetes write it, by default the present."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def stamp() -> Json:
    return {"format": FORMAT, "time": utc()}


def save(host: Host, name: str, data: Json) -> None:
    content = json.dumps(data, indent=1).encode()
    report_files.write(f"{host.settings.ascend_report_dir}/{name}.json", content)
    history.keep(host, name, content)


def published(host: Host, name: str, answer: Json, lines: list[str]) -> Json:
    """A playbook's answer, as a task's result and as a file."""
    if not host.check_mode:
        path = os.path.abspath(f"{host.settings.ascend_report_dir}/{name}.json")
        try:
            save(host, name, stamp() | host.as_typed(answer))
            lines = [*lines, f"As data: {path}"]
        except OSError as error:
            host.warn(f"{path} could not be written: {error.strerror}.")
    # A line break from a Pod's message must not start what looks like a line of ours.
    return answer | {"summary": [printable(line).replace("\n", " ") for line in lines]}


def show(host: Host, lines: list[str], title: str = "") -> Json:
    """Ansible would print a task's result as JSON, so we print the lines ourselves. A `title` asks for each host's note."""
    lines = lines + host.as_typed((last_words.of_hosts(host, title) if title else []) + last_words.of_run(host))
    if lines:
        host.show(lines)
    if lines and not host.check_mode:
        try:
            path = f"{host.settings.ascend_report_dir}/summary.txt"
            report_files.write(os.path.abspath(path), "".join(f"{line}\n" for line in lines).encode(errors="replace"))
        except (AscendError, OSError) as error:
            host.warn(f"summary.txt could not be written. {explained(error).detail}")
    return {"msg": lines}
