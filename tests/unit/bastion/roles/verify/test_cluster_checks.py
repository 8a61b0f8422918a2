"""What a Node must offer, and when a probe Pod is started on it."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, SKIPPED, WARN
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.plugin_view import PluginView
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.slice_offers import Split
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.node_list import Machine
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.members import Member
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.cluster_checks import probe_or_result
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.offers import resource_check
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.probe import ProbeTarget, RetryReason
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.settings import Settings
from support.inspections import IDENTITY, KERNEL, verification
from support.kube_objects import NPU, node, pod

VERSIONS = {
    "driver": "24.1.0",
    "driver_mode": "os_managed",
    "firmware": "7.5.0",
    "runtime": "7.0.0",
    "containerd": "1.7.27",
    "kernel": KERNEL,
}
SLICE = f"{NPU}-4c"
PLUGIN = pod("ascend-device-plugin-x1", owner="DaemonSet", labels={"controller-revision-hash": "revision-1"})
ONE_CHIP = ProbeTarget("npu-1", NPU)


def passed(**changes):
    note = {
        "format": 1,
        "at": "then",
        "boot_id": "boot-1",
        "handler": "ascend",
        "mount_list": "mounts-1",
        "runtime_files": "files-1",
        "handler_settings": "handler-1",
        "plugin": ["work:1 revision-1"],
        "versions": VERSIONS,
    }
    return node(annotations={"npuops.ascend/probe": json.dumps(note | changes)})


def decide(found=None, used=0, statuses=None, family="910b", has_class=True, check_mode=False, **variables):
    member = Member(Machine("npu-1", IDENTITY, ""), verification(statuses, family))
    settings = Settings(({"npu_verify_probe_image": "probe:1"} | variables).get)
    result = probe_or_result(member, found or node(), [pod(chips=used), PLUGIN], settings, has_class, check_mode)
    return result if isinstance(result, ProbeTarget) else (result.check.status, result.retry_reason)


@pytest.mark.parametrize(
    ("offers", "has_plugin", "status"),
    [
        ({NPU: 8}, True, PASS),
        ({NPU: 8}, False, PASS),
        ({NPU: 7}, True, FAIL),
        ({NPU: 7, "nvidia.com/gpu": 1}, True, FAIL),
        ({NPU: 0}, False, FAIL),
        ({NPU: 7, SLICE: 2}, True, FAIL),
        ({}, True, FAIL),
        ({}, False, WARN),
    ],
)
def test_a_node_must_offer_all_its_8_whole_chips(offers, has_plugin, status):
    assert resource_check(Split([], 8), node(offers=offers), has_plugin, PluginView()).status == status


@pytest.mark.parametrize(
    ("situation", "expected"),
    [
        ({}, ONE_CHIP),
        ({"used": 1}, ONE_CHIP),
        ({"used": 2}, (SKIPPED, RetryReason.NO_FREE_CHIP)),
        ({"found": node(offers={SLICE: 2})}, ProbeTarget("npu-1", SLICE)),
        ({"family": "a3"}, ProbeTarget("npu-1", NPU, chips=2)),
        ({"family": "a3", "used": 1}, ProbeTarget("npu-1", NPU, is_one_die=True)),
        ({"check_mode": True}, (SKIPPED, None)),
        ({"npu_verify_probe_image": ""}, (SKIPPED, None)),
        ({"has_class": False}, (SKIPPED, None)),
        ({"found": node(offers={})}, (SKIPPED, None)),
        ({"found": node(ready=False)}, (SKIPPED, None)),
        ({"found": node(labels={})}, (SKIPPED, None)),
        ({"found": passed()}, (PASS, None)),
        ({"found": passed(), "used": 2}, (PASS, None)),
        ({"found": passed(), "statuses": {"containerd.handler": FAIL}}, (SKIPPED, None)),
        ({"found": passed(), "npu_verify_probe_again": True}, ONE_CHIP),
        ({"found": passed(), "npu_verify_probe_again": True, "used": 2}, (PASS, None)),
        ({"found": passed(), "npu_verify_probe_again": True, "check_mode": True}, (PASS, None)),
        ({"found": passed(boot_id="boot-0")}, ONE_CHIP),
        ({"found": passed(mount_list="mounts-0")}, ONE_CHIP),
        ({"found": passed(runtime_files="files-0")}, ONE_CHIP),
        ({"found": passed(handler_settings="handler-0")}, ONE_CHIP),
        ({"found": passed(plugin=["work:1 revision-0"])}, ONE_CHIP),
        ({"found": passed(plugin=["work:0 revision-1"])}, ONE_CHIP),
        ({"found": passed(versions=VERSIONS | {"runtime": "6.0.0"})}, ONE_CHIP),
        ({"found": node(annotations={"npuops.ascend/probe": "{"})}, ONE_CHIP),
    ],
)
def test_a_probe_runs_only_where_it_can_and_no_pass_stands(situation, expected):
    assert decide(**situation) == expected
