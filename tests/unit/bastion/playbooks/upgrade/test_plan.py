"""Where a node stands in an upgrade's plan."""

import json
from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, UNKNOWN, WARN
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import NodeUnreachable
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._driver.copies import Copies
from ansible_collections.npuops.ascend.plugins.module_utils._node import upgrade_record
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import (
    PreviousVersions,
    TargetVersions,
    UpgradeRecord,
)
from ansible_collections.npuops.ascend.plugins.module_utils._node.verification import verify
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.plugin_view import PluginView
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.slice_offers import Split
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import pause_dry_run
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import resources
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.upgrade import upgrade_plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.node_usage import NodeUsage
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.rollout_plan import refine_state
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.rollout_state import (
    Entry,
    NodeState,
    entry_of,
    save_entry,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.versions import preparation
from support.inspections import NEW_KERNEL, NODE, STAGED, but, holder, verification
from support.kube_objects import NPU, VERIFIED, node, pod
from support.package_files import driver

PAUSES = {"pauses_daemons": True}
TAINTED = node(taints=[{"key": "dedicated", "value": "infer", "effect": "NoSchedule"}])
SCRATCH, CHIP = {"name": "data", "emptyDir": {}}, {"name": "chip", "hostPath": {"path": "/dev/davinci0"}}
OURS = {"app.kubernetes.io/managed-by": "npuops-ascend"}


# The API server's part of the trial is tested in the lab.
DRY_RUN = SimpleNamespace(obstacle=lambda found, _pods, daemons: pause_dry_run.taint_obstacle(daemons, found))


def plugin(**fields):
    return resources.slim(pod("ascend-device-plugin-x1", owner="DaemonSet", **fields))


def in_phase(phase):
    return node(labels=VERIFIED | {"npuops.ascend/upgrade": phase})


@pytest.mark.parametrize(
    ("found", "version", "statuses", "state"),
    [
        (NODE, "24.1.0", {}, "current"),
        (NODE, "24.1.0", {"chips.health": FAIL}, "current"),
        (NODE, "24.1.0", {"driver.version": FAIL}, "blocked"),
        (NODE, "25.2.0", {"driver.version": FAIL, "chips.health": WARN}, "idle"),
        (NODE, "25.2.0", {"chips.health": FAIL}, "blocked"),
        (NODE, "25.2.0", {"containerd.handler": UNKNOWN}, "blocked"),
        (NODE, "26.0.0", {}, "blocked"),
        (but(NODE, kept_packages=[]), "25.2.0", {}, "blocked"),
        (but(NODE, upgrade=UpgradeRecord(PreviousVersions(), touched=True)), "25.2.0", {"chips.bus": FAIL}, "resumed"),
        (but(NODE, upgrade=UpgradeRecord(PreviousVersions(), touched=False)), "25.2.0", {}, "idle"),
        (but(NODE, copies=Copies(is_record_lost=True)), "25.2.0", {}, "blocked"),
        (NodeUnreachable("No route"), "24.1.0", {}, "blocked"),
    ],
)
def test_what_the_node_itself_tells(make_host, found, version, statuses, state):
    host = make_host({inspect: found, verify: verification(statuses)}, [driver("25.2.0")], npu_driver_version=version)
    upgrade_plan.survey(host)
    entry = entry_of(host, host.name)
    assert (entry.state, bool(entry.detail), host.uploads) == (state, state == "blocked", [])


@pytest.mark.parametrize(
    ("fields", "found", "pods", "state", "sign"),
    [
        ({}, node(), [], "idle", ""),
        ({}, in_phase("done"), [], "idle", ""),
        ({}, in_phase("rolled-back"), [], "idle", ""),
        ({}, node(), [pod("web")], "idle", ""),
        ({"reboot": True}, node(), [pod("web")], "busy", "vision/web"),
        ({}, node(), [pod(chips=1)], "busy", "vision/train"),
        ({"holders": [holder()]}, node(), [pod(chips=1)], "busy", "python (pid 4242)"),
        (PAUSES | {"holders": [holder(chips=[])]}, node(), [], "blocked", "python (pid 4242)"),
        ({"holders": [holder(chips=[], possible_chips=[0])]}, node(), [], "busy", "possibly python (pid 4242)"),
        (PAUSES, TAINTED, [plugin()], "blocked", "dedicated=infer:NoSchedule would keep it from coming back. Let its"),
        (PAUSES, TAINTED, [plugin(labels=OURS)], "blocked", "ascend_tolerations"),
        (PAUSES, TAINTED, [plugin(tolerations=[{"key": "dedicated", "operator": "Exists"}])], "idle", ""),
        (PAUSES, TAINTED, [pod("logs", owner="DaemonSet")], "idle", ""),
        (
            PAUSES,
            node(taints=[{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]),
            [plugin()],
            "idle",
            "",
        ),
        ({}, TAINTED, [plugin()], "idle", ""),
        (PAUSES, node(), [plugin(volumes=[SCRATCH])], "idle", ""),
        (PAUSES, node(), [pod("cache", owner="DaemonSet", volumes=[SCRATCH])], "idle", ""),
        (
            PAUSES,
            node(),
            [pod("cache", owner="DaemonSet", volumes=[SCRATCH, CHIP])],
            "blocked",
            "ascend_allow_data_loss",
        ),
        ({}, None, [], "blocked", "No Node"),
        ({}, node(ready=False), [], "blocked", "not Ready"),
        ({}, node(labels={}), [], "blocked", "npuops.ascend.site"),
        ({}, node(offers={NPU: 1}), [], "blocked", "node.resources fails already"),
        ({"state": NodeState.CURRENT}, node(), [pod(chips=1)], "current", ""),
        ({"state": NodeState.CURRENT}, in_phase("verifying"), [], "resumed", "verifying"),
        ({"state": NodeState.BLOCKED}, node(), [], "blocked", ""),
        ({"state": NodeState.BLOCKED}, in_phase("rebooting"), [], "resumed", "rebooting"),
        ({"state": NodeState.RESUMED}, node(ready=False), [], "resumed", "cordoned"),
        (
            {"state": NodeState.CURRENT},
            in_phase("removing"),
            [],
            "blocked",
            "npuops.ascend.remove --limit npu-1` to finish it",
        ),
        ({"state": NodeState.RESUMED}, None, [], "blocked", "No Node"),
    ],
)
def test_what_the_cluster_adds(fields, found, pods, state, sign):
    entry = Entry(split=Split([], 2), **{name: value for name, value in fields.items() if name != "holders"})
    asked = Question(reboot=entry.reboot, unloads_driver=entry.pauses_daemons)
    seen = NodeUsage(Usage(holders=fields.get("holders", [])), asked)
    refine_state(
        entry, found, pods, has_plugin=True, why_no_node="No Node", dry_run=DRY_RUN, view=PluginView(), seen=seen
    )
    assert entry.state == state
    assert sign in entry.detail


def test_a_precompiled_node_on_a_kernel_with_no_bundle_can_follow_the_advice(make_host):
    stranded = but(
        STAGED, kernel=NEW_KERNEL, next_kernel=NEW_KERNEL, driver={"loaded": False, "has_chips": False, "root": ""}
    )
    answers = {inspect: stranded, verify: verification({"driver.loaded": FAIL, "runtime.mounts": FAIL})}
    host, advised = (make_host(answers, [driver("24.1.0")], npu_driver_mode=mode) for mode in ("auto", "os_managed"))
    upgrade_plan.survey(host)
    assert "-e npu_driver_mode=os_managed" in entry_of(host, host.name).detail
    upgrade_plan.survey(advised)
    entry = entry_of(host, host.name)
    assert (entry.state, entry.detail, entry.reboot) == ("idle", "", False)


@pytest.mark.parametrize("noted_on", ["node", "Node"])
@pytest.mark.parametrize(
    ("earlier", "remark"),
    [
        ("25.2.0", ", as the inventory now wants. The interrupted run was going to driver 25.2.0"),
        ("24.1.0", ""),
        pytest.param(None, "", id="left by 0.1.0"),
    ],
)
def test_a_resumed_upgrade_names_both_targets(make_host, noted_on, earlier, remark):
    previous, target = PreviousVersions("os_managed", "23.0.0"), earlier and TargetVersions(driver=earlier)
    record = UpgradeRecord(previous, True, target)
    inspected, found = but(NODE, upgrade=record), node()
    if noted_on == "Node":
        inspected, found = NodeUnreachable("It reboots"), in_phase("rebooting")
        found["metadata"]["annotations"] = {"npuops.ascend/upgrade": json.dumps({"format": 1, **wire.dump(record)})}
    host = make_host({inspect: inspected}, npu_driver_version="24.1.0")
    upgrade_plan.survey(host)
    entry = entry_of(host, host.name)
    refine_state(
        entry, found, [], has_plugin=True, why_no_node="", dry_run=DRY_RUN, view=PluginView(), seen=NodeUsage()
    )
    assert (entry.state, upgrade_plan.change_of_resumed(entry)) == (
        "resumed",
        f"os_managed driver 23.0.0 to driver 24.1.0{remark}",
    )


@pytest.mark.parametrize(
    ("touched", "abandons", "is_kept"), [(True, False, True), (False, False, False), (True, True, False)]
)
def test_a_node_with_no_node_object_keeps_its_rollback_record_unless_it_is_given_up(
    make_host, touched, abandons, is_kept
):
    found = but(NODE, upgrade=UpgradeRecord(PreviousVersions(), touched))
    answers = {inspect: found, verify: verification(), upgrade_record.end: None, upgrade_record.end_if_untouched: None}
    host = make_host(answers, [driver("25.2.0")], npu_driver_version="25.2.0", ascend_upgrade_abandon=abandons)
    upgrade_plan.survey(host)
    entry = entry_of(host, host.name)
    refine_state(
        entry, None, [], has_plugin=True, why_no_node="No Node", dry_run=DRY_RUN, view=PluginView(), seen=NodeUsage()
    )
    save_entry(host, host.name, entry)
    preparation.stage(host)
    assert (entry.state, not host.trips[-1][0].startswith("end")) == ("blocked", is_kept)


def test_a_resumed_rollback_says_that_it_goes_back():
    entry = Entry(previous=PreviousVersions("os_managed", "23.0.0"), target=TargetVersions(driver="25.2.0"))
    refine_state(
        entry,
        in_phase("rolling-back"),
        [],
        has_plugin=True,
        why_no_node="",
        dry_run=DRY_RUN,
        view=PluginView(),
        seen=NodeUsage(),
    )
    assert upgrade_plan.change_of_resumed(entry) == "back to os_managed driver 23.0.0"


@pytest.mark.parametrize("phase", ["failed", "removing"])
def test_any_claim_can_be_given_up(phase):
    entry = Entry(NodeState.CURRENT, abandons=True)
    refine_state(
        entry,
        in_phase(phase),
        [],
        has_plugin=True,
        why_no_node="",
        dry_run=DRY_RUN,
        view=PluginView(),
        seen=NodeUsage(),
    )
    assert (entry.state, entry.change, entry.phase) == ("resumed", "", phase)
    assert f"phase {phase}" in entry.detail
    assert "given up" in entry.detail
