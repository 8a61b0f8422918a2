"""Edit a TOML file so that only the statements concerned change, however its tables are spelt.

tomlkit reads and writes each statement. Its own document model moves and rewrites tables that are out of order or
dotted, so the statements are kept apart here.
"""

from __future__ import annotations

import copy
import re
from dataclasses import dataclass
from typing import Any

from ....module_utils._engine.containerd.toml_reader import lookup, statement_end
from ..._data import Json, library

KeyPath = tuple[str, ...]
_KEY = re.compile(r"""(?:[^="']|"(?:[^"\\]|\\.)*"|'[^']*')+=""")
_ARRAY_OF_TABLES = "[[]]"
_BLANK_LINE = re.compile(r"[ \t\r]*(#[^\n]*)?(\n|\Z)")


@dataclass
class Statement:
    """One header, assignment, comment or blank line, with its exact text."""

    text: str
    # The table that it is in or, for a header, opens.
    table: KeyPath
    # Empty for a header, a comment or a blank line.
    key: KeyPath = ()
    value: Any = None
    is_header: bool = False

    @property
    def path(self) -> KeyPath:
        return self.table + self.key


def _parse(text: str) -> Any:
    return library("tomlkit").parse(text)


def _only_path(text: str) -> KeyPath:
    """Return the key path of a text that has one header or one assignment."""
    path: KeyPath = ()
    node = _parse(text).unwrap()
    while isinstance(node, dict) and node:
        name, node = next(iter(node.items()))
        path += (name,)
    return (*path, _ARRAY_OF_TABLES) if isinstance(node, list) else path


def _within(path: KeyPath, prefix: KeyPath) -> bool:
    return path[: len(prefix)] == prefix


def render_key(path: KeyPath) -> str:
    return ".".join(str(library("tomlkit").key(name).as_string()) for name in path)


def render(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{render_key((key,))} = {render(item)}" for key, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return "[" + ", ".join(map(render, value)) + "]"
    return str(library("tomlkit").item(value).as_string())


def _put(table: Json, path: KeyPath, value: Any) -> None:
    """Set a key in nested tables, or delete it if the value is None."""
    for name in path[:-1]:
        table = table.setdefault(name, {})
        if not isinstance(table, dict):
            raise ValueError(f"{name} is not a table")
    if value is None:
        table.pop(path[-1], None)
    else:
        table[path[-1]] = value


def _statement(text: str, table: KeyPath) -> Statement:
    if text.lstrip().startswith("["):
        return Statement(text, _only_path(text), is_header=True)
    key = _KEY.match(text)
    if key is None:
        raise ValueError
    return Statement(text, table, _only_path(key.group() + "0"), _parse("v =" + text[key.end() :]).unwrap()["v"])


def _split(text: str) -> list[Statement]:
    statements: list[Statement] = []
    at = 0
    while at < len(text):
        table = statements[-1].table if statements else ()
        try:
            blank = _BLANK_LINE.match(text, at)
            statement = (
                Statement(blank.group(), table) if blank else _statement(text[at : statement_end(text, at)], table)
            )
        except (ValueError, RecursionError):
            # The line's text stays out of the error: it may hold a password.
            line = text.count("\n", 0, at) + 1
            raise ValueError(f"line {line} is not TOML") from None
        statements.append(statement)
        at += len(statement.text)
    return statements


class Document:
    def __init__(self, content: bytes | None) -> None:
        text = (content or b"").decode(errors="surrogateescape")
        self._byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._statements = _split(text.removeprefix(self._byte_order_mark))

    @property
    def content(self) -> bytes:
        return (self._byte_order_mark + "".join(statement.text for statement in self._statements)).encode(
            errors="surrogateescape"
        )

    def get(self, path: KeyPath) -> Any:
        data: Json = {}
        for statement in self._statements:
            if statement.key:
                _put(data, statement.path, copy.deepcopy(statement.value))
            elif statement.is_header and lookup(data, statement.table) is None:
                _put(data, statement.table, {})
        return lookup(data, path)

    def has_comment(self, path: KeyPath, comment: str) -> bool:
        return any(
            statement.path == path and f"# {comment}" in statement.text
            for statement in self._statements
            if statement.key or statement.is_header
        )

    def set(self, path: KeyPath, value: Any, comment: str = "") -> None:
        """Set a key. A table may be set only where there is none yet, and its header gets the `comment`."""
        remark = f"  # {comment}" if comment else ""
        if owner := self._owner(path):
            self._rewrite(owner, path, value)
        elif isinstance(value, dict):
            self._append([Statement(self._newline, ()), *self._table(path, value, remark)])
        else:
            self._add_pair(path, value)

    def delete(self, path: KeyPath) -> None:
        owner = self._owner(path)
        if owner and owner.path != path:
            self._rewrite(owner, path, None)
            return
        kept: list[Statement] = []
        for statement in self._statements:
            if not ((statement.key or statement.is_header) and _within(statement.path, path)):
                kept.append(statement)
            elif statement.is_header and statement.table == path and kept and not kept[-1].text.strip():
                kept.pop()
        self._statements = kept

    def _owner(self, path: KeyPath) -> Statement | None:
        """Return the assignment of this key, or of an inline table that it would be in."""
        return next(
            (statement for statement in self._statements if statement.key and _within(path, statement.path)), None
        )

    def _rewrite(self, statement: Statement, path: KeyPath, value: Any) -> None:
        holder = {"v": statement.value}
        _put(holder, ("v", *path[len(statement.path) :]), copy.deepcopy(value))
        key = _KEY.match(statement.text)
        start = key.end() if key else 0
        old = _parse("v =" + statement.text[start:]).item("v").as_string()
        statement.text = statement.text[:start] + statement.text[start:].replace(old, render(holder["v"]), 1)
        statement.value = holder["v"]

    def _pair(self, table: KeyPath, key: KeyPath, value: Any, indent: str = "  ") -> Statement:
        return Statement(f"{indent}{render_key(key)} = {render(value)}{self._newline}", table, key, value)

    def _table(self, path: KeyPath, values: Json, remark: str = "") -> list[Statement]:
        header = Statement(f"[{render_key(path)}]{remark}{self._newline}", path, is_header=True)
        pairs = [self._pair(path, (key,), value) for key, value in values.items() if not isinstance(value, dict)]
        below = [self._table((*path, key), value) for key, value in values.items() if isinstance(value, dict)]
        return [header, *pairs, *(statement for table in below for statement in table)]

    def _add_pair(self, path: KeyPath, value: Any) -> None:
        parent = path[:-1]
        # Its siblings show how this table is spelt: under its own header, or as dotted keys under another.
        siblings = [
            (at, statement)
            for at, statement in enumerate(self._statements)
            if (statement.is_header and statement.table == parent)
            or (statement.key and _within(parent, statement.table) and _within(statement.path, parent))
        ]
        if siblings:
            at, last = siblings[-1]
            indent = last.text[: len(last.text) - len(last.text.lstrip())] + ("  " if last.is_header else "")
            self._insert(at + 1, [self._pair(last.table, path[len(last.table) :], value, indent)])
        elif parent:
            self._append([Statement(self._newline, ()), *self._table(parent, {path[-1]: value})])
        else:
            self._insert(0, [self._pair((), path, value, "")])

    def _append(self, statements: list[Statement]) -> None:
        self._insert(len(self._statements), statements)

    def _insert(self, at: int, statements: list[Statement]) -> None:
        if at and not self._statements[at - 1].text.endswith("\n"):
            self._statements[at - 1].text += self._newline
        self._statements[at:at] = statements
