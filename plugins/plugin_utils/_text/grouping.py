"""Print each message once, with the hosts that it is about."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from .ranges import as_ranges
from .screen import wrapped

K = TypeVar("K", bound=Hashable)
MOST_RANGES = 12
MOST_LINES = 30


class Message(NamedTuple):
    text: str
    fix: str = ""


def group_hosts(pairs: Iterable[tuple[str, K]]) -> dict[K, list[str]]:
    """Turn pairs of a host and its message into the hosts of each message. The most common message comes first."""
    hosts: dict[K, list[str]] = {}
    for name, message in pairs:
        hosts.setdefault(message, []).append(name)
    return dict(sorted(hosts.items(), key=lambda item: -len(item[1])))


def _fix_lines(fix: str, most_lines: int) -> list[str]:
    return wrapped(f"Fix - {fix}", "  ", most_lines) if fix else []


def message_lines(lead: str, message: Message, indent: str = "  ", most_lines: int = MOST_LINES) -> list[str]:
    """Return "LEAD - TEXT", wrapped, and the fix below it."""
    text = f"{lead} - {message.text}" if message.text else lead
    return wrapped(text, indent, most_lines) + _fix_lines(message.fix, most_lines)


def host_lines(
    groups: Mapping[Message, list[str]],
    most_messages: int | None = None,
    where_more: str = "",
    most_lines: int = MOST_LINES,
) -> list[str]:
    """Return "HOSTS - TEXT" for each message. Each fix is printed once, below all the messages that have it.

    The hosts of the messages after the first `most_messages` are only named, followed by `where_more`.
    """
    ranked = sorted(groups.items(), key=lambda item: -len(item[1]))
    shown = ranked[:most_messages]
    by_fix: dict[str, list[str]] = {}
    for (text, fix), names in shown:
        lead = as_ranges(names, MOST_RANGES)
        by_fix.setdefault(fix, []).extend(message_lines(lead, Message(text), most_lines=most_lines))
    lines = []
    # Messages with no fix come last, so that another message's fix is not read as theirs.
    for fix in sorted(by_fix, key=lambda fix: not fix):
        lines += by_fix[fix] + _fix_lines(fix, most_lines)
    if rest := [name for _message, names in ranked[len(shown) :] for name in names]:
        lines += wrapped(f"Also {as_ranges(rest, MOST_RANGES)}; {where_more}", "  ")
    return lines
