"""What a probe Pod proves."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, SKIPPED
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.probe import (
    PATIENCE_SECONDS,
    Probes,
    ProbeTarget,
    RetryReason,
    judge,
    manifest,
    probe_result,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.settings import Settings
from support.kube_objects import NPU

TABLE = """\
+------------------------------------------------------------------------------------------------+
| npu-smi 24.1.0                   Version: 24.1.0                                               |
+---------------------------+---------------+----------------------------------------------------+
| NPU   Name                | Health        | Power(W)    Temp(C)           Hugepages-Usage(page)|
| Chip                      | Bus-Id        | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |
+===========================+===============+====================================================+
| 0     910B3               | OK            | 92.4        41                0    / 0             |
| 0                         | 0000:C1:00.0  | 0           0    / 0          3380 / 65536         |
+===========================+===============+====================================================+
"""
SAW = "saw /dev/davinci0\n"
LATE = PATIENCE_SECONDS + 1


def probe(status, is_one_die=False):
    settings = Settings({"npu_verify_probe_image": "probe:1"}.get)
    return manifest(ProbeTarget("npu-1", NPU, is_one_die=is_one_die), settings) | {"status": status}


def ended(code, message):
    return {"containerStatuses": [{"state": {"terminated": {"exitCode": code, "message": message}}}]}


def waiting(reason):
    return {"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]}


def unschedulable(message):
    return {"conditions": [{"reason": "Unschedulable", "message": f"0/3 nodes are available: {message}."}]}


@pytest.mark.parametrize(
    ("status", "age"),
    [
        ({}, LATE),
        (waiting("ContainerCreating"), LATE),
        (unschedulable(f"1 Insufficient {NPU}"), 1),
        ({"phase": "Running"}, LATE),
    ],
)
def test_it_is_too_early_to_say(status, age):
    assert judge(probe(status), age) is None


@pytest.mark.parametrize(
    ("status", "expected", "retry_reason", "sign"),
    [
        (ended(0, TABLE + SAW), PASS, None, "910B3"),
        (ended(0, SAW), FAIL, None, "In the Pod"),
        (ended(0, TABLE), FAIL, None, "The Pod failed"),
        (ended(0, ""), FAIL, None, "The Pod failed"),
        (ended(137, TABLE + SAW), FAIL, None, "The Pod failed"),
        (ended(1, "It lacks /dev/davinci_manager."), FAIL, None, "/dev/davinci_manager"),
        (waiting("ImagePullBackOff"), SKIPPED, None, "probe:1"),
        ({"phase": "Failed", "reason": f"OutOf{NPU}"}, SKIPPED, RetryReason.NO_FREE_CHIP, "OutOf"),
        (
            {"phase": "Failed", "reason": "UnexpectedAdmissionError"},
            FAIL,
            RetryReason.KUBELET_REJECTED,
            "UnexpectedAdmission",
        ),
        (unschedulable(f"1 Insufficient {NPU}"), SKIPPED, RetryReason.NO_FREE_CHIP, "Insufficient"),
        (unschedulable("3 node(s) didn't match Pod's node affinity"), FAIL, None, "affinity"),
    ],
)
def test_the_verdict(status, expected, retry_reason, sign):
    result = judge(probe(status), LATE)
    assert (result.check.id, result.check.status, result.retry_reason) == ("probe.pod", expected, retry_reason)
    assert sign in result.check.detail


@pytest.mark.parametrize(("status", "expected"), [(ended(0, SAW), PASS), (ended(1, "npu-smi exited with 127."), FAIL)])
def test_one_die_passes_without_a_table(status, expected):
    assert judge(probe(status, is_one_die=True), LATE).check.status == expected


@pytest.mark.parametrize(("changed", "status", "tries"), [({"a"}, "pass", 3), (set(), "fail", 1)])
def test_a_probe_that_the_kubelet_rejects_is_tried_again_where_this_run_changed_the_plugin(changed, status, tries):
    rejected = judge({"status": {"phase": "Failed", "reason": "UnexpectedAdmissionError"}}, 0)
    passed = probe_result("pass", "")
    answers, asked = {"a": iter([rejected, rejected, passed]), "b": iter([passed])}, []

    class Scripted(Probes):
        def run(self, targets):
            asked.extend(target.node for target in targets)
            return {target.node: next(answers[target.node]) for target in targets}

    targets = [ProbeTarget(name, "key") for name in answers]
    results = Scripted(None, Settings({}.get)).run_until_admitted(targets, changed)
    assert (results["a"].check.status, asked.count("a"), asked.count("b")) == (status, tries, 1)


@pytest.mark.parametrize(
    "message", ["not stable:device-info is <7> but k8s is <8>", "node annotations(7) not same node idle(8)"]
)
def test_a_plugin_and_a_kubelet_that_disagree_are_not_a_full_node(message):
    result = judge(probe(unschedulable(message)), LATE)
    assert (result.check.status, result.retry_reason) == ("fail", "out_of_step")
