"""Write a report's files, and those that cover the whole fleet."""

from __future__ import annotations

import time
from collections.abc import Collection
from dataclasses import replace

from ...module_utils._base import commands, wire
from ...module_utils._base.errors import AscendError, short_list
from .._claims.service_record import ServiceRecord
from .._core.host import Host
from .._core.store import Slot
from .._report_folder import event_log
from .._report_folder.file_access import Readers
from .._report_folder.folder import ReportFolder
from .._results import outcome, publishing
from .._roles.network import address_book
from .._roles.shared.registry import every_role
from . import changes, charts, chips_csv, fabric_verdict, figures, fleet, fleet_view, metrics, page
from .fabric_verdict import FabricRun, FabricVerdict, KnownSuspect
from .fleet import Fleet
from .model import Report

# With `serial` each batch writes the report anew, and all compare with the time before the run. Lasts until the process ends.
BEFORE = Slot("fleet-before", Fleet)


def stored_figures(folder: ReportFolder) -> figures.Figures:
    if_lost = "The next run starts a new one, and then has no earlier figures."
    return folder.load(figures.FILE, figures.Figures, if_lost) or figures.Figures()


def _write_fleet(folder: ReportFolder, now: Fleet) -> None:
    folder.store(fleet.FILE, now, indent=None)
    folder.write("metrics.prom", metrics.render(now).encode(errors="replace"), Readers.EVERYONE)
    # fabric may run before any audit, and then there is no node to list.
    if now.time:
        folder.write("chips.csv", chips_csv.render(now))
        html = page.render(fleet_view.as_report(now), now.fabric, fleet_view.older_results(now), now.charts)
        folder.write("report.html", html.encode(errors="replace"))


def _without(folder: ReportFolder, known: Fleet, names: Collection[str]) -> Fleet:
    """Return the fleet without these hosts, and take them out of the stored figures."""
    if not (names and folder.has(figures.FILE)):
        return fleet.without(known, names)
    left = figures.without(stored_figures(folder), names)
    folder.store(figures.FILE, left, indent=None)
    return replace(fleet.without(known, names), charts=charts.of(left.figures))


def _warn_of_absent_nodes(host: Host, now: Fleet) -> None:
    if absent := sorted(now.names - set(host.group("all"))):
        forget = commands.playbook("verify", ascend_forget_nodes=absent[0])
        host.warn(
            f"The report folder keeps its last results for nodes that this inventory lacks: {short_list(absent)}. "
            f"To forget one that is gone for good, run {forget}."
        )


def _left_out(host: Host, report: Report) -> dict[str, list[str]]:
    """Return, by node, the roles of those of its groups that the run has not checked, as a play with one role does."""
    roles, found = every_role(), {}
    members = {role.group: set(host.group(role.group)) for role in roles}
    for name in report.nodes:
        parts = outcome.of(host, name).parts
        checked = {role.group for role in roles if role.name in parts}
        found[name] = [role.name for role in roles if role.group not in checked and name in members[role.group]]
    return found


def _covers_whole_fleet(host: Host, known: Fleet, names: Collection[str]) -> bool:
    """Whether these are all NPU nodes: the inventory's, and the stored ones, which it may have lost by accident."""
    stored = (name for name, node in known.nodes.items() if node.chips)
    return {*host.group("ascend_nodes"), *stored} <= set(names)


def _update_fleet(host: Host, folder: ReportFolder, report: Report, records: dict[str, ServiceRecord]) -> Report:
    """Merge the report into the fleet's files. Return the report with its changes since the last run."""
    known = _without(folder, fleet.read(folder), host.settings.ascend_forget_nodes)
    is_whole = _covers_whole_fleet(host, known, report.nodes)
    now = fleet.updated(known, report, _left_out(host, report), int(time.time()), is_whole)
    now = fleet.with_service(now, records)
    before = BEFORE.once(host.store, folder.path, lambda: known)
    # A host that was not reached keeps its stored service record.
    service = {name: record for name, record in now.service.items() if name in report.nodes}
    report = replace(report, changes=changes.between(before, now, list(report.nodes)), service=service)
    with folder.collecting_errors():
        _write_fleet(folder, fleet.with_changes(now, report))
    _warn_of_absent_nodes(host, now)
    return report


def record_fabric(host: Host, folder: ReportFolder, run: FabricRun) -> list[KnownSuspect]:
    """Update the fleet's fabric verdict, and return the earlier suspects that stay. An error is left in `errors`."""
    kept: list[KnownSuspect] = []
    with folder.collecting_errors(), folder.locked():
        known = fleet.read(folder)
        earlier = known.fabric or FabricVerdict()
        kept = fabric_verdict.unsettled(earlier, run, is_whole=_covers_whole_fleet(host, known, run.pools))
        _write_fleet(folder, replace(known, fabric=fabric_verdict.updated(earlier, run, kept, int(time.time()))))
    return kept


def record_acceptance(folder: ReportFolder, records: dict[str, ServiceRecord]) -> None:
    """Put the stored figures and these hosts' service records in the fleet's files. An error is left in `errors`."""
    with folder.collecting_errors(), folder.locked():
        with folder.collecting_errors():
            for name, record in records.items():
                event_log.record_service(folder, name, wire.dump(record))
        known = fleet.with_service(fleet.read(folder), records)
        _write_fleet(folder, replace(known, charts=charts.of(stored_figures(folder).figures)))


def record_service(host: Host, record: ServiceRecord) -> None:
    """Put the host's service record in the fleet's files, so that they need not wait for the next `verify`."""
    folder = ReportFolder.of(host)
    if host.check_mode or not (record or folder.has(fleet.FILE)):
        return
    try:
        with folder.locked():
            known = fleet.read(folder)
            if (now := fleet.with_service(known, {host.name: record})) != known:
                _write_fleet(folder, now)
                event_log.record_service(folder, host.name, wire.dump(record))
    except AscendError as error:
        host.warn(f"The report and the metrics do not show this until the next verify. {error.detail} {error.fix}")


def stored_service(host: Host) -> dict[str, ServiceRecord]:
    """Return the hosts' last known service records. Without them, a host that is down counts against the limit."""
    try:
        return fleet.read(ReportFolder.of(host)).service
    except AscendError as error:
        host.warn(f"It is not known whether a host that does not answer is quarantined. {error.detail} {error.fix}")
        return {}


def forget_removed(host: Host) -> None:
    """Take a node that `remove` has finished out of the fleet's files, so that no alert waits for it."""
    if host.check_mode:
        return
    folder = ReportFolder.of(host)
    try:
        address_book.forget(folder, [host.name])
        if not folder.has(fleet.FILE):
            return
        with folder.locked():
            with folder.collecting_errors():
                event_log.record_removal(folder, host.name, "The playbook remove has taken our changes off it.")
            known = fleet.read(folder)
            if host.name in known.names:
                _write_fleet(folder, _without(folder, known, [host.name]))
        if folder.errors:
            raise folder.errors[0]
    except AscendError as error:
        host.warn(f"{host.name} is removed, but {folder.path} may still list it. {error}")


def save(host: Host, folder: ReportFolder, report: Report, records: dict[str, ServiceRecord] | None = None) -> Report:
    """Write report.json and the fleet's files. Return the report with its changes since the last run.

    `records` are the service records that the run has read, also the empty ones. An error is left in the folder's `errors`.
    """
    with folder.collecting_errors(), folder.locked():
        with folder.collecting_errors():
            event_log.begin(folder)
            for name in host.settings.ascend_forget_nodes:
                if name not in report.nodes:
                    event_log.record_removal(folder, name, "It was forgotten with ascend_forget_nodes.")
        # A run whose inventory could not be read has audited nothing, so the audit's time stays.
        if host.group("all"):
            with folder.collecting_errors():
                report = _update_fleet(host, folder, report, records or {})
            with folder.collecting_errors():
                address_book.forget(folder, set(host.settings.ascend_forget_nodes) - report.nodes.keys())
        publishing.save(host, folder, "report", wire.dump(report))
    return report
