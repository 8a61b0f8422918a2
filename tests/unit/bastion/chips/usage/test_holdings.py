"""Which Pod holds which device."""

import base64
import json

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine import kubelet
from ansible_collections.npuops.ascend.plugins.module_utils._engine.kubelet import Grant
from ansible_collections.npuops.ascend.plugins.module_utils._node.device_facts import DeviceFacts
from ansible_collections.npuops.ascend.plugins.module_utils._system import procfs
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from ansible_collections.npuops.ascend.plugins.module_utils._system.identity import Identity
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup import device_pods
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup.node_query import NodeReply
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.usage import device_ids, holdings
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.usage.device_ids import Device
from hypothesis import given
from hypothesis import strategies as st
from support.workloads import KEY_910, pod

REAL, PICK = "huawei.com/AscendReal", "huawei.com/kltDev"
NODE = {"metadata": {"name": "node"}, "status": {"nodeInfo": {"bootID": "boot"}}}


def holder(annotations, requests=None, phase="Running", **spec):
    found = pod("holder", requests or {KEY_910: 1}, annotations=annotations, **spec)
    found["metadata"]["uid"] = "uid"
    return found | {"status": {"phase": phase}}


def answer(held, device, checkpoint=None, opened=None):
    usage = Usage(
        checkpoint=[Grant("uid", KEY_910, [checkpoint], None)] if checkpoint else [],
        holders=[Holder(7, "python", opened, "uid", "")] if opened else [],
    )
    asked = NodeReply(DeviceFacts(Identity("node", "boot", ""), usage))
    return device_pods.answer(device_pods.ClusterFacts("node", NODE, [held], ""), asked, device)


@pytest.mark.parametrize(
    ("annotations", "device", "holds"),
    [
        ({REAL: "Ascend910-0,Ascend910-1"}, "Ascend910-1", True),
        ({REAL: "Ascend910-10,Ascend910-11"}, "Ascend910-1", False),
        ({REAL: "Ascend910-10"}, "1", False),
        ({REAL: "Ascend310P-0"}, "Ascend310-0", False),
        ({REAL: "Ascend310P-2c-100-3"}, "Ascend310P-3", True),
        ({REAL: "Ascend310P-2c-100-3"}, "100", False),
        ({REAL: "Ascend310P-2c-148-3_0"}, "Ascend310P-3", True),
        ({REAL: "Ascend310P-2c-148-3_0"}, "0", False),
        ({REAL: "Ascend310P-4c.3cpu-116-12_1,Ascend310P-1c-100-2_3"}, "2", True),
        ({"example/file": "Ascend910-3_0"}, "3", False),
        ({"hami.io/Ascend910B4-1-devices-allocated": "A-B,Ascend910B4-1,16384,0:;"}, "1", False),
        ({REAL: "npu-0"}, "npu-0", True),
        ({REAL: "Ascend910-2", PICK: "Ascend910-1", KEY_910: "Ascend910-1"}, "1", False),
        ({"cce.example/devices": '{"work": ["Ascend310-0"]}'}, "Ascend310-0", True),
        ({"cce.example/gpus": "nvidia10"}, "nvidia1", False),
        ({"cce.example/gpus": "nvidia1,nvidia10"}, "nvidia1", True),
        ({"kubectl.kubernetes.io/last-applied-configuration": '{"x": "Ascend910-1"}'}, "1", False),
        ({"volcano.sh/job-name": "ascend910-1"}, "1", False),
        ({REAL: "Ascend910-4", "example/wish": "Ascend910-1"}, "1", False),
        ({"example/previous-node": "npu-1"}, "1", False),
    ],
)
def test_ids_match_whole(annotations, device, holds):
    assert bool(answer(holder(annotations), device).pods) is holds


def test_a_finished_pod_holds_nothing():
    assert answer(holder({REAL: "Ascend910-1"}, phase="Succeeded"), "1").pods == []


@pytest.mark.parametrize(
    ("held", "node_says", "source", "sure"),
    [
        (holder({REAL: "Ascend910-1", PICK: "Ascend910-4"}), {}, REAL, True),
        (holder({PICK: "Ascend910-1"}), {}, PICK, False),
        (holder({}), {"checkpoint": "Ascend910-1"}, "checkpoint", True),
        (holder({}, schedulerName="volcano"), {"checkpoint": "Ascend910-1"}, "checkpoint", False),
        (holder({REAL: "Ascend910-1"}, schedulerName="volcano"), {"checkpoint": "Ascend910-4"}, REAL, True),
        (holder({}, schedulerName="volcano"), {"opened": [1]}, "processes", True),
        (holder({REAL: "Ascend910-1"}), {"opened": [2]}, REAL, False),
    ],
)
def test_only_a_source_that_cannot_be_wrong_is_sure(held, node_says, source, sure):
    (found,) = answer(held, "1", **node_says).pods
    assert (found.source, found.sure) == (source, sure)


def test_a_chip_that_no_source_names_is_reported():
    assert answer(holder({}), "1").unidentified == ["default/holder"]


@pytest.mark.parametrize(
    ("reference", "owner"),
    [
        ({"kind": "ReplicaSet", "name": "web-5d4f"}, "Deployment/web"),
        ({"kind": "StatefulSet", "name": "db"}, "StatefulSet/db"),
        ({"kind": "Job", "name": "llm", "apiVersion": "batch.volcano.sh/v1alpha1"}, "Job.batch.volcano.sh/llm"),
    ],
)
def test_owners(reference, owner):
    assert (
        holdings.owner({"metadata": {"ownerReferences": [reference], "labels": {"pod-template-hash": "5d4f"}}}) == owner
    )


@pytest.mark.parametrize(
    "path", ["/kubepods/burstable/pod{uid}/{id}", "/kubepods.slice/kubepods-pod{under}.slice/cri-containerd-{id}.scope"]
)
def test_a_process_is_traced_under_either_cgroup_driver(path):
    uid, container = "0a1b2c3d-1111-2222-3333-444455556666", "ab" * 32
    assert procfs.container_of("0::" + path.format(uid=uid, under=uid.replace("-", "_"), id=container)) == (
        uid,
        container,
    )


@given(
    st.sets(st.integers(0, 63)),
    st.sampled_from(["Ascend910", "Ascend310", "Ascend310P", "npu"]),
    st.sampled_from([",", ", ", ";"]),
)
def test_a_list_of_ids_gives_exactly_its_chips(numbers, kind, separator):
    assert device_ids.mentioned(separator.join(f"{kind}-{number}" for number in numbers)) == {
        Device(number, kind) for number in numbers
    }


PIECES = st.lists(
    st.sampled_from(["Ascend910", "npu", "-", "1", "2c", ",", "[", "{", '"devices":', '"device_id":', "}", "]", "٣"])
    | st.text(max_size=2)
).map("".join)


@given(st.dictionaries(st.sampled_from([REAL, PICK, KEY_910, "other"]), PIECES))
def test_any_annotation_names_only_chips_whose_number_it_holds(annotations):
    for entry in holdings.holdings([holder(annotations)], Usage()):
        assert all(str(device.number) in "".join(annotations.values()) for device in entry.devices)


@given(st.binary(max_size=40), st.sampled_from([["Ascend910-1"], {"0": ["Ascend910-1"]}]), st.integers(0, 300))
def test_a_checkpoint_is_read_whole_or_not_at_all(response, ids, length):
    entry = {
        "PodUID": "uid",
        "ResourceName": KEY_910,
        "DeviceIDs": ids,
        "AllocResp": base64.b64encode(response).decode(),
    }
    text = json.dumps({"Data": {"PodDeviceEntries": [entry]}})
    assert [found.ids for found in kubelet.parse_checkpoint(text[:length])] == [["Ascend910-1"]] * (length >= len(text))
