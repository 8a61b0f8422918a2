"""Versions in the vendor's order: 24.1.rc3 < 24.1.rc3.1 < 24.1.0 < 24.1.0.1, whatever the case."""

from __future__ import annotations

import re

PATTERN = r"\d{1,9}(?:[.-][A-Za-z]*\d{1,9}|[.-][A-Za-z]+)+"
_PRERELEASES = {"t": -3, "beta": -2, "rc": -1}


def is_version(text: str) -> bool:
    return re.fullmatch(PATTERN, text, re.ASCII) is not None


def key(version: str) -> tuple[tuple[int, int], ...]:
    """Return a sort key for a version.

    A further field means a later patch, except after a dash or `beta`: 6.0.0-RC3 comes before 6.0.0.
    """
    fields = []
    for separator, word, number in re.findall(r"(^v?|[.-])([a-z]*)([0-9]{0,9})", version.lower()):
        before_release = word == "beta" or (separator == "-" and word == "rc")
        rank = -10 + _PRERELEASES[word] if before_release else _PRERELEASES.get(word, len(word))
        fields.append((rank, int(number or 0)))
    # The end of a version ranks above a pre-release's field, and below any other further field.
    return (*fields, (-5, 0))


def same(one: str, other: str) -> bool:
    return one.lower().lstrip("v") == other.lower().lstrip("v")


def at_least(version: str, floor: str) -> bool:
    """Return True if the version is `floor` or later. A floor of 23.0 admits 23.0.rc1."""
    return key(version) >= key(floor)
