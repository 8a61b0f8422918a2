"""What a machine of the model answers to `accept`."""

import random

from ansible_collections.npuops.ascend.plugins.module_utils._base.check import PASS, UNKNOWN
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code, Problem
from ansible_collections.npuops.ascend.plugins.module_utils._chips import in_use
from ansible_collections.npuops.ascend.plugins.module_utils._chips.condition import Condition
from ansible_collections.npuops.ascend.plugins.module_utils._chips.load_tests import ChipResult, LoadResults
from ansible_collections.npuops.ascend.plugins.module_utils._node.acceptance import ChipInspection, Start, StartedTests
from ansible_collections.npuops.ascend.plugins.module_utils._system.pci import PcieLink
from ansible_collections.npuops.ascend.plugins.module_utils._system.process import CommandResult
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi_counters import Ecc, Hccs

from support.inspections import but

USUAL = {"compute": 313, "memory_bandwidth": 1538, "host_to_chip": 25, "chip_to_host": 27, "chip_to_chip": 26}
TEST_SECONDS = 4


class ChipTests:
    """A part of `Node`."""

    def __init__(self):
        # By chip: its share of the usual speed, or a list of them for its next measurements. And its counters.
        self.speeds, self.isolated_pages, self.errors_under_load, self.double_bit_errors = {}, {}, {}, {}
        self.serials = {number: f"{self.name}{number}" for number in range(2)}
        self.settings, self.why_no_dmi, self.dmi_error, self.has_exporter = (
            {"CPU governor": "performance"},
            "",
            "",
            False,
        )
        self.test_seconds, self.noise = TEST_SECONDS, random.Random(self.name)
        # The process that runs the tests, what it has stored, and the time and plan of each start.
        self.tester = self.tests = self.first_tests = None
        self.test_starts = []
        # What the user's containers end with, in turn.
        self.container_results = []

    def inspect_chips(self, timeout):
        found = ChipInspection(self.identity, "910b")
        if self.smi_hangs or not self.driver.loaded:
            return but(found, problem=Problem("npu-smi gives no answer."))
        conditions = [
            Condition(
                but(chip, temperature_c=40),
                self.serials[chip.npu_id],
                Ecc(0, self.double_bit_errors.get(chip.npu_id, 0), self.isolated_pages.get(chip.npu_id, 0), 0),
                Hccs(True, [4] * 7, 0),
                PcieLink(16, 16, 16, 32, 16, 16),
            )
            for chip in self.chips()
            if chip.health != "Missing"
        ]
        models = {f"{entry.chip.npu_id}:0": "910B3" for entry in conditions}
        return ChipInspection(self.identity, "910b", conditions, models, {}, dict(self.settings), None, self.why_no_dmi)

    def _measure(self, wanted):
        if self.dmi_error:
            return ChipResult(wanted, UNKNOWN, text=self.dmi_error)
        if wanted.test == "load":
            self.double_bit_errors = dict(self.errors_under_load)
        if wanted.test not in USUAL:
            return ChipResult(wanted, PASS)
        share = self.speeds.get(int(wanted.place[0]), 1) if wanted.test == "compute" else 1
        share = share.pop(0) if isinstance(share, list) else share
        if share is None:
            return ChipResult(wanted, UNKNOWN, text="internal error")
        return ChipResult(wanted, PASS, USUAL[wanted.test] * share * self.noise.uniform(0.995, 1.005))

    def are_tests_running(self):
        return bool(self.tester and self.tester.is_alive)

    def start_tests(self, plan, question, start):
        def work():
            self.fleet.clock.sleep(self.test_seconds + plan.load_seconds * (plan.tests[-1].test == "load"))
            if self.jobs():
                self.tests = but(self.tests, problem=Problem("A job has come.", code=Code.CHIPS_BUSY))
            else:
                results = LoadResults([self._measure(wanted) for wanted in plan.tests], {}, self.has_exporter)
                self.tests = StartedTests(plan, self.tests.before, results=results)

        if self.first_tests:
            self.stop_tests(keep_results=True)
        earlier = self.tests
        if earlier and (self.are_tests_running() or earlier.results) and earlier.stands_for(plan, start):
            return
        self.stop_tests(keep_results=True)
        in_use.require_idle(question)
        self.fleet.disturb(self.name, "a load test")
        self.first_tests = earlier if start == Start.REPEAT else None
        self.tests = StartedTests(plan, earlier.before if earlier and start != Start.FRESH else self.inspect_chips(0))
        self.test_starts.append((self.fleet.clock.now, plan))
        self.tester = self.fleet.clock.spawn(work)

    def await_tests(self, seconds):
        deadline = self.fleet.clock.now + seconds
        while self.are_tests_running():
            if self.fleet.clock.now > deadline:
                return None
            self.fleet.clock.sleep(0.5)
        if self.tests is None:
            raise AscendError("The node has restarted during its tests.", code=Code.INTERRUPTED)
        if self.tests.problem:
            raise self.tests.problem.as_error()
        return self.tests

    def stop_tests(self, keep_results=False):
        if self.tester:
            self.fleet.clock.kill(self.tester)
        self.tests = (self.first_tests or self.tests) if keep_results else None
        self.tester = self.first_tests = None

    def run_container(self, options, image, script, seconds):
        self.fleet.disturb(self.name, "the user's test", is_sent_by_bastion=True)
        return CommandResult(*self.container_results.pop(0), "")
