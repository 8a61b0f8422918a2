"""What explain says of Pods that ask for a slice, or for a chip that is split."""

import pytest
from support.kube_objects import NPU, node, pod

HALF = f"{NPU}-10c.3cpu.32g"


@pytest.mark.parametrize("key", [NPU, f"{NPU}-5c.1cpu.16g"])
def test_a_kind_that_no_node_has_is_answered_with_the_slices_that_there_are(api, explain, key):
    api.put("nodes", node(offers={HALF: 16}))
    api.put("pods", pod("serve", 1, key, nodeName="", status={"phase": "Pending"}))
    assert HALF in explain("serve")["resource_key"]["cause"]


def test_a_pod_that_asks_for_two_slices(api, explain):
    message = "Allocate failed due to rpc error: request more than 1 virtual device, current is 2"
    api.put(
        "pods",
        pod("serve", 2, HALF, status={"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": message}),
    )
    assert list(explain("serve")) == ["slices"]
