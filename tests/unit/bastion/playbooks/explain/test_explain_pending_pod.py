"""What explain says of a Pod that has no node."""

import json
import time

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._text.times import utc
from support.kube_objects import NPU, node, plugin_lists, pod

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def pending(name="train", chips=8, **more):
    return pod(name, chips, nodeName="", status={"phase": "Pending"}, **more)


def test_a_node_that_was_drained_for_a_failed_card_is_named_with_its_chip(api, explain):
    api.put("pods", pod("replica", chips=8))
    api.put("nodes", node("npu-2", {NPU: 8}, taints=[CORDON], withheld=1))
    api.put("configmaps", plugin_lists("npu-2", Unhealthy="Ascend910-5"))
    api.put("pods", pending())
    found = explain("train")
    assert list(found) == ["withheld", "cordon", "no_free_chips"]
    assert "chip 5" in found["withheld"]["cause"]
    assert found["cordon"]["cause"].startswith("npu-2 ")


@pytest.mark.parametrize(
    ("state", "causes"), [("quarantined", ["quarantined", "open_case"]), ("reserved", ["reserved"]), ("new", ["new"])]
)
def test_a_closed_node_is_named_with_its_reason(api, explain, state, causes):
    closed = {"state": state, "reason": "a fan", "since": int(time.time()) - 3 * 86400, "playbook": "upgrade"}
    case = {"reason": "It is at Critical.", "since": 0, "serial": "SN3", "physical_ids": [3], "evidence": "/e.tar.gz"}
    record = json.dumps({"format": 1, "host": "npu-1", "closed": closed, "cases": [case]})
    cordoned = node(offers={NPU: 8}, taints=[CORDON], annotations={"npuops.ascend/service": record})
    cordoned["spec"]["unschedulable"] = True
    api.put("nodes", cordoned)
    api.put("pods", pending())
    found = explain("train")
    assert list(found) == causes
    assert ("3 days ago: a fan" in found[state]["cause"], "npu-1" in found[state]["fix"]) == (True, True)


def deleted(name, chips, overdue_seconds, finalizers=()):
    """The API server adds the grace period to the time of the deletion."""
    found = pod(name, chips, runtimeClassName="ascend")
    found["metadata"] |= {"deletionTimestamp": utc(time.time() - overdue_seconds), "finalizers": list(finalizers)}
    found["status"]["containerStatuses"] = [{"name": "main", "state": {"running": {}}}]
    return found


@pytest.mark.parametrize(
    ("stuck", "working", "overdue_seconds", "expected"),
    [
        (8, 0, 86400, ["terminating"]),
        (4, 4, 86400, ["terminating", "no_free_chips"]),
        (8, 0, -600, ["no_free_chips"]),
        (8, 0, 5, ["no_free_chips"]),
    ],
)
def test_chips_that_a_deleted_pod_keeps_are_not_told_as_running_work(
    api, explain, stuck, working, overdue_seconds, expected
):
    api.put("pods", deleted("old-worker", stuck, overdue_seconds))
    api.put("pods", pod("other", working))
    api.put("pods", pending())
    found = explain("train")
    assert list(found) == expected
    assert ("vision/old-worker" in str(found)) == ("terminating" in expected)


def test_a_stuck_pod_is_no_cause_on_a_node_that_is_too_small(api, explain):
    api.put("pods", deleted("old-worker", 8, 86400))
    api.put("pods", pending(chips=16))
    assert list(explain("train")) == ["too_many"]


def test_a_node_that_is_down_under_its_deleted_pods_is_named(api, explain):
    api.put("nodes", node(offers={NPU: 8}, ready=False, taints=[CORDON | {"key": "node.kubernetes.io/unreachable"}]))
    api.put("pods", deleted("old-worker", 8, 86400))
    api.put("pods", pending())
    assert list(explain("train")) == ["not_ready"]


def test_the_stuck_pod_itself_is_not_called_well(api, explain):
    api.put("pods", deleted("old-worker", 8, 86400, ["example.com/backup"]))
    assert "example.com/backup" in explain("old-worker")["terminating"]["fix"]
