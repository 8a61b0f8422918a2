"""A real job has only the manager device open, so its chips come from npu-smi, or are not known."""

import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips import usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine import running
from ansible_collections.npuops.ascend.plugins.module_utils._system import holders, records
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import buses, driver_tree
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi_table import Process, SmiReading, parse_info
from lab.host import CHECKOUT
from support.inspections import but, chip, functions

JOB = Holder(7, "python", [], "", "")
WITHOUT_TABLE = parse_info((CHECKOUT / "tests/unit/samples/npu-smi/info-310p-duo.txt").read_text())
CHIPS = [chip(number) for number in range(4)]


@pytest.fixture
def survey(monkeypatch, tmp_path):
    """Gives the holders that a survey finds on a node with four chips."""

    def run(reading, found=(JOB,), split=(), given=(), ours=()):
        monkeypatch.setattr(records, "FOLDER", str(tmp_path))
        monkeypatch.setattr(buses, "scan", lambda: functions(count=4))
        monkeypatch.setattr(driver_tree, "chip_nodes", lambda: [0, 1, 2, 3])
        monkeypatch.setattr(running, "find", running.Running)
        monkeypatch.setattr(usage, "checkpoint", list)
        monkeypatch.setattr(holders, "find", lambda: list(found))
        monkeypatch.setattr(holders, "split_chips", lambda: list(split))
        monkeypatch.setattr(holders, "chips_given", lambda _pid: list(given))
        monkeypatch.setattr(holders, "is_our_query", lambda holder: holder.pid in ours)
        return [(entry.is_listed, entry.chips, entry.possible_chips) for entry in usage.survey(reading).holders]

    return run


def listing(*cards, chips=CHIPS):
    return SmiReading("25.2.0", chips, [Process(card, 0, JOB.pid, "python", 1) for card in cards])


def test_a_job_has_the_chips_that_npu_smi_lists_it_on(survey):
    assert survey(listing(1, 3)) == [(True, [1, 3], [])]


def test_a_holder_that_npu_smi_does_not_list_is_a_monitor(survey):
    assert survey(listing()) == [(False, [], [])]


def test_a_listed_job_may_be_on_any_chip_where_the_physical_ids_are_not_certain(survey):
    unnumbered = [but(entry, npu_id=entry.npu_id + 8, physical_id=None, logic_id=None) for entry in CHIPS]
    assert survey(listing(9, chips=unnumbered)) == [(True, [], [0, 1, 2, 3])]


@pytest.mark.parametrize(
    ("reading", "more", "possible"),
    [
        pytest.param(None, {}, [0, 1, 2, 3], id="npu-smi hangs"),
        pytest.param(but(WITHOUT_TABLE, chips=CHIPS), {}, [0, 1, 2, 3], id="it prints no table of processes"),
        pytest.param(listing(chips=CHIPS[:3]), {}, [3], id="a chip is silent"),
        pytest.param(listing(), {"split": [2]}, [2], id="a chip has vNPUs"),
        pytest.param(None, {"found": [but(JOB, container_id="c")], "given": [1]}, [1], id="a container"),
        pytest.param(None, {"ours": [JOB.pid]}, [], id="our own stuck query"),
    ],
)
def test_a_holder_may_be_on_any_chip_whose_processes_npu_smi_does_not_show(survey, reading, more, possible):
    assert survey(reading, **more) == [(False, [], possible)]


def test_a_monitor_counts_only_if_it_lasts_and_a_job_that_comes_meanwhile_counts(monkeypatch):
    gone, passing, working, unplaced = (but(JOB, pid=pid) for pid in range(8, 12))
    late = [but(working, chips=[1]), but(unplaced, possible_chips=[1])]
    surveys = [usage.Usage(holders=[JOB, gone]), usage.Usage(holders=[JOB, passing, *late])]
    monkeypatch.setattr(usage, "require_root", lambda _doing: None)
    monkeypatch.setattr(driver_tree, "is_loaded", lambda: False)
    monkeypatch.setattr(usage, "survey", lambda *_sources: surveys.pop(0))
    monkeypatch.setattr(time, "sleep", lambda _seconds: None)
    assert usage.current_usage(1).holders == [JOB, *late]
