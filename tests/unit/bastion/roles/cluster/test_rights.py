"""The rights that the manual asks for, and those that we give the device plugin."""

import pytest
from support.documented_roles import roles

WRITES = {"create", "patch", "update", "delete"}


def writes(name):
    """By namespace, with the empty string for all, and by resource: the verbs that change something."""
    found = {}
    for role in roles(name):
        for rule in role["rules"]:
            for resource in rule["resources"] if WRITES & set(rule["verbs"]) else []:
                verbs = found.setdefault(role["metadata"].get("namespace", ""), {}).setdefault(resource, set())
                verbs |= WRITES & set(rule["verbs"])
    return found


def test_the_bastion_patches_no_pod_and_writes_workloads_and_secrets_only_in_kube_system():
    found = writes("npuops-bastion")
    assert found[""]["pods"] == {"create", "delete"}
    confined = {"daemonsets", "deployments", "secrets", "configmaps", "services", "serviceaccounts"}
    assert (confined & set(found[""]), confined - set(found["kube-system"])) == (set(), set())


def test_the_audit_starts_pods_only_in_its_own_namespace():
    found = writes("npuops-audit")
    assert {namespace: set(resources) for namespace, resources in found.items()} == {
        "": {"nodes", "priorityclasses"},
        "npuops-audit": {"pods"},
    }


@pytest.mark.parametrize(
    ("plugin", "kubelet", "expected"),
    [
        ("v7.3.0", "v1.34.1", {"nodes/pods"}),
        ("v26.1.0", "v1.33.0+k3s1", {"nodes/pods"}),
        ("v7.0.RC1", "v1.32.9", {"nodes/proxy"}),
        ("v7.3.0", "", {"nodes/proxy"}),
        ("v6.0.0", "v1.25.0", set()),
    ],
)
def test_the_plugin_gets_the_narrowest_right_that_every_kubelet_knows(fleet, plugin, kubelet, expected):
    fleet.join("npu-3", kubelet)
    fleet.site(npu_cluster_device_plugin_image=f"ascend-k8sdeviceplugin:{plugin}")
    rules = fleet.api.all("clusterroles")["npuops-ascend-device-plugin"]["rules"]
    assert {resource for rule in rules for resource in rule["resources"]} & {"nodes/pods", "nodes/proxy"} == expected


def test_a_webhook_whose_port_may_not_be_opened_is_an_error(fleet):
    fleet.api.refusals["get", "networkpolicies"] = 403
    (error,) = fleet.site(npu_cluster_admission="webhook", npu_cluster_webhook_image="python:3").errors
    assert "403" in error.detail
