"""Which Pods hold a chip, from the sources that answer, and when find_pods evicts them."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._node.device_facts import DeviceFacts, device_facts
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup import node_query
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.find_pods import find_pods
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from support.inspections import IDENTITY, but, chip, holder
from support.kube_objects import pod

REAL = "huawei.com/AscendReal"
UNREACHABLE = AscendError("No route to host.")
FACTS = DeviceFacts(
    IDENTITY,
    Usage(
        chips=[chip(0), chip(1, "Critical"), chip(2)],
        ids_certain=True,
        holders=[holder("serve", [0]), holder("train", [1])],
        sandboxes=[Sandbox("vision", name, name, "ascend", "") for name in ("serve", "train")],
    ),
)


@pytest.fixture(autouse=True)
def pods(api):
    return {
        name: api.put("pods", pod(name, 1, owner="ReplicaSet", annotations={REAL: f"Ascend910-{number}"}))
        for number, name in enumerate(("serve", "train"))
    }


@pytest.fixture
def find(make_host):
    def run(device, facts=FACTS, node="npu-1", check_mode=False, **variables):
        host = make_host({device_facts: facts}, ascend_node=node, ascend_device=device, **variables)
        host.check_mode = check_mode
        find_pods.locate(host)
        node_query.ask_and_keep(host)
        return find_pods.conclude(host)

    return run


def names(answer):
    return [entry["name"] for entry in answer["pods"]]


@pytest.mark.parametrize("device", ["1", "Ascend910-1", "/dev/davinci1", "c1:00.0", "1:0", "unhealthy"])
def test_every_name_of_a_chip_finds_its_pod_alone(find, device):
    answer = find(device)
    assert (names(answer), [entry["physical_id"] for entry in answer["chips"]]) == (["train"], [1])
    assert answer["pods"][0]["sure"]


def test_with_no_device_each_chip_has_its_holder(find):
    assert [entry["holders"] for entry in find("")["chips"]] == [["vision/serve"], ["vision/train"], []]


@pytest.mark.parametrize("device", ["7", "Ascend310P-1"])
def test_a_chip_that_the_node_does_not_have_is_not_shown_as_idle(find, device):
    answer = find(device)
    assert (answer["pods"], answer["chips"], len(answer["notes"])) == ([], [], 1)


@pytest.mark.parametrize(
    "facts",
    [
        pytest.param(UNREACHABLE, id="the node is down"),
        pytest.param(
            but(FACTS, identity={"boot_id": "other", "machine_id": "other"}), id="the host is another machine"
        ),
    ],
)
def test_the_api_server_alone_answers_and_says_so(find, facts):
    answer = find("1", facts)
    assert [(entry["name"], entry["source"]) for entry in answer["pods"]] == [("train", REAL)]
    assert (answer["chips"], len(answer["notes"])) == ([], 1)


def test_the_node_alone_answers_but_nothing_is_evicted(api, find):
    api.refusals["list", "pods"] = 403
    answer = find("1", ascend_evict=True)
    assert [(entry["name"], entry["source"]) for entry in answer["pods"]] == [("train", "processes")]
    assert (bool(answer["refusal"]), "train" in api.all("pods")) == (True, True)


def test_no_source_is_an_error_and_not_an_idle_chip(api, find):
    api.refusals["list", "pods"] = 403
    with pytest.raises(AscendError):
        find("1", UNREACHABLE)


def test_an_unknown_node_is_refused(find):
    with pytest.raises(AscendError) as failure:
        find("1", node="npu-9")
    assert failure.value.code == Code.NO_SUCH_NODE


@pytest.mark.parametrize(("check_mode", "left"), [(False, ["serve"]), (True, ["serve", "train"])])
def test_only_the_pod_on_the_chip_is_evicted(api, find, check_mode, left):
    assert find("unhealthy", check_mode=check_mode, ascend_evict=True)["refusal"] == ""
    assert list(api.all("pods")) == left


@pytest.mark.parametrize("is_protected", [False, True])
def test_a_refused_eviction_fails_the_run_with_its_cause(api, find, make_host, is_protected):
    if is_protected:
        api.protected.add("train")
    answer = find("1", ascend_evict=True)
    verdict = outcome.verdict(make_host()) or {"msg": ""}
    assert (verdict["msg"], bool(answer["refusal"])) == (answer["refusal"], is_protected)


def test_nothing_is_evicted_unasked(api, find):
    find("unhealthy")
    assert list(api.all("pods")) == ["serve", "train"]


def test_nothing_is_evicted_while_the_sources_disagree(api, find, pods):
    pods["train"]["metadata"]["annotations"][REAL] = "Ascend910-2"
    assert find("1", ascend_evict=True)["refusal"]
    assert "train" in api.all("pods")


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_pod_that_nothing_would_start_again_needs_its_own_opt_in(api, find, pods, is_allowed):
    pods["train"]["metadata"]["ownerReferences"] = []
    answer = find("1", ascend_evict=True, ascend_allow_data_loss=is_allowed)
    assert ("ascend_allow_data_loss" in answer["refusal"], "train" in api.all("pods")) == (not is_allowed,) * 2


def test_a_budget_for_one_pod_of_a_chip_spares_all_of_them(api, find):
    api.put("pods", pod("twin", 1, owner="ReplicaSet", annotations={REAL: "Ascend910-1"}))
    api.protected.add("twin")
    assert "vision/twin" in find("1", UNREACHABLE, ascend_evict=True)["refusal"]
    assert list(api.all("pods")) == ["serve", "train", "twin"]


def test_a_monitor_that_has_the_chip_open_is_never_evicted(api, find):
    api.put("pods", pod("monitor", owner="DaemonSet"))
    find("1", but(FACTS, usage={"holders": [*FACTS.usage.holders, holder("monitor", [0, 1, 2])]}), ascend_evict=True)
    assert list(api.all("pods")) == ["serve", "monitor"]


@pytest.mark.parametrize(("node", "device"), [("", "unhealthy"), ("npu-1", "")])
def test_an_eviction_needs_a_named_node_and_device(api, find, node, device):
    with pytest.raises(AscendError):
        find(device, node=node, ascend_evict=True)
    assert api.requests == []


@pytest.mark.parametrize(("facts", "bad", "not_known"), [(FACTS, [1], []), (UNREACHABLE, [], ["npu-1"])])
def test_the_fleets_bad_chips_are_listed_and_a_silent_node_is_not_taken_for_healthy(find, facts, bad, not_known):
    answer = find("unhealthy", facts, node="")
    assert ([entry["physical_id"] for entry in answer["bad_chips"]], list(answer["not_known"])) == (bad, not_known)
