"""Return a playbook's answer as a task's result, and save it as a JSON file."""

from __future__ import annotations

import json
from collections.abc import Callable

from .._core.host import Host
from .._data import Json, printable
from .._report_folder import event_log, history
from .._report_folder.folder import FolderError, ReportFolder
from .._text.screen import wrapped
from .._text.times import utc

FORMAT = 1
WITHOUT_CHECK = "Next - to carry this out, run the same command without --check."


def stamp() -> Json:
    """Return the fields that every saved answer starts with."""
    return {"format": FORMAT, "time": utc()}


def save(host: Host, folder: ReportFolder, name: str, data: Json) -> None:
    """Write a run's answer as NAME.json and into the history. An error is left in the folder's `errors`."""
    content = json.dumps(data, indent=1).encode()
    with folder.collecting_errors(), folder.locked():
        with folder.collecting_errors():
            # An answer about one node has its Node's name, and the log goes by the inventory's.
            event_log.record(folder, name, data | {"node": host.name})
        with folder.collecting_errors():
            folder.write(f"{name}.json", content)
        history.keep(host, folder, name, content)


def _error_lines(heading: str, errors: list[FolderError]) -> list[str]:
    if not errors:
        return []
    texts = list(dict.fromkeys(error.detail for error in errors))
    texts += dict.fromkeys(f"Fix - {error.fix}" for error in errors)
    return [heading, *(line for text in texts for line in wrapped(text, "  "))]


def not_saved(folder: ReportFolder) -> list[str]:
    """Return the summary's lines about the folder's errors."""
    return _error_lines("NOT SAVED", folder.errors)


def not_read(folder: ReportFolder) -> list[str]:
    """Return the summary's lines about the files that the run has done without."""
    return _error_lines("NOT READ", folder.unread)


def with_summary(answer: Json, lines: list[str]) -> Json:
    # A line break from a Pod's message must not start what looks like a line of ours.
    return answer | {"summary": [printable(line).replace("\n", " ") for line in lines]}


def publish(
    host: Host,
    name: str,
    answer: Json,
    lines: list[str],
    folder: ReportFolder | None = None,
    save_more: Callable[[], None] | None = None,
) -> Json:
    """Save a playbook's answer, and return it with its summary.

    `save_more` is called after the answer is saved. The summary also lists its errors, and the earlier ones of `folder`.
    """
    if host.check_mode:
        return with_summary(answer, lines)
    folder = folder or ReportFolder.of(host)
    save(host, folder, name, stamp() | host.add_cli_options(answer))
    if save_more:
        save_more()
    where = not_saved(folder) or [f"As data: {folder.path_of(f'{name}.json')}"]
    return with_summary(answer, lines + not_read(folder) + where)
