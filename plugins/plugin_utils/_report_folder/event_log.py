"""events.json in the report folder: all that has happened to each node and card. Nothing is ever taken out of it."""

from __future__ import annotations

import contextlib
import copy
import re

from .._data import Json
from .._text.times import utc
from . import events
from .events import EventLog
from .folder import FolderError, ReportFolder

FILE = "events.json"
IF_LOST = "The next run starts a new one from the folder's other files, which reach back less far."
# What a file that someone has edited may raise.
BAD_SHAPE = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


def _read_answer(folder: ReportFolder, path: str) -> Json:
    try:
        found = folder.read_any_json(path)
        return found if isinstance(found, dict) else {}
    except FolderError as error:
        folder.unread.append(FolderError(f"{error.detail} Its events are not in {FILE}.", "Nothing else is lost."))
        return {}


def _of_fleet(fleet: Json) -> list[tuple[str, str, Json]]:
    """Return each stored node as a report of the time at which it was last seen."""
    found = []
    for name, node in fleet.get("nodes", {}).items():
        details = {check["id"]: check["detail"] for check in node.get("findings", [])}
        checks = [
            {"id": key, "status": status, "detail": details.get(key, "")} for key, status in node["checks"].items()
        ]
        if node["seen"]:
            found.append(
                (utc(node["seen"]), "report", {"time": utc(node["seen"]), "nodes": {name: node | {"checks": checks}}})
            )
    return found


def _from_earlier_answers(folder: ReportFolder) -> EventLog:
    """Make the log from what a folder has that was written before there was one."""
    kept = folder.names_in("history") if folder.has("history") else []
    paths = [f"history/{file}" for file in kept] + [f"{name}.json" for name in events.READERS]
    # Only their times are kept, since each report of a large fleet has megabytes.
    answers: list[tuple[str, str, str | Json]] = []
    for path in paths:
        named = re.fullmatch(r"(?:history/)?([a-z]+)(?:-\w+-\w+)?\.json", path)
        if named and named[1] in events.READERS and (time := _read_answer(folder, path).get("time")):
            is_copy = "/" not in path and any(known[:2] == (time, named[1]) for known in answers)
            answers += [] if is_copy else [(str(time), named[1], path)]
    with contextlib.suppress(*BAD_SHAPE):
        answers += _of_fleet(_read_answer(folder, "fleet.json"))
    log = EventLog([], {})
    for _time, name, answer in sorted(answers, key=lambda entry: entry[0]):
        with contextlib.suppress(*BAD_SHAPE):
            events.add(log, name, _read_answer(folder, answer) if isinstance(answer, str) else answer)
    return log


def read(folder: ReportFolder) -> EventLog:
    return folder.load(FILE, EventLog, IF_LOST) or _from_earlier_answers(folder)


def begin(folder: ReportFolder) -> None:
    """Start the log if there is none. Call this before a run replaces the folder's files."""
    with folder.locked():
        if not folder.has(FILE):
            folder.store(FILE, _from_earlier_answers(folder), indent=None)


def record(folder: ReportFolder, name: str, answer: Json) -> None:
    """Add the events of a playbook's answer, before that is saved. The file is written only if something is new."""
    if name not in events.READERS:
        return
    with folder.locked():
        begin(folder)
        log = read(folder)
        count, before = len(log.events), copy.deepcopy(log.nodes)
        events.add(log, name, answer)
        if (len(log.events), log.nodes) != (count, before):
            folder.store(FILE, log, indent=None)


def record_service(folder: ReportFolder, node: str, service: Json) -> None:
    """Add the node's quarantine and its open cases, whichever playbook has changed them."""
    record(folder, "quarantine", {"time": utc(), "node": node, **service})


def record_removal(folder: ReportFolder, node: str, detail: str) -> None:
    record(folder, "remove", {"time": utc(), "node": node, "detail": detail})
