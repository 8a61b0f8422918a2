"""Compare a batch's figures with the fleet's, and judge each node. These tasks run once for the batch."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base import chip_names, commands
from ....module_utils._chips.load_tests import LoadTest
from ..._claims import ownership
from ..._claims.service_record import Closed
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._report import figures
from ..._report.figures import Figure, Figures, HostSettings
from ..._report.report_files import stored_figures
from ..._report_folder.folder import FolderError, ReportFolder
from ..._text.times import utc
from . import chip_tests, plan, ports, trial
from .inspection import UsualSettings
from .peers import FEWEST_FIGURES, Comparison, Peers
from .settings import PORT_BANDWIDTH, SET_UP, UNITS
from .trial import Finding, Job, State, Trial

FIXES = {
    LoadTest.COMPUTE: "Check its cooling and the node's power cap. If those are right, have the card replaced.",
    LoadTest.MEMORY_BANDWIDTH: "Check its cooling and the node's power cap. If those are right, have the card replaced.",
    LoadTest.HOST_TO_CHIP: "Check its PCIe link, the host's swap and free memory, and the BIOS's PCIe payload size.",
    LoadTest.CHIP_TO_HOST: "Check its PCIe link, the host's swap and free memory, and the BIOS's PCIe payload size.",
    LoadTest.CHIP_TO_CHIP: "Power the node off and on. If the fault stays, have the vendor check the module and its board.",
    PORT_BANDWIDTH: "Check PFC and the error counters at the switch's port, and then the cable and the optical modules.",
}
STOP_EXPORTER = "npu-exporter ran meanwhile, which lowers the figures. Stop it, and run again."


def _stored(host: Host, trials: dict[str, Trial]) -> Figures:
    """Return the stored figures. If they cannot be read now, no node with figures of its own is known to be good."""
    try:
        return stored_figures(ReportFolder.of(host))
    except FolderError as error:
        for found in trials.values():
            found.doubt(Finding(SET_UP, error.detail, error.fix))
        return Figures()


def _peers(stored: Figures, trials: dict[str, Trial]) -> Peers:
    return Peers(
        figures.with_cards(stored.figures, _serials(trials)),
        (one for found in trials.values() for one in found.figures),
    )


def _serials(trials: dict[str, Trial]) -> dict[str, list[str]]:
    serials = {name: [entry.serial for entry in found.conditions.values()] for name, found in trials.items()}
    return {name: own for name, own in serials.items() if own and all(own)}


def plan_repeats(host: Host) -> Json:
    """Have each doubtful figure measured once more."""
    trials = trial.all_of(host, host.batch(), State.UNDER_WAY)
    peers = _peers(_stored(host, trials), trials)
    for found in trials.values():
        compared = (peers.compare(one, found.marks) for one in found.figures)
        doubtful = [one.figure for one in compared if one.is_outlier or one.declined_from]
        if tests := chip_tests.repeats(found, doubtful):
            found.jobs.append(Job(tests, is_repeat=True))
        found.jobs += [Job(user_test=one.test, is_repeat=True) for one in doubtful if one.test not in UNITS]
    trial.save(host, trials)
    return {"any_due": any(found.jobs for found in trials.values())}


def _subject(found: Trial, figure: Figure) -> str:
    """Name what has the figure."""
    if figure.test not in UNITS:
        return "The node"
    if figure.test == PORT_BANDWIDTH:
        return f"The port of chip {figure.physical_id}"
    entry = next((entry for entry in found.conditions.values() if chip_tests.has_figure(found, entry, figure)), None)
    if entry is None:
        return f"The card {figure.serial}".strip()
    if chip_tests.is_of_both_dies(found, figure.test):
        dies = [other.chip.physical_id for other in found.conditions.values() if other.chip.npu_id == entry.chip.npu_id]
        card = chip_names.card_of(dies, entry.chip.npu_id)
        return chip_names.capitalized(chip_names.with_card(card, entry.serial, entry.chip.bus_id))
    return entry.name


def _amount(figure: Figure, value: float) -> str:
    return f"{value:.5g} {figure.unit}".strip()


def _finding(found: Trial, compared: Comparison, text: str, fix: str) -> Finding:
    one = compared.figure
    detail = f"{_subject(found, one)} has {_amount(one, one.value)}. {text}"
    return Finding(one.test, detail, fix, one.physical_id, one.serial, one.value, compared.median)


def _against(compared: Comparison) -> str:
    one, texts = compared.figure, []
    if compared.median is not None:
        texts.append(f"The median of {compared.count} figures for {one.peers} is {_amount(one, compared.median)}.")
    if compared.missed_floor is not None:
        texts.append(f"Your limit is {_amount(one, compared.missed_floor)}.")
    return " ".join(texts)


def _add_comparison(found: Trial, compared: Comparison, is_tie: bool) -> None:
    one, fix = compared.figure, FIXES.get(compared.figure.test, "")
    if compared.is_outlier and is_tie:
        text = f"{_against(compared)} Its partners are slow too, so the fault may be theirs."
        found.doubt(_finding(found, compared, text, fix))
    elif compared.is_outlier and found.was_disturbed and one.test != PORT_BANDWIDTH:
        found.doubt(_finding(found, compared, _against(compared), STOP_EXPORTER))
    elif compared.is_outlier and one.test != PORT_BANDWIDTH and not found.is_confirmed(one):
        found.doubt(_finding(found, compared, f"{_against(compared)} It was measured only once.", "Run again."))
    elif compared.is_outlier:
        found.reject(_finding(found, compared, _against(compared), fix))
    elif earlier := compared.declined_from:
        text = (
            f"It had {_amount(one, earlier.first_value)} on {utc(earlier.first_time)[:10]}, and so has become slower."
        )
        found.warn(_finding(found, compared, text, fix))
    if compared.median is None and one.test not in found.marks.floors:
        detail = f"There are too few peers to compare: {compared.count} of the {FEWEST_FIGURES} figures that it takes."
        found.warn(Finding(one.test, detail, "Test more nodes of this model, or set ascend_accept_floors."))


def _compare(host: Host, stored: Figures, trials: dict[str, Trial]) -> None:
    partners = ports.add_bandwidth(host, trials)
    peers = _peers(stored, trials)
    compared = {name: [peers.compare(one, found.marks) for one in found.figures] for name, found in trials.items()}
    outliers = (one.figure for own in compared.values() for one in own if one.is_outlier)
    slow_ports = {(one.node, one.physical_id) for one in outliers if one.test == PORT_BANDWIDTH}
    for name, found in trials.items():
        for one in compared[name]:
            own = partners[name, one.figure.physical_id or 0] if one.figure.test == PORT_BANDWIDTH else set()
            _add_comparison(found, one, is_tie=bool(own) and own <= slow_ports)
        found.figures = [replace(one.figure, is_outlier=one.is_outlier) for one in compared[name]]


def _settings(trials: dict[str, Trial]) -> dict[str, HostSettings]:
    inspected = {name: (found.pool, found.inspection) for name, found in trials.items()}
    return {
        name: HostSettings(pool, seen.settings) for name, (pool, seen) in inspected.items() if seen and seen.settings
    }


# The host settings of all the run's nodes, which each batch is held against. Lasts until the next run is ordered.
SURVEYED = Slot("accept-host-settings", Figures)


def order(host: Host) -> Json:
    """Judge the ports of all nodes, and return the batches."""
    ports.judge(host)
    SURVEYED.put(host.store, Figures(hosts=_settings(trial.all_of(host, host.play_hosts()))))
    return plan.batches(host)


def _save(host: Host, trials: dict[str, Trial]) -> None:
    """Store the figures. Those that npu-exporter has disturbed would only mislead later runs."""
    folder, new = (
        ReportFolder.of(host),
        [one for found in trials.values() if not found.was_disturbed for one in found.figures],
    )
    try:
        with folder.locked():
            folder.store(
                figures.FILE, figures.updated(stored_figures(folder), new, _serials(trials), _settings(trials)), None
            )
    except FolderError as error:
        for found in trials.values():
            found.warn(Finding(SET_UP, f"Its figures are not stored. {error.detail}", error.fix))


def _decide(host: Host, name: str, found: Trial) -> None:
    closed = found.service.closed if found.service else None
    if closed and found.level.is_below(closed.rejected_at):
        again = commands.on(name, "accept", ascend_accept_level=closed.rejected_at)
        found.doubt(
            Finding(SET_UP, f"It was rejected at the level {closed.rejected_at}, which tests more.", f"Run {again}.")
        )
    if not found.found.rejections:
        found.verdict = State.UNKNOWN if found.found.unknowns else State.ACCEPTED
        return
    found.verdict, found.is_to_quarantine = State.REJECTED, True
    # A reserved node was in service too, and is on its way back.
    if found.is_in_service or (closed and closed.state == Closed.RESERVED):
        room = plan.ROOM.require(host.store, plan.kind_of(found))
        found.is_to_quarantine = len(room.closed) < room.most
        room.closed += [name] * found.is_to_quarantine
        plan.ROOM.put(host.store, room, plan.kind_of(found))


def judge(host: Host) -> Json:
    """Give each node of the batch its verdict, and store the figures."""
    trials = trial.all_of(host, host.batch(), State.UNDER_WAY)
    stored = _stored(host, trials)
    _compare(host, stored, trials)
    own = _settings(trials)
    usual = UsualSettings((stored.hosts | SURVEYED.require(host.store).hosts | own).values())
    for name, settings in own.items():
        for difference in usual.differences(settings):
            trials[name].warn(difference)
    if trials:
        _save(host, trials)
    for name, found in trials.items():
        _decide(host, name, found)
    trial.save(host, trials)
    return {}


def order_again(host: Host) -> Json:
    """Return the batches of the accepted nodes that stand out now that all figures are in. They are tested again.

    An early batch may have had only its own chips to compare with, and those may all be slow.
    """
    ownership.share_heartbeat(host, {})
    accepted = trial.all_of(host, host.play_hosts(), State.ACCEPTED)
    peers = _peers(_stored(host, {}), accepted)
    for found in accepted.values():
        outliers = [one for one in (peers.compare(one, found.marks) for one in found.figures) if one.is_outlier]
        for one in outliers:
            # It stays in the results if the node has become busy meanwhile.
            found.doubt(_finding(found, one, f"{_against(one)} It was measured only once.", "Run again."))
        if outliers:
            found.state, found.is_resumed = State.DUE, False
            found.is_in_service = not (found.service and found.service.closed)
    trial.save(host, accepted)
    return plan.batches(host)
