"""1,400 schedules of two bastions and their mishaps. support/model/fleet.py has the rules, and play.py the ending."""

import copy
import dataclasses

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips import in_use, usage
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims import heartbeat, pending
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.limit import Limit
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import cordon, eviction
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout import rollout_plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.settings import Settings
from support import schedules
from support.model.play import inventory_in, play

# They run several times faster without coverage.
pytestmark = pytest.mark.no_cover
LIFT_ANY_CORDON = {"metadata": {"annotations": {cordon.CORDON: None}}, "spec": {"unschedulable": None}}
QUICK_BATCHES = range(0, 100, 50)
OTHER_BATCHES = [pytest.param(first, marks=pytest.mark.schedules) for first in range(100, 1000, 50)]


@pytest.mark.parametrize("first", [*QUICK_BATCHES, *OTHER_BATCHES])
def test_no_schedule_breaks_a_rule_or_strands_a_node(first, tmp_path):
    inventory = inventory_in(tmp_path)
    for seed in range(first, first + 50):
        schedule = schedules.short(seed) if seed < 30 else schedules.crowded(seed)
        print(seed, schedule)
        play(schedule, inventory)


@pytest.mark.parametrize("first", [0, *(pytest.param(first, marks=pytest.mark.schedules) for first in (50, 100, 150))])
@pytest.mark.parametrize("make_schedule", [schedules.full_cluster, schedules.in_rounds, schedules.with_acceptance])
def test_nor_does_one_in_a_full_cluster_one_whose_turns_pause_or_one_with_accept(make_schedule, first, tmp_path):
    inventory = inventory_in(tmp_path)
    for seed in range(first, first + 50):
        print(seed, schedule := make_schedule(seed))
        play(schedule, inventory)


@pytest.mark.parametrize(
    ("owner", "method", "broken", "complaint", "likely_seed"),
    [
        (Limit, "obstacle", lambda *_: "", "the limit was passed", 32),
        (Settings, "ascend_upgrade_evict", True, "a job was stopped unasked", 40),
        (cordon, "uncordon_patch", lambda *_: copy.deepcopy(LIFT_ANY_CORDON), "a person's cordon was lifted", 36),
        (rollout_plan, "RESTORE_LABELS", "Run `ansible-playbook npuops.ascend.site`.", "goes round", 50),
        pytest.param(
            usage,
            "_with_listed",
            lambda holders, *_: holders,
            "a (reset|reboot) on ., under a job",
            64,
            id="npu-smi's table",
        ),
        pytest.param(usage, "_unlisted_chips", lambda *_: [], "a reboot on ., under a job", 74, id="a hung npu-smi"),
        pytest.param(in_use, "require_idle", lambda _: None, "under a job", 200, id="the node's last look"),
        pytest.param(
            heartbeat,
            "is_claim_held",
            lambda *_: True,
            "task.* by a run that has lost its claim",
            104,
            id="a lost claim",
        ),
        pytest.param(pending, "obstacle", lambda *_: "", "was given back while", 48, id="a pending reboot"),
        pytest.param(eviction, "describe_data_loss", lambda _: "", "data was lost unasked", 87, id="data loss"),
    ],
)
def test_the_schedules_notice_a_safeguard_that_is_taken_out(
    tmp_path, monkeypatch, owner, method, broken, complaint, likely_seed
):
    """The likely seed only saves time. If a change makes it miss, the search goes on, and `-s` prints the next one."""
    monkeypatch.setattr(owner, method, broken, raising=False)
    inventory = inventory_in(tmp_path)

    def play_until_noticed():
        for seed in (likely_seed, *range(30, 1000)):
            print(seed)
            play(schedules.crowded(seed), inventory)

    with pytest.raises(AssertionError, match=complaint):
        play_until_noticed()


def test_a_bastion_that_sleeps_just_before_it_pauses_the_daemon_sets_leaves_no_placeholder(tmp_path):
    """Another run finishes the node meanwhile. The times cover the first node's drain."""
    inventory, schedule = inventory_in(tmp_path), schedules.crowded(154)
    others = [mishap for mishap in schedule.mishaps if mishap[1] != "first_bastion_sleeps"]
    for step in range(20):
        play(
            dataclasses.replace(schedule, mishaps=[*others, (1.601 + step / 50, "first_bastion_sleeps", "a")]),
            inventory,
        )
