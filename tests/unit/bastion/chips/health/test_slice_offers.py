"""A Node's offer against its vNPUs, and the restart of its device plugin."""

import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.sharing_state import Slice
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.plugin_view import PluginView
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.slice_offers import Split, restart_plugin
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import resources
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import Cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.offers import resource_check
from lab.vendor.sharing_state import SLICE_KINDS
from support.kube_objects import NPU, node, plugin_lists, pod
from support.memory_cluster import MemoryCluster

HALF, MADE = f"{NPU}-10c.3cpu.32g", 1_800_000_000
SPLIT = Split.of(8, [Slice(0, number, "vir10_3c_32g", MADE) for number in (100, 101)])
BEFORE, AFTER = "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z"


def test_each_template_has_the_plugins_key():
    kinds = SLICE_KINDS | {
        "vir10_4c_16g_m": "10c.4cpu.16g.dvpp",
        "vir10_3c_16g_nm": "10c.3cpu.16g.ndvpp",
        "vir16": "16c",
    }
    assert {template: resources.slice_kind(template) for template in kinds} == kinds


@pytest.mark.parametrize(
    ("offers", "withheld", "status"),
    [
        ({NPU: 7, HALF: 2}, 0, "pass"),
        ({NPU: 7, HALF: 2, f"{NPU}-5c.1cpu.16g": 0}, 0, "pass"),
        ({NPU: 8}, 0, "fail"),
        ({NPU: 8, HALF: 2}, 0, "fail"),
        ({NPU: 7, HALF: 1}, 0, "fail"),
        ({NPU: 6, HALF: 2}, 0, "fail"),
        ({NPU: 7, HALF: 2}, 1, "fail"),
        ({"huawei.com/npu-core": 160}, 0, "pass"),
        ({NPU: 8, "huawei.com/npu-core": 0}, 0, "fail"),
    ],
)
def test_a_node_must_offer_just_its_slices_and_its_whole_chips(offers, withheld, status):
    assert resource_check(SPLIT, node(offers=offers, withheld=withheld), True, PluginView()).status == status


@pytest.mark.parametrize(("offers", "status"), [({NPU: 8}, "fail"), ({NPU: 5}, "fail"), ({f"{NPU}B3": 32}, "pass")])
def test_hamis_annotation_counts_only_while_shares_are_on_offer(offers, status):
    found = node(offers=offers, annotations={"hami.io/node-register-Ascend910B3": "[]"})
    assert resource_check(SPLIT, found, True, PluginView()).status == status


def test_an_offer_of_slices_that_cannot_be_read_is_unknown():
    unread = Split.of(8, [Slice(0, 100, "", MADE)])
    assert resource_check(unread, node(offers={NPU: 7, HALF: 1}), True, PluginView()).status == "unknown"


@pytest.fixture
def api(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(slept))
    return MemoryCluster(monkeypatch)


def restarted(api, make_host, offers, since=AFTER, **of_node):
    api.put("nodes", node(offers=offers, **of_node))
    status = {"phase": "Running", "containerStatuses": [{"state": {"running": {"startedAt": since}}}]}
    for name in ("npu-1", "npu-2"):
        api.put("pods", pod(f"ascend-device-plugin-{name}", owner="DaemonSet", status=status, nodeName=name))
    restart_plugin(make_host(), Cluster(), "npu-1", SPLIT)
    return [name for name in ("npu-1", "npu-2") if f"ascend-device-plugin-{name}" not in api.all("pods")]


@pytest.mark.parametrize(
    ("offers", "since", "expected"),
    [({NPU: 7, HALF: 2}, AFTER, []), ({NPU: 7, HALF: 2}, BEFORE, ["npu-1"]), ({NPU: 8}, AFTER, ["npu-1"])],
)
def test_only_a_plugin_that_does_not_know_the_slices_is_restarted(api, make_host, offers, since, expected):
    api.put("pods", pod("train", 1))
    assert restarted(api, make_host, offers, since) == expected


def test_it_is_not_restarted_while_a_pod_is_being_given_its_chips(api, make_host):
    api.put("pods", pod("train", 1, status={"phase": "Pending"}))
    assert restarted(api, make_host, {NPU: 8}) == []


def test_nor_while_it_isolates_a_chip_which_it_would_then_offer(api, make_host):
    api.put("configmaps", plugin_lists("npu-1"))["data"]["ManuallySeparateNPU"] = "Ascend910-3"
    assert restarted(api, make_host, {NPU: 8}) == []


def test_nor_is_hamis(api, make_host):
    assert restarted(api, make_host, {NPU: 8}, labels={"npuops.ascend/plugin": "hami"}) == []
