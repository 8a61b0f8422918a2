"""The oldest Kubernetes that we serve, with a kubelet whose root has been moved."""

import pytest
from lab import images
from lab.spec import NodeSpec
from support.workloads import KEY_910, controller, pod

pytestmark = pytest.mark.compat
KUBERNETES = "1.20"
ROOT, USUAL = "/data/kubelet", "/var/lib/kubelet/pod-resources"
VARIABLES = {
    "npu_driver_mode": "os_managed",
    "npu_driver_version": "24.1.0",
    "npu_cluster_webhook_image": images.PYTHON,
}
FLEET = (NodeSpec("npu", containerd="1.6", kubelet_root=ROOT, kae=True, variables=VARIABLES),)
KAE = {
    "kae_device_plugin_image": images.KAE_PLUGIN,
    "kae_device_plugin_qos": True,
    "kae_engines": [{"name": "hisi_zip", "vfs": 1, "parameters": {"uacce_mode": 1}}],
}


@pytest.fixture(scope="module")
def converged(bastion):
    return bastion.must_play("site", **KAE)


def test_the_main_job(bastion, nodes, converged):
    assert converged.said("npu", "probe.pod").startswith("pass: A Pod saw")
    assert "admission works (webhook)" in converged.said("cluster", "cluster.admission")
    assert nodes["npu"].ssh(f"readlink {USUAL}").strip() == f"{ROOT}/pod-resources"
    assert bastion.must_play("site", **KAE).changed == {"npu": 0}


def test_an_upgrade_with_eviction(bastion, converged, work):
    work.create(controller("Deployment", pod("serve", {KEY_910: 1})))
    (before,) = work.running_of("serve")
    run = bastion.must_play("upgrade", **KAE, npu_driver_version="25.2.0", ascend_upgrade_evict=True)
    assert run.data("upgrade")["nodes"]["npu"]["state"] == "upgraded"
    assert work.running_of("serve")[0]["metadata"]["uid"] != before["metadata"]["uid"]


def test_remove_takes_the_link_off(bastion, nodes, converged):
    bastion.must_play("remove", "--limit", "npu")
    assert nodes["npu"].ssh(f"ls -d {USUAL} /var/lib/npuops 2>/dev/null; true") == ""
