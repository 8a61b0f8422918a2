"""The playbook `history`: what has happened to a node or to a card, and which cards were replaced. It asks no node."""

from __future__ import annotations

import datetime
import re

from ...module_utils._base import commands, wire
from ...module_utils._base.errors import AscendError
from .._core.host import Host
from .._data import Json
from .._kube import resources
from .._report_folder import event_log
from .._report_folder.events import Event, Kind
from .._report_folder.folder import ReportFolder
from .._results import publishing
from .._settings.variables import Variables

MOST_LINES = 60
# A card's history has these events of the node that it was in.
OF_ALL_CARDS = (Kind.ACCEPTED, Kind.UPGRADED, Kind.REMOVED)


class HistorySettings(Variables):
    ascend_history_since: str
    ascend_node: str
    ascend_serial: str


def _since(text: str) -> str:
    """Return the text with which the earliest wanted time starts."""
    try:
        return text if re.fullmatch(r"([0-9]{4})?", text) else datetime.date.fromisoformat(text).isoformat()
    except ValueError:
        raise AscendError(f"ascend_history_since is {text!r}.", "Give a year, or a date such as 2027-03-31.") from None


def _known(given: str, names: set[str], what: str) -> str:
    """Return the log's own spelling. A name that it lacks is an error, so that a slip does not read as a clean past."""
    found = given if given in names else next((name for name in sorted(names) if name.lower() == given.lower()), None)
    if found is None:
        raise AscendError(
            f"The log has no {what} {given}. The nearest is {resources.nearest(given, names) or 'none'}.", "Correct it."
        )
    return found


def _of_card(events: list[Event], serial: str) -> list[Event]:
    found, node = [], ""
    for event in events:
        if serial in (event.serial, event.old_serial):
            found.append(event)
            if event.kind in (Kind.FIRST_SEEN, Kind.SWAPPED) and event.serial == serial:
                node = event.node
            elif event.old_serial == serial and event.node == node:
                node = ""
        elif event.node == node and event.kind in OF_ALL_CARDS:
            found.append(event)
            node = "" if event.kind == Kind.REMOVED else node
    return found


def _chosen(events: list[Event], settings: HistorySettings) -> tuple[str, list[Event]]:
    """Return the answer's title and its events."""
    if settings.ascend_node and settings.ascend_serial:
        raise AscendError("Both ascend_node and ascend_serial are set.", "Give only one of them.")
    if settings.ascend_node:
        node = _known(settings.ascend_node, {event.node for event in events}, "node")
        return node, [event for event in events if event.node == node]
    if settings.ascend_serial:
        serials = {serial for event in events for serial in (event.serial, event.old_serial) if serial}
        serial = _known(settings.ascend_serial, serials, "serial number")
        return f"The card {serial}", _of_card(events, serial)
    return "Replaced cards", [event for event in events if event.kind == Kind.SWAPPED]


def _lines(events: list[Event], with_node: bool) -> list[str]:
    lines = [f"  ({len(events) - MOST_LINES} earlier events are only in the data.)"] if len(events) > MOST_LINES else []
    for event in events[-MOST_LINES:]:
        words = [event.time[:16].replace("T", " "), *([event.node] if with_node else []), event.kind]
        lines.append(f"  {'  '.join(words)}{f' - {event.detail}' if event.detail else ''}")
    return lines


def answer(host: Host) -> Json:
    host.refuse_misspellings()
    settings, folder = HistorySettings(host.variable), ReportFolder.of(host)
    since, every = _since(settings.ascend_history_since), event_log.read(folder).events
    if not every:
        raise AscendError(
            f"{folder.path} has no record of any node.", f"Set ascend_report_dir, or run {commands.VERIFY} first."
        )
    title, chosen = _chosen(every, settings)
    chosen = [event for event in chosen if event.time >= since]
    start = min(event.time for event in every)
    counted = f"{len(chosen) or 'no'} {'events' if len(chosen) != 1 else 'event'}"
    lines = [
        f"{title} - {counted}{f' since {since}' if since else ''}. The log starts on {start[:10]}. Times are in UTC."
    ]
    data = {
        "node": settings.ascend_node,
        "serial": settings.ascend_serial,
        "log_starts": start,
        "events": [{"serial": "", "old_serial": ""} | wire.dump(event) for event in chosen],
    }
    return publishing.publish(host, "history", data, lines + _lines(chosen, with_node=not settings.ascend_node), folder)
