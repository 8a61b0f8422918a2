"""verify finds a Pod that has come to chips in a way that the guard cannot see."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.kubelet import Grant
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.node_list import Nodes
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import connect
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.cluster_view import ClusterView
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.npu_verification import VERIFIED
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.role import ROLE as VERIFY
from support.cluster_fleet import machine
from support.kube_objects import NPU, pod

DEVICE_MOUNT = [{"name": "chip", "hostPath": {"path": "/dev/davinci5"}}]


def status(fleet, running, has, answered=None, **variables):
    """`has` are the chips in the Pod's /dev, and `answered` is what the device plugin told the kubelet."""
    fleet.site(**variables)
    if running:
        fleet.api.put("pods", running)
    host = fleet.first_host(limit=["npu-1"], **variables)
    verified = VERIFIED.get(host.store, "npu-1")
    grants = [Grant("train", NPU, [], answered)] if answered else []
    usage = Usage(pod_chips={"train": has}, checkpoint=grants)
    VERIFIED.put(host.store, replace(verified, result=replace(verified.result, usage=usage)), "npu-1")
    with outcome.edited(host, "npu-1") as found:
        found.parts["verify"] = outcome.Part()
    cluster = connect(host)
    VERIFY.check_in_cluster(host, ClusterView(cluster, Nodes(cluster), [machine("npu-1")]))
    with outcome.edited(host, "npu-1") as found:
        return {check.id: check.status for check in found.parts["verify"].cluster_checks}.get("node.allocation")


@pytest.mark.parametrize(
    ("running", "has", "answered"),
    [
        pytest.param(pod(), [5], None, id="requests none"),
        pytest.param(pod(chips=1), [0, 1, 2], "1", id="more than it requests"),
        pytest.param(pod(chips=1), [0], "1", id="another than the plugin gave"),
        pytest.param(pod(chips=2, schedulerName="volcano"), [0, 1, 2], "0,1", id="more under Volcano"),
    ],
)
def test_a_pod_with_a_chip_that_it_was_not_allocated_fails_its_node(fleet, running, has, answered):
    assert status(fleet, running, has, answered) == "fail"


@pytest.mark.parametrize(
    ("running", "has", "answered"),
    [
        pytest.param(pod(chips=2), [2, 3], "2,3", id="as allocated"),
        pytest.param(pod(chips=2), [2, 3], None, id="no checkpoint"),
        pytest.param(pod(chips=2, schedulerName="volcano"), [4, 5], "2,3", id="Volcano overrules the kubelet"),
        pytest.param(pod(chips=1, key="huawei.com/Ascend310P-2c"), [3], None, id="a slice"),
        pytest.param(pod(resourceClaims=[{"name": "npu"}]), [5], None, id="a DRA claim"),
        pytest.param(pod(volumes=DEVICE_MOUNT), [5], None, id="a matter for Pod Security"),
        pytest.param(pod(annotations={"kubernetes.io/config.mirror": "x"}), [5], None, id="static"),
        pytest.param(None, [5], None, id="gone meanwhile"),
    ],
)
def test_other_pods_are_left_alone(fleet, running, has, answered):
    assert status(fleet, running, has, answered) is None


@pytest.mark.parametrize(
    "variables", [{"npu_cluster_guard": False}, {"npu_cluster_guard_exempt_namespaces": ["vision"]}]
)
def test_the_user_can_allow_it(fleet, variables):
    assert status(fleet, pod(), [5], **variables) is None
