"""The load tests, against the simulator's ascend-dmi."""

import contextlib
import io
import sys
import threading

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips import in_use, load_tests
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.load_tests import (
    ChipTest,
    LoadPlan,
    LoadRun,
    LoadTest,
)
from ansible_collections.npuops.ascend.plugins.module_utils._system import process
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import dmi
from lab.vendor import ascend_dmi, hardware, kernel_driver
from support.simulated_chips import SimulatedChips

OF_A_CHIP = [test for test in LoadTest if test not in (LoadTest.LOAD, LoadTest.VOLTAGE_STRESS)]


class Server(SimulatedChips):
    def __init__(self, monkeypatch, folder, model):
        super().__init__(monkeypatch, folder, model)
        self.calls, self.looks, self.stops, self.busy_from, self.one_at_a_time = [], 0, 0, None, threading.Lock()
        # By the number of a call, what it gives in place of the simulator's answer.
        self.answers = {}
        stand_ins = {
            (process, "run"): self._dmi,
            (in_use, "require_idle"): self._require_idle,
            (load_tests, "stop_load"): lambda: setattr(self, "stops", self.stops + 1),
            (dmi, "SAMPLES"): str(folder / "samples"),
            (ascend_dmi, "CALLS"): folder / "calls",
            (ascend_dmi, "_require_libraries"): lambda: None,
            (ascend_dmi, "_is_exporter_running"): lambda: False,
            (ascend_dmi, "_working_on"): contextlib.nullcontext,
            (kernel_driver, "chips_in"): lambda _state: hardware.answering(),
            (kernel_driver, "holders"): list,
            (kernel_driver, "refresh"): lambda: None,
        }
        for (owner, name), stand_in in stand_ins.items():
            monkeypatch.setattr(owner, name, stand_in)
        monkeypatch.setattr(sys, "argv", [])

    def _require_idle(self, _question):
        self.looks += 1
        if self.busy_from is not None and self.looks > self.busy_from:
            raise AscendError("A job.", code=Code.CHIPS_BUSY)

    def _dmi(self, argv, *_limits):
        with self.one_at_a_time, contextlib.redirect_stdout(io.StringIO()) as said:
            sys.argv[:] = argv[argv.index(dmi.program()) :]
            self.calls.append(" ".join(sys.argv[1:]))
            if isinstance(answer := self.answers.get(len(self.calls)), Exception):
                raise answer
            status = 0 if answer else ascend_dmi.main()
        return process.CommandResult(status, answer or said.getvalue(), "")

    def place(self, number):
        return f"{self.model.chips[number].card}:{self.model.chips[number].index}"

    def run(self, tests, load_seconds=60):
        return LoadRun(LoadPlan(self.model.family, tests, 5, load_seconds), Question()).run().results

    def of_chip(self, number, tests=OF_A_CHIP):
        return [ChipTest(test, self.place(number), self.place(0) * (test == LoadTest.CHIP_TO_CHIP)) for test in tests]


@pytest.fixture
def server(monkeypatch, tmp_path):
    return lambda model="910b": Server(monkeypatch, tmp_path, model)


@pytest.mark.parametrize("form", ["json", "text"])
@pytest.mark.parametrize("model", ["910b", "a3", "310p"])
def test_each_figure_is_read_in_both_forms(server, model, form):
    chips = server(model)
    chips.fault("dmi", form)
    results = chips.run(chips.of_chip(2))
    assert [result.status for result in results] == ["pass"] * len(OF_A_CHIP)
    assert [result.figure for result in results[:5]] == pytest.approx(list(ascend_dmi.USUAL[model].values()), rel=0.011)


def test_the_output_of_each_kind_of_call_is_kept_for_a_bug_report(server):
    chips = server()
    chips.run([*chips.of_chip(1), *chips.of_chip(2)])
    assert (dmi.samples().count("$ ascend-dmi"), "tflops_fp16" in dmi.samples()) == (len(OF_A_CHIP), True)


def test_a_chip_is_named_by_its_logic_id_where_that_is_not_its_physical_one(server):
    chips = server("310p")
    chips.fault("slow-chip-3", 50)
    figures = [chips.run(chips.of_chip(number, [LoadTest.COMPUTE]))[0].figure for number in range(4)]
    assert [round(figure / 44.2, 1) for figure in figures] == [1, 0.5, 1, 1]


def test_a_failure_with_exit_status_0_is_unknown_after_a_second_try(server):
    chips = server()
    chips.fault("dmi", "fails")
    assert ({result.status for result in chips.run(chips.of_chip(2))}, len(chips.calls)) == ({"unknown"}, 16)


def test_a_failure_that_does_not_come_again_is_forgotten(server):
    chips = server()
    chips.answers[1] = "device:\n FAIL"
    assert [result.status for result in chips.run(chips.of_chip(2, [LoadTest.DIAGNOSIS]))] == ["pass"]


def test_a_model_with_no_reference_is_unknown_in_that_test_alone(server):
    chips = server()
    chips.fault("dmi", "no-reference")
    assert [(result.of.test, result.status) for result in chips.run(chips.of_chip(2)) if result.status != "pass"] == [
        (LoadTest.REFERENCE, "unknown")
    ]


def test_after_a_hang_the_load_is_stopped_and_nothing_more_is_started(server):
    chips = server()
    chips.answers[2] = process.TimedOut("It hangs.")
    results = chips.run([*chips.of_chip(2), *chips.of_chip(3), ChipTest(LoadTest.LOAD)])
    assert ([result.status for result in results], len(chips.calls), chips.stops) == (["pass"] + ["unknown"] * 16, 2, 1)


@pytest.mark.parametrize(("looks", "calls"), [(0, 0), (1, 8), (2, 16)])
def test_a_job_that_comes_ends_the_tests_and_no_figure_is_kept(server, looks, calls):
    chips = server()
    chips.busy_from = looks
    with pytest.raises(AscendError) as stopped:
        chips.run([*chips.of_chip(2), *chips.of_chip(3)])
    assert (stopped.value.code, len(chips.calls)) == (Code.CHIPS_BUSY, calls)


def test_the_load_is_the_vendors_stress_test_on_all_chips_and_its_heat_is_noted(server, monkeypatch):
    chips = server()
    monkeypatch.setattr(load_tests, "WATCH_SECONDS", 0.1)
    chips.fault("hot-5", 93)
    found = LoadRun(LoadPlan("910b", [ChipTest(LoadTest.LOAD)], 5, 60), Question()).run()
    assert chips.calls == ["--dg -i tdp -s -st 60 -d 0,1,2,3,4,5,6,7 -q --fmt json"]
    assert (found.results[0].status, found.hottest["5:0"]) == ("pass", 93)


def test_chips_with_no_stress_test_compute_for_the_set_time(server):
    chips = server("310p")
    assert chips.run([ChipTest(LoadTest.LOAD)], load_seconds=0.3)[0].status == "pass"
    assert {call.split()[4] for call in chips.calls} == {"0", "1", "2", "3"}


def test_a_job_that_starts_under_the_load_stops_it(server, monkeypatch):
    chips = server()
    monkeypatch.setattr(load_tests, "WATCH_SECONDS", 0.1)
    monkeypatch.setattr(LoadRun, "_watch", lambda _run: "python (pid 7)")
    with pytest.raises(AscendError) as stopped:
        chips.run([ChipTest(LoadTest.LOAD)])
    assert (stopped.value.code, chips.stops) == (Code.CHIPS_BUSY, 1)


def test_a_load_that_can_no_longer_be_watched_is_stopped_and_unknown(server, monkeypatch):
    def no_answer():
        raise AscendError("npu-smi gives no answer.")

    chips = server()
    monkeypatch.setattr(load_tests, "WATCH_SECONDS", 0.01)
    run = LoadRun(LoadPlan("910b", [ChipTest(LoadTest.LOAD)], 5, 60), Question())
    monkeypatch.setattr(run, "_look", lambda: run.logic_ids.update({"0:0": 0}))
    monkeypatch.setattr(run.smi, "info", no_answer)
    assert ([result.status for result in run.run().results], chips.stops) == (["unknown"], 1)


def test_chips_are_not_stressed_once_one_has_failed(server):
    chips = server()
    chips.answers = dict.fromkeys((1, 2), "device:\n FAIL")
    results = chips.run([*chips.of_chip(2, [LoadTest.DIAGNOSIS]), ChipTest(LoadTest.LOAD)])
    assert ([result.status for result in results], len(chips.calls)) == (["fail"], 2)
