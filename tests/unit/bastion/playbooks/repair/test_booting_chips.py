"""Each playbook waits for chips that are still booting."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._node.device_facts import device_facts
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.chip_start import is_booting
from ansible_collections.npuops.ascend.plugins.plugin_utils._chips.lookup import node_query
from support import sick_chips
from support.schedules import NEW, RESET

BOOTED_AT = 90


@pytest.fixture
def soon_after_a_boot(play, run):
    def run_playbook(playbook, loads_late=False, **variables):
        def story(fleet):
            node, driver = fleet.nodes["a"], fleet.nodes["a"].driver
            node.chips_boot_until = BOOTED_AT

            def load():
                fleet.clock.sleep(BOOTED_AT / 2)
                node.driver = driver
                fleet.reconcile()

            if loads_late:
                node.driver = replace(driver, loaded=False)
                fleet.clock.spawn(load)
            return run(fleet, playbook, **variables), node

        return play(story)

    return run_playbook


def test_repair_does_nothing_and_records_nothing(soon_after_a_boot):
    run, node = soon_after_a_boot("repair", **RESET | {"ascend_allow_reboot": True})
    assert (run.states, node.boots, node.attempts) == ({"a": "nothing to do"}, 1, [])


def test_verify_passes(soon_after_a_boot):
    run, _node = soon_after_a_boot("verify")
    assert run.said == {"a": {}}


def test_site_does_not_install_a_driver_that_has_yet_to_load(soon_after_a_boot):
    run, node = soon_after_a_boot("driver_role", loads_late=True)
    assert (run.errors, node.installer) == ({}, None)


def test_upgrade_goes_ahead(soon_after_a_boot):
    run, _node = soon_after_a_boot("upgrade", npu_driver_version=NEW)
    assert run.states == {"a": "upgraded"}


def test_a_short_wait_makes_no_failed_chip_of_one_that_still_boots(play, run):
    def story(fleet):
        node, facts = fleet.nodes["a"], fleet.nodes["a"].device_facts
        node.chips_boot_until = BOOTED_AT

        def as_the_node_answers(timeout, boot_seconds):
            is_booting = fleet.clock.now < min(BOOTED_AT, boot_seconds)
            return replace(facts(), is_booting=is_booting, smi_error="Booting." if is_booting else "")

        node.device_facts = as_the_node_answers
        stopped = run(fleet, "repair", **RESET, ascend_allow_reboot=True, npu_driver_chip_wait=5)
        assert ("npu_driver_chip_wait" in stopped.errors["a"], node.boots, node.attempts) == (True, 1, [])

    play(story)


def test_the_device_facts_alone_tell_whether_chips_are_booting(make_host):
    def asked_twice(seconds):
        pytest.fail("is_booting was sent with device_facts")

    host = make_host({device_facts: sick_chips.facts({}), is_booting: asked_twice})
    assert node_query.ask(host).facts
