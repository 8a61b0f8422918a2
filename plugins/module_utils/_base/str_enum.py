"""The base of our enums."""

from __future__ import annotations

from enum import Enum


class StrEnum(str, Enum):
    """An enum whose members are their own text in JSON and in messages. Python 3.7 lacks enum.StrEnum."""

    def __str__(self) -> str:
        return str(self.value)
