"""Nodes that HAMi's device plugin serves, beside those that ours does."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.sharing import SharingState
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.sharing import hami
from support.cluster_fleet import daemon_set
from support.inspections import IDENTITY
from support.kube_objects import node, pod

NAME, PLUGIN = "npuops-ascend-device-plugin", {"npu_cluster_device_plugin_image": "ascend-k8sdeviceplugin:v26.1.0"}
HAMIS = daemon_set("hami-ascend-device-plugin", "projecthami/ascend-device-plugin:v1.2.0")
LABELS = {"npuops.ascend/plugin": "hami", "ascend": "on"}
REGISTERED = {"hami.io/node-register-Ascend910B3": "[]"}


def sides(fleet):
    return [sorted(fleet.labels(name).keys() & {"ascend", "workerselector"}) for name in ("npu-1", "npu-2")]


def has_affinity(fleet):
    return "affinity" in fleet.api.all("daemonsets")[NAME]["spec"]["template"]["spec"]


def test_a_node_changes_sides_and_back(fleet):
    fleet.site(**PLUGIN)
    assert (sides(fleet), has_affinity(fleet)) == ([["workerselector"]] * 2, False)
    fleet.inventory["npu-2"] = {"npu_sharing_hami": True}
    fleet.site(**PLUGIN)
    assert (sides(fleet), has_affinity(fleet)) == ([["workerselector"], ["ascend"]], True)
    assert not fleet.site(**PLUGIN).changed
    fleet.inventory["npu-2"] = {}
    fleet.site(**PLUGIN)
    assert (sides(fleet), has_affinity(fleet)) == ([["workerselector"]] * 2, False)


@pytest.mark.parametrize("has_unmarked_node", [False, True])
def test_hamis_plugin_keeps_ours_away_only_if_it_also_serves_a_node_that_is_not_marked(fleet, has_unmarked_node):
    fleet.api.put("daemonsets", HAMIS)
    fleet.inventory["npu-2"] = {"npu_sharing_hami": True}
    fleet.labels("npu-1").update({"ascend": "on"} if has_unmarked_node else {})
    fleet.site(**PLUGIN)
    assert (NAME in fleet.api.all("daemonsets")) != has_unmarked_node


@pytest.mark.parametrize(
    ("change", "status"),
    [
        ({}, "pass"),
        ({"labels": {"ascend": "on"}}, "fail"),
        ({"plugin": "npuops-ascend-device-plugin-x"}, "fail"),
        ({"annotations": {}}, "warn"),
        ({"driver": "25.2.0"}, "warn"),
        ({"arch": "x86_64"}, "warn"),
        ({"arch": "x86_64", "wants_switch": False}, "pass"),
    ],
)
def test_what_hami_needs_of_a_node(change, status):
    usual = {"labels": LABELS, "annotations": REGISTERED, "plugin": "hami-ascend-device-plugin-x"}
    given = usual | {"driver": "25.5.0", "arch": "aarch64", "wants_switch": True} | change
    state = SharingState(IDENTITY, arch=given["arch"], driver_version=given["driver"])
    found = node(labels=given["labels"], annotations=given["annotations"])
    assert hami.check(state, given["wants_switch"], found, [pod(given["plugin"], owner="DaemonSet")]).status == status
