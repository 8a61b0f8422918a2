"""An upgrade on a cluster whose queue is never empty, and in which one node waits for a part."""

import re

import pytest
from lab.spec import NodeSpec
from support import runbooks
from support.cluster_story import least_kubeconfig
from support.workloads import KEY_910, controller, pod

OLD, NEW = "24.1.0", "25.2.0"
MANAGED = {"npu_driver_mode": "os_managed"}
FLEET = tuple(NodeSpec(name, variables=MANAGED) for name in ("one", "two", "broken"))
CLOSED, DRIVER = "npuops.ascend/closed", "npuops.ascend/driver-version"


@pytest.fixture(scope="module")
def rights(lab, workloads, bastion):
    bastion.must_play("site", npu_driver_version=OLD)
    return {"ascend_kubeconfig": least_kubeconfig(lab, workloads)}


def on_two_nodes(name):
    return controller("Job", pod(name, {KEY_910: 8}, restartPolicy="Never"), parallelism=2)


def standing(lab):
    """By node: whether it is cordoned, why it is closed, and its driver's label."""
    found = {node["metadata"]["name"]: node for node in lab.cluster.get("nodes")["items"]}
    return {
        name: (node["spec"].get("unschedulable", False), *map(node["metadata"]["labels"].get, (CLOSED, DRIVER)))
        for name, node in found.items()
    }


def states(run):
    return {name: entry["state"] for name, entry in run.data("upgrade")["nodes"].items()}


def runbook_variables():
    section = runbooks.section("An upgrade on a full cluster")
    return dict(re.findall(r"-e (\w+)=(\w+)", section.partition("\nkubectl")[0]))


def test_a_jobs_nodes_are_upgraded_in_its_one_gap_and_a_quarantined_node_holds_nothing_back(
    lab, bastion, workloads, rights
):
    bastion.must_play("quarantine", "-e", "ascend_reason='waits for a fan'", ascend_node="broken", **rights)
    workloads.create(on_two_nodes("first"))
    pods = [entry["metadata"]["name"] for entry in workloads.running_of("first", 2)]
    lives = list(map(workloads.life, pods))
    workloads.create(on_two_nodes("queued"))
    wanted = {"npu_driver_version": NEW, **rights}
    rollout = wanted | runbook_variables()

    reserving = bastion.must_play("upgrade", **rollout)
    assert states(reserving) == {"one": "reserved", "two": "reserved", "broken": "quarantined"}
    assert standing(lab) == dict.fromkeys(("one", "two"), (True, "reserved", OLD)) | {
        "broken": (True, "quarantined", OLD)
    }
    audit = bastion.play("verify", **wanted)
    assert [audit.check(name, "driver.version")["status"] for name in ("one", "two", "broken")] == [
        "warn",
        "warn",
        "fail",
    ]
    assert audit.data("report")["service"]["broken"]["closed"]["reason"] == "waits for a fan"
    assert list(map(workloads.life, pods)) == lives

    lab.cluster.kubectl("delete", "job", "first", "--cascade=foreground")
    assert {entry["status"]["phase"] for entry in workloads.all("-l", "app=queued")} == {"Pending"}
    assert states(bastion.must_play("upgrade", **rollout)) == {
        "one": "upgraded",
        "two": "upgraded",
        "broken": "quarantined",
    }
    assert [standing(lab)[name] for name in ("one", "two")] == [(False, None, NEW)] * 2
    assert {entry["spec"]["nodeName"] for entry in workloads.running_of("queued", 2)} == {"one", "two"}

    opening = {"ascend_node": "broken", "ascend_quarantine_open": True, **wanted}
    refused = bastion.play("quarantine", **opening)
    assert (refused.status, standing(lab)["broken"]) == (2, (True, "quarantined", OLD))
    bastion.must_play("upgrade", "--limit", "broken", ascend_upgrade_quarantined=True, **wanted)
    bastion.must_play("quarantine", **opening)
    assert standing(lab)["broken"] == (False, None, NEW)
