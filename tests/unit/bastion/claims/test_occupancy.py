"""Which Pods are someone's work, which can be paused, and which holders are neither."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.workloads import ManagerContainer
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import occupancy
from support.inspections import but, holder
from support.kube_objects import pod

STATIC = pod("etcd", annotations={"kubernetes.io/config.mirror": "hash"})
PROBE = pod("probe", chips=1, labels={"app.kubernetes.io/managed-by": "npuops-ascend"})
PAUSED = pod("serving", chips=2, owner="DaemonSet")
PAUSED["spec"]["containers"][0]["image"] = "PAUSED-BY/NPUOPS-ASCEND-UPGRADE"


def of(pods, holders, **asked):
    return occupancy.of(Question(**asked), Usage(holders=holders), pods)


@pytest.mark.parametrize(
    ("found", "holds_driver", "reboot", "expected"),
    [
        (pod(chips=1), False, False, ["work"]),
        (pod(), True, False, ["work"]),
        (pod(), False, False, []),
        (pod(), False, True, ["work"]),
        (pod(chips=1, status={"phase": "Pending"}), False, False, ["work"]),
        (pod(chips=1, status={"phase": "Succeeded"}), False, True, []),
        (pod("logs", owner="DaemonSet"), False, True, []),
        (pod("serving", owner="DaemonSet"), True, False, ["work", "daemons"]),
        (pod("ascend-device-plugin-x1", owner="DaemonSet"), False, False, ["daemons"]),
        (pod("serving", chips=2, owner="DaemonSet"), False, False, ["work", "daemons"]),
        (pod("serving", chips=2, owner="DaemonSet"), True, True, ["work", "daemons"]),
        (
            pod("exporter", owner="DaemonSet", volumes=[{"hostPath": {"path": "/dev/davinci0"}}]),
            False,
            False,
            ["daemons"],
        ),
        (pod("logs", owner="DaemonSet", volumes=[{"hostPath": {"path": "/dev"}}]), False, False, []),
        (pod("proxy", chips=1, key="kae.kunpeng.com/hisi_hpre", owner="DaemonSet"), False, True, ["work"]),
        (PAUSED, False, False, ["daemons"]),
        (STATIC, False, True, []),
        (STATIC, True, False, ["outside"]),
        (PROBE, True, True, []),
    ],
)
def test_what_a_pod_counts_as(found, holds_driver, reboot, expected):
    result = of([found], [holder(found["metadata"]["uid"])] if holds_driver else [], reboot=reboot)
    kinds = {"work": result.work, "daemons": result.daemons, "outside": result.outside.names}
    assert [kind for kind, members in kinds.items() if members] == expected


@pytest.mark.parametrize(
    ("holds", "given", "is_work"),
    [
        pytest.param({"chips": []}, {}, False, id="a monitor"),
        pytest.param({"chips": [], "is_listed": True}, {}, True, id="npu-smi lists it"),
        pytest.param({"chips": [2]}, {}, True, id="on a vNPU"),
        pytest.param(
            {"chips": [], "possible_chips": [2]}, {"serving": [2]}, True, id="given a chip, while npu-smi hangs"
        ),
    ],
)
def test_a_daemon_sets_pod_that_uses_a_chip_is_work_though_it_requests_none(holds, given, is_work):
    serving = pod("serving", owner="DaemonSet")
    found = occupancy.of(Question(), Usage(holders=[holder("serving", **holds)], pod_chips=given), [serving])
    assert (bool(found.work), found.daemons) == (is_work, [serving])


@pytest.mark.parametrize(("found", "uid"), [(pod("web"), "web"), (STATIC, "hash")], ids=["a Pod", "a static Pod"])
def test_the_bastion_finds_each_pod_that_the_nodes_last_look_would(found, uid):
    usage = Usage(sandboxes=[Sandbox("vision", "name", uid, "", "")], pod_chips={uid: [0]})
    assert occupancy.of(Question(), usage, [found]).use == occupancy.of(Question(), usage, None).use == "busy"


@pytest.mark.parametrize("pod_uid", ["", "unknown-to-the-cluster"])
def test_a_job_that_is_no_known_pod_makes_the_node_busy_with_its_helpers(pod_uid):
    found = of([], [holder(pod_uid), but(holder(pod_uid, []), pid=4243)], unloads_driver=True)
    assert (found.use, found.jobs, found.blocker) == ("busy", "python (pid 4242)", "")


def test_a_monitor_blocks_only_the_unloading_of_the_driver():
    assert "python (pid 4242)" in of([], [holder(chips=[])], unloads_driver=True).blocker
    assert of([], [holder(chips=[])], reboot=True).blocker == ""


def test_while_npu_smi_hangs_helpers_and_static_pods_leave_the_node_idle():
    holders = [holder(uid, [], possible_chips=[0]) for uid in ("exporter", "hash")]
    assert of([pod("exporter", owner="DaemonSet"), STATIC], holders, reboot=True).use == "idle"
    assert of([], holders, reboot=True).use == "unknown"


@pytest.mark.parametrize(("pod_uid", "blocks"), [("", True), ("ascend-device-plugin", False)])
def test_a_container_that_the_installer_minds_blocks_unless_it_is_to_be_paused(pod_uid, blocks):
    usage = Usage(manager_containers=[ManagerContainer("monitor", pod_uid)])
    found = occupancy.of(Question(runs_installer=True), usage, [pod("ascend-device-plugin", owner="DaemonSet")])
    assert ("monitor" in found.blocker) == blocks


def test_the_pods_of_one_job_are_named_once():
    pods = [pod(chips=1, owner="Job"), pod(chips=1, owner="Job"), pod("notebook", chips=1)]
    assert of(pods, []).jobs == "Job/train in vision, vision/notebook"
