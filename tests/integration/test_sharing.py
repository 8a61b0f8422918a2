"""A node that is split and one that is shared, through a reboot, an upgrade, a repair and a new split."""

import pytest
from lab import slice_pods
from lab.demo_fleets import INFERENCE_FLEET
from lab.host import wait_for
from support.cluster_story import least_kubeconfig
from support.workloads import KEY_310P, pod

FLEET = INFERENCE_FLEET
THIRDS = [f"vdavinci{number}" for number in (132, 133, 134, 148, 149, 150)]
HALVES = {"npu_sharing_vnpus": [{"templates": ["vir04", "vir04_3c"], "chips": [2, 3]}]}
BY_HAND = "vdavinci167"


def slices(node):
    return node.ssh("ls /dev | grep vdavinci || true").split()


def switches(node):
    queries = (f"npu-smi info -t device-share -i {card} -c {chip}" for card in (2944, 32896) for chip in (0, 1))
    return node.ssh("; ".join(queries)).count("True")


def offers(lab, name):
    amounts = lab.cluster.get("node", name)["status"]["allocatable"]
    return {
        key.removeprefix(KEY_310P): int(count) for key, count in amounts.items() if "huawei" in key and count != "0"
    }


def plugin_on(workloads, name):
    (found,) = workloads.all("-l", "name=ascend-device-plugin-ds", f"--field-selector=spec.nodeName={name}")
    return found["metadata"]["uid"]


@pytest.fixture(scope="module")
def rights(lab, workloads):
    return {"ascend_kubeconfig": least_kubeconfig(lab, workloads)}


@pytest.fixture(scope="module")
def set_up(bastion, rights):
    return bastion.must_play("site", **rights)


def test_site_proves_a_slice_and_then_takes_one_module_a_node(lab, bastion, nodes, set_up):
    assert (slices(nodes["npu-1"]), offers(lab, "npu-1"), switches(nodes["npu-2"])) == (THIRDS, {"": 2, "-2c": 6}, 4)
    assert (set_up.check("npu-1", "probe.pod")["status"], f"{KEY_310P}-2c" in set_up.said("npu-1", "probe.pod")) == (
        "pass",
        True,
    )
    assert [len(chip.get("vnpus", [])) for chip in set_up.report["nodes"]["npu-1"]["chips"]] == [3, 3, 0, 0]
    again = bastion.must_play("site", "-vvv")
    assert [(again.changed[name], again.executions(node.address)) for name, node in nodes.items()] == [(0, 1)] * 2


def test_both_survive_a_reboot_that_is_not_ours(nodes, set_up):
    for node in nodes.values():
        node.reboot()
        node.wait_until_ready()
    assert (slices(nodes["npu-1"]), switches(nodes["npu-2"])) == (THIRDS, 4)


def test_both_survive_an_upgrade_and_so_does_a_slice_made_by_hand(lab, bastion, nodes, rights, set_up):
    wait_for("the plugins", lambda: (offers(lab, "npu-1"), offers(lab, "npu-2")) == ({"": 2, "-2c": 6}, {"": 4}))
    nodes["npu-2"].ssh("npu-smi set -t create-vnpu -i 32896 -c 0 -f vir04 -v 167")
    lab.cluster.kubectl("delete", "pod", "-n", "kube-system", "--field-selector=spec.nodeName=npu-2")
    wait_for("the slice's offer", lambda: offers(lab, "npu-2") == {"": 3, "-4c": 1})
    bastion.must_play("upgrade", npu_driver_version="25.2.0", ascend_upgrade_max_unavailable=2, **rights)
    assert (slices(nodes["npu-1"]), slices(nodes["npu-2"]), switches(nodes["npu-2"])) == (THIRDS, [BY_HAND], 4)
    assert (offers(lab, "npu-1"), offers(lab, "npu-2")) == ({"": 2, "-2c": 6}, {"": 3, "-4c": 1})


@pytest.mark.parametrize("name", ["npu-1", "npu-2"])
def test_both_survive_a_repair(bastion, nodes, rights, set_up, name):
    node = nodes[name]
    before = slices(node), switches(node)
    node.ssh("lab-hardware fault health 2 Alarm 40F84E00")
    run = bastion.must_play("repair", ascend_node=name, ascend_allow_reset=True, **rights)
    assert (run.new_data("repair")["state"], (slices(node), switches(node))) == ("mended", before)


def test_a_new_split_under_a_pod_is_deferred_and_then_made_by_maintain(lab, bastion, nodes, workloads, rights, set_up):
    wanted, other = HALVES | rights | {"npu_driver_version": "25.2.0"}, plugin_on(workloads, "npu-2")
    seen = slice_pods.start_two_on_one_chip(lab)
    assert (len(set(seen.values())), len({text.partition(",")[2] for text in seen.values()})) == (2, 1)
    found = bastion.must_play("find_pods", ascend_node="npu-1").new_data("find_pods")["pods"]
    assert [f"davinci{entry['vnpus'][0]}," in seen[entry["name"]] for entry in found] == [True, True]

    lives = list(map(workloads.life, seen))
    deferred = bastion.must_play("site", "--limit=npu-1", **wanted)
    assert (deferred.check("npu-1", "sharing.settings")["status"], slices(nodes["npu-1"])) == ("warn", THIRDS)
    assert list(map(workloads.life, seen)) == lives

    bastion.must_play("maintain", "--limit=npu-1", ascend_upgrade_evict=True, ascend_allow_data_loss=True, **wanted)
    assert (offers(lab, "npu-1"), plugin_on(workloads, "npu-2")) == ({"": 2, "-4c": 2, "-4c.3cpu": 2}, other)
    workloads.run(pod("half", {f"{KEY_310P}-4c.3cpu": 1}, runtimeClassName="ascend"))
    libraries = "LD_LIBRARY_PATH=$(echo /usr/local/Ascend/driver/lib64/* | tr ' ' :)"
    assert "310Pvir04_3c" in workloads.execute("half", f"{libraries} npu-smi info")
