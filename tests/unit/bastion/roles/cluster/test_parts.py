"""The plan lists the parts that differ, and a part's failure stops only what needs it."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import tasks
from support.kube_objects import NPU

IMAGE = "ascend-k8sdeviceplugin:v7.3.0"
WANTED = {
    "npu_cluster_device_plugin_image": IMAGE,
    "npu_cluster_quotas": [{"namespace": "vision", "requests": {NPU: 2}}],
}


def planned(host):
    return [part["name"] for part in tasks.plan(host, False)["parts"]]


def test_the_plan_lists_the_parts_that_differ_in_order_and_changes_nothing(fleet):
    before = fleet.api.snapshot()
    assert planned(fleet.first_host(**WANTED)) == ["labels", "runtime_class", "device_plugin", "admission", "quotas"]
    assert fleet.api.snapshot() == before
    fleet.site(**WANTED)
    assert planned(fleet.first_host(**WANTED)) == []


def test_the_plan_describes_a_change_with_its_image(fleet):
    fleet.site()
    host = fleet.first_host(npu_cluster_device_plugin_image=IMAGE)
    (part,) = tasks.plan(host, False)["parts"]
    assert f"device plugin {IMAGE}" in part["description"]


def test_after_a_failed_runtime_class_the_later_parts_are_skipped_until_the_next_plan(fleet):
    fleet.api.put("runtimeclasses", {"metadata": {"name": "ascend"}, "handler": "other"})
    host = fleet.first_host(**WANTED)
    _labels, runtime_class, *later = planned(host)
    with pytest.raises(AscendError):
        tasks.apply(host, runtime_class)
    before = fleet.api.snapshot()
    assert [tasks.apply(host, name).get("skipped") for name in later] == [True, True, True]
    assert fleet.api.snapshot() == before
    planned(host)
    assert tasks.apply(host, "labels") == {}


def test_a_refused_part_that_nothing_needs_does_not_stop_the_later_ones(fleet):
    run = fleet.site(**WANTED, npu_cluster_admission="webhook")
    assert len(run.errors) == 1
    assert fleet.api.all("resourcequotas")
