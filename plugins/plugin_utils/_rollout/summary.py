"""A rollout's hosts by their states, for its plan and for its summary."""

from __future__ import annotations

from collections import defaultdict

from .._core import publishing
from .._core.data import Json
from .._core.host import Host
from .._core.ranges import as_ranges
from .._core.screen import wrapped
from .._domains import outcome
from .state import Entry, State, entries


def grouped(texts: dict[str, str]) -> list[str]:
    """One line for all the nodes of which the same is to be said."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, text in texts.items():
        names[text].append(name)
    return [
        line
        for text in names
        for line in wrapped(" - ".join(filter(None, [as_ranges(names[text], 20), text])), "  ", 20)
    ]


def overview(title: str, found: dict[str, Entry], order: tuple[State, ...]) -> tuple[Json, list[str]]:
    """Return the hosts by state, as data and as lines of text."""
    states = {state: {name: entry for name, entry in found.items() if entry.state == state} for state in order}
    lines = [f"{title} - " + ", ".join(f"{len(members)} {state}" for state, members in states.items() if members)]
    for state, members in states.items():
        texts = {
            name: " ".join(filter(None, [entry.change and f"{entry.change}.", entry.detail]))
            for name, entry in members.items()
        }
        lines += [state.upper(), *grouped(texts)] if members else []
    nodes = {
        name: {"state": entry.state, "change": entry.change, "detail": entry.detail} for name, entry in found.items()
    }
    return {"nodes": nodes}, lines


def summary(host: Host, playbook: str = "upgrade") -> Json:
    found = entries(host)
    for entry in found.values():
        if entry.state == State.BUSY:
            entry.state, entry.detail = State.DEFERRED, f"{entry.detail} {entry.busy_fix}"
    accepted = [State.UPGRADED, State.MAINTAINED, State.CURRENT, State.ABANDONED]
    if host.settings.ascend_upgrade_allow_deferred:
        accepted.append(State.DEFERRED)
    for name, entry in found.items():
        with outcome.edited(host, name) as node:
            node.complaint = "" if entry.state in accepted else f"The node is {entry.state}."
    data, lines = overview(
        playbook.capitalize(),
        found,
        (
            State.FAILED,
            State.ROLLED_BACK,
            State.BLOCKED,
            State.DEFERRED,
            State.ABANDONED,
            State.UPGRADED,
            State.MAINTAINED,
            State.CURRENT,
        ),
    )
    return publishing.published(host, playbook, data, lines)
