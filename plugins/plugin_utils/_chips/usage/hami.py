"""HAMi names a Pod's chips by UUID, and lists each UUID's number on the Node."""

from __future__ import annotations

import re

from ..._data import Json, dig
from .device_ids import as_json

REGISTER = "hami.io/node-register-"
ALLOCATED = r"hami\.io/.*-devices-allocated"


def _numbers(node: Json) -> dict[str, int]:
    annotations = dig(node, "metadata", "annotations", default={})
    lists = [as_json(text) for key, text in annotations.items() if key.startswith(REGISTER)]
    entries = [entry for found in lists if isinstance(found, list) for entry in found if isinstance(entry, dict)]
    # The index is left out where it is 0.
    return {str(entry.get("id")): entry.get("index", 0) for entry in entries if isinstance(entry.get("index", 0), int)}


def allocations(pod: Json, node: Json) -> dict[str, set[int]]:
    """Return the chips' numbers, by the annotation that names them. They are physical ids only where those count from 0."""
    annotations = dig(pod, "metadata", "annotations", default={})
    named = {key: re.split(r"[,:;]", text) for key, text in annotations.items() if re.fullmatch(ALLOCATED, key)}
    numbers = _numbers(node) if named else {}
    return {key: found for key, words in named.items() if (found := {numbers[w] for w in words if w in numbers})}
