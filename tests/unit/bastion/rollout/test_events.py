"""The Events that each playbook leaves on a Node that it disturbs."""

import os
import pwd
import re

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.drain import Blocked, Drainer
from support import inspections
from support.model.play import finished, inventory_in, on_model
from support.schedules import Command


@pytest.fixture
def played(tmp_path, monkeypatch):
    def play(playbook, prepare=lambda fleet: None, **variables):
        def story(fleet):
            prepare(fleet)
            run = finished(fleet, Command(playbook, ("npu",), variables), inventory_in(tmp_path))
            assert not run.errors
            return run, list(fleet.api.of("events").values())

        return on_model(["npu"], monkeypatch, story)

    return play


def needs_a_reboot(fleet):
    fleet.nodes["npu"].driver = inspections.NO_DRIVER.driver
    fleet.chips_stick("npu")


@pytest.mark.parametrize(
    ("playbook", "prepare", "purpose", "doing"),
    [
        ("upgrade", id, "Upgrade", "an upgrade"),
        ("maintain", id, "Maintain", "maintenance"),
        ("remove", id, "Remove", "the removal of its NPU set-up"),
        ("site", needs_a_reboot, "Reboot", "a reboot that its driver needs"),
    ],
)
def test_the_events_say_who_why_and_the_outcome(played, playbook, prepare, purpose, doing):
    _run, (started, ended) = played(playbook, prepare)
    assert (started["reason"], ended["reason"]) == (f"Ascend{purpose}Started", f"Ascend{purpose}Ended")
    assert re.match(rf"\S+@\S+ has cordoned it for {doing}", started["message"])
    assert re.match(rf"\S+@\S+ has ended {doing}: done\.", ended["message"])
    assert (ended["type"], ended["involvedObject"]["name"]) == ("Normal", "npu")


def test_a_node_that_is_left_alone_gets_no_event(played):
    run, events = played("upgrade", lambda fleet: fleet.start_job("npu"))
    assert (run.states, events) == ({"npu": "deferred"}, [])


def test_lacking_the_right_to_post_events_fails_nothing(played):
    refused = []

    def forbid(fleet):
        answer = fleet.api.answer

        def answer_unless_event(method, url, *rest):
            if "/events" not in url:
                return answer(method, url, *rest)
            refused.append(url)
            return 403, {"reason": "Forbidden", "message": "events is forbidden"}

        fleet.api.answer = answer_unless_event

    run, events = played("upgrade", forbid)
    assert (run.states, len(refused), events) == ({"npu": "upgraded"}, 2, [])


@pytest.mark.parametrize(("has_job", "said"), [(False, "Nothing was changed"), (True, "Pods were evicted")])
def test_an_upgrade_that_gives_up_says_whether_it_has_evicted(played, monkeypatch, has_job, said):
    def pause(_self, _reboot):
        raise Blocked("The driver is still held.")

    monkeypatch.setattr(Drainer, "pause", pause)
    _run, (_started, ended) = played(
        "upgrade", lambda fleet: has_job and fleet.start_job("npu"), ascend_upgrade_evict=True
    )
    assert ended["type"] == "Warning"
    assert f"has ended an upgrade. {said}" in ended["message"]


@pytest.mark.parametrize(
    ("environment", "who"),
    [({"SUDO_USER": "ops", "USER": "root"}, "ops"), ({"LOGNAME": "cron"}, "cron"), ({}, pwd.getpwuid(os.getuid())[0])],
)
def test_the_user_is_named_whatever_started_the_run(played, monkeypatch, environment, who):
    for name in ("SUDO_USER", "USER", "LOGNAME", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert played("maintain")[1][0]["message"].startswith(f"{who}@")


def test_a_user_with_no_name_is_a_number(played, monkeypatch):
    monkeypatch.delenv("SUDO_USER", raising=False)
    monkeypatch.setattr("getpass.getuser", lambda: pwd.getpwuid(2**31 - 7))
    assert played("maintain")[1][0]["message"].startswith(f"{os.getuid()}@")
