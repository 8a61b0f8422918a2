"""Read TOML on a node, which has no library for it. Edits are made on the bastion. Dates stay text."""

from __future__ import annotations

import re
from typing import Any

_GAP = re.compile(r"(?:\s|#[^\n]*)*")
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_STRING = re.compile(r'''"""(?:\r?\n)?((?:[^\\]|\\.)*?"{0,2})"""(?!")|"((?:[^"\\\n]|\\.)*)"''', re.DOTALL)
_LITERAL = re.compile(r"""'''(?:\r?\n)?(.*?'{0,2})'''(?!')|'([^'\n]*)'""", re.DOTALL)
# A date may have one space before its time.
_SCALAR = re.compile(r"(?:\d{4}-\d\d-\d\d (?=\d))?[^\s,\]}#]+")
_INTEGER = re.compile(r"[+-]?[0-9][0-9_]*|0[xob][0-9a-fA-F_]+")
_FLOAT = re.compile(r"[+-]?([0-9][0-9_]*(\.[0-9_]+)?([eE][+-]?[0-9_]+)?|inf|nan)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|\s+|.)", re.DOTALL)
_ESCAPES = {"b": "\b", "t": "\t", "n": "\n", "f": "\f", "r": "\r"}


def _unescape(match: re.Match[str]) -> str:
    code = match.group(1)
    if code.isspace():
        return ""
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)


def _text_of(string: re.Match[str]) -> str:
    return (string.group(1) or string.group(2) or "").replace("\r\n", "\n")


def _descend(table: dict[str, Any], path: list[str]) -> dict[str, Any]:
    """Return the table at this path, and create it if need be."""
    for name in path:
        below = table.setdefault(name, {})
        table = below[-1] if isinstance(below, list) and below else below
        if not isinstance(table, dict):
            raise ValueError(f"{name} is not a table")
    return table


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 1 if text.startswith("\ufeff") else 0

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self.skip()
        found = pattern.match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def skip(self) -> None:
        gap = _GAP.match(self.text, self.at)
        if gap:
            self.at = gap.end()

    def take(self, symbol: str) -> bool:
        self.skip()
        present = self.text.startswith(symbol, self.at)
        if present:
            self.at += len(symbol)
        return present

    def problem(self) -> ValueError:
        line = self.text.count("\n", 0, self.at) + 1
        return ValueError(f"line {line} is not TOML")

    def expect(self, symbol: str) -> None:
        if not self.take(symbol):
            raise self.problem()

    def string(self) -> str | None:
        found = self.match(_STRING)
        if found:
            return _ESCAPE.sub(_unescape, _text_of(found))
        found = self.match(_LITERAL)
        return _text_of(found) if found else None

    def key(self) -> list[str]:
        bare = self.match(_BARE_KEY)
        name = bare.group() if bare else self.string()
        if name is None:
            raise self.problem()
        return [name, *self.key()] if self.take(".") else [name]

    def value(self) -> Any:
        if self.take("["):
            items = []
            while not self.take("]"):
                items.append(self.value())
                self.take(",")
            return items
        if self.take("{"):
            table: dict[str, Any] = {}
            while not self.take("}"):
                self.assignment(table)
                self.take(",")
            return table
        text = self.string()
        return self.scalar() if text is None else text

    def scalar(self) -> Any:
        found = self.match(_SCALAR)
        if not found:
            raise self.problem()
        word = found.group()
        if _INTEGER.fullmatch(word):
            return int(word, 0 if word[1:2].isalpha() else 10)
        if _FLOAT.fullmatch(word):
            return float(word)
        return {"true": True, "false": False}.get(word, word)

    def assignment(self, table: dict[str, Any]) -> None:
        path = self.key()
        self.expect("=")
        _descend(table, path[:-1])[path[-1]] = self.value()

    def is_done(self) -> bool:
        self.skip()
        return self.at >= len(self.text)


def parse(text: str) -> dict[str, Any]:
    reader = _Reader(text)
    document: dict[str, Any] = {}
    table = document
    while not reader.is_done():
        if reader.take("[["):
            path = reader.key()
            reader.expect("]]")
            table = {}
            _descend(document, path[:-1]).setdefault(path[-1], []).append(table)
        elif reader.take("["):
            table = _descend(document, reader.key())
            reader.expect("]")
        else:
            reader.assignment(table)
    return document


def find_imports(text: str) -> tuple[list[str], int, int]:
    """Return the top-level `imports`, and where its value starts and ends in the text."""
    reader = _Reader(text)
    while not reader.is_done() and not reader.take("["):
        path = reader.key()
        reader.expect("=")
        start = reader.at
        value = reader.value()
        if path == ["imports"] and isinstance(value, list):
            return [str(item) for item in value], start, reader.at
    return [], 0, 0


def statement_end(text: str, start: int) -> int:
    """Return the end of the last line of the header or assignment at `start`. Raise ValueError if it is neither."""
    reader = _Reader(text)
    reader.at = start
    if reader.take("[[") or reader.take("["):
        reader.key()
    else:
        reader.assignment({})
    return text.find("\n", reader.at) + 1 or len(text)


def lookup(table: Any, path: tuple[str, ...]) -> Any:
    """Return the value at a path of keys, or None."""
    for name in path:
        table = table.get(name) if isinstance(table, dict) else None
    return table


def flatten(table: dict[str, Any], prefix: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    """Map the path of each key in these nested tables to its value."""
    leaves = {}
    for name, value in table.items():
        leaves.update(flatten(value, (*prefix, name)) if isinstance(value, dict) else {(*prefix, name): value})
    return leaves


def dotted(path: tuple[str, ...]) -> str:
    return ".".join(name if _BARE_KEY.fullmatch(name) else f'"{name}"' for name in path)
