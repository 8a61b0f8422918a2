"""KAE on a node with no NPU: site, a reboot, the device plugin under a real kubelet, the two modules, and remove."""

import pytest
from lab import images
from lab.host import wait_for
from lab.spec import NodeSpec
from support.workloads import pod

PF, VF, OTHER_PF = "0000:79:00.0", "0000:79:00.1", "0000:b9:00.0"
DEBUG = "/sys/kernel/debug/hisi_hpre"
ENGINE = {"name": "hisi_hpre", "parameters": {"uacce_mode": 1}, "vfs": 2, "pf_qos": 900}
WANTED = {"kae_engines": [ENGINE], "kae_device_plugin_image": images.KAE_PLUGIN, "kae_device_plugin_qos": True}
FLEET = (NodeSpec("kae", "none", kae=True, variables=WANTED),)


def value(node, address):
    return int(node.read(f"{DEBUG}/{address}/alg_qos"))


@pytest.fixture(scope="module")
def node(bastion, nodes):
    assert bastion.must_play("site").statuses == {"kae": "pass"}
    return nodes["kae"]


def test_the_modules_set_and_list_a_value(bastion, node):
    planned = bastion.module("kae", "kae_qos", "--check", "--diff", device=OTHER_PF, qos=500)
    assert (f"-{OTHER_PF} 900 +{OTHER_PF} 500" in planned["output"], value(node, OTHER_PF)) == (True, 900)
    result = bastion.module("kae", "kae_qos", devices=[{"device": "B9:00.0"}], qos="500")
    listed = {engine["address"]: engine for engine in bastion.module("kae", "kae_info")["engines"]}
    node.ssh(f"echo {OTHER_PF} 900 >{DEBUG}/{OTHER_PF}/alg_qos")
    assert (result["changed"], result["verified"]) == (True, True)
    assert (listed[OTHER_PF]["qos"], [vf["qos"] for vf in listed[OTHER_PF]["vfs"]]) == (500, [1000, 1000])


def test_the_vendors_example_pod_gets_its_500_and_keeps_its_vf(bastion, node, work):
    example = pod(
        "kae-test-qos",
        {"kae.kunpeng.com/hisi_hpre": "1"},
        annotations={"qos.kae.kunpeng.com/hisi_hpre": "500"},
        volumes=[{"name": "local-lib", "hostPath": {"path": "/usr/local"}}],
    )
    example["spec"]["containers"][0]["volumeMounts"] = [{"name": "local-lib", "mountPath": "/usr/local"}]
    work.run(example)
    # A shell would drop the variable, whose name has a hyphen.
    environment = work.cluster.kubectl("exec", "kae-test-qos", "--", "env").splitlines()
    (address,) = [line.partition("=")[2] for line in environment if line.startswith("HISI_HPRE-")]
    wait_for("the plugin", lambda: value(node, address) == 500)

    again = bastion.must_play("site")
    assert (again.changed, again.check("kae", "kae.pods")["status"]) == ({"kae": 0}, "pass")
    assert "default/kae-test-qos" in bastion.must_play("find_pods", ascend_node="kae", ascend_device=address[5:]).text
    refused = bastion.play("site", kae_engines=[ENGINE | {"vfs": 1}])
    assert "default/kae-test-qos" in refused.said("kae", "node.preflight")
    assert value(node, address) == 500


def test_a_reboot_restores_the_set_up_before_the_kubelet_starts(node):
    node.reboot()
    assert (value(node, PF), value(node, VF)) == (900, 1000)
    times = node.ssh("systemctl show npuops-kae kubelet --value --property=ActiveEnterTimestampMonotonic").split()
    assert 0 < int(times[0]) < int(times[1])


def test_remove_takes_the_unit_and_the_label_off(lab, bastion, node):
    assert "npuops.ascend/kae" in lab.cluster.get("node", "kae")["metadata"]["labels"]
    bastion.must_play("remove", "--limit", "kae")
    assert "npuops.ascend/kae" not in lab.cluster.get("node", "kae")["metadata"]["labels"]
    assert node.ssh("ls -d /etc/systemd/system/npuops-kae.service /var/lib/npuops 2>/dev/null; true") == ""
