"""Two new training nodes, from bare to accepted or rejected, with jobs that wait for them."""

import json

import pytest
from lab import images
from lab.demo_fleets import TRAINING_FLEET
from lab.host import wait_for
from support.cluster_story import least_kubeconfig
from support.workloads import KEY_910, controller, pod

FLEET = TRAINING_FLEET[:2]
EXPORTER = {"npu_cluster_exporter_image": images.EXPORTER, "npu_cluster_exporter_allow_open": True}
COUNT_CHIPS = {
    "name": "own",
    "image": images.BUSYBOX,
    "command": """echo "chips: $(ls /dev | grep -c 'davinci[0-9]')" """,
    "chips": 2,
    "figure": r"chips: (\d+)",
}
FAULTS = ("slow-chip 6 90", "ecc-pages 1 64", "pcie-width 4 8", "hccs-lanes 3 2")


@pytest.fixture(scope="module")
def rights(lab, workloads):
    return {"ascend_kubeconfig": least_kubeconfig(lab, workloads)}


@pytest.fixture(scope="module")
def set_up(bastion, workloads, rights):
    """A job is queued, and a DaemonSet wants a chip of every node."""
    workloads.create(pod("train", {KEY_910: 4}), controller("DaemonSet", pod("serve", {KEY_910: 1})))
    return bastion.must_play(
        "site", **rights, **EXPORTER, npu_cluster_admission="webhook", npu_cluster_webhook_image=images.PYTHON
    )


@pytest.fixture(scope="module")
def tested(bastion, nodes, rights, set_up):
    nodes["npu-2"].ssh("; ".join(f"lab-hardware fault {fault}" for fault in FAULTS))
    return bastion.play("accept", "--forks=1", **rights, ascend_accept_tests=[COUNT_CHIPS])


def placed(workloads):
    pods = workloads.all("--field-selector=metadata.namespace=default")
    return sorted(
        (entry["metadata"]["name"][:5], entry["spec"]["nodeName"]) for entry in pods if "nodeName" in entry["spec"]
    )


def test_site_passes_and_no_job_starts_on_a_node_that_waits_for_accept(workloads, set_up):
    assert {name: record["closed"]["state"] for name, record in set_up.report["service"].items()} == {
        "npu-1": "new",
        "npu-2": "new",
    }
    assert [set_up.check("npu-1", check)["status"] for check in ("probe.pod", "cann.version")] == ["pass", "pass"]
    assert (set_up.check("cluster", "cluster.admission")["status"], placed(workloads)) == ("pass", [])


def test_each_faulty_chip_is_named_and_no_sound_one(tested):
    answer = tested.new_data("accept")
    assert (tested.status, {name: node["state"] for name, node in answer["nodes"].items()}) == (
        2,
        {"npu-1": "accepted", "npu-2": "rejected"},
    )
    named = {(entry["node"], entry["physical_id"], entry["test"]) for entry in answer["findings"]}
    assert named >= {("npu-2", 6, "compute"), ("npu-2", 1, "ecc"), ("npu-2", 4, "pcie"), ("npu-2", 3, "hccs")}
    assert ({entry[:2] for entry in named}, answer["unknown"]) == ({("npu-2", chip) for chip in (1, 3, 4, 6)}, [])
    assert "102350100006" in tested.text


def test_all_tests_gave_figures_that_the_exporter_did_not_lower(tested):
    figures = {
        (entry["test"], entry["physical_id"]): entry["value"]
        for entry in tested.new_data("accept")["nodes"]["npu-1"]["figures"]
    }
    assert (len(figures), figures["own", None], figures["compute", 0]) == (6 * 8 + 1, 2, pytest.approx(313.7, rel=0.02))


def test_the_queued_work_starts_on_the_accepted_node_alone(lab, workloads, tested):
    workloads.running("train")
    workloads.running_of("serve")
    assert placed(workloads) == [("serve", "npu-1"), ("train", "npu-1")]
    assert lab.cluster.get("node", "npu-2")["metadata"]["labels"]["npuops.ascend/closed"] == "quarantined"
    assert [entry["status"]["phase"] for entry in workloads.all("-l", "npuops.ascend/exporter")] == ["Running"] * 2


def test_a_killed_burn_in_is_finished_by_the_next_run_which_defers_the_busy_node(
    lab, bastion, nodes, workloads, tested
):
    node, life = nodes["npu-2"], workloads.life("train")
    node.ssh("lab-hardware heal; lab-hardware fault dmi real-time")
    short = ["memory_bandwidth", "host_to_chip", "chip_to_host", "chip_to_chip", "reference", "pings", "port_bandwidth"]
    wanted = {"ascend_accept_level": "burn-in", "ascend_accept_burn_in_minutes": 1, "ascend_accept_skip": short}
    killed = bastion.start("accept", **wanted)
    wait_for("the load", lambda: node.ssh("grep tdp /etc/lab/dmi-calls"))
    killed.kill()
    assert (
        json.loads(lab.cluster.get("node", "npu-2")["metadata"]["annotations"]["npuops.ascend/upgrade"])["purpose"]
        == "accept"
    )
    answer = bastion.play("accept", **wanted).new_data("accept")
    assert {name: entry["state"] for name, entry in answer["nodes"].items()} == {
        "npu-1": "deferred",
        "npu-2": "accepted",
    }
    assert (node.read("/etc/lab/dmi-calls").count("tdp"), "aicore" in node.read("/etc/lab/dmi-calls")) == (1, False)
    assert (len(workloads.running_of("serve", 2)), workloads.life("train")) == (2, life)
