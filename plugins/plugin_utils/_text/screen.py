"""Fit text to a terminal."""

from __future__ import annotations

import re
import textwrap

from .._data import printable

WIDTH = 110


def wrapped(text: str, indent: str, most: int = 6) -> list[str]:
    """Wrap a text into about `most` lines. A command stays on one line, so that it can be copied."""
    unbreakable = re.sub(r"`[^`]*`", lambda command: command[0].replace(" ", "\0"), printable(text))
    lines = textwrap.wrap(
        unbreakable,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        max_lines=most + text.count("`"),
        break_on_hyphens=False,
        break_long_words=False,
    )
    return [line.replace("\0", " ") for line in lines]
