"""The node's side of `accept`: inspect the chips, and run the load tests in a process of their own.

That process does not hold the node's lock, since a burn-in may take days and every other run would wait for it.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time
from dataclasses import dataclass, field, replace

from .._base import wire
from .._base.check import FAIL
from .._base.errors import AscendError, Code, Impact, Problem, as_ascend_error
from .._base.operation import changes, reads, require_root
from .._base.str_enum import StrEnum
from .._chips import condition, flaws, in_use, load_tests
from .._chips.condition import Condition
from .._chips.ids import with_certain_ids
from .._chips.in_use import Question
from .._chips.load_tests import LoadPlan, LoadResults, LoadRun, place_of
from .._system import files, lock, pci, procfs, tuning
from .._system.identity import Identity, identity
from .._vendor import buses, dmi, smi_counters, smi_table
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip
from . import started

# They are gone after a reboot, as the tests are. The first tests' results stay until the node has its verdict.
FIRST, REPEAT = f"{lock.LOCK}.tests", f"{lock.LOCK}.repeat"


class Start(StrEnum):
    """What new tests have to do with the node's stored ones."""

    FRESH = "fresh"
    # A killed run's tests may stand for them.
    RESUME = "resume"
    # A killed run's tests count only against the node.
    AGAIN = "again"
    REPEAT = "repeat"


@dataclass(frozen=True)
class ChipInspection:
    identity: Identity
    family: str
    conditions: list[Condition] = field(default_factory=list)
    # Both by place. Chips are compared only with those of their own model, which is empty if it could not be read.
    models: dict[str, str] = field(default_factory=dict)
    pcie_errors: dict[str, int] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    # Why the chips could not be read, and why they cannot be measured.
    problem: Problem | None = None
    why_no_dmi: str = ""


@dataclass(frozen=True)
class StartedTests:
    plan: LoadPlan
    before: ChipInspection
    pid: int = 0
    start_ticks: int = 0
    # It has one of these when it has ended.
    results: LoadResults | None = None
    problem: Problem | None = None

    @property
    def is_running(self) -> bool:
        has_ended = bool(self.results or self.problem)
        return not has_ended and bool(procfs.arguments(self.pid)) and procfs.start_ticks(self.pid) == self.start_ticks

    def stands_for(self, plan: LoadPlan, start: Start) -> bool:
        """Return whether these tests of an earlier run, which run or have results, make the plan's needless."""
        found = self.results or LoadResults()
        is_hot = any(celsius >= flaws.HOT_CELSIUS for celsius in found.hottest.values())
        if is_hot or any(result.status == FAIL for result in found.results):
            return start in (Start.RESUME, Start.AGAIN)
        covers = set(plan.tests) <= set(self.plan.tests) and plan.load_seconds <= self.plan.load_seconds
        return start == Start.RESUME and covers


def _model(smi: NpuSmi, chip: Chip, family: str) -> str:
    """Name the chip's model. An A3 tells it only in its board's data, and one chip runs at other speeds on other cards."""
    text = smi.chip_query("board", chip, family) if family in ("a3", "950") else ""
    if text is None:
        return ""
    board = smi_table.parse_fields(text)
    address = pci.full_address(chip.bus_id or "")
    card = pci.attribute(address, "subsystem_device") if address else ""
    return " ".join(filter(None, (chip.name, board.get("NPU Name"), card and f"on card type {card}")))


def _inspect(timeout: int) -> ChipInspection:
    functions = buses.scan()
    found = ChipInspection(identity(), functions[0].family if functions else "")
    try:
        smi = NpuSmi(timeout=timeout)
        reading = smi.read()
    except AscendError as error:
        return replace(found, problem=error.as_problem())
    chips, boards = with_certain_ids(reading, smi), smi.boards(reading.chips)
    errors = {
        chip: smi_counters.parse_pcie_errors(smi.chip_query("pcie-err", chip, found.family) or "") for chip in chips
    }
    firmware = " and ".join(sorted({board.get("Firmware Version", "") for board in boards.values()} - {""}))
    versions = {"driver": reading.driver_version or "", "firmware": firmware}
    return replace(
        found,
        conditions=condition.read(smi, chips, found.family, boards),
        models={place_of(chip): _model(smi, chip, found.family) for chip in chips},
        pcie_errors={place_of(chip): count for chip, count in errors.items() if count is not None},
        settings={**tuning.settings(), **{name: version for name, version in versions.items() if version}},
        why_no_dmi=dmi.why_unusable(),
    )


@reads(waits_for_chips=True)
@lock.querying()
def inspect_chips(timeout: int) -> ChipInspection:
    require_root("Inspecting the chips")
    return _inspect(timeout)


def _load(path: str) -> StartedTests | None:
    content = files.read_bytes(path)
    with contextlib.suppress(ValueError, TypeError):
        return wire.load(StartedTests, json.loads(content)) if content else None
    return None


def _latest() -> StartedTests | None:
    return _load(REPEAT) or _load(FIRST)


def _store(path: str, run: StartedTests) -> None:
    files.write(path, json.dumps(wire.dump(run)).encode(), 0o600)


@reads(urgent=True)
def are_tests_running() -> bool:
    run = _latest()
    return bool(run and run.is_running)


def _stop(path: str) -> None:
    run = _load(path)
    if run and run.is_running:
        with contextlib.suppress(ProcessLookupError):
            os.kill(run.pid, signal.SIGKILL)
    if os.path.exists(path):
        load_tests.stop_load()


def _forget(path: str) -> None:
    _stop(path)
    files.remove(path)


@changes()
def stop_tests(keep_results: bool = False) -> None:
    """End the tests if they run."""
    _forget(REPEAT)
    (_stop if keep_results else _forget)(FIRST)


def _work(path: str, run: StartedTests, question: Question, has_started: int) -> None:
    """Be the tests' process. It stores its own record, and then closes `has_started`."""
    run = replace(run, pid=os.getpid(), start_ticks=procfs.start_ticks(os.getpid()))
    _store(path, run)
    os.close(has_started)
    # Among these are the node's lock, and the pipe at which the caller waits for its reply.
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    try:
        _store(path, replace(run, results=LoadRun(run.plan, question).run()))
    except (AscendError, OSError) as error:
        _store(path, replace(run, problem=as_ascend_error(error).as_problem()))


@changes()
def start_tests(plan: LoadPlan, question: Question, start: Start) -> None:
    """Start the tests, and return at once."""
    require_root("Testing the chips")
    _forget(REPEAT)
    path, earlier = REPEAT if start == Start.REPEAT else FIRST, _load(FIRST)
    if earlier and (earlier.is_running or earlier.results) and earlier.stands_for(plan, start):
        return
    _stop(path)
    in_use.require_idle(question)
    # The errors that an earlier run's load has caused still count.
    run = StartedTests(plan, earlier.before if earlier and start != Start.FRESH else _inspect(question.timeout))
    started.load_all_code()
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            _work(path, run, question, writer)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        pipe.read()


@reads(urgent=True)
def await_tests(seconds: int) -> StartedTests | None:
    """Return the tests when they have ended, or None if they still run after that time."""
    deadline = time.monotonic() + seconds
    while are_tests_running():
        if time.monotonic() > deadline:
            return None
        time.sleep(0.2)
    run = _latest()
    if run is None:
        raise AscendError("The node has restarted during its tests.", "See its logs.", Impact.UNKNOWN, Code.INTERRUPTED)
    if run.problem:
        raise run.problem.as_error()
    if run.results is None:
        raise AscendError("The tests were killed on the node.", "See its logs.", Impact.UNKNOWN, Code.INTERRUPTED)
    return run
