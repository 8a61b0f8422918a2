"""A run on part of the fleet, or of a node's roles, updates that part and keeps the rest."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, UNKNOWN, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._kae import node as kae_node
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.report_folder import ReportFolder
from ansible_collections.npuops.ascend.plugins.plugin_utils._domains import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._provision.plan import check
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import fleet, report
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
    host.node[kae_node.inspect] = KAE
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
