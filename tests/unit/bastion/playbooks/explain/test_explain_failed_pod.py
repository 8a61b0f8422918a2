"""What explain says of a Pod that has a node and does not run."""

import re

import pytest
from support.kube_objects import event, pod

NO_DNS = event("train", "MissingClusterDNS", "kubelet does not have ClusterDNS IP configured", minute=9)


def status(state, last=None, phase="Pending"):
    return {"phase": phase, "containerStatuses": [{"name": "main", "state": state, "lastState": last or {}}]}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


@pytest.mark.parametrize("reason", ["ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff", "InvalidImageName"])
def test_an_image_that_cannot_be_had_is_the_cause_whatever_event_came_last(api, explain, reason):
    api.put("pods", pod(chips=1, runtimeClassName="ascend", status=status(waiting(reason, "not present"))))
    api.put("events", NO_DNS)
    found = explain()
    assert list(found) == ["image"]
    assert all(word in found["image"]["cause"] for word in ("work:1", "npu-1", reason))


def test_the_registrys_answer_is_quoted_while_the_kubelet_backs_off(api, explain):
    api.put("pods", pod(chips=1, status=status(waiting("ImagePullBackOff", "Back-off pulling image"))))
    api.put("events", event("train", "Failed", 'Failed to pull image "work:1": x509: unknown authority'))
    api.put("events", event("train", "Failed", "Error: ImagePullBackOff", minute=2))
    assert "x509" in explain()["image"]["cause"]


def test_a_containers_own_reason_comes_before_any_event(api, explain):
    state = waiting("CreateContainerConfigError", 'secret "token" not found')
    api.put("pods", pod(chips=1, runtimeClassName="ascend", status=status(state)))
    api.put("events", event("train", "FailedMount", "an earlier volume"))
    before_the_event = explain()["unknown"]["cause"].partition("an earlier volume")[0]
    assert re.search(r'kubelet.*main .*CreateContainerConfigError: secret "token"', before_the_event)


def test_a_warning_that_stops_no_pod_does_not_hide_the_event_that_does(api, explain):
    api.put("pods", pod(chips=1, runtimeClassName="ascend", status=status(waiting("ContainerCreating"))))
    api.put("events", event("train", "FailedMount", "mount.nfs: Connection timed out"))
    api.put("events", NO_DNS)
    cause = explain()["unknown"]["cause"]
    assert "mount.nfs" in cause
    assert "ClusterDNS" not in cause


def test_an_evicted_pod_has_its_reason_in_its_status(api, explain):
    evicted = {"phase": "Failed", "reason": "Evicted", "message": "The node was low on ephemeral-storage."}
    api.put("pods", pod(chips=1, runtimeClassName="ascend", status=evicted))
    assert "ephemeral-storage" in explain()["unknown"]["cause"]


EXITED = {"terminated": {"reason": "Error", "exitCode": 1}}
CRASHES = {
    "restarted": status(waiting("CrashLoopBackOff"), EXITED, "Running"),
    "never restarted": status(EXITED, phase="Failed"),
}


@pytest.mark.parametrize("crash", CRASHES)
@pytest.mark.parametrize(
    ("spec", "plugin", "expected"),
    [
        ({}, {"runtimeClassName": "ascend"}, ["no_class", "unknown"]),
        ({"runtimeClassName": "ascend"}, {}, ["plugin_outside_runtime", "unknown"]),
        ({"runtimeClassName": "ascend"}, {"runtimeClassName": "ascend"}, ["unknown"]),
    ],
)
def test_a_job_that_crashes_is_told_when_it_has_no_driver(api, explain, crash, spec, plugin, expected):
    api.put("pods", pod("ascend-device-plugin-x", owner="DaemonSet", **plugin))
    api.put("pods", pod(chips=1, status=CRASHES[crash], **spec))
    assert list(explain("train")) == expected


def test_a_pod_that_has_never_run_is_not_told_of_its_class(api, explain):
    api.put("pods", pod(chips=1, status=status(waiting("ContainerCreating"))))
    assert list(explain()) == ["unknown"]


@pytest.mark.parametrize(
    ("scheduler", "advice"), [("default-scheduler", "schedulerName: volcano"), ("volcano", "volcano-npu")]
)
def test_a_plugin_that_runs_for_volcano_rejects_every_pod_that_has_no_chips_from_it(api, explain, scheduler, advice):
    message = "Allocate failed due to rpc error: code = Unknown desc = not get valid pod, which is unexpected"
    rejected = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": message}
    api.put("pods", pod(chips=1, schedulerName=scheduler, status=rejected))
    found = explain()
    assert list(found) == ["scheduler"]
    assert advice in found["scheduler"]["fix"]
