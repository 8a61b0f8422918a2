"""A node has one owner at a time, and the others are told how to go on."""

import pytest
from support.schedules import NEW, OLD, RESET

UNFINISHED = {"upgrade": "pausing", "maintain": "tasks", "remove": "removing", "repair": "resetting"}


@pytest.mark.parametrize(
    ("owner", "other"), [(owner, other) for owner in UNFINISHED for other in (*UNFINISHED, "site") if other != owner]
)
def test_no_playbook_takes_a_node_that_another_has_left_unfinished(tell, owner, other):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        if owner == "repair":
            fleet.chip_fails("a")
        operator.kill_in(UNFINISHED[owner], operator.start(owner, "a", **RESET))
        # Whatever the node itself has recorded, the claim alone must be enough.
        node.record = None
        node.sick = {}
        if other == "repair":
            fleet.chip_fails("a")
        if other == "site":
            node.lose_driver()
        before = (node.driver, node.resets, node.task_runs)
        refused = operator.run(other, "a", **RESET)
        assert f"npuops.ascend.{owner}" in refused.said["a"]
        assert ((node.driver, node.resets, node.task_runs), fleet.standing("a")) == (before, (owner, True))

    tell(story)


def test_a_killed_removal_is_finished_and_leaves_nothing_of_ours_on_the_node(tell):
    def story(fleet, operator):
        operator.kill_in("removing", operator.start("remove", "a"))
        assert operator.run("remove", "a").errors == {}
        metadata = fleet.member("a")["metadata"]
        assert [key for key in (*metadata["labels"], *metadata["annotations"]) if key.startswith("npuops.")] == []
        assert fleet.standing("a") == ("", False)

    tell(story)


def test_two_upgrades_at_once_keep_the_limit_and_upgrade_each_node_once(tell):
    def story(fleet, operator):
        runs = [operator.start("upgrade"), operator.start("upgrade", "b", bastion="second")]
        for run in runs:
            fleet.clock.join(run.process)
        return sorted((name, state) for run in runs for name, state in run.states.items())

    assert tell(story, ("a", "b")) == [("a", "upgraded"), ("b", "current"), ("b", "upgraded")]


@pytest.mark.parametrize(("most", "state", "driver"), [("1", "deferred", OLD), ("2", "upgraded", NEW)])
def test_a_node_that_a_person_has_cordoned_counts_against_the_limit(tell, most, state, driver):
    def story(fleet, operator):
        fleet.cordon("b")
        assert operator.run("upgrade", "a", ascend_upgrade_max_unavailable=most).states == {"a": state}
        assert fleet.nodes["a"].driver.version == driver

    tell(story, ("a", "b"))


def test_two_hosts_that_are_one_machine_are_both_blocked(tell):
    def story(fleet, operator):
        fleet.nodes["b"].name = "a"
        run = operator.run("upgrade")
        assert (run.states, fleet.api.of("events")) == ({"a": "blocked", "b": "blocked"}, {})

    tell(story, ("a", "b"))
