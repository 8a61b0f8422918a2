"""npu-exporter under a network that enforces its policy, and in an older version. test_upgrade.py has the usual case."""

import pytest
from lab import images, network
from lab.host import wait_for
from lab.spec import NodeSpec
from support.cluster_story import least_kubeconfig
from support.exporters import scrape
from support.workloads import KEY_910, pod

pytestmark = pytest.mark.extended
FLEET = (NodeSpec("npu", containerd="2", variables={"npu_driver_mode": "os_managed", "npu_driver_version": "24.1.0"}),)
GATED = {"npu_cluster_exporter_image": images.EXPORTER}
# The lab's network enforces no NetworkPolicy.
WANTED = GATED | {"npu_cluster_exporter_allow_open": True}


@pytest.fixture(scope="module")
def converged(lab, bastion, workloads):
    return bastion.must_play("site", **WANTED, ascend_kubeconfig=least_kubeconfig(lab, workloads))


def exporters(lab):
    return lab.cluster.get("pods", "-n", "kube-system", "-l", "npuops.ascend/exporter")["items"]


def test_it_listens_only_while_its_pod_is_kept_from_connecting_out(lab, bastion, nodes):
    assert (
        bastion.play("site", **GATED).said("cluster", "cluster.exporter").startswith("fail: npu-exporter stays closed")
    )
    # What a network plugin that enforces the policy would do to the Pod's own connections.
    rule = f"from {exporters(lab)[0]['status']['podIP']} to {network.API_SERVICE_ADDRESS} blackhole"

    def is_listening():
        return exporters(lab)[0]["status"]["containerStatuses"][0]["ready"]

    nodes["npu"].ssh(f"ip rule add {rule}")
    wait_for("the exporter to listen", is_listening)
    assert bastion.must_play("verify", **GATED).said("cluster", "cluster.exporter").startswith("pass")
    nodes["npu"].ssh(f"ip rule del {rule}")
    wait_for("the exporter to stop", lambda: not is_listening(), 120)


def test_an_old_exporter_names_no_pod_on_containerd_2_and_does_not_pass(lab, bastion, work, converged):
    work.run(pod("train", {KEY_910: 2}))
    run = bastion.must_play("site", **WANTED | {"npu_cluster_exporter_image": images.OLD_EXPORTER})
    assert run.said("cluster", "cluster.exporter").startswith("warn")
    assert wait_for("the old exporter", lambda: scrape(lab, bastion)) == ("npu", {})


def test_remove_takes_it_off(lab, bastion, nodes, converged):
    assert (
        bastion.must_play("site", **WANTED, npu_driver_version="")
        .said("cluster", "cluster.exporter")
        .startswith("pass")
    )
    bastion.must_play("remove", "--limit", "npu")
    assert nodes["npu"].ssh("pgrep -f 'bin/[n]pu-exporter'; ls -d /var/log/mindx-dl 2>/dev/null; true") == ""
