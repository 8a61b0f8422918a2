"""A 910B and an A3 under a simulated Volcano and ClusterD, with the real API server and kubelets."""

import contextlib
import json
import threading

import pytest
from lab import images
from lab.host import LabError, wait_for
from lab.spec import NodeSpec
from lab.vendor import volcano
from support.cluster_story import least_kubeconfig
from support.documented_roles import roles
from support.workloads import KEY_910, controller, pod

OURS = {"npu_driver_mode": "os_managed", "npu_driver_version": "24.1.0"}
FLEET = (NodeSpec("b", variables=OURS), NodeSpec("a3", "a3", preinstalled="25.2.0"))
FOR_VOLCANO = {"npu_cluster_device_plugin_volcano": True}
DRIVER = [{"name": "driver", "hostPath": {"path": "/usr/local/Ascend/driver"}}]


def apply(lab, *objects):
    lab.cluster.kubectl(
        "apply", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    )


@pytest.fixture(scope="module")
def scheduler(lab, workloads):
    """The Pods only stand where the vendor's would run."""
    apply(lab, *volcano.installation())
    for namespace, name in (("volcano-system", "volcano-scheduler"), ("mindx-dl", "clusterd")):
        wait_for(
            "its account", lambda namespace=namespace: lab.cluster.get("serviceaccount", "default", "-n", namespace)
        )
        workloads.create(pod(name, node="a3", namespace=namespace, tolerations=[{"operator": "Exists"}]))
    lab.cluster.kubectl("label", "node", "b", "accelerator-type=module-910b-8")
    running, stop = volcano.Scheduler(lab.cluster.kubectl), threading.Event()

    def work():
        while not stop.wait(1):
            # A Pod may go between two commands.
            with contextlib.suppress(LabError):
                running.look()

    thread = threading.Thread(target=work)
    thread.start()
    yield
    stop.set()
    thread.join()


@pytest.fixture(scope="module")
def rights(lab, workloads, scheduler):
    path = least_kubeconfig(lab, workloads)
    apply(lab, *roles("npuops-volcano"))
    for kind, where in (("clusterrole", ()), ("role", ("-n", "mindx-dl"))):
        binding = (f"{kind}binding", "volcano", *where, f"--{kind}=npuops-volcano", "--serviceaccount=default:bastion")
        lab.cluster.kubectl("create", *binding)
    return {"ascend_kubeconfig": path, **FOR_VOLCANO}


@pytest.fixture(scope="module")
def set_up(bastion, rights):
    return bastion.must_play("site", **rights)


def test_the_probe_proves_the_handshake_on_a_910b_and_an_a3(set_up):
    said = [set_up.said(name, "probe.pod") for name in ("b", "a3")]
    assert [text.startswith("pass") and "Volcano had chosen" in text for text in said] == [True, True]
    assert ("saw /dev/davinci7," in said[0], "saw /dev/davinci14 and 1 more" in said[1]) == (True, True)
    assert set_up.check("cluster", "cluster.volcano")["status"] == "pass"


def test_a_chip_that_clusterd_withholds_is_named_everywhere(lab, bastion, work, rights, set_up):
    apply(lab, volcano.separated("b", "Ascend910-7"), volcano.node_fault("a3", "SubHealthy", "SubHealthFault"))
    policy = {"huawei.com/schedule_policy": "chip8-node8"}
    work.create(pod("all", {KEY_910: 8}, node="b", annotations=policy, schedulerName="volcano"))
    wait_for("its PodGroup", lambda: "Unschedulable" in json.dumps(work.get("all")["status"]))
    run = bastion.play("verify", npu_verify_probe_again=True, **rights)
    assert [run.check(name, "node.scheduler")["status"] for name in ("b", "a3")] == ["fail", "warn"]
    assert "saw /dev/davinci6," in run.said("b", "probe.pod")
    holds = bastion.play("find_pods", ascend_device="unhealthy", **rights).new_data("find_pods")["scheduler_holds"]
    assert sorted((hold["node"], hold["source"], hold["physical_id"]) for hold in holds) == [
        ("a3", "NodeD", None),
        ("b", "ClusterD", 7),
    ]
    explained = bastion.play("explain", ascend_pod="default/all", **rights).new_data("explain")
    assert [finding["id"] for finding in explained["findings"]] == ["scheduler_hold", "pod_group"]
    repaired = bastion.play("repair", ascend_node="b", ascend_allow_reset=True, **rights)
    assert (repaired.new_data("repair")["state"], "clusterd-manual-info-cm" in repaired.text) == ("not mended", True)


def test_an_upgrade_pauses_noded_and_is_not_undone_for_what_clusterd_withholds(lab, bastion, workloads, rights, set_up):
    noded = pod("noded", node="b", namespace="mindx-dl", volumes=DRIVER)
    noded["spec"]["containers"][0] |= {"securityContext": {"privileged": True}, "image": images.BUSYBOX}
    noded["spec"]["containers"][0]["command"] = ["sh", "-c", "exec sleep 999999 </dev/davinci_manager"]
    workloads.create(controller("DaemonSet", noded))
    (before,) = workloads.running_of("noded")
    run = bastion.must_play("upgrade", "--limit=b", npu_driver_version="25.2.0", **rights)
    assert run.new_data("upgrade")["nodes"]["b"]["state"] == "upgraded"
    assert workloads.running_of("noded")[0]["metadata"]["uid"] != before["metadata"]["uid"]
