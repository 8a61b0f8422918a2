"""A run on part of the fleet, or of a node's roles, updates that part and keeps the rest."""

import json
import re
import shutil
import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, UNKNOWN, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import fleet, report
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.report_files import forget_removed
from ansible_collections.npuops.ascend.plugins.plugin_utils._report_folder.folder import ReportFolder
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import check
from lab.host import CHECKOUT
from support.inspections import KAE, but
from support.operators import audit, checked, new_run

BOTH_GROUPS = ("ascend_nodes", "kae_nodes")
API = Check("cluster.api", PASS, "")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "report"


def known(folder):
    return fleet.read(ReportFolder(folder))


@pytest.fixture
def audit_in_cluster(tmp_path, folder, monkeypatch):
    def run(name, *checks, **variables):
        monkeypatch.setattr(report, "_list_nodes", lambda _host: None)
        monkeypatch.setattr(report, "_ask_cluster", lambda *_given: list(checks))
        audit(tmp_path, folder, name, **variables)
        return known(folder).cluster

    return run


@pytest.mark.parametrize("status", [PASS, UNKNOWN], ids=["on KAE hosts", "with no API server"])
def test_a_run_that_makes_none_of_the_clusters_checks_keeps_them(audit_in_cluster, status):
    audit_in_cluster("npu-1", API, Check("cluster.admission", FAIL, ""), Check("cluster.setup", FAIL, ""))
    assert audit_in_cluster("other", but(API, status=status)) == {"cluster.api": status, "cluster.admission": FAIL}


def test_the_clusters_checks_end_with_a_run_that_makes_them_or_with_the_last_node_that_had_them(audit_in_cluster):
    audit_in_cluster("npu-1", API, Check("cluster.runtime_class", FAIL, ""))
    assert FAIL not in audit_in_cluster("npu-2", API, Check("cluster.admission", PASS, "")).values()
    assert audit_in_cluster("other", API, ascend_forget_nodes="npu-1,npu-2") == {"cluster.api": PASS}


@pytest.mark.parametrize(("groups", "is_kept"), [(BOTH_GROUPS, True), (("ascend_nodes",), False)])
def test_the_npu_roles_keep_the_checks_of_a_host_that_is_still_a_kae_node(tmp_path, folder, groups, is_kept):
    host = checked(tmp_path, folder, groups=BOTH_GROUPS)
    host.node[kae_operations.inspect] = KAE
    check(host, ["kae"], after_changes=False)
    with outcome.edited(host, host.name) as found:
        found.parts["kae"].checks = [Check("kae.vfs", FAIL, "")]
    report.write(host, kubeconfig_optional=True)
    audit(tmp_path, folder, groups=groups)
    node = known(folder).nodes["npu-1"]
    assert (node.checks.get("kae.vfs") == FAIL, node.status == FAIL) == (is_kept, is_kept)


def test_a_run_that_is_refused_has_not_seen_the_node(tmp_path, folder):
    audit(tmp_path, folder, statuses={"driver.next_boot": FAIL})
    host = new_run(tmp_path, folder)
    with pytest.raises(AscendError), outcome.recording(host, outcome.PLAN_REFUSED):
        raise AscendError("A variable is misspelled.")
    report.write(host, kubeconfig_optional=True)
    assert 'ascend_node_reboot_ready{node="npu-1"} 0' in (folder / "metrics.prom").read_text()


def on_page(folder):
    """Each node's status."""
    page = (folder / "report.html").read_text()
    return dict(re.findall(r'(?s)class="node" id="(.*?)".*?class="tag (\w+)"', page))


def test_the_page_shows_the_fleet_and_report_json_the_run(tmp_path, folder, audit_in_cluster):
    audit_in_cluster("npu-1", API)
    audit_in_cluster("npu-1", API, Check("cluster.guard", FAIL, "No guard."), statuses={"driver.loaded": FAIL})
    audit_in_cluster("npu-2", API)
    assert on_page(folder) == {"npu-1": "fail", "npu-2": "pass"}
    page = (folder / "report.html").read_text()
    assert [text for text in ("It is fail.", "No guard.", "SN-npu-1", "driver.loaded fails") if text not in page] == []
    assert list(json.loads((folder / "report.json").read_text())["nodes"]) == ["npu-2"]
    forget_removed(new_run(tmp_path, folder))
    assert on_page(folder) == {"npu-2": "pass"}
    assert "driver.loaded fails" not in (folder / "report.html").read_text()


@pytest.mark.parametrize(("hours", "status"), [(49, "pass"), (51, "unknown")])
def test_the_page_does_not_pass_a_stale_node(folder, audit_in_cluster, monkeypatch, hours, status):
    audit_in_cluster("npu-1", API)
    later = time.time() + hours * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    audit_in_cluster("npu-2", API)
    assert on_page(folder) == {"npu-1": status, "npu-2": "pass"}


def test_a_run_on_one_node_keeps_all_of_the_last_releases_folder(folder, audit_in_cluster):
    shutil.copytree(CHECKOUT / "tests/released/0.2.0/reports", folder)
    before = {path: path.read_text().splitlines() for path in (folder / "metrics.prom", folder / "chips.csv")}
    files, nodes = set(folder.rglob("*")), known(folder).nodes
    audit_in_cluster("npu-9", API)
    assert files < set(folder.rglob("*"))
    assert on_page(folder) == {name: node.status for name, node in nodes.items()} | {"npu-9": "pass"}
    for path, lines in before.items():
        lost = set(lines) - set(path.read_text().splitlines())
        assert [line for line in lost if not line.startswith(("#", "ascend_audit_timestamp"))] == []


def audit_of_two(scratch, folder, names, network_checks=()):
    """A run on these nodes, of an inventory that has npu-1 and npu-2."""
    host = checked(scratch, folder, names[0])
    host.hosts, host.others = list(names), {"npu-1": {}, "npu-2": {}}
    for name in names:
        with outcome.edited(host, name) as found:
            found.parts["driver"] = outcome.Part(checks=[Check("driver.loaded", PASS, ""), *network_checks])
    report.write(host, kubeconfig_optional=True)
    return known(folder)


@pytest.mark.parametrize("check_id", ["network.pool", "network.addresses"])
def test_only_a_run_on_all_nodes_clears_what_comparing_them_has_found(tmp_path, folder, check_id):
    audit_of_two(tmp_path, folder, ["npu-1", "npu-2"], [Check(check_id, FAIL, "")])
    alike = [Check("network.pool", PASS, "")]
    assert audit_of_two(tmp_path, folder, ["npu-1"], alike).nodes["npu-1"].checks[check_id] == FAIL
    assert FAIL not in audit_of_two(tmp_path, folder, ["npu-1", "npu-2"], alike).nodes["npu-1"].checks.values()


def test_a_run_on_one_node_does_not_clear_another_nodes_exporter(tmp_path, folder, monkeypatch):
    def exporter_after(names, status):
        monkeypatch.setattr(report, "_list_nodes", lambda _host: None)
        monkeypatch.setattr(report, "_ask_cluster", lambda *_given: [API, Check("cluster.exporter", status, "")])
        return audit_of_two(tmp_path, folder, names).cluster["cluster.exporter"]

    assert exporter_after(["npu-2"], FAIL) == FAIL
    assert exporter_after(["npu-1"], PASS) == FAIL
    assert exporter_after(["npu-1", "npu-2"], PASS) == PASS


def test_an_inventory_that_has_lost_a_node_does_not_cover_the_whole_fleet(tmp_path, folder):
    audit(tmp_path, folder, "npu-3")
    audit_of_two(tmp_path, folder, ["npu-1", "npu-2"], [Check("network.pool", FAIL, "")])
    assert audit_of_two(tmp_path, folder, ["npu-1", "npu-2"]).nodes["npu-1"].checks["network.pool"] == FAIL
    forget_removed(new_run(tmp_path, folder, "npu-3"))
    assert "network.pool" not in audit_of_two(tmp_path, folder, ["npu-1", "npu-2"]).nodes["npu-1"].checks
