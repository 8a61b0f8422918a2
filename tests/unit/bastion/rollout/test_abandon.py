"""The advice for a node that fails its checks when its rollout is given up."""

import re

import pytest
from support.model.bastion import Run
from support.model.play import finished, inventory_in, on_model
from support.schedules import Command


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
