"""What several runs leave in one report folder."""

import csv
import itertools
import json
import re
import time
from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, WARN
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import NodeUnreachable
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import Card, verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report import write
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report_files import forget_removed
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder import history
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder.folder import ReportFolder
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check
from support.inspections import but, verification
from support.memory_host import MemoryHost

FLEET_FILES = ["fleet.json", "metrics.prom", "chips.csv"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "report"


@pytest.fixture
def new_host(tmp_path, folder, monkeypatch):
    """Each is of a run of its own, a minute after the last."""
    minutes, gmtime = itertools.count(1), time.gmtime

    def make(node=None, name="npu-1", inventory=("npu-1", "npu-2"), **variables):
        now = next(minutes) * 60
        monkeypatch.setattr(time, "time", lambda: now)
        monkeypatch.setattr(time, "gmtime", lambda seconds=now: gmtime(seconds))
        (tmp_path / str(now)).mkdir()
        host = MemoryHost(tmp_path / str(now), node, name, ascend_report_dir=str(folder), **variables)
        host.others = {other: {} for other in inventory}
        return host

    return make


@pytest.fixture
def audit(new_host):
    def run(statuses=None, serial="SN-A", firmware="7.1", is_down=False, **options):
        verified = replace(verification(statuses), cards=[Card(0, serial, firmware), Card(1, "SN-B", firmware)])
        verified = but(verified, node={"hostname": options.get("name", "npu-1")})
        host = new_host({verify: NodeUnreachable("No route") if is_down else verified}, **options)
        if is_down:
            with pytest.raises(NodeUnreachable):
                check(host, ["npu_verify"], after_changes=False)
        else:
            check(host, ["npu_verify"], after_changes=False)
        host.summary = write(host, kubeconfig_optional=True)["summary"]
        return host

    return run


def news(host):
    _, found, rest = "\n".join(host.summary).partition("\nReport: ")[0].partition("NEW since the last run\n")
    return [line.strip() for line in rest.splitlines()] if found else []


def is_card_swap(line):
    return bool(re.fullmatch(r"npu-1 - .*chip 0 .*SN-A.*SN-C", line))


def samples(folder):
    return dict(line.rsplit(" ", 1) for line in (folder / "metrics.prom").read_text().splitlines() if line[0] != "#")


@pytest.mark.parametrize(
    ("before", "now", "said"),
    [
        ({}, {}, []),
        ({}, {"statuses": {"chips.health": FAIL}}, ["npu-1 - chips.health fails"]),
        ({"statuses": {"chips.health": FAIL}}, {"statuses": {"chips.health": FAIL}}, []),
        ({"statuses": {"chips.health": FAIL}}, {"statuses": {"chips.health": WARN}}, ["npu-1 - chips.health is cured"]),
        ({"statuses": {"chips.health": FAIL}}, {"statuses": {"driver.loaded": FAIL}}, ["npu-1 - driver.loaded fails"]),
        ({}, {"firmware": "7.7"}, ["npu-1 - firmware was 7.1, and is 7.7"]),
        ({}, {"serial": "SN-C"}, ["npu-1 - the card of chip 0 was SN-A, and is SN-C"]),
        ({}, {"serial": ""}, []),
        ({"statuses": {"chips.health": FAIL}}, {"is_down": True}, ["npu-1 - node.reachable is unknown"]),
    ],
)
def test_a_run_says_what_is_new(audit, before, now, said):
    assert news(audit(**before)) == []
    assert news(audit(**now)) == said


def test_a_card_that_was_swapped_while_its_node_was_down_is_noticed(audit):
    audit({"chips.health": FAIL})
    audit(is_down=True)
    swap, cure = news(audit({"chips.health": PASS}, serial="SN-C"))[:2]
    assert is_card_swap(swap)
    assert cure == "npu-1 - chips.health is cured"


def test_a_later_batch_still_says_what_was_new_in_the_first(audit):
    audit()
    host = audit(serial="SN-C")
    host.summary = write(host, kubeconfig_optional=True)["summary"]
    (line,) = news(host)
    assert is_card_swap(line)


def test_a_limited_run_keeps_the_other_nodes(audit, folder):
    audit({"driver.next_boot": FAIL})
    audit(name="npu-2")
    audit(name="npu-2", is_down=True)
    assert (
        samples(folder).items()
        >= {
            "ascend_audit_timestamp_seconds": "180",
            'ascend_node_last_seen_timestamp_seconds{node="npu-1"}': "60",
            'ascend_node_last_seen_timestamp_seconds{node="npu-2"}': "120",
            'ascend_node_check{node="npu-1",check="driver.next_boot",status="fail"}': "1",
            'ascend_node_reboot_ready{node="npu-1"}': "0",
            'ascend_chip_healthy{node="npu-1",npu_id="0",chip_id="0"}': "1",
        }.items()
    )
    assert not any(name.startswith('ascend_chip_healthy{node="npu-2"') for name in samples(folder))


def files_that_name(folder, node):
    return [name for name in FLEET_FILES if node in (folder / name).read_text()]


def test_a_node_that_this_inventory_lacks_is_kept_and_goes_stale(audit, folder):
    audit({"chips.health": FAIL})
    host = audit(name="npu-2", inventory=["npu-2"])
    assert files_that_name(folder, "npu-1") == FLEET_FILES
    assert samples(folder)['ascend_node_last_seen_timestamp_seconds{node="npu-1"}'] == "60"
    assert any("ascend_forget_nodes=npu-1" in warning for warning in host.warnings)
    (line,) = news(audit({"chips.health": FAIL}, serial="SN-C"))
    assert is_card_swap(line)


def test_a_node_is_forgotten_on_request(audit, folder):
    audit()
    host = audit(name="npu-2", inventory=["npu-2"], ascend_forget_nodes="npu-1,npu-9")
    assert (files_that_name(folder, "npu-1"), files_that_name(folder, "npu-2")) == ([], FLEET_FILES)
    assert host.warnings == []


def test_a_removed_node_is_forgotten_and_the_audit_is_no_younger_for_it(audit, new_host, folder):
    audit()
    audit(name="npu-2")
    forget_removed(new_host())
    assert (files_that_name(folder, "npu-1"), files_that_name(folder, "npu-2")) == ([], FLEET_FILES)
    assert samples(folder)["ascend_audit_timestamp_seconds"] == "120"


def test_a_removal_in_check_mode_forgets_nothing(audit, new_host, folder):
    audit()
    host = new_host()
    host.check_mode = True
    forget_removed(host)
    assert files_that_name(folder, "npu-1") == FLEET_FILES


def test_a_removal_starts_no_fleet_file_and_replaces_no_damaged_one(new_host, folder):
    forget_removed(new_host())
    assert not folder.exists()
    folder.mkdir()
    (folder / "fleet.json").write_text("{")
    host = new_host()
    forget_removed(host)
    assert ((folder / "fleet.json").read_text(), len(host.warnings)) == ("{", 1)


def test_a_run_whose_inventory_could_not_be_read_forgets_no_node(audit, new_host, folder):
    audit()
    before, host = samples(folder), new_host(name="localhost")
    host.group = lambda _name: []
    write(host, kubeconfig_optional=True)
    assert samples(folder) == before


@pytest.mark.parametrize(
    ("serial", "cell"),
    [
        ("2102314ABC", "2102314ABC"),
        ('a,"b"', 'a,"b"'),
        ("=HYPERLINK(1)", "'=HYPERLINK(1)"),
        ("\t@x", "' @x"),
        ("001023456789012345678", "'001023456789012345678"),
        ("1023E5", "'1023E5"),
    ],
)
def test_the_asset_lists_cells_stay_text(audit, folder, serial, cell):
    audit(serial=serial)
    with (folder / "chips.csv").open(encoding="utf-8-sig", newline="") as source:
        first, _second = csv.DictReader(source)
    assert (first["node"], first["serial"], first["firmware"]) == ("npu-1", cell, "'7.1")
    assert json.loads((folder / "report.json").read_text())["nodes"]["npu-1"]["chips"][0]["serial"] == serial


def with_node(**fields):
    return json.dumps({"format": 1, "nodes": {"npu-2": {"status": "pass", "checks": {}} | fields}})


DAMAGED = {
    "cut short": "{",
    "a list": "[]",
    "nested deeply": "[" * 100_000,
    "null for the nodes": '{"format": 1, "nodes": null}',
    "null for a node": '{"format": 1, "nodes": {"npu-1": null}}',
    "null for the chips": with_node(chips=None),
    "null for a chip": with_node(chips=[None]),
    "a number for a version": with_node(versions={"driver": 25}),
    "text for a time": with_node(seen="yesterday"),
    "a time that no calendar has": with_node(seen=10**30),
}


@pytest.mark.parametrize(
    ("text", "sign"),
    [pytest.param(text, "is damaged", id=name) for name, text in DAMAGED.items()] + [('{"format": 2}', "has format 2")],
)
def test_a_fleet_file_that_cannot_be_read_is_named_and_kept(audit, folder, text, sign):
    folder.mkdir()
    (folder / "fleet.json").write_text(text)
    assert f"{folder}/fleet.json {sign}" in " ".join(" ".join(audit().summary).split())
    assert ((folder / "fleet.json").read_text(), (folder / "report.json").exists()) == (text, True)


@pytest.mark.parametrize(("most", "kept"), [(1, "4"), (3, "234"), (9, "1234")])
def test_the_history_keeps_each_playbooks_last_runs(new_host, folder, most, kept):
    history.keep(new_host(), ReportFolder(folder), "upgrade", b"u")
    (folder / "history/report-mine.json").write_text("m")
    for content in (b"1", b"2", b"3", b"4"):
        host = new_host(ascend_history_runs=most)
        history.keep(host, ReportFolder(folder), "report", b"of an earlier batch")
        history.keep(host, ReportFolder(folder), "report", content)
    history.keep(new_host(ascend_history_runs=0), ReportFolder(folder), "report", b"5")
    assert "".join(path.read_text() for path in sorted(folder.glob("history/*"))) == f"{kept}mu"
