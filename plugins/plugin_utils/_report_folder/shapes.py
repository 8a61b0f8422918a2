"""Check that JSON which a person may have edited has the types of the dataclass that is to be loaded from it."""

from __future__ import annotations

import enum
import functools
import types
import typing
from typing import Any

# We store counts, ids and times. A larger number is none of those, and no date can be made from it.
LARGEST = 2**37


@functools.cache
def _field_types(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def fits(kind: Any, value: Any) -> bool:
    """Whether the value has that type. A key that is missing or unknown is left to `wire.load`."""
    if kind in (str, bool, types.NoneType):
        return isinstance(value, kind)
    if kind in (int, float):
        return type(value) in (int, kind) and abs(value) < LARGEST
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return any(fits(choice, value) for choice in inner)
    if origin is list:
        return isinstance(value, list) and all(fits(inner[0], item) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(fits(inner[1], item) for item in value.values())
    if issubclass(kind, enum.Enum):
        return isinstance(value, str)
    fields = _field_types(kind).items()
    return isinstance(value, dict) and all(fits(field, value[name]) for name, field in fields if name in value)
