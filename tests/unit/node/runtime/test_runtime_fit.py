import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._node.device_facts import DeviceFacts
from ansible_collections.npuops.ascend.plugins.module_utils._runtime import runtime_checks
from ansible_collections.npuops.ascend.plugins.module_utils._runtime.log import Refusal
from ansible_collections.npuops.ascend.plugins.module_utils._system.identity import Identity
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup.node_query import NodeReply
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.explain import pod_failures


@pytest.mark.parametrize(
    ("version", "family", "is_too_old"),
    [
        ("7.0.RC1", "950", True),
        ("7.3.0", "950", True),
        ("26.0.RC1", "950", False),
        ("7.0.RC1", "910b", False),
        ("unknown", "950", False),
    ],
)
def test_a_950_needs_runtime_26(version, family, is_too_old):
    assert bool(runtime_checks.why_too_old(version, family)) is is_too_old


def test_explain_blames_the_old_runtime_and_not_the_driver():
    pod = {"spec": {"nodeName": "node"}, "status": {}}
    event = {"message": pod_failures.RUNTIME_REFUSED, "lastTimestamp": "1970-01-01T00:00:05Z"}
    log = NodeReply(
        DeviceFacts(
            Identity("", "", ""),
            Usage(),
            refusals=[Refusal(5, "cannot init dcmi : dcmi init failed, error code: -8255")],
        )
    )
    assert "a 950 needs 26.0" in pod_failures.not_starting(pod, [event], log, "ascend").fix
