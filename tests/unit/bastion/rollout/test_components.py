"""A component that is added to the upgrade's list is planned, applied and rolled back with the others."""

import json

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.plugin_utils._claims.claim_record import Phase
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.versions.components.interface import (
    Component,
    ComponentChange,
)
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.versions.planner import COMPONENTS
from support.schedules import NEW, OLD


class Fan(Component):
    name, phase = "fan", Phase.FIRMWARE

    def __init__(self):
        self.version, self.fails_with, self.goes_last = "1", None, False
        # Each version that was applied, with the driver that the node had then.
        self.applied = []

    def installed_version(self, _node):
        return self.version

    def wanted_version(self, _settings):
        return "2"

    def _change_to(self, version):
        if version == self.version:
            return None
        return ComponentChange(version, version, f"fan to {version}", goes_last=self.goes_last)

    def plan(self, inputs, _earlier, _problems):
        return self._change_to(self.wanted_version(inputs.settings))

    def rollback_packages(self, _inputs, _missing):
        return []

    def plan_rollback(self, _inputs, previous):
        return self._change_to(previous.others[self.name])

    def apply(self, host, _node, details):
        self.version = details
        self.applied.append((details, host.machine.driver.version))
        if details == self.fails_with:
            raise AscendError("The fan does not turn.")


@pytest.fixture
def fan():
    COMPONENTS.append(Fan())
    yield COMPONENTS[-1]
    COMPONENTS.pop()


def stored_claim(fleet):
    return json.loads(fleet.member("a")["metadata"]["annotations"]["npuops.ascend/upgrade"])


def test_a_new_component_is_applied_before_the_driver_and_only_once(tell, fan):
    def story(fleet, operator):
        assert operator.run("upgrade").states == {"a": "upgraded"}
        assert (fan.applied, fleet.nodes["a"].driver.version) == ([("2", OLD)], NEW)
        assert [stored_claim(fleet)[key]["others"] for key in ("previous", "target")] == [{"fan": "1"}, {"fan": "2"}]
        assert operator.run("upgrade").states == {"a": "current"}

    tell(story)


def test_a_change_that_goes_last_is_applied_after_the_driver(tell, fan):
    fan.goes_last = True
    assert tell(lambda _fleet, operator: operator.run("upgrade").states) == {"a": "upgraded"}
    assert fan.applied == [("2", NEW)]


def test_a_new_component_alone_makes_an_upgrade_due(tell, fan):
    def story(fleet, operator):
        assert operator.run("upgrade", npu_driver_version=OLD).states == {"a": "upgraded"}
        assert (fan.version, fleet.nodes["a"].installer) == ("2", None)

    tell(story)


def test_a_new_component_that_fails_is_rolled_back_also_by_a_later_run(tell, fan):
    def story(fleet, operator):
        fan.fails_with = "2"
        operator.kill_in("rolling-back", operator.start("upgrade"))
        assert fan.version == "2"
        assert operator.run("upgrade").states == {"a": "rolled-back"}
        assert (fan.applied, fleet.nodes["a"].driver.version) == ([("2", OLD), ("1", OLD)], OLD)

    tell(story)


def test_with_the_shipped_components_the_stored_claim_has_only_its_released_keys(tell):
    def story(fleet, operator):
        operator.run("upgrade")
        assert sorted(stored_claim(fleet)["previous"]) == ["driver", "firmware", "installer", "mode", "runtime"]
        assert sorted(stored_claim(fleet)["target"]) == ["driver", "firmware", "mode", "runtime"]

    tell(story)
