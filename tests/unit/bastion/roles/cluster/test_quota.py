"""Which quotas are written, refused and pruned. The lab shows that other people's entries stay."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.objects import Objects, connect
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import quota
from support.kube_objects import NPU, node, pod

OTHER = "huawei.com/npu"
FROM_INVENTORY = [{"namespace": "vision", "requests": {NPU: 2}}]


def limits(fleet):
    return {
        key: number
        for found in fleet.api.all("resourcequotas").values()
        for key, number in found["spec"]["hard"].items()
    }


def by_module(fleet, requests, namespace="vision", present=True):
    host = fleet.first_host()
    quota.converge_one(Objects(host, connect(host)), quota.parse(namespace, requests), present, prunable=False)
    return host


@pytest.mark.parametrize(
    ("namespace", "requests"),
    [
        ("vision", {"hauwei.com/Ascend910": 1}),
        ("vision", {"Ascend910": 1}),
        ("vision", {NPU: -1}),
        ("vision", {NPU: "1.5"}),
        ("vision", {}),
        ("Vision!", {NPU: 1}),
        ("nowhere", {NPU: 1}),
    ],
)
def test_a_quota_that_could_limit_nothing_is_refused(fleet, namespace, requests):
    with pytest.raises(AscendError):
        by_module(fleet, requests, namespace)
    assert limits(fleet) == {}


@pytest.mark.parametrize(("prune", "left"), [(False, {NPU, OTHER}), (True, {OTHER})])
def test_only_what_the_inventory_once_set_is_pruned_and_only_on_request(fleet, prune, left):
    fleet.site(npu_cluster_quotas=FROM_INVENTORY)
    by_module(fleet, {OTHER: 1})
    fleet.site(npu_cluster_prune_quotas=prune)
    assert set(limits(fleet)) == {f"requests.{key}" for key in left}


def test_the_object_goes_with_its_last_key(fleet):
    by_module(fleet, {NPU: 2, OTHER: 1})
    by_module(fleet, {NPU: 0}, present=False)
    assert limits(fleet) == {f"requests.{OTHER}": "1"}
    by_module(fleet, {}, present=False)
    assert fleet.api.all("resourcequotas") == {}


@pytest.mark.parametrize(
    ("requests", "named"),
    [
        pytest.param({NPU: 4}, [], id="nothing is odd"),
        pytest.param({NPU: 2}, [f"3 of {NPU}"], id="the namespace uses more already"),
        pytest.param({NPU: 6}, ["vision/theirs"], id="a lower quota wins"),
        pytest.param({f"{NPU}B": 1}, [f"{NPU}."], id="no node has the key"),
    ],
)
def test_a_quota_that_will_not_act_as_expected_is_applied_with_a_warning(fleet, requests, named):
    fleet.api.put("nodes", node("npu-3"))
    fleet.api.put("pods", pod(chips=3))
    theirs = {"metadata": {"name": "theirs", "namespace": "vision"}, "spec": {"hard": {f"requests.{NPU}": "5"}}}
    fleet.api.put("resourcequotas", theirs)
    warnings = by_module(fleet, requests).warnings
    assert all(name in warning for name, warning in zip(named, warnings, strict=True))
    assert quota.NAME in fleet.api.all("resourcequotas")
