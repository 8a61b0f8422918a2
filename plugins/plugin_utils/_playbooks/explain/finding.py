"""One cause that explain has found."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    id: str
    cause: str
    # Empty where the evidence does not tell.
    fix: str


def unknown(who: str, *messages: str) -> Finding:
    """Quote what was said. Where the evidence names no cause, a guess would only mislead."""
    return Finding("unknown", f"The {who} says: {' '.join(dict.fromkeys(filter(None, messages)))[:1000]}", "")
