"""When site turns the guard on, and what verify says of it."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, WARN
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import OURS
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.node_list import Nodes
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import connect
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.cluster_view import ClusterView
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.role import ROLE as VERIFY
from support.admission_cases import ALL_CHIPS, VOLCANO_POD
from support.workloads import KEY_910, pod

TAKER = pod("taker", env=ALL_CHIPS)
CLASS_ONLY = pod("agent", namespace="mindx-dl", runtimeClassName="ascend")
WEBHOOK = {"npu_cluster_webhook_image": "python:3"}
BINDINGS, CONFIGURATIONS = "validatingadmissionpolicybindings", "mutatingwebhookconfigurations"


def fresh(manifest, **changes):
    return json.loads(json.dumps(manifest)) | changes


def refuses(fleet, manifest):
    return fleet.api.admit(fresh(manifest))[0] == 403


def verdict(fleet, host=None, **variables):
    host = host or fleet.first_host(**variables)
    cluster = connect(host)
    checks = VERIFY.check_in_cluster(host, ClusterView(cluster, Nodes(cluster), []))
    (check,) = [check for check in checks if check.id == "cluster.guard"]
    return check


@pytest.mark.parametrize(
    ("minor", "variables", "way"),
    [
        (34, {}, BINDINGS),
        (30, {}, BINDINGS),
        (30, {"npu_cluster_guard": True}, BINDINGS),
        (34, {"npu_cluster_admission": "none"}, BINDINGS),
        (30, WEBHOOK, BINDINGS),
        (29, WEBHOOK, CONFIGURATIONS),
        (25, WEBHOOK | {"npu_cluster_admission": "none"}, CONFIGURATIONS),
    ],
)
def test_it_is_on_wherever_the_cluster_can_carry_it(fleet, minor, variables, way):
    fleet.api.minor = minor
    assert fleet.site(**variables).errors == []
    assert (refuses(fleet, TAKER), refuses(fleet, CLASS_ONLY)) == (True, True)
    assert bool(fleet.api.all(BINDINGS)) is (way == BINDINGS)
    assert verdict(fleet, **variables).status == PASS
    assert not fleet.site(**variables).changed


def test_no_label_keeps_a_pod_from_the_webhook_and_it_sees_updates(fleet):
    fleet.api.minor = 25
    fleet.site(**WEBHOOK, npu_cluster_guard=True)
    ((webhook,),) = (found["webhooks"] for found in fleet.api.all(CONFIGURATIONS).values())
    assert "objectSelector" not in webhook
    assert {
        resource for rule in webhook["rules"] if "UPDATE" in rule["operations"] for resource in rule["resources"]
    } == {
        "pods",
        "pods/ephemeralcontainers",
    }


@pytest.mark.parametrize(("wish", "fails", "status"), [(None, False, WARN), (True, True, FAIL)])
def test_a_cluster_that_cannot_carry_it_is_reported(fleet, wish, fails, status):
    fleet.api.minor = 29
    assert bool(fleet.site(npu_cluster_guard=wish).errors) is fails
    assert verdict(fleet, npu_cluster_guard=wish).status == status


def test_false_turns_it_off_and_verify_says_so(fleet):
    fleet.api.minor = 30
    fleet.site()
    fleet.site(npu_cluster_guard=False)
    assert not refuses(fleet, TAKER)
    assert verdict(fleet, npu_cluster_guard=False).status == WARN


@pytest.mark.parametrize("minor", [34, 25])
@pytest.mark.parametrize("running", [TAKER, CLASS_ONLY], ids=["variable", "class"])
def test_it_stays_off_for_a_running_workload_until_that_is_exempt(fleet, minor, running):
    fleet.api.minor, namespace = minor, running["metadata"]["namespace"]
    fleet.api.put("pods", fresh(running))
    run = fleet.site(**WEBHOOK)
    check = verdict(fleet, run)
    assert (run.errors, refuses(fleet, running), check.status) == ([], False, WARN)
    assert f"{namespace}/{running['metadata']['name']}" in check.detail
    assert f"npu_cluster_guard_exempt_namespaces: [kube-system, {namespace}]" in check.fix
    assert any(check.detail in warning for warning in run.warnings)
    assert fleet.api.admit(pod("train", {KEY_910: 1}))[1]["spec"]["runtimeClassName"] == "ascend"

    fleet.site(**WEBHOOK, npu_cluster_guard_exempt_namespaces=["kube-system", namespace])
    assert (refuses(fleet, running), refuses(fleet, pod("other", namespace="vision", env=ALL_CHIPS))) == (False, True)


def test_the_pods_of_one_workload_are_named_once(fleet):
    for number in range(20):
        replica = pod(f"serve-5d8f-{number}", labels={"pod-template-hash": "5d8f"}, env=ALL_CHIPS)
        replica["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "serve-5d8f", "controller": True}]
        fleet.api.put("pods", replica)
    detail = verdict(fleet, fleet.site()).detail
    assert (detail.count("default/serve"), "Deployment default/serve" in detail) == (1, True)


def test_pods_that_would_be_admitted_again_do_not_hold_it_off(fleet):
    placed = fresh(VOLCANO_POD)
    placed["metadata"]["annotations"] = {KEY_910: "Ascend910-0"}
    static = pod("static", annotations={"kubernetes.io/config.mirror": "x"}, env=ALL_CHIPS)
    for running in (placed, static, fresh(TAKER, status={"phase": "Succeeded"})):
        fleet.api.put("pods", running)
    fleet.site()
    assert refuses(fleet, TAKER)


@pytest.mark.parametrize("status", [403, 400])
def test_pods_that_cannot_be_listed_are_not_taken_for_none(fleet, status):
    fleet.api.refusals["list", "pods"] = status
    run = fleet.site()
    assert (refuses(fleet, TAKER), bool(run.warnings), verdict(fleet, run).status) == (False, True, WARN)


def test_once_it_is_on_no_pod_is_looked_at_and_none_turns_it_off(fleet):
    fleet.site()
    fleet.api.put("pods", fresh(TAKER))
    fleet.api.requests.clear()
    fleet.site(npu_cluster_guard_exempt_namespaces=["kube-system", "vision"])
    assert refuses(fleet, TAKER)
    assert ("list", "pods", "") not in fleet.api.requests


def test_true_turns_it_on_and_names_what_it_will_refuse(fleet):
    fleet.api.put("pods", fresh(TAKER))
    run = fleet.site(npu_cluster_guard=True)
    assert refuses(fleet, TAKER)
    assert any("default/taker" in warning for warning in run.warnings)


@pytest.mark.parametrize("wish", [True, None])
def test_the_released_guard_stays_and_is_widened_only_when_no_workload_suffers(fleet, wish):
    fleet.api.put(BINDINGS, {"metadata": {"name": "npuops-ascend-guard", "labels": dict(OURS)}})
    fleet.api.put("pods", fresh(CLASS_ONLY))
    run = fleet.site(npu_cluster_guard=wish)
    assert (refuses(fleet, TAKER), refuses(fleet, CLASS_ONLY), verdict(fleet, run).status) == (True, False, WARN)
    del fleet.api.objects["pods", "mindx-dl", "agent"]
    fleet.site(npu_cluster_guard=wish)
    assert refuses(fleet, CLASS_ONLY)


def test_it_moves_from_the_webhook_to_a_policy_without_looking_again(fleet):
    fleet.api.minor = 29
    fleet.site(**WEBHOOK)
    fleet.api.put("pods", fresh(TAKER))
    fleet.api.minor = 30
    assert fleet.site(**WEBHOOK).errors == []
    del fleet.api.objects[CONFIGURATIONS, "", "npuops-ascend-admission"]
    assert refuses(fleet, TAKER)


def test_our_own_pods_are_admitted_with_no_exempt_namespace(fleet):
    images = {"npu_cluster_device_plugin_image": "ascend-k8sdeviceplugin:v26.1.0", "npu_cluster_exporter_image": "e:1"}
    fleet.site(**images, npu_cluster_guard_exempt_namespaces=[])
    ours = [fresh(found["spec"]["template"]) for found in fleet.api.all("daemonsets").values()]
    for template in ours:
        template["metadata"]["namespace"] = "kube-system"
    assert [refuses(fleet, template) for template in ours] == [False, False]
    assert refuses(fleet, pod("theirs", namespace="kube-system", runtimeClassName="ascend"))


def test_a_policy_that_has_no_effect_fails_and_is_not_left_to_pass_for_a_guard(fleet):
    fleet.site()
    fleet.api.enforces_guard_policy = False
    assert verdict(fleet).status == FAIL
    assert fleet.site(npu_cluster_guard_exempt_namespaces=[]).errors
    assert fleet.api.all(BINDINGS) == {}


def test_a_run_on_part_of_the_fleet_leaves_it_off_and_still_sets_the_class(fleet):
    fleet.site(npu_cluster_guard=False, npu_cluster_admission="none")
    run = fleet.site(limit=["npu-2"])
    assert (refuses(fleet, TAKER), verdict(fleet, run).status) == (False, WARN)
    assert fleet.api.all("mutatingadmissionpolicybindings")
