"""Hosts that give the cluster's variables different values."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster.variable_conflicts import (
    overruled,
    warn_of_conflicts,
)

GUARDED = {"npu_cluster_guard": True}


@pytest.mark.parametrize(
    ("own", "other", "in_run", "named"),
    [
        pytest.param({}, GUARDED, False, ["npu_cluster_guard"], id="outside --limit"),
        pytest.param(GUARDED, {}, True, ["npu_cluster_guard"], id="in the run"),
        pytest.param(GUARDED, {"npu_cluster_guard": "yes"}, True, [], id="the same, typed otherwise"),
        pytest.param({}, {"npu_cluster_admission": "auto"}, True, [], id="the default, spelt out"),
        pytest.param({}, {"npu_cluster_guard": "maybe"}, False, ["npu_cluster_guard"], id="not valid"),
        pytest.param({}, {"ascend_node_name": "x", "npu_driver_version": "25.2.0"}, True, [], id="a node's own"),
        pytest.param({}, GUARDED | {"ascend_context": "b"}, False, [], id="another cluster's host"),
        pytest.param({}, {"ascend_context": "b"}, True, ["ascend_context"], id="two clusters in one run"),
    ],
)
def test_each_variable_is_named_with_both_hosts(make_host, own, other, in_run, named):
    host = make_host(**own)
    host.others, host.hosts = {"npu-0": other}, ["npu-1", "npu-0"] if in_run else ["npu-1"]
    warn_of_conflicts(host)
    assert overruled(host) == named
    assert [warning.split()[0] for warning in host.warnings] == named
    assert all("npu-1 and npu-0" in warning for warning in host.warnings)


def test_the_inventorys_first_host_overrules_no_one(make_host):
    host = make_host()
    host.others = {"npu-1": {}, "npu-2": GUARDED}
    warn_of_conflicts(host)
    assert (overruled(host), len(host.warnings)) == ([], 1)
