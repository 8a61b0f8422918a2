"""What explain says of a Pod that has no node."""

import json

from support.kube_objects import NPU, node, pod

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def pending(name="train", chips=8, **more):
    return pod(name, chips, nodeName="", status={"phase": "Pending"}, **more)


def plugin_lists(name, **lists):
    listed = {f"{NPU}-{kind}".removesuffix("-free"): names for kind, names in lists.items()}
    return {
        "metadata": {"name": f"mindx-dl-deviceinfo-{name}", "namespace": "kube-system"},
        "data": {"DeviceInfoCfg": json.dumps({"DeviceInfo": {"DeviceList": listed}})},
    }


def test_a_node_that_was_drained_for_a_failed_card_is_named_with_its_chip(api, explain):
    api.put("pods", pod("replica", chips=8))
    api.put("nodes", node("npu-2", {NPU: 8}, taints=[CORDON], withheld=1))
    api.put("configmaps", plugin_lists("npu-2", Unhealthy="Ascend910-5"))
    api.put("pods", pending())
    found = explain("train")
    assert list(found) == ["withheld", "cordon", "no_free_chips"]
    assert "Ascend910-5" in found["withheld"]["cause"]
    assert found["cordon"]["cause"].startswith("npu-2 ")
