"""Idle, busy or unknown, from what the node itself can see."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question, Use, judge
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.kubelet import Grant
from ansible_collections.npuops.ascend.plugins.module_utils._engine.workloads import Container, ManagerContainer
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from support.inspections import but

EVERY = [0, 1, 2, 3]
WEB, GIVEN = Container("w", "web", [], runtime="runc"), Container("j", "job", [3], runtime="ascend")
MONITOR = Container("m", "monitor", EVERY, is_privileged=True, runtime="runc")
NAMELESS = Container("n", "0123456789ab", [3], is_unidentified=True)
POD, GRANT = Sandbox("vision", "train", "uid", "", ""), Grant("uid", "huawei.com/Ascend910", [], None)
REBOOT, IGNORING = {"reboot": True}, {"ignored_containers": ["mon*", "job"]}


def process(chips=(), container="", pod="", **more):
    return Holder(7, "python", list(chips), pod, container, **more)


def answer(usage, asked):
    return judge(Usage(**{"device_nodes": EVERY} | usage), Question("npu-1", **asked))


@pytest.mark.parametrize(
    ("usage", "asked", "holders"),
    [
        ({"containers": [WEB]}, {}, []),
        ({"containers": [WEB]}, REBOOT, ["the container web"]),
        ({"containers": [WEB, GIVEN]}, {}, ["the container job"]),
        ({"containers": [GIVEN]}, {"chips": [0, 1]}, []),
        ({"containers": [WEB], "holders": [process([1], "w")]}, {}, ["the container web"]),
        ({"containers": [but(MONITOR, chips=[])]}, {"chips": [0]}, ["the container monitor"]),
        ({"holders": [process([1])]}, {}, ["python (pid 7)"]),
        ({"holders": [process([1])]}, {"chips": [0]}, []),
        ({"holders": [process(is_listed=True, possible_chips=EVERY)]}, {"chips": [0]}, ["python (pid 7)"]),
        ({"holders": [process()]}, REBOOT, []),
        ({"holders": [process([1])]}, {"assume_idle": True}, ["python (pid 7)"]),
        ({"containers": [MONITOR], "is_driver_loaded": False}, {}, []),
        ({"containers": [MONITOR], "is_driver_loaded": False}, REBOOT, ["the container monitor"]),
    ],
)
def test_containers_and_processes_that_a_step_would_disturb_make_it_busy(usage, asked, holders):
    found = answer(usage, asked)
    assert (found.use, found.holders) == (Use.BUSY if holders else Use.IDLE, holders)


@pytest.mark.parametrize(
    ("usage", "asked", "use"),
    [
        pytest.param({"containers": [MONITOR]}, {}, Use.IDLE, id="a privileged monitor"),
        pytest.param({"containers": [but(MONITOR, is_privileged=False)]}, {}, Use.IDLE, id="one with every chip"),
        pytest.param({"containers": [MONITOR], "holders": [process([3], "m")]}, {"chips": [3]}, Use.BUSY, id="at work"),
        pytest.param({"containers": [GIVEN]}, {"chips": EVERY}, Use.BUSY, id="given a chip, and not yet at work"),
        pytest.param({"containers": [GIVEN], "holders": [process([3], "j")]}, REBOOT, Use.IDLE, id="a reboot"),
    ],
)
def test_an_ignored_container_loses_no_chip_but_in_a_reboot(usage, asked, use):
    assert answer(usage, asked | IGNORING).use == use


@pytest.mark.parametrize(
    ("usage", "asked", "use"),
    [
        pytest.param({}, {}, Use.IDLE, id="no chip"),
        pytest.param({}, REBOOT, Use.BUSY, id="a reboot"),
        pytest.param({}, REBOOT | {"known_pods": []}, Use.IDLE, id="a reboot that the bastion judges"),
        pytest.param({"checkpoint": [GRANT]}, {"chips": [0]}, Use.BUSY, id="granted, and not started"),
        pytest.param({"checkpoint": [GRANT], "pod_chips": {"uid": [1]}}, {"chips": [0]}, Use.IDLE, id="elsewhere"),
        pytest.param(
            {"checkpoint": [GRANT], "privileged_pods": ["uid"]}, {"chips": [0]}, Use.BUSY, id="privileged job"
        ),
        pytest.param({"privileged_pods": ["uid"]}, {}, Use.IDLE, id="privileged helper"),
        pytest.param({"pod_chips": {"uid": EVERY}}, {}, Use.BUSY, id="given all by a claim"),
        pytest.param({"pod_chips": {"uid": [0]}}, {"chips": [0]}, Use.BUSY, id="given by a claim"),
        pytest.param({"checkpoint": [GRANT]}, {"known_pods": ["uid"]}, Use.IDLE, id="judged by the bastion"),
        pytest.param({"checkpoint": [GRANT]}, {"known_pods": ["other"]}, Use.BUSY, id="come since"),
        pytest.param({"holders": [process([0], pod="uid")]}, {"known_pods": ["uid"]}, Use.BUSY, id="begun since"),
    ],
)
def test_a_pod_is_judged_by_what_the_node_has_given_it(usage, asked, use):
    assert answer(usage | {"sandboxes": [POD]}, asked).use == use


@pytest.mark.parametrize(
    ("usage", "asked"),
    [
        pytest.param({"holders": [process(possible_chips=EVERY)]}, REBOOT, id="npu-smi hangs"),
        pytest.param({"holders": [process(possible_chips=[2])]}, {"chips": [2]}, id="a chip is silent"),
        pytest.param({"containers": [NAMELESS]}, {}, id="the engine hangs"),
        pytest.param(
            {"holders": [process(container="m", possible_chips=EVERY)], "containers": [MONITOR]},
            IGNORING,
            id="an ignored container",
        ),
        pytest.param({"is_cri_silent": True}, REBOOT, id="a kubelet on another engine"),
        pytest.param({"is_docker_starting": True}, {"chips": [0]}, id="Docker is about to start its containers"),
        pytest.param(
            {"is_cri_silent": True, "checkpoint": [GRANT], "containers": [but(NAMELESS, chips=[])]},
            {"chips": [0]},
            id="Pods may have chips",
        ),
    ],
)
def test_missing_evidence_is_unknown_until_the_user_vouches_for_that_node(usage, asked):
    found = answer(usage, asked)
    assert (found.use, found.as_error().code) == (Use.UNKNOWN, "chips_busy")
    assert "-e ascend_assume_idle=npu-1" in found.fix
    assert answer(usage, asked | {"assume_idle": True}).use == Use.IDLE


@pytest.mark.parametrize(
    ("usage", "asked"),
    [
        pytest.param({"holders": [process(possible_chips=[2])]}, {"chips": [0]}, id="another chip is silent"),
        pytest.param(
            {"holders": [process(pod="plugin", possible_chips=EVERY)]}, REBOOT | {"known_pods": ["plugin"]}, id="plugin"
        ),
        pytest.param(
            {"holders": [process(container="m", possible_chips=EVERY)], "containers": [MONITOR]},
            IGNORING | REBOOT,
            id="monitor",
        ),
        pytest.param({"is_cri_silent": True}, REBOOT | {"known_pods": []}, id="the API server tells the Pods"),
        pytest.param({"containers": [NAMELESS], "is_driver_loaded": False}, {}, id="no driver"),
        pytest.param({"is_docker_starting": True}, REBOOT, id="Docker has no container yet for a reboot to stop"),
    ],
)
def test_missing_evidence_that_can_hide_no_work_leaves_it_idle(usage, asked):
    assert answer(usage, asked).use == Use.IDLE


def test_monitors_matter_only_to_the_steps_that_they_would_fail():
    usage = {"holders": [process()], "manager_containers": [ManagerContainer("monitor", "")]}
    found = [answer(usage, asked) for asked in (REBOOT, {"unloads_driver": True}, {"runs_installer": True})]
    assert [(len(entry.monitors), len(entry.manager_containers)) for entry in found] == [(0, 0), (1, 0), (0, 1)]
    assert {entry.use for entry in found} == {Use.IDLE}


def test_the_advice_is_to_stop_a_container_and_to_ignore_only_one_that_may_be_a_monitor():
    of_job, of_monitor = (answer({"containers": [entry]}, {}).fix for entry in (GIVEN, MONITOR))
    assert "`docker stop job`" in of_job
    assert ("ascend_ignore_containers" in of_job, "ascend_ignore_containers" in of_monitor) == (False, True)


def test_a_container_with_no_name_is_ignored_by_its_program():
    usage = {"containers": [Container("c", "0123456789ab", [], program="ceph-osd")]}
    assert answer(usage, REBOOT).holders == ["the container 0123456789ab (ceph-osd)"]
    assert answer(usage, REBOOT | {"ignored_containers": ["ceph-*"]}).use == Use.IDLE
