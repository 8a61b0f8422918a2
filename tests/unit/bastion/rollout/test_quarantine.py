"""A quarantined node takes no work, holds no rollout back, and is opened only when it is fit."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, Check
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import quarantine
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import report_files
from ansible_collections.npuops.ascend.plugins.plugin_utils._report.fleet import Fleet
from ansible_collections.npuops.ascend.plugins.plugin_utils._results.publishing import WITHOUT_CHECK
from support.inspections import but
from support.model.fleet import SERVICE
from support.schedules import NEW, OLD, RESET

CLOSE, OPEN = {"ascend_reason": "waits for a fan"}, {"ascend_quarantine_open": True}
AS_IT_IS = {"npu_driver_version": OLD}
IN_SERVICE, CORDONED = ("", False), ("", True)
LABEL, CONTROL_PLANE = "npuops.ascend/closed", {"node-role.kubernetes.io/control-plane": ""}


def reasons_of_events(fleet):
    return [event["reason"] for event in fleet.api.of("events").values()]


def test_closing_keeps_the_job_and_takes_no_new_one(tell):
    def story(fleet, operator):
        fleet.start_job("a")
        run = operator.run("quarantine", "a", **CLOSE)
        assert (run.result["closed"]["reason"], fleet.standing("a")) == ("waits for a fan", CORDONED)
        assert (len(fleet.jobs_on("a")), fleet.member("a")["metadata"]["labels"][LABEL]) == (1, "quarantined")
        assert "Job/job-a" in run.said["a"]
        fleet.end_job("a")
        assert operator.run("quarantine", "a", **OPEN, **AS_IT_IS).result["closed"] is None
        assert (fleet.standing("a"), reasons_of_events(fleet)) == (
            IN_SERVICE,
            ["AscendQuarantined", "AscendQuarantineEnded"],
        )
        assert {LABEL, SERVICE, "npuops.ascend/cordon"}.isdisjoint(
            {*fleet.member("a")["metadata"]["labels"], *fleet.member("a")["metadata"]["annotations"]}
        )

    tell(story)


def test_with_a_card_to_replace_the_next_step_is_repair(tell):
    def story(fleet, operator):
        fleet.card_dies("a")
        operator.run("repair", "a", **RESET)
        return operator.run("quarantine", "a", **CLOSE).said["a"].partition("Next - ")[2]

    assert "npuops.ascend.repair" in tell(story)


def test_closing_again_changes_only_the_reason(tell):
    def story(fleet, operator):
        since = operator.run("quarantine", "a", **CLOSE).result["closed"]["since"]
        version = fleet.member("a")["metadata"]["resourceVersion"]
        fleet.clock.sleep(100)
        operator.run("quarantine", "a", **CLOSE)
        assert fleet.member("a")["metadata"]["resourceVersion"] == version
        operator.run("quarantine", "a", ascend_reason="the `fan`\nis ordered")
        assert (fleet.service("a")["closed"]["since"], fleet.service("a")["closed"]["reason"]) == (
            since,
            "the 'fan' is ordered",
        )

    tell(story)


@pytest.mark.parametrize(
    "variables",
    [{}, {"ascend_reason": "x" * 201}, CLOSE | OPEN, {"ascend_reason": "waits", "_raw_params": "for a fan"}],
    ids=["no reason", "a long reason", "both at once", "words that Ansible has split off"],
)
def test_bad_input_closes_nothing(tell, variables):
    def story(fleet, operator):
        assert "ascend_reason" in operator.run("quarantine", "a", **variables).errors["a"]
        assert (fleet.standing("a"), fleet.service("a")) == (IN_SERVICE, {})

    tell(story)


@pytest.mark.parametrize("is_switched_off", [False, True])
@pytest.mark.parametrize(("playbook", "done"), [("upgrade", "upgraded"), ("maintain", "maintained")])
def test_it_holds_no_rollout_back(tell, playbook, done, is_switched_off):
    def story(fleet, operator):
        if is_switched_off:
            fleet.switch_off("a")
        assert not operator.run("quarantine", "a", **CLOSE).errors
        run = operator.run(playbook)
        assert (run.states, run.failed) == ({"a": "quarantined", "b": done, "c": done}, [])
        assert "1 quarantined" in run.planned["summary"][0]
        assert (fleet.nodes["a"].installer, fleet.nodes["a"].task_runs, fleet.standing("a")) == (None, 0, CORDONED)

    tell(story, ("a", "b", "c"))


def test_it_does_not_count_from_outside_the_run_nor_with_a_failed_upgrade(tell):
    def story(fleet, operator):
        operator.kill_in("driver", operator.start("upgrade", "a"))
        assert operator.run("upgrade", "b").states == {"b": "deferred"}
        operator.run("quarantine", "a", **CLOSE)
        assert operator.run("upgrade", "b").states == {"b": "upgraded"}
        assert operator.run("quarantine", "a", **OPEN).errors
        assert operator.run("upgrade", "a", ascend_upgrade_quarantined=True).states == {"a": "upgraded"}
        assert (fleet.standing("a"), fleet.closed("a")) == (CORDONED, "quarantined")

    tell(story, ("a", "b"))


def test_the_next_maintenance_of_the_same_name_is_not_taken_for_an_unfinished_one(tell):
    def story(fleet, operator):
        fleet.start_job("a")
        operator.run("maintain")
        operator.run("quarantine", "a", **CLOSE)
        assert operator.run("maintain").states == {"a": "quarantined", "b": "current"}
        assert operator.run("maintain").states == {"a": "quarantined", "b": "maintained"}

    tell(story, ("a", "b"))


def test_it_still_keeps_the_other_control_plane_nodes_in_service(tell):
    def story(fleet, operator):
        for name in "ab":
            fleet.api.patch("nodes", name, {"metadata": {"labels": CONTROL_PLANE}}, "kubeadm")
        operator.run("quarantine", "a", **CLOSE)
        assert operator.run("upgrade").states == {"a": "quarantined", "b": "deferred", "c": "upgraded"}

    tell(story, ("a", "b", "c"))


def test_a_node_that_is_quarantined_during_a_rollout_stays_closed_and_one_that_waits_is_skipped(tell):
    def story(fleet, operator):
        rollout = operator.start("upgrade", bastion="second")
        while operator.phase("a") != "driver":
            fleet.clock.sleep(0.01)
        for name in "ab":
            operator.run("quarantine", name, **CLOSE)
        fleet.clock.join(rollout.process)
        assert rollout.states == {"a": "upgraded", "b": "quarantined"}
        assert [fleet.standing(name) for name in "ab"] == [CORDONED, CORDONED]

    tell(story, ("a", "b"))


def test_it_is_opened_only_with_the_inventorys_versions(tell):
    def story(fleet, operator):
        operator.run("quarantine", "a", **CLOSE)
        assert "ascend_upgrade_quarantined=true" in operator.run("quarantine", "a", **OPEN).errors["a"]
        assert operator.run("upgrade", "a", ascend_upgrade_quarantined=True).states == {"a": "upgraded"}
        assert (fleet.nodes["a"].driver.version, fleet.standing("a")) == (NEW, CORDONED)
        assert (operator.run("quarantine", "a", **OPEN).errors, fleet.standing("a")) == ({}, IN_SERVICE)

    tell(story)


def fail_a_check(fleet, name):
    node, verify = fleet.nodes[name], fleet.nodes[name].verify
    node.verify = lambda expected: but(verify(expected), checks=[Check("chips.network", FAIL, "No link.")])


def schedule_a_reboot(fleet, name):
    fleet.nodes[name].scheduled_reboot = fleet.clock.spawn(lambda: fleet.clock.sleep(600))


@pytest.mark.parametrize(
    "mishap", ["chip_fails", "smi_hangs", "switch_off", "api_fails", fail_a_check, schedule_a_reboot]
)
def test_a_node_that_is_not_known_to_be_fit_stays_closed(tell, mishap):
    def story(fleet, operator):
        operator.run("quarantine", "a", **CLOSE)
        (getattr(type(fleet), mishap) if isinstance(mishap, str) else mishap)(fleet, "a")
        assert operator.run("quarantine", "a", **OPEN, **AS_IT_IS).errors
        assert (fleet.standing("a"), fleet.closed("a"), fleet.nodes["a"].boots) == (CORDONED, "quarantined", 1)

    tell(story)


def test_a_persons_earlier_cordon_outlasts_the_quarantine(tell):
    def story(fleet, operator):
        fleet.cordon("a")
        operator.run("quarantine", "a", **CLOSE)
        assert "uncordon a`" in operator.run("quarantine", "a", **OPEN, **AS_IT_IS).said["a"]
        assert (fleet.standing("a"), fleet.closed("a")) == (CORDONED, "")

    tell(story)


def test_verify_fails_a_quarantined_node_whose_cordon_was_lifted_until_it_is_closed_again(tell):
    def story(fleet, operator):
        operator.run("quarantine", "a", **CLOSE)
        assert operator.run("verify", **AS_IT_IS).said["a"] == {}
        fleet.uncordon("a")
        assert list(operator.run("verify", **AS_IT_IS).said["a"]) == ["node.closed"]
        operator.run("quarantine", "a")
        assert (fleet.standing("a"), fleet.service("a")["closed"]["reason"]) == (CORDONED, "waits for a fan")

    tell(story)


def test_remove_forgets_the_quarantine_and_leaves_the_cordon_to_the_user(tell):
    def story(fleet, operator):
        operator.run("quarantine", "a", **CLOSE)
        assert not operator.run("remove", "a").errors
        assert (fleet.standing("a"), fleet.member("a")["metadata"]["annotations"]) == (CORDONED, {})

    tell(story)


@pytest.mark.parametrize(
    "text",
    [
        "{",
        json.dumps({"format": 2}),
        json.dumps({"format": 1, "closed": {"state": "retired", "reason": "", "since": 1, "playbook": "site"}}),
        json.dumps({"format": 1, "closed": {"state": "quarantined", "reason": "", "since": "May", "playbook": ""}}),
    ],
)
def test_a_record_that_is_not_understood_stops_only_its_node_and_is_left_alone(tell, text):
    def story(fleet, operator):
        fleet.opened_by_hand.add("a")
        fleet.api.patch("nodes", "a", {"metadata": {"annotations": {SERVICE: text}}}, "kubectl")
        assert operator.run("upgrade").states == {"a": "blocked", "b": "upgraded"}
        assert "node.closed" in operator.run("verify", "a").said["a"]
        for variables in (CLOSE, OPEN):
            assert operator.run("quarantine", "a", **variables).errors
        assert fleet.member("a")["metadata"]["annotations"][SERVICE] == text

    tell(story, ("a", "b"))


def test_a_host_with_no_cluster_does_not_count_while_it_is_switched_off(tell, monkeypatch):
    # The model writes no files.
    folder = [Fleet()]
    monkeypatch.setattr(report_files.fleet, "read", lambda _folder: folder[-1])
    monkeypatch.setattr(report_files, "_write_fleet", lambda _folder, now: folder.append(now))

    def story(fleet, operator):
        fleet.switch_off("a")
        assert operator.run("quarantine", "a", **CLOSE).errors
        assert operator.run("upgrade").states == {"a": "blocked", "b": "deferred"}
        fleet.switch_on("a")
        operator.run("quarantine", "a", **CLOSE)
        fleet.switch_off("a")
        assert operator.run("upgrade").states == {"a": "quarantined", "b": "upgraded"}
        fleet.switch_on("a")
        assert (operator.run("quarantine", "a", **OPEN, **AS_IT_IS).errors, fleet.nodes["a"].service) == ({}, None)

    tell(story, ("a", "b"), is_standalone=True)


def test_a_node_that_is_quarantined_while_a_rollout_waits_for_it_is_left_alone(tell):
    def story(fleet, operator):
        fleet.start_job("a")
        rollout = operator.start("upgrade", bastion="second", ascend_upgrade_wait=300)
        fleet.clock.sleep(30)
        operator.run("quarantine", "a", **CLOSE)
        fleet.end_job("a")
        fleet.clock.join(rollout.process)
        assert (fleet.nodes["a"].installer, fleet.standing("a")) == (None, CORDONED)

    tell(story)


@pytest.mark.parametrize(("variables", "before"), [(CLOSE, {}), (OPEN | AS_IT_IS, CLOSE)], ids=["closing", "opening"])
def test_check_mode_writes_nothing_and_says_so(tell, monkeypatch, variables, before):
    def story(fleet, operator):
        operator.run("quarantine", "a", **before)
        stored, run = fleet.service("a"), quarantine.run
        monkeypatch.setattr(quarantine, "run", lambda host: setattr(host, "check_mode", True) or run(host))
        result = operator.run("quarantine", "a", **variables).result
        assert (fleet.service("a"), result["closed"], result["summary"][-1]) == (
            stored,
            stored.get("closed"),
            WITHOUT_CHECK,
        )

    tell(story)


def test_control_plane_nodes_in_quarantine_can_be_upgraded_and_get_no_peer_reserved(tell):
    def story(fleet, operator):
        for name in "abc":
            fleet.api.patch("nodes", name, {"metadata": {"labels": CONTROL_PLANE}}, "kubeadm")
        fleet.start_job("c")
        for name in "ab":
            operator.run("quarantine", name, **CLOSE)
        run = operator.run("upgrade", ascend_upgrade_quarantined=True, ascend_upgrade_reserve=True)
        assert run.states == {"a": "upgraded", "b": "upgraded", "c": "deferred"}

    tell(story, ("a", "b", "c"))


def test_a_removal_that_fails_leaves_the_quarantine(tell):
    def refuse(question):
        raise AscendError("The uninstaller has failed.")

    def story(fleet, operator):
        operator.run("quarantine", "a", **CLOSE)
        fleet.nodes["a"].remove = refuse
        assert operator.run("remove", "a").errors
        assert (fleet.closed("a"), fleet.standing("a")) == ("quarantined", CORDONED)

    tell(story)
