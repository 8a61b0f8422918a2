"""The least that is left to try."""

import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.repair_record import Attempt
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health import chip_faults
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.health.plugin_view import view_of
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.repair import decision
from support.kube_objects import node
from support.sick_chips import facts, plugin_data

CODE = "80E18005"
SICK = f"Alarm {CODE}"


def tried(step, codes=(CODE,), chip=0, serial="SN0", boot_id="now", **more):
    return Attempt(chip, serial, list(codes), step, boot_id=boot_id, **more)


def step_for(sick, attempts=(), isolated=(), insists=False, gave_up=False):
    view = view_of(node(withheld=1), plugin_data(withheld=[0], isolated=isolated), {})
    (fault,) = chip_faults.find(facts({0: sick}), view)
    return decision.next_step(fault, list(attempts), "now", insists, gave_up)


@pytest.mark.parametrize(
    ("sick", "situation", "expected"),
    [
        ("Alarm 80E01801", {}, "rerun"),
        ("Alarm 80E01801", {"insists": True}, "reset"),
        ("Alarm 80E18402", {"insists": True}, "replace"),
        ("Critical 12345678", {"insists": True}, "reset"),
        (SICK, {}, "reset"),
        (SICK, {"gave_up": True}, "reboot"),
        (SICK, {"attempts": [tried("reset")]}, "reboot"),
        (SICK, {"attempts": [tried("reset", chip=1)]}, "reset"),
        (SICK, {"attempts": [tried("reset", is_unconfirmed=True)]}, "reset"),
        (SICK, {"attempts": [tried("reset", is_unconfirmed=True)], "insists": True}, "reboot"),
        (SICK, {"attempts": [tried("reset", is_unconfirmed=True, has_cured=True)]}, "reset"),
        (SICK, {"attempts": [tried("reset", error="Refused.", has_cured=True)]}, "reset"),
        (SICK, {"attempts": [tried("reset"), tried("reboot")]}, "reboot"),
        (SICK, {"attempts": [tried("reboot", boot_id="earlier")]}, "replace"),
        (SICK, {"attempts": [tried("reboot", boot_id="earlier")], "insists": True}, "replace"),
        (SICK, {"attempts": [tried("reboot", boot_id="earlier", serial="old card")]}, "reset"),
        (SICK, {"attempts": [tried("reset", has_cured=True)]}, "replace"),
        (SICK, {"attempts": [tried("reset", has_cured=True)], "insists": True}, "reset"),
        (SICK, {"attempts": [tried("reset", ["1"], has_cured=True)] * 2}, "reset"),
        (SICK, {"attempts": [tried("reset", ["1"], has_cured=True)] * 3}, "replace"),
        (SICK, {"attempts": [tried("reset", ["1"])]}, "reset"),
        (SICK, {"attempts": [tried("reset", ["1"], time=time.time())]}, "reboot"),
        (SICK, {"attempts": [tried("replace", ["1"])]}, "replace"),
        (SICK, {"attempts": [tried("replace", serial="old card")]}, "reset"),
        (SICK, {"attempts": [tried("replace")], "insists": True}, "reset"),
        ("Missing", {}, "reboot"),
        ("Missing", {"attempts": [tried("reboot", [], has_cured=True)]}, "replace"),
        ("OK", {"isolated": [0], "attempts": [tried("reset")]}, "free"),
        ("OK", {"isolated": [0], "attempts": [tried("reset", has_cured=True)]}, "replace"),
        ("OK", {"isolated": [0], "attempts": [tried("free")] * 2}, "ask"),
    ],
)
def test_nothing_is_tried_twice_and_a_relapse_is_never_repaired(sick, situation, expected):
    assert step_for(sick, **situation).remedy == expected


def test_the_gravest_step_comes_first():
    free, reset, reboot, incurable = (
        step_for("OK", isolated=[0]),
        step_for(SICK),
        step_for("Missing"),
        step_for("Alarm 80E18402"),
    )
    assert [decision.most_drastic(some) for some in ([free, reboot, reset], [free, reset, incurable], [incurable])] == [
        reboot,
        reset,
        None,
    ]
