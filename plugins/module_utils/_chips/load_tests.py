"""Measure and stress the chips with ascend-dmi. Before and after each chip's tests, all chips must be idle."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from concurrent import futures
from dataclasses import dataclass, field
from typing import Callable, NoReturn

from .._base.check import FAIL, PASS, UNKNOWN, Status
from .._base.errors import AscendError, Code
from .._base.str_enum import StrEnum
from .._system import procfs
from .._vendor.dmi import TEST_VARIABLE, Dmi
from .._vendor.dmi_output import Diagnosis
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip
from . import in_use
from .in_use import Question

FAMILIES_WITH_STRESS_TEST = ("910b", "a3")
VOLTAGE_STRESS_SECONDS = 1800
WATCH_SECONDS = 10
MOST_FAILED_LOOKS = 6


class LoadTest(StrEnum):
    """The names are public."""

    COMPUTE = "compute"
    MEMORY_BANDWIDTH = "memory_bandwidth"
    HOST_TO_CHIP = "host_to_chip"
    CHIP_TO_HOST = "chip_to_host"
    CHIP_TO_CHIP = "chip_to_chip"
    DIAGNOSIS = "diagnosis"
    MEMORY_DIAGNOSIS = "memory_diagnosis"
    REFERENCE = "reference"
    LOAD = "load"
    VOLTAGE_STRESS = "voltage_stress"


BANDWIDTHS = {LoadTest.MEMORY_BANDWIDTH: "d2d", LoadTest.HOST_TO_CHIP: "h2d", LoadTest.CHIP_TO_HOST: "d2h"}


def place_of(chip: Chip) -> str:
    """Return npu-smi's numbers for a chip. Unlike its logic id, they stay when another chip drops out."""
    return f"{chip.npu_id}:{chip.chip_id}"


@dataclass(frozen=True)
class ChipTest:
    test: LoadTest
    # Empty for a stress test, which is of all chips.
    place: str = ""
    # The receiver, for chip_to_chip.
    partner: str = ""


@dataclass(frozen=True)
class LoadPlan:
    family: str
    tests: list[ChipTest]
    # Seconds for one call of ascend-dmi, and for the test `load`.
    timeout: int
    load_seconds: int = 0


@dataclass(frozen=True)
class ChipResult:
    of: ChipTest
    # A measurement that gave a figure has PASS. Whether the figure is good is for the bastion to judge.
    status: Status
    figure: float = 0
    text: str = ""


@dataclass
class LoadResults:
    results: list[ChipResult] = field(default_factory=list)
    # By place, the highest temperature under load.
    hottest: dict[str, int] = field(default_factory=dict)
    # npu-exporter has run meanwhile, which lowers the figures.
    was_disturbed: bool = False


def _is_of_a_test(pid: int) -> bool:
    return TEST_VARIABLE in procfs.environment(pid)


def stop_load() -> None:
    """Kill the processes that our tests have started."""
    for pid in filter(_is_of_a_test, procfs.pids()):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class LoadRun:
    def __init__(self, plan: LoadPlan, question: Question) -> None:
        self.plan, self.question = plan, question
        self.dmi, self.smi = Dmi(plan.timeout), NpuSmi(timeout=question.timeout)
        self.found = LoadResults()
        self.logic_ids: dict[str, int] = {}
        # Once ascend-dmi has hung, each further call would only wait as long again.
        self.hang = ""
        self.is_stopped = False

    def run(self) -> LoadResults:
        """Run the plan's tests in order. Raise if a workload comes."""
        place = None
        for wanted in self.plan.tests:
            if not wanted.place and any(result.status == FAIL for result in self.found.results):
                # A stress test must not make a sick chip worse.
                break
            if not self.hang and (wanted.place != place or not wanted.place):
                self._look()
                place = wanted.place
            self.found.results.append(self._result(wanted))
        if not self.hang:
            self._look()
        return self.found

    def _look(self) -> None:
        """Raise unless the chips are idle, and read their logic ids."""
        in_use.require_idle(self.question)
        self.found.was_disturbed |= any(procfs.name(pid) == "npu-exporter" for pid in procfs.pids())
        chips = self.smi.read().chips
        self.logic_ids = {
            place_of(chip): number if chip.logic_id is None else chip.logic_id for number, chip in enumerate(chips)
        }

    def _result(self, wanted: ChipTest) -> ChipResult:
        """Run one test. A short one that fails, or gives no result, is repeated once."""
        result = self._attempt(wanted)
        return self._attempt(wanted) if wanted.place and result.status in (FAIL, UNKNOWN) else result

    def _attempt(self, wanted: ChipTest) -> ChipResult:
        if self.hang:
            return ChipResult(wanted, UNKNOWN, text=self.hang)
        if not {wanted.place, wanted.partner} - {""} <= set(self.logic_ids):
            return ChipResult(wanted, UNKNOWN, text="A chip has stopped answering.")
        try:
            answer = self._answer(wanted)
        except AscendError as error:
            if error.code == Code.CHIPS_BUSY:
                raise
            if error.code == Code.TIMED_OUT:
                self.hang = error.detail
                stop_load()
            return ChipResult(wanted, UNKNOWN, text=error.detail)
        if isinstance(answer, Diagnosis):
            return ChipResult(wanted, answer.status, text=answer.text)
        return ChipResult(wanted, PASS, answer)

    def _answer(self, wanted: ChipTest) -> float | Diagnosis:
        every, seconds = sorted(self.logic_ids.values()), self.plan.load_seconds
        if wanted.test == LoadTest.VOLTAGE_STRESS:
            return self._watched(lambda: self.dmi.stress("aicore", every, VOLTAGE_STRESS_SECONDS, "-sc", "1"))
        if wanted.test == LoadTest.LOAD and self.plan.family in FAMILIES_WITH_STRESS_TEST:
            return self._watched(lambda: self.dmi.stress("tdp", every, seconds, "-st", str(seconds)))
        if wanted.test == LoadTest.LOAD:
            return self._watched(lambda: self._compute_for(seconds, every))
        logic_id = self.logic_ids[wanted.place]
        if wanted.test == LoadTest.COMPUTE:
            return self.dmi.compute(logic_id)
        if wanted.test == LoadTest.CHIP_TO_CHIP:
            return self.dmi.bandwidth_between(logic_id, self.logic_ids[wanted.partner])
        if wanted.test in BANDWIDTHS:
            return self.dmi.bandwidth(BANDWIDTHS[wanted.test], logic_id)
        memory = "chipMemory" if self.plan.family.startswith("310") else "hbm"
        items = {LoadTest.DIAGNOSIS: "device", LoadTest.MEMORY_DIAGNOSIS: memory, LoadTest.REFERENCE: "aiflops"}
        return self.dmi.diagnose(items[wanted.test], logic_id)

    def _compute_for(self, seconds: int, logic_ids: list[int]) -> Diagnosis:
        """Repeat the compute test on all chips at once, for chips that the vendor has no stress test for."""
        deadline = time.monotonic() + seconds

        def repeat(logic_id: int) -> None:
            while time.monotonic() < deadline and not self.is_stopped:
                self.dmi.compute(logic_id)

        with futures.ThreadPoolExecutor(len(logic_ids)) as pool:
            list(pool.map(repeat, logic_ids))
        return Diagnosis(PASS, "")

    def _watched(self, load: Callable[[], Diagnosis]) -> Diagnosis:
        """Run a long load, and note the temperatures meanwhile. Stop it if a job starts, or might do so unseen."""
        with futures.ThreadPoolExecutor(1) as pool:
            running, failed_looks = pool.submit(load), 0
            while not futures.wait([running], WATCH_SECONDS).done:
                try:
                    job, failed_looks = self._watch(), 0
                except AscendError as error:
                    job, failed_looks = "", failed_looks + 1
                    if failed_looks == MOST_FAILED_LOOKS:
                        self._stop(AscendError(f"The load was stopped. {error.detail}", code=error.code))
                if job:
                    self._stop(AscendError(f"The chips are in use by {job}.", code=Code.CHIPS_BUSY))
        return running.result()

    def _stop(self, why: AscendError) -> NoReturn:
        self.is_stopped = True
        stop_load()
        raise why

    def _watch(self) -> str:
        """Note the temperatures. Return a process on the chips that is not ours, or the empty string."""
        reading = self.smi.info()
        for chip in reading.chips:
            hottest = self.found.hottest.get(place_of(chip), 0)
            self.found.hottest[place_of(chip)] = max(hottest, chip.temperature_c or 0)
        for process in reading.processes:
            if procfs.arguments(process.pid) and not _is_of_a_test(process.pid):
                return f"{process.name} (pid {process.pid})"
        return ""
