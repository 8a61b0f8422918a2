"""The label npuops.ascend/driver-version names the driver that a Pod will get."""

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.nodes import as_label_value
from support.inspections import but
from support.schedules import NEW, OLD

LABEL = "npuops.ascend/driver-version"


def label(fleet, name):
    return fleet.member(name)["metadata"]["labels"].get(LABEL)


def test_it_changes_before_the_node_takes_work_again(tell):
    def story(fleet, operator):
        operator.run("site", npu_driver_version=OLD)
        fleet.start_job("b")
        run = operator.start("upgrade")
        while run.process.is_alive:
            assert fleet.standing("a")[1] or label(fleet, "a") == fleet.nodes["a"].driver.version
            fleet.clock.sleep(0.01)
        assert (label(fleet, "a"), label(fleet, "b")) == (NEW, OLD)

    tell(story, ("a", "b"))


def test_verify_warns_after_a_change_by_hand_and_site_corrects_the_label(tell):
    def story(fleet, operator):
        operator.run("site", npu_driver_version=OLD)
        assert operator.run("verify").warned == {"a": []}
        fleet.nodes["a"].driver = but(fleet.nodes["a"].driver, version=NEW)
        assert operator.run("verify").warned == {"a": ["node.driver_label"]}
        operator.run("site")
        assert label(fleet, "a") == NEW

    tell(story)


@pytest.mark.parametrize(
    ("version", "value"), [("24.1.rc2.b030", "24.1.rc2.b030"), ("25.0+a b.", "25.0_a_b"), ("1" * 70, "1" * 63)]
)
def test_any_version_gives_a_valid_label(version, value):
    assert as_label_value(version) == value
