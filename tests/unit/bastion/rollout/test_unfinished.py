"""An upgrade that is killed or fails: the next run finishes it, it is rolled back, or it is given up."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import PreviousVersions, UpgradeRecord
from support.model.operator import fails_with
from support.schedules import NEW, OLD

IN_SERVICE, HELD = ("", False), ("upgrade", True)
ABANDON = {"ascend_upgrade_abandon": True}


def counted_installs(node):
    install, versions = node.install, []
    node.install = lambda wanted, **rest: versions.append(wanted.version) or install(wanted, **rest)
    return versions


def pod_names(fleet):
    return [pod["metadata"]["name"] for pod in fleet.pods_on("a")]


@pytest.mark.parametrize("phase", ["cordoned", "pausing", "driver", "rebooting", "verifying"])
@pytest.mark.parametrize("bastion", ["first", "another"])
def test_a_killed_upgrade_is_finished_with_one_install_and_one_reboot(tell, phase, bastion):
    def story(fleet, operator):
        node, installs = fleet.nodes["a"], counted_installs(fleet.nodes["a"])
        fleet.chips_stick("a")
        operator.kill_in(phase, operator.start("upgrade", bastion=bastion))
        assert fleet.standing("a") == HELD
        assert operator.run("upgrade").states == {"a": "upgraded"}
        assert (installs, node.boots, fleet.standing("a"), node.record) == ([NEW], 2, IN_SERVICE, None)
        assert pod_names(fleet) == ["ascend-device-plugin-a"]

    tell(story)


def test_a_driver_that_fails_is_rolled_back_and_no_other_node_gets_it(tell):
    def story(fleet, operator):
        fails_with(fleet.nodes["a"], NEW)
        run = operator.run("upgrade", ascend_upgrade_max_unavailable="2")
        assert run.states == {"a": "rolled-back", "b": "deferred"}
        assert (fleet.nodes["a"].driver.version, fleet.standing("a")) == (OLD, IN_SERVICE)
        assert (fleet.nodes["b"].installer, operator.phase("b")) == (None, None)

    tell(story, ("a", "b"))


def test_a_killed_rollback_goes_on_back(tell):
    def story(fleet, operator):
        installs = counted_installs(fleet.nodes["a"])
        fails_with(fleet.nodes["a"], NEW)
        operator.kill_in("rolling-back", operator.start("upgrade"))
        assert (operator.run("upgrade").states, installs) == ({"a": "rolled-back"}, [NEW, OLD])

    tell(story)


def test_a_node_that_cannot_roll_back_stays_cordoned_until_a_later_run_fixes_it(tell):
    def story(fleet, operator):
        fails_with(fleet.nodes["a"], NEW, OLD)
        failed = operator.run("upgrade")
        assert (failed.states, operator.phase(), fleet.standing("a")) == ({"a": "failed"}, "failed", HELD)
        assert "ascend_upgrade_abandon=true" in failed.said["a"]
        del fleet.nodes["a"].verify
        assert (operator.run("upgrade").states, fleet.standing("a")) == ({"a": "upgraded"}, IN_SERVICE)

    tell(story)


def test_a_broken_node_that_is_given_up_keeps_its_cordon_also_through_site(tell):
    def story(fleet, operator):
        fails_with(fleet.nodes["a"], NEW, OLD)
        operator.run("upgrade")
        given_up = operator.run("upgrade", "a", **ABANDON)
        assert (given_up.states, fleet.standing("a")) == ({"a": "failed"}, ("", True))
        assert "uncordon a`" in given_up.said["a"]
        del fleet.nodes["a"].verify
        assert (operator.run("site", npu_driver_version=OLD).errors, fleet.standing("a")) == ({}, ("", True))

    tell(story)


def test_a_plugin_that_stays_away_causes_no_rollback_and_the_upgrade_can_be_given_up(tell):
    def story(fleet, operator):
        # As a taint would, this keeps the DaemonSet's Pod from coming back.
        put = fleet.api.put
        fleet.api.put = lambda plural, body: (
            body if body["metadata"]["name"] == "ascend-device-plugin-a" else put(plural, body)
        )
        assert operator.run("upgrade").states == {"a": "failed"}
        assert (fleet.nodes["a"].driver.version, operator.phase()) == (NEW, "verifying")
        del fleet.api.put
        assert "--limit" in operator.run("upgrade", **ABANDON).errors["a"]
        assert fleet.standing("a") == HELD
        assert operator.run("upgrade", "a", **ABANDON).states == {"a": "abandoned"}
        assert (fleet.standing("a"), pod_names(fleet)) == (IN_SERVICE, ["ascend-device-plugin-a"])

    tell(story)


def test_a_reboot_that_the_installer_asks_for_waits_for_its_opt_in(tell):
    def story(fleet, operator):
        fleet.chips_stick("a")
        assert operator.run("upgrade", ascend_allow_reboot=False).states == {"a": "failed"}
        assert (fleet.nodes["a"].boots, fleet.standing("a")) == (1, HELD)
        assert (operator.run("upgrade").states, fleet.nodes["a"].boots) == ({"a": "upgraded"}, 2)

    tell(story)


def test_the_record_of_a_run_that_changed_nothing_does_not_cordon_a_busy_node(tell):
    def story(fleet, operator):
        fleet.start_job("a")
        fleet.nodes["a"].record = UpgradeRecord(PreviousVersions(), touched=False)
        assert operator.run("upgrade").states == {"a": "deferred"}
        assert (fleet.nodes["a"].record, fleet.api.of("events")) == (None, {})

    tell(story)


def test_a_pod_that_the_first_release_left_paused_comes_back(tell):
    def story(fleet, operator):
        (plugin,) = fleet.pods_on("a")
        paused = {"name": "plugin", "image": "PAUSED-BY/NPUOPS-ASCEND-UPGRADE"}
        plugin["spec"] = plugin["spec"] | {"containers": [paused]}
        fleet.api.patch("nodes", "a", {"metadata": {"labels": {"npuops.ascend/upgrade": "verifying"}}}, "npuops-ascend")
        assert operator.run("upgrade", npu_driver_version=OLD).states == {"a": "upgraded"}
        assert ("PAUSED" in str(fleet.pods_on("a")), pod_names(fleet)) == (False, ["ascend-device-plugin-a"])

    tell(story)


@pytest.mark.parametrize(
    ("playbook", "variables"),
    [
        ("upgrade", ABANDON),
        ("upgrade", {"npu_driver_version": OLD}),
        ("upgrade", {"npu_driver_version": "26.0.0"}),
        ("remove", {}),
    ],
    ids=["it is given up", "the inventory is changed back", "it is blocked", "it is removed"],
)
def test_a_deferred_node_is_marked_as_waiting_until(tell, playbook, variables):
    def story(fleet, operator):
        fleet.start_job("a")
        operator.run("upgrade")
        assert fleet.nodes["a"].due.driver == NEW
        fleet.end_job("a")
        operator.run(playbook, "a", **variables)
        assert fleet.nodes["a"].due is None

    tell(story)
