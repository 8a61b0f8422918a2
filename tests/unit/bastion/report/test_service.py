"""Closed nodes and open cases in the report, the metrics and the page."""

import json
import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import NodeUnreachable
from ansible_collections.npuops.ascend.plugins.module_utils._node.standalone import HostState, StoredService, host_state
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import service_record
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.service_record import (
    Case,
    Closed,
    Closure,
    ServiceRecord,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import report, report_files
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check
from support.inspections import verification
from support.kube_objects import node
from support.memory_cluster import MemoryCluster
from support.memory_host import MemoryHost

NOW = 1_800_000_000
SINCE = NOW - 4 * 86400
RECORD = ServiceRecord(
    "npu-1",
    Closure(Closed.QUARANTINED, '<b>"fan"</b>', SINCE, "quarantine"),
    [Case("Chip 3 is at Critical.", SINCE, "SN3", [3], "/srv/evidence.tar.gz")],
)
ANNOTATIONS = service_record.as_annotation(RECORD)
DOWN = NodeUnreachable("No route")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    return tmp_path / "report"


@pytest.fixture
def audit(tmp_path, folder):
    """Runs verify on a host that has this record, or on one that is down. Returns the summary and the report's part."""

    def run(stored, **variables):
        (scratch := tmp_path / str(len(list(tmp_path.iterdir())))).mkdir()
        answers = {verify: DOWN} if stored is DOWN else {verify: verification(), host_state: HostState(service=stored)}
        host = MemoryHost(scratch, answers, ascend_report_dir=str(folder), **{"ascend_kubernetes": False} | variables)
        try:
            check(host, ["npu_verify"], after_changes=False)
        except NodeUnreachable:
            assert stored is DOWN
        summary = " ".join(" ".join(report.write(host, kubeconfig_optional=True)["summary"]).split())
        return summary, json.loads((folder / "report.json").read_text())["service"]

    return run


def series(folder):
    lines = (folder / "metrics.prom").read_text().splitlines()
    return [line for line in lines if line.startswith(("ascend_node_closed", "ascend_case"))]


def test_each_output_has_the_reason_the_age_the_serial_number_and_the_evidence(audit, folder):
    summary, service = audit(StoredService(*ANNOTATIONS.values()))
    page = (folder / "report.html").read_text()
    for text in ("4 days", "SN3", "Chip 3 is at Critical.", "/srv/evidence.tar.gz", "fan"):
        assert (text in summary, text in page) == (True, True)
    assert '<b>"fan"' not in page
    assert service["npu-1"]["cases"] == [
        {
            "reason": "Chip 3 is at Critical.",
            "since": SINCE,
            "serial": "SN3",
            "physical_ids": [3],
            "evidence": "/srv/evidence.tar.gz",
        }
    ]
    assert series(folder) == [
        f'ascend_node_closed_timestamp_seconds{{node="npu-1",state="quarantined",reason="<b>\\"fan\\"</b>"}} {SINCE}',
        'ascend_case_opened_timestamp_seconds{node="npu-1",serial="SN3",physical_ids="3",'
        f'reason="Chip 3 is at Critical.",evidence="/srv/evidence.tar.gz"}} {SINCE}',
    ]


def test_the_record_stays_while_the_host_is_down_and_goes_when_the_host_has_none(audit, folder):
    _summary, service = audit(StoredService(*ANNOTATIONS.values()))
    assert (audit(DOWN)[1], len(series(folder))) == (service, 2)
    assert (audit(None)[1], series(folder)) == ({}, [])


def test_the_cluster_tells_of_a_node_that_is_down(audit, monkeypatch):
    api = MemoryCluster(monkeypatch)
    monkeypatch.setattr(credentials, "find", lambda *_given: None)
    api.put("nodes", node("another-name", annotations=ANNOTATIONS))
    assert audit(DOWN, ascend_kubernetes=True)[1]["npu-1"]["closed"]["state"] == "quarantined"


def test_closing_a_node_reaches_the_metrics_at_once_and_removing_it_takes_that_away(tmp_path, folder):
    host = MemoryHost(tmp_path, ascend_report_dir=str(folder))
    report_files.record_service(host, RECORD)
    assert (len(series(folder)), report_files.stored_service(host)) == (2, {"npu-1": RECORD})
    report_files.forget_removed(host)
    assert (series(folder), report_files.stored_service(host)) == ([], {})
