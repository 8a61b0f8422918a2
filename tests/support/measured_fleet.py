"""A fleet whose tests have ended, as the task that judges it finds it. One chip of npu-7 is slow."""

import random

from ansible_collections.npuops.ascend.plugins.module_utils._chips.condition import Condition
from ansible_collections.npuops.ascend.plugins.module_utils._chips.load_tests import (
    ChipResult,
    ChipTest,
    LoadResults,
    LoadTest,
)
from ansible_collections.npuops.ascend.plugins.module_utils._node.acceptance import ChipInspection
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept import chip_tests, ports, trial, verdict
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept.peers import PassMarks
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept.settings import Level
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.accept.trial import State, Trial

from support.inspections import IDENTITY, chip
from support.memory_host import MemoryHost
from support.model.chip_tests import USUAL


def ready_to_judge(folder, size):
    host, chance = MemoryHost(folder, ascend_report_dir=str(folder / "report")), random.Random(size)
    host.hosts = [f"npu-{number}" for number in range(size)]
    for name in host.hosts:
        conditions = [Condition(chip(number), f"{name}-{number}") for number in range(8)]
        seen = ChipInspection(IDENTITY, "910b", conditions, {f"{number}:0": "910B3" for number in range(8)})
        marks = PassMarks(dict.fromkeys(USUAL, 5))
        found = Trial(State.UNDER_WAY, level=Level.MEASURE, marks=marks, is_in_service=False, inspection=seen)
        results = [
            ChipResult(
                ChipTest(LoadTest(test), place),
                "pass",
                usual * chance.uniform(0.98, 1.02) * (0.9 if (name, place) == ("npu-7", "3:0") else 1),
            )
            for place in found.conditions
            for test, usual in USUAL.items()
        ]
        chip_tests.add_results(found, name, LoadResults(results), is_repeat=False)
        repeats = [result for result in results if (name, result.of.place) == ("npu-7", "3:0")]
        chip_tests.add_results(found, name, LoadResults(repeats), is_repeat=True)
        trial.save(host, {name: found})
    verdict.SURVEYED.put(host.store, verdict.Figures())
    ports.plan_bandwidth(host)
    return host


def judge(host):
    """Return the rejected nodes."""
    verdict.judge(host)
    return [name for name, found in trial.all_of(host, host.hosts).items() if found.verdict == State.REJECTED]
