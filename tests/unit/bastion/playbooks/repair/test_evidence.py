"""The archive has what the node and the API server can give, names what they cannot, and holds no Pod's secrets."""

import json
import os
import tarfile
import tempfile

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, NodeUnreachable
from ansible_collections.npuops.ascend.plugins.module_utils._node import evidence as node_evidence
from ansible_collections.npuops.ascend.plugins.module_utils._node.device_facts import device_facts
from ansible_collections.npuops.ascend.plugins.module_utils._node.evidence import VendorArchive
from ansible_collections.npuops.ascend.plugins.module_utils._node.gathering import Gathered
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import evidence, target_node
from support.inspections import IDENTITY, but
from support.kube_objects import event, node, pod
from support.memory_cluster import MemoryCluster
from support.sick_chips import facts, plugin_data

CODE, SECRET = "8C084E00", "hunter2"
HEALTH = "npu-smi/health.txt"
ANSWERS = {
    device_facts: facts({1: f"Alarm {CODE}"}),
    node_evidence.gather: Gathered({HEALTH: CODE}),
    node_evidence.vendor_logs: VendorArchive("logs.tar.gz", b"logs"),
}


@pytest.fixture(autouse=True)
def api(monkeypatch):
    api = MemoryCluster(monkeypatch)
    monkeypatch.setattr(credentials, "find", lambda *_given: None)
    api.put("nodes", node(withheld=1, annotations={"token": SECRET}))
    job = pod(chips=1, annotations={"huawei.com/AscendReal": "Ascend910-1", "token": SECRET})
    job["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": SECRET}], "args": [SECRET]}
    for found in (job, pod("web"), pod("ascend-device-plugin-x1", owner="DaemonSet")):
        api.put("pods", found)
    api.put("events", event("ascend-device-plugin-x1", "Occur", CODE))
    metadata = {"name": "mindx-dl-deviceinfo-npu-1", "namespace": "kube-system"}
    api.put("configmaps", {"metadata": metadata, "data": plugin_data([1], levels={1: {CODE: "RestartNPU"}})})
    return api


@pytest.fixture
def gather(make_host):
    def run(answers=None, check_mode=False, **variables):
        host = make_host(ANSWERS | (answers or {}), **{"ascend_node": "npu-1"} | variables)
        host.check_mode = check_mode
        target_node.locate(host, "evidence")
        return evidence.gather(host)

    return run


def contents(taken):
    with tarfile.open(taken["path"]) as archive:
        return {member.name.partition("/")[2]: archive.extractfile(member).read().decode() for member in archive}


def parts(taken):
    return {name.partition("/")[0] for name in contents(taken) if "/" in name}


def test_each_source_tells_of_the_fault_and_only_the_owner_can_read_it(gather):
    taken = gather()
    kept = contents(taken)
    for name in (HEALTH, "chips.json", "summary.txt", "cluster/plugin-view.json", "cluster/plugin-events.json"):
        assert CODE in kept[name], name
    assert list(json.loads(kept["index.json"])["missing"]) == ["cluster/plugin-fault-table.json"]
    assert (parts(taken), os.stat(taken["path"]).st_mode & 0o777) == ({"cluster", "npu-smi"}, 0o600)


def test_of_the_pods_only_those_with_chips_are_named_and_no_secret_is_copied(gather):
    kept = contents(gather())
    assert {entry["pod"]: entry["annotations"] for entry in json.loads(kept["cluster/pods.json"])} == {
        "vision/train": {"huawei.com/AscendReal": "Ascend910-1"},
        "vision/ascend-device-plugin-x1": {},
    }
    assert [name for name, text in kept.items() if SECRET in text] == []


@pytest.mark.parametrize(
    "answers",
    [
        pytest.param({device_facts: NodeUnreachable("No route")}, id="no SSH"),
        pytest.param({node_evidence.gather: NodeUnreachable("No route")}, id="the link is lost meanwhile"),
        pytest.param(
            {device_facts: facts(identity=but(IDENTITY, boot_id="other", machine_id="other"))}, id="another machine"
        ),
    ],
)
def test_without_the_node_it_has_the_clusters_part(gather, answers):
    taken = gather(answers)
    assert (parts(taken), "node" in taken["missing"]) == ({"cluster"}, True)


def test_without_the_api_server_it_has_the_nodes_part(gather, api):
    api.refusals["get", "nodes"] = 403
    taken = gather()
    assert (parts(taken), list(taken["missing"])) == ({"npu-smi"}, ["cluster"])


def test_a_right_that_is_lacking_costs_only_that_file(gather, api):
    api.refusals["list", "events"] = 403
    taken = gather()
    assert ("cluster/plugin-events.json" in taken["missing"], "cluster/pods.json" in taken["files"]) == (True, True)


def test_a_host_with_no_cluster_asks_none_and_misses_nothing(gather, api):
    taken = gather(ascend_kubernetes=False)
    assert (parts(taken), taken["missing"], api.requests) == ({"npu-smi"}, {}, [])


@pytest.mark.parametrize("smi_hangs", [False, True])
def test_the_vendors_collector_runs_on_request_unless_it_would_hang(gather, smi_hangs):
    taken = gather({node_evidence.gather: Gathered(smi_hangs=smi_hangs)}, ascend_evidence_vendor_logs=True)
    assert ("vendor" in parts(taken)) != smi_hangs
    assert any("masks nothing" in line for line in taken["summary"]) != smi_hangs


def test_a_file_over_the_limit_is_named_and_left_out(gather):
    taken = gather({node_evidence.gather: Gathered({"big": "x" * (1 << 20), HEALTH: CODE})}, ascend_evidence_max_mb=1)
    assert ("big" in taken["missing"], "big" in contents(taken), HEALTH in contents(taken)) == (True, False, True)


def test_no_name_leads_out_of_the_archives_folder(gather):
    assert "files/_/_/x" in contents(gather({node_evidence.gather: Gathered({"files/../../x": ""})}))


def test_check_mode_writes_nothing(gather, tmp_path):
    assert (gather(check_mode=True)["path"], (tmp_path / "report").exists()) == (None, False)


def test_it_fails_if_the_archive_can_be_saved_nowhere(gather, tmp_path, monkeypatch):
    (tmp_path / "report").touch()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "report"))
    with pytest.raises(AscendError, match=str(tmp_path / "report")):
        gather()


def test_a_node_that_the_inventory_lacks_gives_the_clusters_part_and_gets_no_repair(gather, api, make_host):
    api.put("nodes", node("npu-2"))
    assert parts(gather(ascend_node="npu-2")) == {"cluster"}
    with pytest.raises(AscendError, match="npu-2"):
        target_node.locate(make_host(ascend_node="npu-2"), "repair")
