"""The MCUs' firmware as a part of an upgrade."""

from pathlib import Path

import pytest
from support import package_files
from support.schedules import NEW, OLD, ONE_OUTAGE

OLD_MCU, NEW_MCU = "23.3.6", "25.52.29"
ONLY_MCU = {"npu_driver_version": OLD, "ascend_allow_reboot": False}


def wants_mcu(operator, *files):
    package_files.fill(Path(operator.inventory["ascend_packages_dir"]), files or [package_files.mcu(NEW_MCU)])
    operator.inventory = operator.inventory | {"npu_driver_mcu_version": NEW_MCU}


@pytest.mark.parametrize(("playbook", "job"), [("upgrade", {}), ("maintain", ONE_OUTAGE)])
@pytest.mark.parametrize("forks", [1, 5])
def test_each_card_is_flashed_once_by_the_new_driver(tell, playbook, job, forks):
    def story(fleet, operator):
        wants_mcu(operator)
        assert "mcu.version" in operator.run("verify", npu_driver_version=OLD).said["a"]
        assert operator.run(playbook, ascend_upgrade_max_unavailable="2", ansible_forks=forks, **job).failed == []
        assert set(operator.run("upgrade").states.values()) == {"current"}
        for node in fleet.nodes.values():
            assert (node.mcu_flashes, node.installs) == ([(0, NEW_MCU, NEW), (1, NEW_MCU, NEW)], [NEW])

    tell(story, ("a", "b", "c"))


@pytest.mark.parametrize("suffix", ["zip", "hpm"])
def test_alone_it_needs_no_reboot_and_only_the_cards_that_differ_are_flashed(tell, suffix):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        node.mcu["0"] = NEW_MCU
        wants_mcu(operator, package_files.mcu(NEW_MCU, suffix))
        assert operator.run("upgrade", **ONLY_MCU).states == {"a": "upgraded"}
        assert (node.mcu_flashes, node.boots, node.installs) == ([(1, NEW_MCU, OLD)], 1, [])

    tell(story)


def test_a_busy_node_is_not_flashed_and_site_never_flashes(tell):
    def story(fleet, operator):
        wants_mcu(operator)
        operator.run("site", **ONLY_MCU)
        fleet.start_job("a")
        assert (operator.run("upgrade", **ONLY_MCU).states, fleet.nodes["a"].mcu_flashes) == ({"a": "deferred"}, [])

    tell(story)


@pytest.mark.parametrize(("old_packages", "first_card"), [([package_files.mcu(OLD_MCU)], OLD_MCU), ([], NEW_MCU)])
def test_after_a_card_has_failed_the_others_go_back_if_the_old_package_is_there(tell, old_packages, first_card):
    def story(fleet, operator):
        node = fleet.nodes["a"]
        node.mcu_that_fails = 1
        wants_mcu(operator, package_files.mcu(NEW_MCU), *old_packages)
        run = operator.run("upgrade")
        assert (run.states, node.mcu, node.driver.version) == (
            {"a": "rolled-back"},
            {"0": first_card, "1": OLD_MCU},
            OLD,
        )
        assert ("keep the new MCU firmware" in run.said["a"]) == (first_card == NEW_MCU)

    tell(story)


@pytest.mark.parametrize(
    ("file", "versions"),
    [
        (package_files.mcu(OLD_MCU), OLD_MCU),
        (package_files.mcu(NEW_MCU, "bin"), OLD_MCU),
        (package_files.mcu(NEW_MCU), ""),
    ],
    ids=["no package", "an image of the other kind", "no card tells its version"],
)
def test_what_would_fail_blocks_the_node_in_the_plan(tell, file, versions):
    def story(fleet, operator):
        fleet.nodes["a"].mcu = dict.fromkeys("01", versions)
        wants_mcu(operator, file)
        assert (operator.run("upgrade").states, fleet.nodes["a"].installs) == ({"a": "blocked"}, [])

    tell(story)
