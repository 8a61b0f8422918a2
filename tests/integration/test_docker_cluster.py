"""The main job on Kubernetes 1.23 over Docker, where the runtime must be the default."""

import pytest
from lab import images
from lab.spec import NodeSpec
from support.exporters import scrape
from support.workloads import KEY_910, pod

pytestmark = pytest.mark.compat
KUBERNETES = "1.23"
MANAGED = {"npu_driver_mode": "os_managed", "npu_driver_version": "24.1.0"}
FLEET = (NodeSpec("npu", docker="26", variables=MANAGED),)
DEFAULT = {
    "npu_runtime_default": True,
    "npu_cluster_webhook_image": images.PYTHON,
    "npu_cluster_exporter_image": images.EXPORTER,
    "npu_cluster_exporter_allow_open": True,
}


def test_without_the_opt_in_nothing_is_changed(bastion, nodes):
    run = bastion.play("site")
    assert "Set npu_runtime_default: true" in run.said("npu", "node.preflight")
    assert nodes["npu"].ssh("ls -d /etc/docker/daemon.json /usr/local/Ascend 2>/dev/null; true") == ""


@pytest.fixture(scope="module")
def converged(bastion):
    return bastion.must_play("site", **DEFAULT)


def test_a_pod_gets_no_class_and_sees_its_chip(lab, bastion, converged, work):
    assert converged.said("npu", "probe.pod").startswith("pass: A Pod saw")
    assert converged.said("cluster", "cluster.exporter").startswith("pass")
    (running,) = work.run(pod("train", {KEY_910: 1}))
    assert "runtimeClassName" not in running["spec"]
    assert list(scrape(lab, bastion)[1]) == ["default/train"]
    assert work.execute("train", "ls /usr/local/bin/npu-smi").strip()
    assert bastion.must_play("site", **DEFAULT).changed == {"npu": 0}
    assert [entry["name"] for entry in bastion.must_play("find_pods", ascend_node="npu").data("find_pods")["pods"]] == [
        "train"
    ]
    assert bastion.must_play("explain", ascend_pod="default/train").data("explain")["findings"] == []


def test_an_upgrade_evicts_pods_and_never_a_plain_container(bastion, nodes, converged, work):
    work.run(pod("train", {KEY_910: 1}))
    nodes["npu"].ssh(f"docker run -d --name by-hand --device /dev/davinci7 {images.BUSYBOX}")
    wanted = DEFAULT | {"npu_driver_version": "25.2.0", "ascend_upgrade_evict": True, "ascend_allow_data_loss": True}
    assert "the container by-hand" in bastion.play("upgrade", **wanted).data("upgrade")["nodes"]["npu"]["detail"]
    assert work.get("train")["status"]["phase"] == "Running"
    nodes["npu"].ssh("docker rm -f by-hand")
    assert bastion.must_play("upgrade", **wanted).data("upgrade")["nodes"]["npu"]["state"] == "upgraded"


def test_a_node_with_no_engine_of_ours_gets_its_driver_and_no_label(lab, bastion, converged):
    (node,) = lab.add(NodeSpec("other", variables=MANAGED | {"npu_runtime_engine": "none"}))
    run = bastion.must_play("site", "--limit", "other", **DEFAULT)
    assert "since npu_runtime_engine is none" in run.said("other", "runtime.engine")
    assert (
        bastion.must_play("upgrade", "--limit", "other", npu_driver_version="25.2.0").data("upgrade")["nodes"]["other"][
            "state"
        ]
        == "upgraded"
    )
    assert "npuops.ascend/runtime" not in lab.cluster.get("node", "other")["metadata"]["labels"]
    lab.remove(node)


def test_a_mixed_cluster_must_do_without_admission(lab, bastion, converged):
    (node,) = lab.add(NodeSpec("beside", preinstalled="25.2.0"))
    refused = bastion.play("site", "--limit", "beside", **DEFAULT)
    assert "Set npu_cluster_admission: none" in refused.said("beside", "node.preflight")
    assert node.ssh("grep -c ascend /etc/containerd/config.toml; true").strip() == "0"
    run = bastion.must_play("site", "--limit", "beside", **DEFAULT, npu_cluster_admission="none")
    assert run.said("beside", "probe.pod").startswith("pass: A Pod saw")
