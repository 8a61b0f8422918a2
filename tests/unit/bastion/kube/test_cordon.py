"""Only our own cordon is lifted."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import Cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.cordon import (
    CORDON,
    lift_reboot_cordon,
    uncordon_patch,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import Objects
from support.kube_objects import node
from support.memory_cluster import MemoryCluster


@pytest.mark.parametrize(
    ("mark", "writer", "is_lifted", "is_unmarked"),
    [
        pytest.param("reboot", "npuops-ascend", True, True, id="ours"),
        pytest.param("reboot", None, True, True, id="ours, on a cluster that drops managedFields"),
        pytest.param("reboot", "kubectl", False, True, id="lifted and set again by a person"),
        pytest.param(None, "npuops-ascend", False, False, id="kept by a person, who took our mark off"),
        pytest.param(None, "kubectl", False, False, id="set before ours"),
        pytest.param("upgrade", "npuops-ascend", False, False, id="ours, for another reason"),
    ],
)
def test_whose_the_cordon_is(mark, writer, is_lifted, is_unmarked):
    found = node(annotations={CORDON: mark} if mark else {})
    if writer:
        found["metadata"]["managedFields"] = [
            {"manager": "kubelet", "fieldsV1": {"f:spec": {"f:providerID": {}}}},
            {"manager": writer, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}},
        ]
    patch = uncordon_patch(found, "reboot")
    assert ("unschedulable" in patch["spec"], CORDON in patch["metadata"]["annotations"]) == (is_lifted, is_unmarked)


@pytest.mark.parametrize(("writer", "stays"), [("npuops-ascend", False), ("kubectl", True)])
def test_site_ends_the_first_releases_reboot_and_keeps_a_cordon_that_a_person_has_set_since(
    make_host, monkeypatch, writer, stays
):
    found = MemoryCluster(monkeypatch).put("nodes", node(annotations={CORDON: "reboot"}))
    found["spec"]["unschedulable"] = True
    found["metadata"]["managedFields"] = [{"manager": writer, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}]
    lift_reboot_cordon(Objects(make_host(), Cluster(None)), found)
    assert (found["spec"].get("unschedulable", False), found["metadata"]["annotations"]) == (stays, {})
