"""A preview promises only what the limit will let the run do."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.upgrade import upgrade_plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._results.publishing import WITHOUT_CHECK
from support.model.bastion import Run
from support.model.play import finished, inventory_in, on_model
from support.schedules import Command

NODES = ("a", "b", "c")


class Preview(Run):
    def upgrade(self):
        def in_check_mode(host):
            host.check_mode = True
            return upgrade_plan.plan(host)

        self._task(self.hosts, upgrade_plan.survey)
        self.result = self._once(in_check_mode)


def cordon_c(fleet, inventory):
    finished(fleet, Command("upgrade", ("c",)), inventory)
    fleet.cordon("c")


def interrupt_c(fleet, inventory):
    killed = Run(fleet, "second", Command("upgrade", ("c",)), inventory)
    while not fleet.standing("c")[0]:
        fleet.clock.sleep(0.05)
    fleet.clock.kill(killed.process)
    fleet.clock.sleep(5)


@pytest.mark.parametrize(
    ("before", "command", "planned", "done"),
    [
        (cordon_c, Command("upgrade"), "deferred", "deferred"),
        (cordon_c, Command("upgrade", variables={"ascend_upgrade_max_unavailable": "2"}), "idle", "upgraded"),
        (interrupt_c, Command("upgrade"), "idle", "upgraded"),
        (interrupt_c, Command("upgrade", ("a", "b")), "deferred", "deferred"),
    ],
)
def test_the_preview_agrees_with_the_run(monkeypatch, tmp_path, before, command, planned, done):
    inventory = inventory_in(tmp_path)

    def story(fleet):
        before(fleet, inventory)
        preview = Preview(fleet, "first", command, inventory)
        fleet.clock.join(preview.process)
        result, states = preview.result, finished(fleet, command, inventory).states
        assert [(result["nodes"][name]["state"], states[name]) for name in "ab"] == [(planned, done)] * 2
        assert result["changed"] == (WITHOUT_CHECK in result["summary"]) == (done == "upgraded")

    on_model(NODES, monkeypatch, story)
