"""Device ids in text, matched whole: 1 is not 10, and an Ascend310 is not an Ascend310P."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ....module_utils._base import chip_names
from ..._data import Json

GPU = "nvidia"
KINDS = {kind.lower(): kind for kind in ("Ascend310", "Ascend310B", "Ascend310P", "Ascend910", "npu", GPU)}
# The name of a model, which only looks like an id.
_MODEL = r"Ascend910B4-1(?!\d)"
# Between kind and chip may come a mixed card's model, or a vNPU's template and number.
_ASCEND = rf"(?!{_MODEL})(?P<kind>Ascend\d{{3}}[A-Z0-9]{{0,3}})(?:-[VI](?:Pro)?)?(?P<vnpu>-\d+c[\w.]*-\d+)?-"
# A dynamic vNPU's id ends in its group.
_NUMBER = r"(?P<number>\d{1,4})(?(vnpu)(?:_\d+)?)"
_ID = re.compile(rf"(?<![\w.-])(?:{_ASCEND}|(?P<other>npu-|nvidia|davinci)){_NUMBER}(?![\w-]|\.\w)", re.ASCII | re.I)


@dataclass(frozen=True, order=True)
class Device:
    number: int
    # Empty for an NPU whose source does not tell its kind.
    kind: str = ""

    def __str__(self) -> str:
        """Return the id as the device plugin or /dev has it, for JSON."""
        if self.kind == GPU:
            return f"{GPU}{self.number}"
        return f"{self.kind}-{self.number}" if self.kind else f"davinci{self.number}"

    def is_same(self, other: Device) -> bool:
        kinds = {self.kind, other.kind}
        return self.number == other.number and (len(kinds) == 1 or ("" in kinds and GPU not in kinds))


def _device(match: re.Match[str]) -> Device:
    word = (match["kind"] or match["other"]).rstrip("-").lower()
    return Device(int(match["number"]), "" if word == "davinci" else KINDS.get(word, f"Ascend{word[6:].upper()}"))


def parse(text: str) -> Device | None:
    match = _ID.fullmatch(text)
    return _device(match) if match else None


def describe(ids: Iterable[str]) -> str:
    """Name devices for a message: NPUs as "chips 0-3", and any other device by its own id."""
    chips, others = [], []
    for text in ids:
        device = parse(text)
        if device and device.kind != GPU:
            chips.append(device.number)
        else:
            others.append(text)
    return ", ".join([chip_names.several(chips), *others] if chips else others)


def mentioned(text: str) -> set[Device]:
    """Return every device whose id stands in the text."""
    return {_device(match) for match in _ID.finditer(text)}


def vnpus_in(text: str) -> list[int]:
    """Return the numbers of the vNPUs whose ids stand in the text."""
    return sorted({int(match["vnpu"].rpartition("-")[2]) for match in _ID.finditer(text) if match["vnpu"]})


def is_list_of_ids(text: str) -> bool:
    return all(parse(word) for word in re.split(r"[,;\s]+", text.strip()))


def as_json(text: str) -> Json | list[object] | None:
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, (dict, list)) else None


def parsed(text: Any, kind: type) -> Any:
    """Return JSON of this kind, or an empty one: people edit the vendor's ConfigMaps."""
    found = as_json(text) if isinstance(text, str) else text
    return found if isinstance(found, kind) else kind()


def in_rank_table(text: str) -> set[Device]:
    table = as_json(text)
    entries = table.get("devices") if isinstance(table, dict) else None
    if not isinstance(entries, list):
        return set()
    numbers = [str(entry.get("device_id")) for entry in entries if isinstance(entry, dict)]
    return {Device(int(number)) for number in numbers if re.fullmatch(r"[0-9]{1,4}", number)}


def kind_of(resource: str) -> str:
    """Return the kind of the ids that go with a resource key, or the empty string if the key does not tell."""
    name = resource.rpartition("/")[2].lower().replace("ascend-1980", "ascend910").replace("ascend-", "ascend")
    return KINDS.get(name.partition("-")[0], "") if name != "npu-core" else ""
