"""Hosts with no cluster keep their own claims, and the same rules hold for them."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import Job
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.progress import MaintainProgress
from support.model.bastion import Run
from support.model.play import finished, inventory_in, on_model
from support.schedules import EVICT, RESET, Command


@pytest.fixture
def inventory(tmp_path):
    return inventory_in(tmp_path)


@pytest.mark.parametrize(
    ("command", "done"),
    [
        (Command("upgrade", (), EVICT), "upgraded"),
        (Command("maintain", (), EVICT), "maintained"),
        (Command("repair", ("a",), RESET | {"ascend_allow_eviction": True}), "mended"),
    ],
    ids=["upgrade", "maintain", "repair"],
)
def test_a_container_is_never_evicted_and_defers_the_host_until_it_has_ended(monkeypatch, inventory, command, done):
    def story(fleet):
        if command.playbook == "repair":
            fleet.chip_fails("a")
        fleet.start_container("a")
        assert finished(fleet, command, inventory).states == {"a": "deferred"}
        fleet.end_job("a")
        assert finished(fleet, command, inventory).states == {"a": done}

    on_model(("a",), monkeypatch, story, is_standalone=True)


def test_a_host_that_a_killed_run_left_claimed_keeps_site_away_and_counts_against_the_limit(monkeypatch, inventory):
    def story(fleet):
        killed = Run(fleet, "first", Command("maintain", ("a",)), inventory)
        while not fleet.nodes["a"].task:
            fleet.clock.sleep(0.02)
        fleet.clock.kill(killed.process)
        fleet.clock.join(fleet.nodes["a"].task)
        assert "npuops.ascend.maintain" in finished(fleet, Command("site", ("a",)), inventory).errors["a"]
        assert finished(fleet, Command("upgrade"), inventory).states["b"] == "deferred"
        given_up = finished(fleet, Command("maintain", ("a",), {"ascend_upgrade_abandon": True}), inventory)
        assert given_up.states == {"a": "abandoned"}
        assert finished(fleet, Command("upgrade"), inventory).states == {"a": "upgraded", "b": "upgraded"}

    on_model(("a", "b"), monkeypatch, story, is_standalone=True)


def test_a_rollouts_progress_is_kept_in_the_report_folder_until_it_is_forgotten(make_host, tmp_path):
    def of_new_run():
        return MaintainProgress(make_host(), is_standalone=True)

    job, hosts = Job("tasks.yml", digest="1"), {"a", "b"}
    of_new_run().mark_due(dict.fromkeys(hosts, job))
    of_new_run().mark_done(job, "a")
    assert (bool(of_new_run().done_at(job, "a")), of_new_run().is_finished([job], hosts)) == (True, False)
    of_new_run().mark_done(job, "b")
    assert of_new_run().is_finished([job], hosts)
    of_new_run().forget([job], hosts)
    assert list((tmp_path / "report").glob("*.json")) == []
