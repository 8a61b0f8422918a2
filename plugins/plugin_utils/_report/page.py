"""report.html: one file that works offline, in which all text from nodes and Pods is escaped."""

from __future__ import annotations

import base64
import functools
import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from .._settings.variables import COLLECTION
from .._text.ranges import as_ranges
from .._text.times import utc
from . import page_nodes, summary
from .charts import LOWEST_PERCENT, Chart
from .fabric_verdict import FabricVerdict
from .fleet_view import STALE_SECONDS
from .model import Report

TEMPLATES = COLLECTION / "roles/npu_verify/templates"


class SharedParts:
    """Pieces of HTML that the page stores once, however many nodes have them."""

    def __init__(self) -> None:
        self.parts: dict[str, int] = {}

    def numbers(self, *parts: str) -> str:
        """Store the pieces, and return their places in `parts`, as in "0 4 2"."""
        return " ".join(str(self.parts.setdefault(part, len(self.parts))) for part in parts)


def _split_commands(message: str) -> list[tuple[str, bool]]:
    """Return a message's parts, each with whether it is a command. Only we write backticks: see outside_text.py."""
    return [(part, place % 2 == 1) for place, part in enumerate(re.split(r"`([^`]+)`", message))]


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    def without_indentation(name: str) -> str:
        return re.sub(r"(?m)^ +", "", (folder / name).read_text(encoding="utf-8"))

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(without_indentation),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        as_ranges=as_ranges,
        in_name_order=page_nodes.in_name_order,
        outlier_text=page_nodes.outlier_text,
        split_commands=_split_commands,
        utc=utc,
    )
    return environment


def render(
    report: Report,
    fabric: FabricVerdict | None = None,
    checked: Mapping[str, str] | None = None,
    figures: Sequence[Chart] = (),
) -> str:
    """Return the page. `checked` has the time for each node whose results are older than the report."""
    script = (TEMPLATES / "report/page.js").read_text(encoding="utf-8")
    template = _environment(TEMPLATES).get_template("report.html.j2")
    return template.render(
        report=report,
        nodes=page_nodes.of(report, fabric, checked or {}, figures),
        statuses=Counter(entry.status for entry in report.nodes.values()),
        chips=[chip for entry in report.nodes.values() for chip in entry.chips],
        causes=summary.causes(report),
        spread=summary.nodes_by_version(report),
        changes=summary.changes(report),
        fabric=fabric,
        charts=figures,
        chips_to_name=page_nodes.chips_to_name,
        shared=SharedParts(),
        chip_kinds=page_nodes.CHIP_KINDS,
        lowest_percent=LOWEST_PERCENT,
        stale_seconds=STALE_SECONDS,
        style=(TEMPLATES / "report/page.css").read_text(encoding="utf-8"),
        script=script,
        # The browser runs no other script.
        script_hash="sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
