"""Many hosts' names in a few words, as an inventory writes them: npu-[01:08]."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby

NUMBERED = re.compile(r"(.*?)([0-9]{1,9})([^0-9]*)", re.DOTALL)
SHORTEST_RANGE = 3


def _parts(name: str) -> tuple[str, str, int, int]:
    """What comes before and after its last number, that number's width, and its value."""
    found = NUMBERED.fullmatch(name)
    return (found[1], found[3], len(found[2]), int(found[2])) if found else (name, "", 0, 0)


def _runs(names: Iterable[str]) -> list[tuple[str, int]]:
    """Each range or lone name, with the number of hosts that it stands for."""
    found = []
    ordered = sorted((_parts(name), name) for name in set(names))
    for _key, run in groupby(enumerate(ordered), lambda item: (item[1][0][:3], item[1][0][3] - item[0])):
        members = [member for _place, member in run]
        (before, after, width, first), last = members[0][0], members[-1][0][3]
        if len(members) >= SHORTEST_RANGE:
            found.append((f"{before}[{first:0{width}}:{last:0{width}}]{after}", len(members)))
        else:
            found += [(name, 1) for _parts, name in members]
    return found


def as_ranges(names: Iterable[str], most: int = 8) -> str:
    runs = _runs(names)
    rest = sum(count for _text, count in runs[most:])
    return ", ".join(text for text, _count in runs[:most]) + f" and {rest} more" * bool(rest)
