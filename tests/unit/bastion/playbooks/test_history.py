"""The log of events, and what the playbook history answers from it."""

import json
import shutil
import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, UNKNOWN
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import Card, verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health import chip_faults
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.service_record import ServiceRecord
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks import history
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import report_files
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report import write
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import publishing
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check
from lab.host import CHECKOUT
from support.inspections import but, chip, verification
from support.operators import new_run


class Bastion:
    def __init__(self, folder, monkeypatch):
        self.folder, self.now = folder, 1_800_000_000
        real = time.gmtime
        monkeypatch.setattr(time, "time", lambda: self.now)
        monkeypatch.setattr(time, "gmtime", lambda seconds=None: real(self.now if seconds is None else seconds))

    def host(self, name="npu-1", node=None, **variables):
        self.now += 86400
        return new_run(self.folder.parent, self.folder, name, node, **variables)

    def verify(self, name="npu-1", serial="A", health="OK", statuses=None, driver="24.1.0", **variables):
        found = but(verification(statuses), usage={"chips": [chip(0, health)]}, cards=[Card(0, serial, "7.1")])
        host = self.host(name, {verify: but(found, node={"hostname": name}, versions={"driver": driver})}, **variables)
        check(host, ["npu_verify"], after_changes=False)
        return write(host, kubeconfig_optional=True)

    def answer(self, playbook, **answer):
        publishing.publish(self.host(), playbook, answer, [])

    def ask(self, **variables):
        return history.answer(self.host(**variables))["events"]

    def kinds(self, **variables):
        return [event["kind"] for event in self.ask(**variables)]


@pytest.fixture
def bastion(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    return Bastion(tmp_path / "report", monkeypatch)


BAD = {"device": "Ascend910-0", "physical_id": 0, "serial": "A", "health": "Alarm", "remedy": "reset"}
BAD["faults"] = [{"code": "40F84E00"}]
LIFE = ["first seen", "first seen", "accepted", "upgraded", "failed", "repaired", "swapped", "removed"]


def live(bastion, **variables):
    bastion.verify(**variables)
    bastion.answer("accept", nodes={"npu-1": {"state": "accepted", "level": "measure"}}, findings=[])
    bastion.answer("upgrade", nodes={"npu-1": {"state": "upgraded", "change": "driver 25.2.0", "detail": ""}})
    bastion.verify(driver="25.2.0", health="Alarm", statuses={"chips.health": FAIL}, **variables)
    bastion.answer("repair", node="npu-1", found=[BAD], bad_chips=[BAD])
    bastion.answer("repair", node="npu-1", found=[BAD], bad_chips=[])
    bastion.verify(driver="25.2.0", **variables)
    bastion.verify(driver="25.2.0", serial="B", **variables)


def test_a_nodes_life_has_each_event_once_and_outlives_the_runs_and_the_node(bastion):
    live(bastion, ascend_history_runs=1)
    report_files.forget_removed(bastion.host())
    assert bastion.kinds(ascend_node="NPU-1") == LIFE
    assert bastion.kinds(ascend_serial="A") == LIFE[1:-1]
    assert bastion.kinds(ascend_serial="B") == ["swapped", "removed"]
    assert [(event["node"], event["old_serial"], event["serial"]) for event in bastion.ask()] == [("npu-1", "A", "B")]


def test_it_starts_from_the_files_of_a_folder_that_has_no_log(bastion):
    live(bastion)
    logged = bastion.ask(ascend_node="npu-1")
    (bastion.folder / "events.json").unlink()
    assert bastion.ask(ascend_node="npu-1") == logged
    bastion.verify(driver="25.2.0", serial="C")
    assert [event["old_serial"] for event in bastion.ask()] == ["A", "B"]


@pytest.mark.parametrize(
    ("release", "kinds"), [("0.1.0", {"upgraded"}), ("0.2.0", {"upgraded", "maintained", "failed", "repaired"})]
)
def test_and_from_the_folders_of_earlier_releases(bastion, release, kinds):
    shutil.copytree(CHECKOUT / f"tests/released/{release}/reports", bastion.folder)
    assert set(bastion.kinds(ascend_node="npu-1")) >= {"first seen", *kinds}


def test_a_node_that_only_fleet_json_still_knows_is_in_it(bastion):
    bastion.verify("npu-2", "Z", ascend_history_runs=0)
    bastion.verify(ascend_history_runs=0)
    (bastion.folder / "events.json").unlink()
    assert bastion.ask(ascend_serial="Z")[0]["node"] == "npu-2"


def test_it_does_not_grow_with_runs_that_find_nothing_new(bastion):
    bastion.verify(health="Critical", statuses={"runtime.paths": FAIL})
    before = (bastion.folder / "events.json").read_text()
    for _night in range(3):
        bastion.verify(health="Critical", statuses={"runtime.paths": FAIL})
    assert (bastion.folder / "events.json").read_text() == before


def test_what_could_not_be_checked_has_not_recovered(bastion):
    bastion.verify(health="Critical", statuses={"runtime.paths": FAIL})
    bastion.verify(health="UNKNOWN", serial="", statuses={"runtime.paths": UNKNOWN})
    assert "recovered" not in bastion.kinds(ascend_node="npu-1")
    bastion.verify()
    assert bastion.kinds(ascend_node="npu-1")[-2:] == ["recovered"] * 2


def test_a_card_is_followed_from_node_to_node(bastion):
    for name, serial in (("npu-1", "A"), ("npu-2", "B"), ("npu-2", "A"), ("npu-1", "C")):
        bastion.verify(name, serial)
    bastion.verify("npu-1", "C", driver="25.2.0")
    bastion.verify("npu-2", "A", driver="25.2.0")
    assert [(event["node"], event["kind"]) for event in bastion.ask(ascend_serial="A")] == [
        ("npu-1", "first seen"),
        ("npu-2", "swapped"),
        ("npu-1", "swapped"),
        ("npu-2", "upgraded"),
    ]


def test_a_quarantine_its_case_and_its_end(bastion):
    case = {"serial": "A", "physical_ids": [0], "reason": "It keeps failing."}
    for closed in ({"state": "quarantined", "reason": "a fan"}, {"state": "quarantined", "reason": "a fan"}, None):
        bastion.answer("quarantine", node="node-of-npu-1", closed=closed, cases=[case])
    assert bastion.kinds(ascend_node="npu-1") == ["first seen", "quarantined", "to replace", "opened"]


@pytest.mark.parametrize(("since", "count"), [(2027, 1), ("2027-01-23", 1), ("2027-01-24", 0), ("2028", 0)])
def test_the_cards_replaced_since_a_date(bastion, since, count):
    live(bastion)
    assert len(bastion.ask(ascend_history_since=since)) == count


@pytest.mark.parametrize(
    "variables",
    [
        {"ascend_node": "npu-11"},
        {"ascend_serial": "Q"},
        {"ascend_node": "npu-1", "ascend_serial": "A"},
        {"ascend_history_since": "last year"},
    ],
)
def test_a_slip_is_an_error_and_no_empty_history(bastion, variables):
    bastion.verify()
    with pytest.raises(AscendError):
        bastion.ask(**variables)


def test_nor_is_the_wrong_folder(bastion):
    with pytest.raises(AscendError, match="ascend_report_dir"):
        bastion.ask()


@pytest.mark.parametrize("content", ["{", json.dumps({"format": 1, "events": [3]}), json.dumps({"format": 2})])
def test_a_log_that_cannot_be_read_is_named_and_never_replaced(bastion, content):
    bastion.verify()
    (bastion.folder / "events.json").write_text(content)
    assert "events.json" in " ".join(bastion.verify()["summary"])
    assert (bastion.folder / "events.json").read_text() == content


def test_a_damaged_earlier_file_costs_only_its_own_events(bastion):
    live(bastion)
    (bastion.folder / "events.json").unlink()
    for path in bastion.folder.rglob("accept*.json"):
        path.write_text("{")
    assert bastion.kinds(ascend_node="npu-1") == [kind for kind in LIFE[:-1] if kind != "accepted"]


def report(bastion, chips=(), **statuses):
    checks = [{"id": key.replace("_", "."), "status": status, "detail": ""} for key, status in statuses.items()]
    entry = {"status": FAIL if FAIL in statuses.values() else "pass", "checks": checks, "versions": {}}
    bastion.answer("report", nodes={"npu-1": entry | {"chips": wire.dump(list(chips))}})


@pytest.mark.parametrize(
    ("before", "after", "has_recovered"),
    [
        ({"probe_pod": FAIL}, {"probe_pod": "skipped"}, False),
        ({"kae_devices": FAIL}, {"chips_health": "pass"}, False),
        ({"sharing_kept": FAIL}, {"sharing_settings": "pass"}, True),
        ({"node_preflight": FAIL}, {"chips_health": "pass"}, True),
    ],
)
def test_only_a_check_that_was_made_recovers(bastion, before, after, has_recovered):
    report(bastion, **before)
    report(bastion, **after)
    assert bastion.kinds(ascend_node="npu-1") == ["first seen", "failed"] + ["recovered"] * has_recovered


STUCK = chip_faults.of_stuck_smi(True).data("npu-1")


@pytest.mark.parametrize("afterwards", [STUCK, BAD | {"device": "davinci0"}])
def test_a_chip_that_is_still_bad_or_cannot_be_read_is_not_repaired(bastion, afterwards):
    bastion.answer("repair", node="npu-1", found=[BAD], bad_chips=[afterwards])
    assert "repaired" not in bastion.kinds(ascend_node="npu-1")


def test_each_hang_of_npu_smi_is_an_event(bastion):
    for _time in range(2):
        bastion.answer("repair", node="npu-1", found=[STUCK], bad_chips=[STUCK])
        report(bastion, chips_health="pass")
    assert bastion.kinds(ascend_node="npu-1")[1:] == ["failed", "recovered"] * 2


def test_a_chip_whose_health_cannot_be_read_has_failed(bastion):
    bastion.verify(health="UNKNOWN", statuses={"chips.health": FAIL})
    assert bastion.kinds(ascend_serial="A") == ["first seen", "failed"]


def test_an_isolated_chip_recovers_only_when_it_is_offered(bastion):
    isolated = BAD | {"health": "OK", "isolated": True}
    for _time in range(2):
        bastion.answer("repair", node="npu-1", found=[isolated], bad_chips=[isolated])
        report(bastion, [chip(0)], node_resources="warn")
    assert bastion.kinds(ascend_node="npu-1")[1:] == ["failed"]
    report(bastion, [chip(0)], node_resources="pass")
    assert bastion.kinds(ascend_node="npu-1")[1:] == ["failed", "recovered"]


def test_a_quarantine_is_logged_at_once_and_ends_only_when_the_node_is_open(bastion):
    bastion.verify()
    for state in ("quarantined", "unknown", "new"):
        report_files.record_service(
            bastion.host(),
            wire.load(ServiceRecord, {"closed": {"state": state, "reason": "a fan", "since": 1, "playbook": "repair"}}),
        )
    assert bastion.kinds(ascend_node="npu-1")[2:] == ["quarantined"]
    report_files.record_service(bastion.host(), ServiceRecord())
    assert bastion.kinds(ascend_node="npu-1")[2:] == ["quarantined", "opened"]


def test_a_new_log_finds_the_host_of_a_repair_whose_node_has_another_name(bastion):
    bastion.verify()
    bastion.answer("repair", node="node-1.example", found=[BAD], bad_chips=[])
    (bastion.folder / "events.json").unlink()
    assert bastion.kinds(ascend_node="npu-1")[2:] == ["failed", "repaired"]


def test_a_log_that_lacks_its_events_is_not_replaced(bastion):
    bastion.verify()
    (bastion.folder / "events.json").write_text(damaged := '{"format": 1, "Events": []}')
    bastion.verify()
    assert (bastion.folder / "events.json").read_text() == damaged


def test_a_detail_that_is_cut_says_so(bastion):
    bastion.answer("upgrade", nodes={"npu-1": {"state": "rolled-back", "change": "driver", "detail": "word " * 200}})
    detail = bastion.ask(ascend_node="npu-1")[-1]["detail"]
    assert (len(detail), detail[-3:]) == (400, "...")
