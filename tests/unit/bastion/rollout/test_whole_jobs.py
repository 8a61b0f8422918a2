"""A job's nodes are closed together, and upgraded in the one gap that its end leaves."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.usage import jobs
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.limit import Limit
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import resources
from support.kube_objects import node, pod
from support.model.fleet import SERVICE
from support.model.operator import fails_with
from support.schedules import NEW, OLD

NODES = ("a", "b", "c", "d")
TWO = {"ascend_upgrade_max_unavailable": "2"}
RESERVE, WAIT = TWO | {"ascend_upgrade_reserve": True}, TWO | {"ascend_upgrade_wait": 300}
IN_SERVICE, CLOSED = ("", False), ("", True)


def closed(fleet):
    """The closed nodes. Each has a cordon, and no other node has one."""
    names = [name for name in fleet.nodes if fleet.closed(name)]
    assert names == [name for name in fleet.nodes if fleet.standing(name)[1]]
    return names


def end(fleet, *names):
    for name in names:
        fleet.end_job(name)


def queue(fleet, *names):
    """A job waits for these nodes, and starts as soon as all can take it. Returns the drivers that it then finds."""
    drivers = []

    def wait():
        while not fleet.start_gang(*names, job="queued"):
            fleet.clock.sleep(0.05)
        drivers.extend(fleet.nodes[name].driver.version for name in names)

    fleet.clock.spawn(wait, parent=fleet.clock.current)
    return drivers


def test_each_run_upgrades_the_nodes_that_have_fallen_idle_and_reserves_the_next_jobs(tell):
    def story(fleet, operator):
        fleet.start_gang("a", "c", job="first")
        fleet.start_gang("b", "d", job="second")
        drivers = queue(fleet, "a", "c")
        first = operator.run("upgrade", **RESERVE)
        assert first.states == {"a": "reserved", "b": "deferred", "c": "reserved", "d": "deferred"}
        assert [(job["nodes"], job["reserves"]) for job in first.planned["jobs"]] == [
            (["a", "c"], True),
            (["b", "d"], False),
        ]
        assert (closed(fleet), all(map(fleet.jobs_on, NODES))) == (["a", "c"], True)
        assert operator.run("upgrade", **RESERVE).states == first.states
        end(fleet, "a", "c")
        fleet.clock.sleep(60)
        second = operator.run("upgrade", **RESERVE)
        assert second.states == {"a": "upgraded", "b": "reserved", "c": "upgraded", "d": "reserved"}
        assert (drivers, closed(fleet)) == ([NEW, NEW], ["b", "d"])
        end(fleet, "b", "d")
        assert (operator.run("upgrade", **RESERVE).failed, closed(fleet)) == ([], [])

    tell(story, NODES)


def test_reserved_nodes_go_before_other_idle_ones_and_a_plain_run_opens_them(tell):
    def story(fleet, operator):
        fleet.start_gang("a", "b", job="first")
        fleet.start_gang("c", "d", job="second")
        operator.run("upgrade", "c", "d", **RESERVE)
        end(fleet, "a", "b")
        assert set(operator.run("upgrade", "a", "b", **TWO).states.values()) == {"deferred"}
        end(fleet, "c", "d")
        run = operator.run("upgrade", **TWO)
        assert {entry["state"] for entry in run.planned["nodes"].values()} == {"idle"}
        assert (set(run.states.values()), closed(fleet)) == ({"upgraded"}, [])

    tell(story, NODES)


def test_a_job_with_more_nodes_than_the_limit_is_not_closed_in_part_and_the_plan_names_the_limit(tell):
    def story(fleet, operator):
        fleet.start_gang("a", "b", "c")
        fleet.cordon("d")
        run = operator.run("upgrade", "a", "b", "c", **RESERVE)
        assert (run.planned["jobs"][0]["needed_limit"], [fleet.closed(name) for name in "abc"]) == (4, ["", "", ""])
        assert any("ascend_upgrade_max_unavailable must be 4" in line for line in run.planned["summary"])

    tell(story, NODES)


@pytest.mark.parametrize("owner", ["Deployment", "DaemonSet", "StatefulSet", "a process beside a job"])
def test_no_node_is_reserved_for_work_that_does_not_end(tell, owner):
    def story(fleet, operator):
        fleet.start_gang("a", owner="Job" if " " in owner else owner)
        if " " in owner:
            fleet.start_process("a")
        assert (operator.run("upgrade", **RESERVE).states, closed(fleet)) == ({"a": "deferred"}, [])

    tell(story)


def test_a_service_that_has_come_since_the_plan_is_not_reserved_for(tell):
    def story(fleet, operator):
        fleet.start_gang("b")
        run = operator.start("upgrade", **RESERVE)
        while operator.phase("a") != "driver":
            fleet.clock.sleep(0.05)
        end(fleet, "b")
        fleet.start_gang("b", job="serving", owner="Deployment")
        fleet.clock.join(run.process)
        assert closed(fleet) == []

    tell(story, ("a", "b"))


@pytest.mark.parametrize("is_switched_off", [False, True])
def test_the_suggested_command_cancels_a_reservation(tell, is_switched_off):
    def story(fleet, operator):
        fleet.start_gang("a", "b")
        operator.run("upgrade", **RESERVE)
        if is_switched_off:
            fleet.switch_off("a")
        run = operator.run("upgrade", "a", "b", ascend_upgrade_abandon=True)
        assert (run.states, closed(fleet), len(fleet.jobs_on("b"))) == (dict.fromkeys("ab", "abandoned"), [], 1)

    tell(story, ("a", "b"))


def test_a_reservation_ends_when_the_inventory_is_changed_back_and_not_through_another_playbook(tell):
    def story(fleet, operator):
        fleet.start_gang("a")
        operator.run("upgrade", **RESERVE)
        end(fleet, "a")
        assert (operator.run("maintain").states, closed(fleet)) == ({"a": "maintained"}, ["a"])
        assert (operator.run("upgrade", npu_driver_version=OLD).states, closed(fleet)) == ({"a": "current"}, [])

    tell(story)


def test_maintain_reserves_too(tell):
    def story(fleet, operator):
        fleet.start_gang("a", "b")
        assert operator.run("maintain", **RESERVE).states == dict.fromkeys("ab", "reserved")
        assert [machine.task_runs for machine in fleet.nodes.values()] == [0, 0]
        end(fleet, "a", "b")
        assert (operator.run("maintain", **RESERVE).states, closed(fleet)) == (dict.fromkeys("ab", "maintained"), [])

    tell(story, ("a", "b"))


def test_a_rollback_opens_its_node_and_reserves_no_more(tell):
    def story(fleet, operator):
        fleet.start_gang("a", job="first")
        operator.run("upgrade", "a", **RESERVE)
        end(fleet, "a")
        fleet.start_gang("b", job="second")
        fails_with(fleet.nodes["a"], NEW)
        assert (operator.run("upgrade", **RESERVE).states, closed(fleet)) == ({"a": "rolled-back", "b": "deferred"}, [])

    tell(story, ("a", "b"))


@pytest.mark.parametrize("reserved_by", ["upgrade", "maintain"])
def test_giving_up_does_not_open_a_reserved_node_that_is_broken(tell, reserved_by):
    def story(fleet, operator):
        fleet.start_gang("a")
        operator.run(reserved_by, **RESERVE)
        end(fleet, "a")
        fails_with(fleet.nodes["a"], NEW, OLD)
        assert operator.run("upgrade").states == {"a": "failed"}
        given_up = operator.run("upgrade", "a", ascend_upgrade_abandon=True)
        assert (given_up.states, fleet.standing("a"), fleet.closed("a")) == ({"a": "failed"}, CLOSED, "")

    tell(story)


def test_a_quarantine_takes_the_place_of_a_reservation(tell):
    def story(fleet, operator):
        fleet.start_gang("a")
        operator.run("upgrade", **RESERVE)
        operator.run("quarantine", "a", ascend_reason="a fan")
        operator.run("upgrade", "a", ascend_upgrade_abandon=True)
        assert (fleet.closed("a"), fleet.standing("a")) == ("quarantined", CLOSED)

    tell(story)


def test_a_reservation_that_cannot_be_written_fails_the_run_and_keeps_its_summary(tell):
    def story(fleet, operator):
        fleet.start_gang("b")
        run = operator.start("upgrade", **RESERVE, ascend_upgrade_allow_deferred=True)
        while operator.phase("a") != "done":
            fleet.clock.sleep(0.01)
        fleet.api_fails_until = fleet.clock.now + 1000
        fleet.clock.join(run.process)
        assert (run.states, run.failed) == ({"a": "upgraded", "b": "deferred"}, ["a", "b"])

    tell(story, ("a", "b"))


@pytest.mark.parametrize("playbook", ["upgrade", "maintain"])
def test_a_wait_closes_all_of_a_jobs_nodes_before_the_job_ends(tell, playbook):
    def story(fleet, operator):
        fleet.start_gang("a", "c", job="first")
        fleet.start_gang("b", "d", job="second")
        drivers = queue(fleet, "c")
        run = operator.start(playbook, **WAIT)
        for names in ("ac", "bd"):
            fleet.clock.sleep(100)
            assert [name for name in NODES if fleet.standing(name)[1]] == list(names)
            end(fleet, *names)
        fleet.clock.join(run.process)
        assert (run.failed, closed(fleet), drivers) == ([], [], [NEW if playbook == "upgrade" else OLD])

    tell(story, NODES)


@pytest.mark.parametrize("follows_a_kill", [False, True])
def test_a_wait_that_runs_out_opens_the_jobs_nodes_again(tell, follows_a_kill):
    def story(fleet, operator):
        fleet.start_gang("a", "b")
        if follows_a_kill:
            operator.kill_in("cordoned", operator.start("upgrade", **WAIT))
        started = fleet.clock.now
        run = operator.run("upgrade", **WAIT)
        assert follows_a_kill or fleet.clock.now - started < 2 * WAIT["ascend_upgrade_wait"]
        assert (run.states, closed(fleet)) == (dict.fromkeys("ab", "deferred"), [])

    tell(story, ("a", "b"))


def test_another_run_leaves_a_living_wait_its_nodes(tell):
    def story(fleet, operator):
        fleet.start_gang("a", "b")
        waiting = operator.start("upgrade", bastion="second", **WAIT)
        fleet.clock.sleep(30)
        assert (operator.run("upgrade", "b", **TWO).states, closed(fleet)) == ({"b": "reserved"}, ["a", "b"])
        end(fleet, "a", "b")
        fleet.clock.join(waiting.process)
        assert (waiting.failed, closed(fleet)) == ([], [])

    tell(story, ("a", "b"))


def test_after_a_killed_wait_the_next_run_finishes_all_of_the_jobs_nodes(tell):
    def story(fleet, operator):
        fleet.start_gang("a", "b")
        operator.kill_in("cordoned", operator.start("upgrade", **WAIT))
        end(fleet, "a", "b")
        assert (operator.run("upgrade", **TWO).states, closed(fleet)) == (dict.fromkeys("ab", "upgraded"), [])

    tell(story, ("a", "b"))


@pytest.mark.parametrize(
    ("first", "second", "is_one_job"),
    [
        ({"owner": "Job"}, {"owner": "Job"}, False),
        ({"owner": "Job", "labels": {"jobset.sigs.k8s.io/jobset-name": "llm"}},) * 2 + (True,),
        ({"annotations": {jobs.POD_GROUP: "llm"}}, {"owner": "Job", "annotations": {jobs.POD_GROUP: "llm"}}, True),
        ({"annotations": {jobs.POD_GROUP: "llm"}}, {"annotations": {jobs.POD_GROUP: "vit"}}, False),
    ],
)
def test_pods_are_one_job_by_their_top_owner_or_their_pod_group(first, second, is_one_job):
    pods = [resources.slim(pod("one", **first)), resources.slim(pod("two", **second))]
    assert (len(jobs.of_pods(pods)) == 1) == is_one_job


@pytest.mark.parametrize(
    ("owner", "policy", "ends"),
    [("", "Always", False), ("", "Never", True), ("PyTorchJob", "Always", True), ("RayCluster", "Always", False)],
)
def test_a_pod_ends_if_a_job_owns_it_or_it_is_not_restarted(owner, policy, ends):
    assert jobs.of_pod(resources.slim(pod(owner=owner, restartPolicy=policy))).ends == ends


def test_a_reserved_node_with_no_npu_counts_against_the_limit():
    closure = {"state": "reserved", "reason": "", "since": 0, "playbook": "maintain"}
    kae = node("kae", {}, labels={}, annotations={SERVICE: json.dumps({"format": 1, "closed": closure})})
    assert Limit({"kae": kae, "npu-1": node()}, "1").obstacle("npu-1")


@pytest.mark.parametrize(("variables", "state", "is_closed"), [(TWO, "deferred", False), (RESERVE, "reserved", True)])
def test_a_reservation_whose_cordon_was_lifted_is_ended_or_made_again(tell, variables, state, is_closed):
    def story(fleet, operator):
        fleet.start_gang("a")
        operator.run("upgrade", **RESERVE)
        fleet.uncordon("a")
        assert (operator.run("upgrade", **variables).states, bool(closed(fleet))) == ({"a": state}, is_closed)

    tell(story)


def test_a_wait_closes_each_node_of_a_job_once(tell):
    def story(fleet, operator):
        fleet.start_gang(*NODES)
        run = operator.start("upgrade", **WAIT | {"ascend_upgrade_max_unavailable": "4"})
        fleet.clock.sleep(30)
        end(fleet, *NODES)
        fleet.clock.join(run.process)
        return [event["reason"] for event in fleet.api.of("events").values()].count("AscendReserved")

    assert tell(story, NODES) == len(NODES)
