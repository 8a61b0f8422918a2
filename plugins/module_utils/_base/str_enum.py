"""The base of our enums."""

from __future__ import annotations

from enum import Enum


class StrEnum(str, Enum):
    """A member is its own text in JSON and in messages, as with StrEnum, which Python 3.7 lacks."""

    def __str__(self) -> str:
        return str(self.value)
