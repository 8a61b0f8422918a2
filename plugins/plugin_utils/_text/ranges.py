"""Write many hosts' names briefly, as an inventory does: npu-[01:08]."""

from __future__ import annotations

import re
from collections.abc import Iterable

NUMBERED = re.compile(r"(.*?)([0-9]{1,9})([^0-9]*)", re.DOTALL)
SHORTEST_RANGE = 3


def _parts(name: str) -> tuple[str, str, int, int]:
    """Return the text before and after a name's last number, that number's width, and its value."""
    found = NUMBERED.fullmatch(name)
    return (found[1], found[3], len(found[2]), int(found[2])) if found else (name, "", 0, 0)


def _runs(names: Iterable[str]) -> list[tuple[str, int]]:
    """Return each range or single name, with the number of hosts that it stands for."""
    runs: list[list[str]] = []
    next_in_run = None
    for parts, name in sorted((_parts(name), name) for name in set(names)):
        if parts == next_in_run:
            runs[-1].append(name)
        else:
            runs.append([name])
        before, after, width, number = parts
        next_in_run = (before, after, width, number + 1)
    found = []
    for run in runs:
        if len(run) >= SHORTEST_RANGE:
            before, after, width, first = _parts(run[0])
            last = first + len(run) - 1
            found.append((f"{before}[{first:0{width}}:{last:0{width}}]{after}", len(run)))
        else:
            found += [(name, 1) for name in run]
    return found


def as_ranges(names: Iterable[str], most: int = 8) -> str:
    """Return the names as at most `most` ranges, and count the rest."""
    runs = _runs(names)
    rest = sum(count for _text, count in runs[most:])
    shown = ", ".join(text for text, _count in runs[:most])
    return f"{shown} and {rest} more" if rest else shown
