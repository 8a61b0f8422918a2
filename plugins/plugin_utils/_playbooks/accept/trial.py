"""All that a run of `accept` knows about one node. Start here: the playbook goes through these files in order.

1. plan.py         inspects every node, and splits those that can be tested into batches.
2. ports.py        judges the ports and their pings, for all nodes together.
3. turn.py         claims a batch's nodes, and runs their tests: chip_tests.py, and user_tests.py.
4. verdict.py      compares the figures (peers.py), has the doubtful ones measured again, and judges each node.
5. turn.py         opens or quarantines each node, and gives it back.
6. summary.py      writes accept.json and the summary.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from ....module_utils._base.str_enum import StrEnum
from ....module_utils._chips.condition import Condition
from ....module_utils._chips.flaws import Flaw
from ....module_utils._chips.load_tests import ChipTest, place_of
from ....module_utils._node.acceptance import ChipInspection, Start
from ..._claims import claim_record
from ..._claims.claim_record import Purpose
from ..._claims.service_record import ServiceRecord
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._kube import nodes as kube_nodes
from ..._kube.node_list import Machine
from ..._report.figures import Figure
from .peers import PassMarks, is_worse
from .settings import Level


class State(StrEnum):
    # The last four are public.
    DUE = "to test"
    UNDER_WAY = "under way"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    UNKNOWN = "unknown"
    DEFERRED = "deferred"


@dataclass(frozen=True)
class Finding:
    """Its keys are public."""

    test: str
    detail: str
    fix: str = ""
    # None for the host.
    physical_id: int | None = None
    serial: str = ""
    figure: float | None = None
    median: float | None = None

    @classmethod
    def of_flaw(cls, flaw: Flaw) -> Finding:
        return cls(flaw.test, flaw.detail, flaw.fix, flaw.physical_id, flaw.serial)


@dataclass
class Findings:
    # What rejects the node, what could not be found out, and what only warns.
    rejections: list[Finding] = field(default_factory=list)
    unknowns: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """Tests that are started together: some of ascend-dmi's, or one of the user's own."""

    chip_tests: list[ChipTest] = field(default_factory=list)
    user_test: str = ""
    is_repeat: bool = False


@dataclass
class Trial:
    state: State = State.DUE
    # Why it is deferred, or how it is left.
    detail: str = ""
    level: Level = Level.INSPECT
    skipped: list[str] = field(default_factory=list)
    marks: PassMarks = field(default_factory=PassMarks)
    pool: str = ""
    is_standalone: bool = False
    machine: Machine | None = None
    # Its Node's name or, with no cluster, its own.
    node: str = ""
    # As the claim found it, and in the end as the run leaves it.
    service: ServiceRecord | None = None
    # It takes work, and so needs a place in the limit.
    is_in_service: bool = True
    # An earlier run has left its claim.
    is_resumed: bool = False
    start: Start = Start.FRESH
    # The latest, and the one from before any load.
    inspection: ChipInspection | None = None
    before_load: ChipInspection | None = None
    found: Findings = field(default_factory=Findings)
    figures: list[Figure] = field(default_factory=list)
    # The tests that have a result, the figures that were measured twice, and the user's tests that have failed once.
    made: list[ChipTest] = field(default_factory=list)
    confirmed: list[str] = field(default_factory=list)
    failed_once: list[str] = field(default_factory=list)
    was_loaded: bool = False
    # npu-exporter has run beside the measurements.
    was_disturbed: bool = False
    # The first has been started if `is_job_started`.
    jobs: list[Job] = field(default_factory=list)
    is_job_started: bool = False
    # The judge's decision: the state that the node gets when it is given back, and whether it is then quarantined.
    verdict: State = State.UNKNOWN
    is_to_quarantine: bool = False

    @property
    def conditions(self) -> dict[str, Condition]:
        """Its chips, by place."""
        return {place_of(entry.chip): entry for entry in (self.inspection.conditions if self.inspection else [])}

    def runs(self, test: str) -> bool:
        return test not in self.skipped

    def _note(self, findings: list[Finding], finding: Finding) -> None:
        """Add a finding to one of the lists, unless its test is skipped."""
        if self.runs(finding.test) and finding not in findings:
            findings.append(finding)

    def reject(self, finding: Finding) -> None:
        self._note(self.found.rejections, finding)

    def doubt(self, finding: Finding) -> None:
        self._note(self.found.unknowns, finding)

    def warn(self, finding: Finding) -> None:
        self._note(self.found.warnings, finding)

    def add_figure(self, figure: Figure) -> None:
        """Keep the better of a chip's figures, since nothing makes a chip look faster than it is."""
        earlier = next((one for one in self.figures if one.key == figure.key), None)
        if earlier:
            self.confirmed.append(" ".join(figure.key))
        if earlier is None or is_worse(earlier, figure.value):
            self.figures = [*(one for one in self.figures if one is not earlier), figure]

    def forget_results(self) -> None:
        self.found, self.figures, self.made, self.confirmed, self.failed_once = Findings(), [], [], [], []
        self.before_load, self.was_disturbed, self.was_loaded = None, False, False

    def is_confirmed(self, figure: Figure) -> bool:
        return " ".join(figure.key) in self.confirmed

    def resume(self, node: Json) -> None:
        """Note whether an earlier run has left its claim on the node. Its tests are finished at no lower level."""
        record = claim_record.record_of(node)
        self.is_resumed = kube_nodes.is_claimed(node) and claim_record.purpose_of(node) == Purpose.ACCEPT
        if self.is_resumed and record and record.acceptance and self.level.is_below(record.acceptance.level):
            self.level = Level(record.acceptance.level)

    def end(self, state: State, detail: str) -> None:
        self.state, self.detail, self.jobs = state, detail, []


# By host. Lasts until the next survey.
TRIAL = Slot("accept-trial", Trial)


def of(host: Host, name: str) -> Trial:
    return TRIAL.require(host.store, name)


def all_of(host: Host, names: list[str], *states: State) -> dict[str, Trial]:
    """Return these hosts' trials, or only those in one of the states."""
    found = {name: of(host, name) for name in names}
    return {name: trial for name, trial in found.items() if not states or trial.state in states}


def save(host: Host, trials: dict[str, Trial]) -> None:
    for name, trial in trials.items():
        TRIAL.put(host.store, trial, name)


@contextlib.contextmanager
def edited(host: Host) -> Iterator[Trial]:
    """Yield the host's trial, and store it again also after an error."""
    trial = of(host, host.name)
    try:
        yield trial
    finally:
        save(host, {host.name: trial})
