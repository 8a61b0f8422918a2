"""The order of an upgrade, and its limit."""

import os
import subprocess

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.limit import Limit
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import lease
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.order import batches
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.rollout_state import Entry

PLAN = {
    "a-busy": Entry("busy", kind="a"),
    **{f"a{number}": Entry("idle", kind="a") for number in range(4)},
    "b": Entry("idle", kind="b"),
    "c-busy": Entry("busy", kind="c"),
    "left": Entry("resumed", kind="a"),
    "current": Entry("current", kind="a"),
    "blocked": Entry("blocked", kind="d"),
}


def test_each_kind_has_a_canary_and_idle_nodes_go_first():
    idle = [["left"], ["a0"], ["b"], ["a1", "a2"], ["a3"]]
    assert batches(PLAN, 2, with_busy=False) == idle
    assert batches(PLAN, 2, with_busy=True) == [*idle, ["c-busy"], ["a-busy"]]


def node(state):
    labels = {"npuops.ascend/runtime": "ready"} if "cpu" not in state else {}
    labels |= {"npuops.ascend/upgrade": "driver"} if "upgrading" in state else {}
    labels |= {"node-role.kubernetes.io/control-plane": ""} if "master" in state else {}
    conditions = [{"type": "Ready", "status": str("down" not in state)}]
    return {
        "metadata": {"labels": labels},
        "spec": {"unschedulable": "cordoned" in state},
        "status": {"conditions": conditions},
    }


@pytest.mark.parametrize(
    ("this", "others", "setting", "may_go"),
    [
        ("", ["", "cpu down"], "1", True),
        ("", ["down"], "1", False),
        ("", ["upgrading"], "1", False),
        ("", ["cordoned", "", ""], "50%", True),
        ("", ["cordoned", ""], "50%", False),
        ("", [], "1%", True),
        ("cordoned", ["cordoned"], "1", True),
        ("cordoned", ["upgrading"], "1", False),
        ("upgrading", ["upgrading", "down"], "1", True),
        ("master", ["master upgrading"], "5", False),
        ("master", ["master cpu down"], "5", False),
        ("", ["master upgrading"], "5", True),
    ],
)
def test_the_limit(this, others, setting, may_go):
    nodes = {str(number): node(state) for number, state in enumerate([this, *others])}
    assert (Limit(nodes, setting).obstacle("0") == "") is may_go


def test_a_run_on_this_bastion_is_dead_when_its_process_is_and_one_elsewhere_only_after_silence():
    with subprocess.Popen(["true"]) as ended:
        ended.wait()
    assert not lease.HolderWatch().is_dead(lease.own_identity(), 0)
    assert lease.HolderWatch().is_dead(lease.own_identity().replace(f" {os.getpid()} ", f" {ended.pid} "), 0)
    assert not lease.HolderWatch().is_dead(f"elsewhere boot pids {ended.pid} 1", 0)
