"""Write a report's files, and those that cover the whole fleet."""

from __future__ import annotations

import json
import os
import time
from dataclasses import replace
from pathlib import Path

from ...module_utils._base import commands, wire
from ...module_utils._base.errors import AscendError, short_list
from .._core import publishing, report_files
from .._core.host import Host
from .._core.report_files import Readers
from .._core.store import Slot, locked_folder
from . import assets, changes, fabric_result, fleet, metrics, page
from .fabric_result import FabricResult
from .fleet import Fleet
from .model import Report

# With `serial` each batch writes the report anew, and all compare with the time before the run. Lasts until the process ends.
BEFORE = Slot("fleet-before", Fleet)


def _write_fleet(folder: Path, now: Fleet, fabric: FabricResult | None) -> None:
    report_files.write(f"{folder}/fleet.json", json.dumps(wire.dump(now)).encode())
    report_files.write(f"{folder}/metrics.prom", metrics.render(now, fabric).encode(errors="replace"), Readers.EVERYONE)
    report_files.write(f"{folder}/chips.csv", assets.render(now))


def _warn_of_absent_nodes(host: Host, now: Fleet) -> None:
    if absent := sorted(set(now.nodes) - set(host.group("all"))):
        forget = commands.playbook("verify", ascend_forget_nodes=absent[0])
        host.warn(
            f"The report folder keeps its last results for nodes that this inventory lacks: {short_list(absent)}. "
            f"To forget one that is gone for good, run {forget}."
        )


def _update_fleet(host: Host, folder: Path, report: Report, fabric: FabricResult | None) -> Report:
    """Return the report with what has changed."""
    # Runs on different nodes may end at the same moment.
    with locked_folder(folder):
        known = fleet.without(fleet.read(folder / "fleet.json"), host.settings.ascend_forget_nodes)
        now = fleet.updated(known, report, int(time.time()))
        _write_fleet(folder, now, fabric)
    _warn_of_absent_nodes(host, now)
    before = BEFORE.once(host.store, str(folder), lambda: known)
    return replace(report, changes=changes.between(before, now, list(report.nodes)))


def forget_removed(host: Host) -> None:
    """Take a node that `remove` has finished out of the fleet's files, so that no alert waits for it."""
    folder = Path(os.path.abspath(host.settings.ascend_report_dir))
    try:
        if host.check_mode or not (folder / "fleet.json").exists():
            return
        with locked_folder(folder):
            known = fleet.read(folder / "fleet.json")
            if host.name in known.nodes:
                _write_fleet(folder, fleet.without(known, [host.name]), fabric_result.read(folder))
    except (AscendError, OSError) as error:
        host.warn(f"{host.name} is removed, but {folder} may still list it. {error}")


def save(host: Host, report: Report) -> tuple[Report, str]:
    """Return the report with what has changed, and the line that says where it is."""
    folder = Path(os.path.abspath(host.settings.ascend_report_dir))
    folder.mkdir(parents=True, exist_ok=True)
    fabric = fabric_result.read(folder)
    try:
        # A run whose inventory could not be read has audited nothing, so the audit's time stays.
        if host.group("all"):
            report = _update_fleet(host, folder, report, fabric)
    except AscendError as error:
        host.warn(f"{error.detail} So metrics.prom and chips.csv are not updated. {error.fix}")
    publishing.save(host, "report", wire.dump(report))
    report_files.write(f"{folder}/report.html", page.render(report, fabric).encode(errors="replace"))
    return report, f"Report: {folder}/report.html and report.json"
