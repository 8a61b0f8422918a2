"""Why a Pod finds no node."""

import json
from functools import partial

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.explain import analysis, placement
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.explain.placement import Fleet, diagnose
from support.kube_objects import NPU, VERIFIED, node, pod

CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
TEAM = {"key": "team", "value": "nlp", "effect": "NoSchedule"}
UPGRADING = {"npuops.ascend/upgrade": "driver"}
ONE, TWO = pod(chips=1), pod(chips=2)
DUO, GPU = "huawei.com/Ascend310P", "nvidia.com/gpu"
IN_ZONE = pod(chips=1, nodeSelector={"zone": "a"})


def asking(*keys, scheduler="hami-scheduler"):
    found = pod(schedulerName=scheduler)
    found["spec"]["containers"][0]["resources"]["limits"] = dict.fromkeys(keys, "1")
    return found


def causes(found, nodes, used=None):
    return [
        finding.id
        for finding in diagnose(found, Fleet(nodes, {name: {NPU: count} for name, count in (used or {}).items()}))
    ]


@pytest.mark.parametrize(
    ("found", "nodes", "used", "expected"),
    [
        (TWO, [node()], {}, []),
        (TWO, [node("a", taints=[CORDON]), node("b")], {}, []),
        (pod(chips=1, key="huawei.com/ascend910"), [node()], {}, ["resource_key"]),
        (ONE, [node(offers={})], {}, ["resource_key"]),
        (pod(chips=3), [node("a"), node("b")], {}, ["too_many"]),
        (TWO, [node("a"), node("b")], {"a": 1, "b": 1}, ["fragmented"]),
        (TWO, [node("a"), node("b")], {"a": 2, "b": 1}, ["no_free_chips"]),
        (ONE, [node(taints=[CORDON])], {}, ["cordon"]),
        (ONE, [node(taints=[TEAM])], {}, ["taint"]),
        (ONE, [node(taints=[TEAM | {"effect": "PreferNoSchedule"}])], {}, []),
        (ONE, [node(taints=[NOT_READY], ready=False)], {}, ["not_ready"]),
        (ONE, [node(taints=[CORDON], labels=UPGRADING)], {}, ["upgrade"]),
        (ONE, [node(offers={NPU: 0}, labels=UPGRADING)], {}, ["upgrade"]),
        (ONE, [node(taints=[CORDON], labels={"npuops.ascend/upgrade": "done"})], {}, ["cordon"]),
        (ONE, [node(taints=[CORDON], labels={"npu.openfuyao.com/reboot-required": "true"})], {}, ["upgrade"]),
        (pod(chips=1, nodeSelector=VERIFIED), [node(labels={})], {}, ["handler"]),
        (IN_ZONE, [node()], {}, ["selector"]),
        (asking(NPU, f"{NPU}-memory", f"{NPU}-core"), [node()], {}, []),
        (asking(NPU, f"{NPU}-memory"), [node()], {"npu-1": 2}, ["no_free_chips"]),
        (asking(GPU, f"{GPU}mem"), [node(offers={GPU: 1})], {}, []),
        (asking(DUO, f"{DUO}-memory"), [node()], {}, ["resource_key"]),
        (asking(NPU, f"{NPU}-memory", scheduler="default-scheduler"), [node()], {}, ["resource_key"]),
        (ONE, [node("a", {NPU: 0}), node("b", {DUO: 4})], {}, ["plugin_down"]),
        (ONE, [node("a", {NPU: 0}), node("b")], {"b": 2}, ["plugin_down", "no_free_chips"]),
        (ONE, [node(offers={NPU: 0}, taints=[NOT_READY], ready=False)], {}, ["not_ready"]),
        (ONE, [node(offers={NPU: 0, f"{NPU}-4c": 4})], {}, ["resource_key"]),
        (TWO, [node("a", withheld=1), node("b", withheld=1)], {}, ["withheld"]),
        (TWO, [node(withheld=1)], {"npu-1": 1}, ["withheld"]),
        (TWO, [node("a", withheld=1), node("b")], {"b": 1}, ["withheld", "fragmented"]),
        (ONE, [node(withheld=2)], {}, ["withheld"]),
        (ONE, [node(withheld=1)], {"npu-1": 1}, ["withheld", "no_free_chips"]),
        (ONE, [node(withheld=1)], {"npu-1": 2}, ["no_free_chips"]),
        (pod(chips=3), [node(withheld=1)], {}, ["too_many"]),
        (IN_ZONE, [node("a", labels={"zone": "a"}), node("b")], {"a": 2}, ["no_free_chips"]),
        (IN_ZONE, [node("a", labels={"zone": "a"}, taints=[CORDON]), node("b")], {}, ["cordon"]),
        (ONE, [node("a"), node("b", taints=[CORDON])], {"a": 2}, ["cordon", "no_free_chips"]),
        (ONE, [node("a"), node("b", taints=[CORDON])], {"a": 2, "b": 2}, ["no_free_chips"]),
        (TWO, [node("a"), node("b", taints=[CORDON], withheld=1)], {"a": 2}, ["withheld", "cordon", "no_free_chips"]),
        (TWO, [node(taints=[TEAM], withheld=1)], {}, ["withheld", "taint"]),
        (TWO, [node("a"), node("b", taints=[CORDON], withheld=1)], {"a": 2, "b": 1}, ["no_free_chips"]),
        (
            TWO,
            [node("a"), node("b", taints=[NOT_READY], ready=False, withheld=1)],
            {"a": 2},
            ["not_ready", "no_free_chips"],
        ),
    ],
)
def test_the_cause(found, nodes, used, expected):
    assert causes(found, nodes, used) == expected


def test_a_misspelt_key_gets_the_nearest_real_one():
    (finding,) = diagnose(
        pod(chips=1, key="huawei.com/ascend910"), Fleet([node(offers={NPU: 2, "huawei.com/Ascend310P": 1})])
    )
    assert finding.fix == f"Request {NPU}."


@pytest.mark.parametrize(
    ("toleration", "expected"),
    [
        ({"operator": "Exists"}, []),
        ({"key": "team", "operator": "Exists"}, []),
        ({"key": "team", "value": "nlp"}, []),
        ({"key": "team", "value": "vision"}, ["taint"]),
        ({"key": "other", "operator": "Exists"}, ["taint"]),
        ({"key": "team", "value": "nlp", "effect": "NoExecute"}, ["taint"]),
    ],
)
def test_tolerations_match_as_the_schedulers_do(toleration, expected):
    assert causes(pod(chips=1, tolerations=[toleration]), [node(taints=[TEAM])]) == expected


@pytest.mark.parametrize(
    ("key", "operator", "values", "fits"),
    [
        ("rack", "In", ["9", "10"], True),
        ("rack", "In", ["1"], False),
        ("rack", "NotIn", ["10"], False),
        ("zone", "NotIn", ["a"], True),
        ("rack", "Exists", [], True),
        ("rack", "DoesNotExist", [], False),
        ("zone", "DoesNotExist", [], True),
        ("rack", "Gt", ["9"], True),
        ("rack", "Lt", ["10"], False),
        ("zone", "Lt", ["1"], False),
    ],
)
def test_affinity_matches_as_the_schedulers_does(key, operator, values, fits):
    terms = [
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["another"]}]},
        {"matchExpressions": [{"key": key, "operator": operator, "values": values}]},
    ]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    assert causes(pod(chips=1, affinity=affinity), [node(labels={"rack": "10"})]) == ([] if fits else ["selector"])


@pytest.mark.parametrize(
    ("key", "offered", "fix"),
    [
        (f"{NPU}B", NPU, f"Request {NPU}."),
        ("huawei.com/Ascend", NPU, f"Request {NPU}."),
        ("hauwei.com/Ascend910", NPU, f"Request {NPU}."),
        (NPU, DUO, "Request one of those"),
        ("huawei.com/Ascend310", DUO, "Request one of those"),
        (GPU, NPU, ""),
    ],
)
def test_another_kind_of_device_is_never_advised(key, offered, fix):
    (finding,) = diagnose(pod(chips=1, key=key), Fleet([node(offers={offered: 2})]))
    assert finding.fix.partition(" if ")[0] == fix


def test_a_crashing_plugin_is_named_while_its_chips_are_still_counted():
    crashing = pod("plugin-x", status={"containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]})
    (finding,) = diagnose(ONE, Fleet([node(withheld=2)], plugins={"npu-1": crashing}))
    assert "its Pod vision/plugin-x is in CrashLoopBackOff" in finding.cause
    assert "`kubectl logs -n vision plugin-x`" in finding.fix


def test_small_jobs_are_moved_only_off_a_node_that_could_then_take_it():
    nodes = [node("a", {NPU: 4}, withheld=1), node("b", {NPU: 4})]
    assert "move small jobs off b;" in diagnose(pod(chips=4), Fleet(nodes, {"b": {NPU: 2}}))[1].fix


@pytest.mark.parametrize(("purpose", "word"), [("upgrade", "upgrade's"), ("maintain", "maintenance's")])
def test_the_playbook_that_holds_a_node_is_named(purpose, word):
    claim = {"npuops.ascend/upgrade": json.dumps({"format": 1, "purpose": purpose, "host": "npu-1"})}
    (finding,) = diagnose(ONE, Fleet([node(taints=[CORDON], labels=UPGRADING, annotations=claim)]))
    assert f"is in the {word} phase driver" in finding.cause
    assert f"npuops.ascend.{purpose} " in finding.fix


@pytest.mark.parametrize(("inventory", "named"), [(["old", "other"], "old"), (["new", "other"], "new")])
def test_the_way_on_for_a_claimed_node_names_a_host_of_todays_inventory(make_host, inventory, named):
    claim = {"npuops.ascend/upgrade": json.dumps({"format": 1, "purpose": "maintain", "host": "old"})}
    claimed, host = node(taints=[CORDON], labels=UPGRADING), make_host()
    claimed["metadata"] |= {"name": "new", "annotations": claim}
    host.hosts = inventory
    (finding,) = placement.diagnose(ONE, placement.Fleet([claimed], host_of=partial(analysis.claimed_host, host)))
    assert f"maintain --limit {named}`" in finding.fix
