"""Convert our dataclasses to JSON values and back, to send them between bastion and node and to store them.

Python 3.7 cannot evaluate an annotation such as `list[Chip] | None`, so annotations are read as text. They may use
dataclasses, named tuples, enums, bytes, `list[X]`, `dict[str, X]` and `X | None`. Values of any other type pass
unchanged.
"""

from __future__ import annotations

import base64
import dataclasses
import functools
import sys
from enum import Enum
from typing import Any, TypeVar

T = TypeVar("T")
# The metadata of a field that is written only when it has a value, so that adding it leaves a stored format as it was.
OMIT_IF_EMPTY = {"omit_if_empty": True}


@functools.lru_cache(maxsize=None)
def _annotations(kind: type) -> dict[str, str]:
    return {field.name: str(field.type) for field in dataclasses.fields(kind)}


@functools.lru_cache(maxsize=None)
def _omitted_if_empty(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if field.metadata == OMIT_IF_EMPTY]


def dump(value: Any) -> Any:
    """Convert a value to plain JSON data."""
    # Most values are of these kinds. The type must be the very one, since an enum may be a str too.
    if value is None or type(value) in (str, int, bool):
        return value
    if dataclasses.is_dataclass(value):
        kind: type = type(value)
        dumped = {name: dump(getattr(value, name)) for name in _annotations(kind)}
        for name in _omitted_if_empty(kind):
            if not dumped[name]:
                del dumped[name]
        return dumped
    if isinstance(value, dict):
        return {key: dump(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [dump(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.value if isinstance(value, Enum) else value


def load(kind: type[T], value: Any) -> T:
    """Build an instance of `kind` from JSON data.

    A key that the dataclass does not have is ignored, since a later release may have stored it.
    """
    loaded = value
    if dataclasses.is_dataclass(kind):
        fields = _annotations(kind).items()
        loaded = kind(**{name: load_as(annotation, kind, value[name]) for name, annotation in fields if name in value})
    elif issubclass(kind, Enum):
        loaded = kind(value)
    elif issubclass(kind, tuple):
        loaded = kind(*value)
    result: T = loaded
    return result


def load_as(annotation: str, owner: Any, value: Any) -> Any:
    """Build a value from JSON data, by the text of its annotation.

    `owner` is the class or function that has the annotation. Type names are looked up in its module.
    """
    if value is None or annotation in ("str", "int", "bool"):
        return value
    if annotation.endswith(" | None"):
        return load_as(annotation[: -len(" | None")], owner, value)
    if annotation == "bytes":
        return base64.b64decode(value)
    if annotation.startswith("list["):
        return [load_as(annotation[len("list[") : -1], owner, item) for item in value]
    if annotation.startswith("dict[str, "):
        return {key: load_as(annotation[len("dict[str, ") : -1], owner, item) for key, item in value.items()}
    kind: Any = sys.modules[owner.__module__]
    for name in annotation.split("."):
        kind = getattr(kind, name, None)
    return load(kind, value) if isinstance(kind, type) else value
