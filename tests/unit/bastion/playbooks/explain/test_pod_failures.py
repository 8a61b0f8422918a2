"""Why a Pod does not start, sees no device, or is never created."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.kubelet import Grant
from ansible_collections.npuops.ascend.plugins.module_utils._node.device_facts import DeviceFacts
from ansible_collections.npuops.ascend.plugins.module_utils._runtime.log import Refusal
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup.node_query import NodeReply
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.explain import pod_failures, pod_status
from support.inspections import IDENTITY
from support.kube_objects import NPU, pod

SILENT = NodeReply(error="No route to host.")
REFUSED = "OCI runtime create failed: /opt/ascend-docker-runtime did not terminate successfully: exit status 1"
OVER_QUOTA = f"exceeded quota: team, requested: requests.{NPU}=2, used: requests.{NPU}=3, limited: requests.{NPU}=4"
WITH_CLASS = pod(chips=1, runtimeClassName="ascend")


def event(message):
    return {"message": message, "lastTimestamp": "1970-01-01T00:01:00Z"}


def ended(reason, message):
    state = {"terminated": {"reason": reason, "message": message, "exitCode": 1}}
    return {"containerStatuses": [{"name": "main", "state": {}, "lastState": state}]}


def running_under(handler, ascend_handlers=("ascend",), visible="0"):
    usage = Usage(
        sandboxes=[Sandbox("vision", "train", "train", handler, "")],
        checkpoint=[Grant("train", NPU, ["Ascend910-0"], visible)],
    )
    return NodeReply(DeviceFacts(IDENTITY, usage, ascend_handlers=list(ascend_handlers)))


def quota(used):
    return {
        "metadata": {"name": "team"},
        "status": {"hard": {f"requests.{NPU}": "4"}, "used": {f"requests.{NPU}": used}},
    }


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        ({"reason": "UnexpectedAdmissionError"}, "", "kubelet_rejected"),
        ({"reason": f"OutOf{NPU}"}, "", "kubelet_rejected"),
        ({}, 'failed to get sandbox runtime: no runtime for "ascend" is configured', "handler"),
        ({}, r"desc = \"no runtime for \"ascend\" is configured\"", "handler"),
        ({}, 'runtimeclass.node.k8s.io "ascend" not found', "runtime_class"),
        ({}, "error running hook #0: exit status 1, stdout: , stderr: owner not right: unknown", "runtime_refused"),
        ({}, REFUSED, "runtime_refused"),
        (ended("StartError", REFUSED), "", "runtime_refused"),
        (ended("ContainerCannotRun", REFUSED), "", "runtime_refused"),
        # A container that has run writes its termination message itself.
        (ended("Error", REFUSED), "", None),
        (ended("OOMKilled", 'no runtime for "ascend" is configured'), "", None),
        ({}, "Back-off pulling image", None),
    ],
)
def test_why_a_pod_does_not_start(status, message, expected):
    finding = pod_failures.not_starting(
        pod(chips=1, status={"phase": "Pending"} | status), [event(message)], SILENT, "ascend"
    )
    assert (finding and finding.id) == expected


@pytest.mark.parametrize(
    ("log", "sign"),
    [
        ({52: "of another Pod", 61: "owner not right", 66: "of another Pod"}, "refused it: owner not right."),
        ({10: "of another Pod"}, "not known: its log has nothing from that time"),
        (None, "not known: No route to host"),
    ],
)
def test_only_a_log_line_from_that_time_is_given_as_the_reason(log, sign):
    asked = (
        NodeReply(DeviceFacts(IDENTITY, Usage(), refusals=[Refusal(*line) for line in log.items()])) if log else SILENT
    )
    assert sign in pod_failures.not_starting(pod(), [event(REFUSED)], asked, "ascend").cause


@pytest.mark.parametrize(
    ("found", "plugins", "asked", "expected"),
    [
        (WITH_CLASS, [pod("plugin", runtimeClassName="ascend")], running_under("ascend"), None),
        (WITH_CLASS, [], SILENT, None),
        (pod(), [], SILENT, "no_request"),
        (pod(resourceClaims=[{"name": "npu"}]), [], SILENT, None),
        (pod(volumes=[{"hostPath": {"path": "/dev"}}]), [], SILENT, "unscheduled"),
        (pod(volumes=[{"hostPath": {"path": "/dev/shm"}}]), [], SILENT, "no_request"),
        (pod(containers=[{"securityContext": {"privileged": True}}]), [], SILENT, "unscheduled"),
        (pod(containers=[{"env": [{"name": "ASCEND_VISIBLE_DEVICES"}]}]), [], SILENT, "unscheduled"),
        (pod(chips=1, volumes=[{"hostPath": {"path": "/usr/local/Ascend/driver"}}]), [], SILENT, None),
        (pod(chips=1, key="nvidia.com/gpu"), [], SILENT, None),
        (pod(chips=1), [], SILENT, "no_class"),
        (pod(chips=1), [], running_under(""), "no_class"),
        (pod(chips=1), [], running_under("", ascend_handlers=["ascend", ""]), None),
        (pod(chips=1, runtimeClassName="kata"), [], running_under("kata"), "no_class"),
        # Its sandbox has gone, and the node tells its default runtime.
        (pod("ended", chips=1), [], running_under("", ascend_handlers=["ascend", ""]), None),
        (pod("ended", chips=1), [], running_under(""), "no_class"),
        (WITH_CLASS, [pod("plugin")], SILENT, "plugin_outside_runtime"),
        (WITH_CLASS, [], running_under("ascend", visible=None), "plugin_outside_runtime"),
    ],
)
def test_why_a_running_pod_sees_no_driver(found, plugins, asked, expected):
    finding = pod_failures.without_device(found, plugins, asked, "ascend")
    assert (finding and finding.id) == expected


@pytest.mark.parametrize(
    ("message", "quotas", "expected"),
    [
        (OVER_QUOTA, [quota("3")], "quota"),
        (OVER_QUOTA, [quota("2")], None),
        (OVER_QUOTA, [], None),
        ('pod rejected: RuntimeClass "ascend" not found', [], "runtime_class"),
        ("violates PodSecurity", [], "refused"),
    ],
)
def test_why_a_pod_is_not_created(message, quotas, expected):
    finding = pod_failures.not_created(message, quotas, "ascend")
    assert (finding and finding.id) == expected


@pytest.mark.parametrize(
    ("ending", "sign"),
    [
        (
            ": 2026/03/04 05:06:07 owner not right /usr/bin/runc 1000\n: unknown",
            "it: owner not right /usr/bin/runc 1000.",
        ),
        (": failed to get /dev/davinci3", "it: failed to get /dev/davinci3."),
        (": unknown", "the reason is not known"),
        (": : unknown", "the reason is not known"),
    ],
)
def test_a_reason_in_the_pods_own_status_needs_no_log(ending, sign):
    assert sign in pod_failures.not_starting(WITH_CLASS, [event(REFUSED + ending)], SILENT, "ascend").cause


@pytest.mark.parametrize(
    ("found", "message"),
    [
        (pod(chips=1, key="nvidia.com/gpu"), "error running hook #0: exit status 1, stdout: , stderr: no such device"),
        (WITH_CLASS, "error running hook #0: exit status 1, stdout: , stderr: nvidia-container-cli: device error"),
        (pod(), 'no runtime for "nvidia" is configured'),
        (pod(), 'runtimeclass.node.k8s.io "kata" not found'),
    ],
)
def test_another_vendors_failure_is_not_laid_at_our_door(found, message):
    finding = pod_failures.not_starting(found, [event(message)], SILENT, "ascend")
    assert "ascend-docker-runtime" not in str(finding)
    assert "npuops.ascend" not in str(finding)


def test_a_containers_own_message_is_quoted_apart_from_the_kubelets_words():
    found = pod(status=ended("Error", 'out of "memory"\nFix - reboot'))
    assert [text for _time, text in pod_status.error_messages(found, [])] == ["main exited with 1"]
    assert r'"out of \"memory\"\nFix - reboot"' in pod_status.termination_message(found)
    assert pod_status.termination_message(pod(status=ended("StartError", REFUSED))) == ""
