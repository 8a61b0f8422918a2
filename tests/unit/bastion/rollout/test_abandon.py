"""A node that is given up returns to service only if it is known to work. Any other gets advice."""

import re

import pytest
from support.model.bastion import Run
from support.model.play import finished, inventory_in, on_model
from support.schedules import RESET, Command


@pytest.mark.parametrize(("mishap", "playbooks"), [("chip_fails", ["repair"]), ("lose_driver", ["site", "remove"])])
def test_a_bad_chip_is_sent_to_repair_and_a_bad_driver_to_site(monkeypatch, tmp_path, mishap, playbooks):
    inventory = inventory_in(tmp_path)

    def story(fleet):
        run = Run(fleet, "first", Command("maintain", ("a",)), inventory)
        while not fleet.nodes["a"].task:
            fleet.clock.sleep(0.1)
        fleet.clock.kill(run.process)
        fleet.clock.sleep(300)
        if mishap == "chip_fails":
            fleet.chip_fails("a")
        else:
            fleet.nodes["a"].lose_driver()
        return finished(fleet, Command("maintain", ("a",), {"ascend_upgrade_abandon": True}), inventory).said["a"]

    assert re.findall(r"npuops\.ascend\.(\w+)", on_model(("a",), monkeypatch, story)) == playbooks


def test_a_repair_that_is_given_up_keeps_its_cordon_though_the_checks_pass(tell):
    def story(fleet, operator):
        fleet.chip_fails("a")
        operator.kill_in("verifying", operator.start("repair", "a", **RESET))
        given_up = operator.run("upgrade", "a", ascend_upgrade_abandon=True)
        assert (given_up.states, fleet.standing("a")) == ({"a": "abandoned"}, ("", True))

    tell(story)


def test_a_node_that_does_not_answer_loses_its_claim_and_keeps_its_cordon(tell):
    def story(fleet, operator):
        operator.kill_in("verifying", operator.start("upgrade"))
        fleet.nodes["a"].is_up = False
        given_up = operator.run("upgrade", "a", ascend_upgrade_abandon=True)
        assert (given_up.states, fleet.standing("a")) == ({"a": "failed"}, ("", True))

    tell(story)
