"""What the webhook's program refuses. The lab holds the policy to the same table."""

import copy

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster.admission.admission_webhook import review
from support.admission_cases import ALL_CHIPS, CASES, DENIED, DRA_CASES, UNCHECKED_POD, VOLCANO_POD, debugger
from support.workloads import KEY_910, pod

SETTINGS = {"class": "ascend", "guard": True, "exempt": ["kube-system"], "guarded_class": "ascend"}
TENANT = {"username": "system:serviceaccount:default:job"}


def answer(new, old=None, user=TENANT, **more):
    operation = "UPDATE" if old else "CREATE"
    request = {"uid": "1", "namespace": new["metadata"]["namespace"], "operation": operation, "userInfo": user}
    return review(request | {"object": new, "oldObject": old} | more, SETTINGS)["response"]


def changed(old, part, **fields):
    new = copy.deepcopy(old)
    new[part] |= fields
    return new


@pytest.mark.parametrize("name", CASES | DRA_CASES)
def test_the_table_of_cases(name):
    manifest, expected = (CASES | DRA_CASES)[name]
    response = answer(manifest)
    given = "ascend" if "patch" in response else manifest["spec"].get("runtimeClassName")
    assert (given if response["allowed"] else DENIED) == expected


@pytest.mark.parametrize(("env", "allowed"), [({}, True), (ALL_CHIPS, False)])
def test_an_ephemeral_container_is_judged_and_its_pod_gets_no_class(env, allowed):
    old = pod("train", {KEY_910: 1})
    response = answer(changed(old, "spec", ephemeralContainers=[debugger(env)]), old)
    assert (response["allowed"], "patch" in response) == (allowed, False)


def test_a_pod_from_before_the_guard_may_be_relabelled_but_gets_no_other_image():
    other_image = [UNCHECKED_POD["spec"]["containers"][0] | {"image": "other"}]
    assert answer(changed(UNCHECKED_POD, "metadata", labels={"a": "b"}), UNCHECKED_POD)["allowed"]
    assert not answer(changed(UNCHECKED_POD, "spec", containers=other_image), UNCHECKED_POD)["allowed"]


@pytest.mark.parametrize(
    ("node", "user", "allowed"),
    [
        ("npu-1", TENANT, False),
        ("npu-1", {"username": "system:serviceaccount:kube-system:plugin"}, True),
        ("", {"username": "system:serviceaccount:volcano-system:scheduler"}, True),
    ],
)
def test_volcanos_choice_cannot_be_widened_once_the_pod_has_its_node(node, user, allowed):
    old = changed(VOLCANO_POD, "spec", nodeName=node)
    assert answer(changed(old, "metadata", annotations={KEY_910: "0-7"}), old, user)["allowed"] is allowed


def test_other_annotations_of_a_volcano_pod_may_change():
    old = changed(VOLCANO_POD, "metadata", annotations={KEY_910: "Ascend910-0"})
    new = changed(old, "metadata", annotations={KEY_910: "Ascend910-0", "huawei.com/AscendReal": "Ascend910-0"})
    assert answer(new, old)["allowed"]


def test_a_kubelet_may_mirror_its_static_pod():
    assert answer(CASES["poses-as-static"][0], user={"username": "system:node:a", "groups": ["system:nodes"]})[
        "allowed"
    ]


@pytest.mark.parametrize("is_dry_run", [True, False])
def test_the_label_of_our_samples_counts_only_in_a_dry_run(is_dry_run):
    sample = pod("sample", labels={"npuops.ascend/skip-webhook": "true"}, env=ALL_CHIPS)
    assert answer(sample, dryRun=is_dry_run)["allowed"] is is_dry_run
