"""report.html: one file that works offline, in which all text from nodes and Pods is escaped."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import jinja2

from ...module_utils._base import chip_names
from ...module_utils._base.check import FAIL, PASS, UNKNOWN
from .._data import Json
from .._settings.variables import COLLECTION
from .._text.ranges import as_ranges
from .._text.times import utc
from . import summary
from .charts import LOWEST_PERCENT, Chart
from .fabric_verdict import FabricVerdict
from .model import Report

TEMPLATES = COLLECTION / "roles/npu_verify/templates"
# A sign as well as a colour, for print and for eyes that do not tell red from green.
MARKS = {
    "OK": ("ok", "✓"),
    "Warning": ("warn", "!"),
    "Alarm": ("fail", "✕"),
    "Critical": ("fail", "✕"),
    "Missing": ("fail", "∅"),
}


def _holders(chips: list[Json]) -> dict[str, str]:
    """Name the chips of each holder. Only a chip whose physical id is known has holders."""
    found: dict[str, list[int]] = defaultdict(list)
    for chip in chips:
        for holder in chip["holders"]:
            found[holder].append(chip["physical_id"])
    return {holder: chip_names.several(numbers) for holder, numbers in found.items()}


def _serial_numbers(chips: list[Json]) -> list[str]:
    """Return each card's serial number after its chips, as in "chips 4, 5: 1023500"."""
    cards: dict[tuple[int, str], list[int | None]] = defaultdict(list)
    for chip in chips:
        if chip.get("serial"):
            cards[chip["npu_id"], chip["serial"]].append(chip["physical_id"])
    return [f"{chip_names.on_card(numbers, npu_id)}: {serial}" for (npu_id, serial), numbers in cards.items()]


def _slices(chips: list[Json]) -> list[str]:
    """Return the templates of each kind of split after its chips, as in "chips 2-3: vir02, vir02"."""
    splits: dict[str, list[int]] = defaultdict(list)
    for chip in chips:
        if chip.get("vnpus"):
            splits[", ".join(vnpu["template"] or "not known" for vnpu in chip["vnpus"])].append(chip["physical_id"])
    return [f"{chip_names.several(numbers)}: {templates}" for templates, numbers in splits.items()]


def render(
    report: Report,
    fabric: FabricVerdict | None = None,
    checked: dict[str, str] | None = None,
    figures: Sequence[Chart] = (),
) -> str:
    """Return the page. `checked` has the time for each node whose results are older than the report."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = environment.from_string((TEMPLATES / "report.html.j2").read_text(encoding="utf-8"))
    script = (TEMPLATES / "search.js").read_text(encoding="utf-8")
    nodes = report.nodes
    return template.render(
        report=report,
        nodes=sorted(nodes.items(), key=lambda item: (FAIL, UNKNOWN, PASS).index(item[1].status)),
        statuses=Counter(entry.status for entry in nodes.values()),
        chips=[chip for entry in nodes.values() for chip in entry.chips],
        causes=summary.causes(report),
        spread=summary.nodes_by_version(report),
        changes=summary.changes(report),
        fabric=fabric,
        charts=figures,
        lowest_percent=LOWEST_PERCENT,
        utc=utc,
        checked=checked or {},
        mark=lambda chip: MARKS.get(chip["health"], ("unknown", "?")),
        holders=_holders,
        serial_numbers=_serial_numbers,
        slices=_slices,
        as_ranges=as_ranges,
        script=script,
        # The browser runs no other script.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
