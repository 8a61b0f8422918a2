"""Pods that get their chips from HAMi, or through a claim."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.usage import activity, holdings
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import occupancy
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import resources
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import ApiError
from support.kube_objects import node, pod

REGISTER = json.dumps([{"id": "A0"}, {"id": "A1", "index": 1}, {"id": "A10", "index": 10}])


def chips_of(found, on=None):
    """Each chip with whether that is sure, and whether the Pod has another that no source names."""
    entries = holdings.holdings([found], Usage(), on)
    held = {device.number: entry.is_sure_of(device) for entry in entries for device in entry.devices}
    return held, any(entry.has_unidentified for entry in entries)


@pytest.mark.parametrize("model", ["Ascend310P", "Ascend910B4-1", "Ascend910B9-2"])
@pytest.mark.parametrize(
    ("uuids", "register", "expected"),
    [
        (["A0"], REGISTER, ({0: False}, False)),
        (["A10", "A0"], REGISTER, ({0: False, 10: False}, False)),
        (["B7"], REGISTER, ({}, True)),
        (["A1"], "A1,4,65536", ({}, True)),
        (["A1"], '[7, {"id": "A1", "index": "x"}]', ({}, True)),
    ],
)
def test_hamis_uuids_are_looked_up_and_a_model_is_no_chip(model, uuids, register, expected):
    given = {f"hami.io/{model}-devices-allocated": "".join(f"{uuid},{model},8192,0:" for uuid in uuids) + ";"}
    found = pod(chips=len(uuids), key=f"huawei.com/{model}", annotations=given)
    assert chips_of(found, node(annotations={f"hami.io/node-register-{model}": register})) == expected


class Listing:
    """Serves one Pod with a claim. `claims` has each version's claim, or its error's status."""

    def __init__(self, claims, **of_pod):
        self.claims, self.of_pod = claims, of_pod or {"resourceClaims": [{"name": "npu"}]}

    def each(self, kind, namespace="", fields="", may_lag=False):
        if kind.name == "Pod":
            return [pod(**self.of_pod)]
        found = self.claims.get(kind.api_version.partition("/")[2], 404)
        if isinstance(found, int):
            raise ApiError(found, {}, "", "")
        return [found]


def claim(device, driver="npu.huawei.com", uid="train"):
    results = [{"driver": driver, "device": device}]
    return {
        "metadata": {"name": "train-npu-x1"},
        "status": {"allocation": {"devices": {"results": results}}, "reservedFor": [{"uid": uid}]},
    }


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"v1": claim("Ascend910-3")}, ({3: True}, False)),
        ({"v1beta1": claim("npu-3")}, ({3: True}, False)),
        ({"v1": claim("npu-4-0", "npu.project-hami.io")}, ({4: False}, False)),
        ({"v1": claim("card-a")}, ({}, True)),
        ({"v1": 403}, ({}, True)),
        ({"v1": claim("gpu-3", "gpu.nvidia.com")}, ({}, False)),
        ({"v1": claim("npu-3", uid="another")}, ({}, False)),
    ],
)
def test_a_claimed_chip_is_held_and_keeps_its_node_busy(claims, expected):
    listing = Listing(claims)
    for (found,) in (activity.pods_on(listing, "npu-1"), activity.pods_by_node(listing, {"npu-1"})["npu-1"]):
        assert chips_of(found) == expected
        assert bool(occupancy.of(Question(), Usage(), [found]).work) == any(expected)


@pytest.mark.parametrize(
    "of_pod",
    [
        pytest.param(
            {"status": {"extendedResourceClaimStatus": {"resourceClaimName": "train-npu-x1"}}},
            id="an extended resource",
        ),
        pytest.param(
            {
                "resourceClaims": [{"name": "npu", "resourceClaimTemplateName": "npu"}],
                "status": {"resourceClaimStatuses": [{"name": "npu", "resourceClaimName": "train-npu-x1"}]},
            },
            id="a PodGroup's, from a template",
        ),
        pytest.param({"resourceClaims": [{"name": "npu", "resourceClaimName": "train-npu-x1"}]}, id="a PodGroup's"),
    ],
)
def test_a_claim_that_only_the_pod_names_is_followed(of_pod):
    cluster = Listing({"v1": claim("npu-3", uid="of-a-pod-group")}, **of_pod)
    for pods in (activity.pods_on(cluster, "npu-1"), activity.pods_by_node(cluster, {"npu-1"})["npu-1"]):
        assert [resources.claimed(found) for found in pods] == [["npu-3"]]
