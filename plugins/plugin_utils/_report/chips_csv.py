"""chips.csv: every chip of the fleet, for a spreadsheet."""

from __future__ import annotations

import csv
import io
import re

from .._data import printable
from .._text.times import utc
from .fleet import Fleet

COLUMNS = (
    "node",
    "npu_id",
    "chip_id",
    "physical_id",
    "name",
    "serial",
    "bus_id",
    "health",
    "driver",
    "firmware",
    "last_seen",
)
# What a spreadsheet would run as a formula, or round or rewrite as a number, a date or a time.
NOT_KEPT_AS_TEXT = re.compile(r"\s*[=+@-].*|[0-9][0-9eE.,:/ %-]*")


def _as_text(text: str) -> str:
    cell = printable(text)
    return f"'{cell}" if NOT_KEPT_AS_TEXT.fullmatch(cell) else cell


def render(fleet: Fleet) -> bytes:
    output = io.StringIO()
    rows = csv.writer(output)
    rows.writerow(COLUMNS)
    for name, node in fleet.nodes.items():
        versions = [node.versions.get(part, "") for part in ("driver", "firmware")]
        seen = utc(node.seen)
        for chip in node.chips:
            texts = map(_as_text, (chip.name, chip.serial, chip.bus_id, chip.health, *versions))
            rows.writerow([_as_text(name), chip.npu_id, chip.chip_id, chip.physical_id, *texts, seen])
    # Excel needs the mark to know that it is UTF-8.
    return output.getvalue().encode("utf-8-sig", errors="replace")
