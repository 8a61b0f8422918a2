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
from .._base.errors import AscendError, Code, Impact, Problem, as_ascend_error
from .._base.operation import changes, reads, require_root
from .._chips import condition, in_use, load_tests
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

# It is gone after a reboot, as the tests are.
STATE = f"{lock.LOCK}.tests"


@dataclass(frozen=True)
class ChipInspection:
    identity: Identity
    family: str
    conditions: list[Condition] = field(default_factory=list)
    # Both by place. Chips are compared only with those of their own model.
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


def _model(smi: NpuSmi, chip: Chip, family: str) -> str:
    """Name the chip's model. An A3 tells it only in its board's data, and one chip runs at other speeds on other cards."""
    board = smi_table.parse_fields(smi.chip_query("board", chip, family) or "") if family in ("a3", "950") else {}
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


def _stored() -> StartedTests | None:
    content = files.read_bytes(STATE)
    with contextlib.suppress(ValueError, TypeError):
        return wire.load(StartedTests, json.loads(content)) if content else None
    return None


def _store(run: StartedTests) -> None:
    files.write(STATE, json.dumps(wire.dump(run)).encode(), 0o600)


@reads(urgent=True)
def are_tests_running() -> bool:
    run = _stored()
    return bool(run and run.is_running)


def _stop() -> None:
    run = _stored()
    if run and run.is_running:
        with contextlib.suppress(ProcessLookupError):
            os.kill(run.pid, signal.SIGKILL)
    if os.path.exists(STATE):
        load_tests.stop_load()
        files.remove(STATE)


@changes()
def stop_tests() -> None:
    """End the tests if they run, and forget their results."""
    _stop()


def _work(run: StartedTests, question: Question, has_started: int) -> None:
    """Be the tests' process. It stores its own record, and then closes `has_started`."""
    run = replace(run, pid=os.getpid(), start_ticks=procfs.start_ticks(os.getpid()))
    _store(run)
    os.close(has_started)
    # Among these are the node's lock, and the pipe at which the caller waits for its reply.
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    try:
        _store(replace(run, results=LoadRun(run.plan, question).run()))
    except (AscendError, OSError) as error:
        _store(replace(run, problem=as_ascend_error(error).as_problem()))


@changes()
def start_tests(plan: LoadPlan, question: Question, may_resume: bool) -> None:
    """Start the tests, and return at once. If it `may_resume`, the same tests of an earlier run stand for them."""
    require_root("Testing the chips")
    earlier = _stored()
    if may_resume and earlier and earlier.plan == plan and (earlier.is_running or earlier.results):
        return
    _stop()
    in_use.require_idle(question)
    run = StartedTests(plan, _inspect(question.timeout))
    started.load_all_code()
    reader, writer = os.pipe()
    if os.fork() == 0:
        try:
            _work(run, question, writer)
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
    run = _stored()
    if run is None:
        raise AscendError("The node has restarted during its tests.", "See its logs.", Impact.UNKNOWN, Code.INTERRUPTED)
    if run.problem:
        raise run.problem.as_error()
    if run.results is None:
        raise AscendError("The tests were killed on the node.", "See its logs.", Impact.UNKNOWN, Code.INTERRUPTED)
    return run
