"""What explain says of Volcano's jobs."""

import pytest
from lab.vendor import volcano
from support.kube_objects import NPU, event, node, plugin_lists, pod

ALL_CHIPS = ",".join(f"Ascend910-{number}" for number in range(8))
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def put_group(api, members=2, chips=16, phase="Inqueue", conditions=()):
    metadata = {"name": "train-1a2b", "namespace": "vision", "ownerReferences": [{"kind": "Job", "name": "train"}]}
    spec = {"minMember": members, "minResources": {NPU: str(chips), "cpu": "500m"}, "queue": "research"}
    api.has_volcano = True
    api.put("podgroups", {"metadata": metadata, "spec": spec, "status": {"phase": phase, "conditions": conditions}})


def put_workers(api, count, chips=8, scheduler="volcano"):
    for index in range(count):
        member = {"annotations": {"scheduling.k8s.io/group-name": "train-1a2b"}, "schedulerName": scheduler}
        api.put("pods", pod(f"train-worker-{index}", chips, nodeName="", status={"phase": "Pending"}, **member))


def put_second_node(api, free=ALL_CHIPS, without_network="", **more):
    api.put("nodes", node("npu-2", {NPU: 8}, **more))
    api.put("configmaps", plugin_lists("npu-2", free=free, NetworkUnhealthy=without_network))


@pytest.mark.parametrize("may_list_groups", [True, False])
def test_a_chip_whose_port_is_down_keeps_a_job_of_several_pods_waiting(api, explain, may_list_groups):
    put_second_node(api, without_network="Ascend910-5")
    put_group(api)
    put_workers(api, 2)
    api.refusals["list", "podgroups"] = 0 if may_list_groups else 403
    found = explain("train-worker-1")
    assert list(found) == ["chip_network", "gang"]
    assert "chip 5 of npu-2" in found["chip_network"]["cause"]


@pytest.mark.parametrize(
    ("workers", "chips", "scheduler"),
    [
        pytest.param(1, 8, "volcano", id="a job of one Pod needs no port"),
        pytest.param(3, 4, "volcano", id="it fits on the other chips"),
        pytest.param(2, 8, "default-scheduler", id="another scheduler does not look at ports"),
    ],
)
def test_a_port_that_is_down_is_not_blamed_where_it_is_no_obstacle(api, explain, workers, chips, scheduler):
    put_second_node(api, without_network="Ascend910-5")
    put_group(api, workers)
    put_workers(api, workers, chips, scheduler)
    assert list(explain("train-worker-0")) == ["unknown"]


def test_a_port_of_a_chip_that_is_in_use_is_not_counted_twice(api, explain):
    put_second_node(api, free=ALL_CHIPS.partition(",Ascend910-4")[0], without_network="Ascend910-5")
    api.put("pods", pod("other", 4, nodeName="npu-2"))
    put_group(api, 3)
    put_workers(api, 3, 4)
    assert list(explain("train-worker-0")) == ["unknown"]


@pytest.mark.parametrize(
    ("second", "needed", "expected"),
    [
        ({"taints": [CORDON]}, 2, ["cordon", "gang"]),
        ({"withheld": 1}, 2, ["withheld", "gang"]),
        ({}, 3, ["gang"]),
        ({}, 2, ["unknown"]),
    ],
)
def test_room_for_one_pod_is_not_room_for_its_job(api, explain, second, needed, expected):
    put_second_node(api, **second)
    put_group(api, needed)
    put_workers(api, 3)
    assert list(explain("train-worker-0")) == expected


def put_queue(api, limit=4, allocated=0, state="Open"):
    status = {"state": state, "allocated": {NPU: str(allocated)}}
    api.put("queues", {"metadata": {"name": "research"}, "spec": {"capability": {NPU: str(limit)}}, "status": status})


@pytest.mark.parametrize("name", ["", "train", "train-worker-0"])
@pytest.mark.parametrize(
    ("queue", "advice"),
    [
        ({"limit": 4}, "Raise"),
        ({"limit": 12, "allocated": 8}, "Wait"),
        ({"limit": 16, "state": "Closed"}, "Open"),
        (None, "Create"),
    ],
)
def test_a_job_that_its_queue_holds_back_is_found_although_it_has_no_pods(api, explain, name, queue, advice):
    put_group(api, 1, 8, "Pending")
    if queue:
        put_queue(api, **queue)
    found = explain(name)
    assert list(found) == ["queue"]
    assert found["queue"]["subjects"] == ["Job vision/train"]
    assert found["queue"]["fix"].startswith(advice)


def test_the_queue_comes_first_for_a_pod_that_exists(api, explain):
    put_group(api, 1, 8, "Pending")
    put_queue(api)
    put_workers(api, 1)
    found = explain()
    assert list(found) == ["queue"]
    assert found["queue"]["subjects"] == ["vision/train-worker-0"]


@pytest.mark.parametrize(
    ("said", "expected"),
    [("queue resource quota insufficient", "queue"), ("resource in cluster is overused", "unknown")],
)
@pytest.mark.parametrize("may_list_queues", [True, False])
def test_volcanos_normal_events_are_read_where_the_queue_shows_no_cause(api, explain, said, expected, may_list_queues):
    put_group(api, 1, 8, "Pending")
    put_queue(api, limit=16)
    api.refusals["list", "queues"] = 0 if may_list_queues else 403
    api.put("events", event("train-1a2b", "Unschedulable", said, "PodGroup", "Normal"))
    api.put("events", event("train-1a2b", "Unschedulable", "pod group is not ready", "PodGroup", minute=2))
    found = explain()
    assert list(found) == [expected]
    assert said in found[expected]["cause"]


@pytest.mark.parametrize("phase", ["Running", "Completed"])
def test_a_job_that_has_left_its_queue_is_no_finding(api, explain, phase):
    put_group(api, 1, 8, phase)
    put_queue(api)
    assert explain() == {}


@pytest.mark.parametrize(
    ("status", "has_volcano", "expected"), [(403, True, ["unknown"]), (403, False, []), (404, False, [])]
)
def test_jobs_that_cannot_be_listed_are_not_taken_for_no_jobs(api, explain, status, has_volcano, expected):
    api.has_volcano = has_volcano
    api.refusals["list", "podgroups"] = status
    assert list(explain()) == expected


@pytest.mark.parametrize(
    ("hold", "chips", "expected"),
    [
        (volcano.separated("npu-1", "Ascend910-3"), 8, ["scheduler_hold"]),
        (volcano.separated("npu-1", "Ascend910-3"), 4, ["unknown"]),
        (volcano.separated("npu-2", "Ascend910-3"), 8, ["unknown"]),
        (volcano.node_fault("npu-1", "UnHealthy", "SeparateFault"), 1, ["scheduler_hold"]),
        (volcano.node_fault("npu-1", "Healthy", "NotHandleFault"), 8, ["unknown"]),
    ],
)
def test_what_clusterd_or_noded_withholds_is_blamed_only_where_it_is_in_the_way(api, explain, hold, chips, expected):
    put_group(api, 1)
    put_workers(api, 1, chips)
    api.put("configmaps", hold)
    assert list(explain("train-worker-0")) == expected


@pytest.mark.parametrize("status", ["True", "False"])
def test_the_pod_groups_own_reason_is_quoted_while_it_holds(api, explain, status):
    message = "check Node npu-1 label [accelerator-type] Failed, value is module-910b-8"
    put_group(
        api,
        1,
        conditions=[{"type": "Unschedulable", "status": status, "reason": "NodePredicateFailed", "message": message}],
    )
    put_workers(api, 1)
    found = explain("train-worker-0")
    assert [message in one["cause"] and bool(one["fix"]) for one in found.values()] == [status == "True"]
