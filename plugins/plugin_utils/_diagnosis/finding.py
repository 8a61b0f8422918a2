"""One cause that explain has found."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    id: str
    cause: str
    # Empty where the evidence does not tell.
    fix: str
