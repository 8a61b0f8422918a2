"""What an upgrade changes on a node, and how it would be rolled back."""

from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Code
from ansible_collections.npuops.ascend.plugins.module_utils._driver.driver_state import Mode
from ansible_collections.npuops.ascend.plugins.module_utils._node.upgrade_record import PreviousVersions
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import compatibility
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Problems
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages import delivery
from ansible_collections.npuops.ascend.plugins.plugin_utils._rollout.versions.planner import UpgradePlanner
from support.inspections import NEW_KERNEL, NO_DRIVER, NODE, PREINSTALLED, STAGED, but, functions
from support.package_files import bundle, bundle_with, driver, firmware, makeself, runtime

NEWER = [driver("25.2.0"), bundle("25.2.0"), firmware("7.7.0"), runtime("7.3.0")]
PRESENT = [driver("24.1.0"), bundle("24.1.0"), firmware("7.5.0"), runtime("7.0.0")]
TO_DRIVER, TO_FIRMWARE = {"npu_driver_version": "25.2.0"}, {"npu_driver_firmware_version": "7.7.0"}
TO_RUNTIME, REBOOT = {"npu_runtime_version": "7.3.0"}, {"ascend_allow_reboot": True}
GUEST = but(NODE, readiness={"virtual_machine": True})
OLD_310P = but(NODE, pci=functions("310p"), driver={"version": "23.0.3"})
BEFORE = PreviousVersions(Mode.OS_MANAGED, "24.1.0", "7.5.0", "7.0.0", NODE.driver.installer)


@pytest.fixture
def make_planner(make_host):
    def make(node, packages, variables):
        host = make_host(packages=packages, **variables)
        return UpgradePlanner(node, host.settings, delivery.catalog(host))

    return make


@pytest.mark.parametrize(
    ("node", "variables", "expected"),
    [
        (NODE, {}, ""),
        (NODE, {"npu_driver_version": "24.1.0", "npu_runtime_version": "7.0.0"}, ""),
        (PREINSTALLED, TO_FIRMWARE, ""),
        (GUEST, TO_FIRMWARE, ""),
        (NODE, TO_DRIVER, "os_managed driver 24.1.0 to 25.2.0"),
        (but(NODE, driver={"version": "25.3.0"}), TO_DRIVER, "os_managed driver 25.3.0 to 25.2.0"),
        (NODE, TO_RUNTIME, "runtime 7.0.0 to 7.3.0"),
        (NODE, TO_FIRMWARE, "firmware 7.5.0 to 7.7.0, with a reboot"),
        (GUEST, TO_DRIVER, "os_managed driver 24.1.0 to 25.2.0, with a reboot"),
        (STAGED, TO_DRIVER, "precompiled driver 24.1.0 to 25.2.0, with a reboot"),
        (NODE, {"npu_driver_mode": "precompiled"}, "os_managed driver 24.1.0 to precompiled 24.1.0, with a reboot"),
        (STAGED, {"npu_driver_mode": "os_managed"}, "precompiled driver 24.1.0 to os_managed 24.1.0, with a reboot"),
        (PREINSTALLED, {"npu_driver_mode": "os_managed"}, "preinstalled driver 24.1.0 to os_managed 24.1.0"),
        (but(NODE, driver={"reboot_pending": True}), {}, "with a reboot"),
    ],
)
def test_the_changes_that_reach_the_inventory(make_planner, node, variables, expected):
    planner, problems = make_planner(node, NEWER + PRESENT, variables | REBOOT), Problems()
    changes = planner.plan(problems)
    assert (changes.description, bool(changes), problems.errors) == (expected, bool(expected), [])


@pytest.mark.parametrize(("variables", "disturbs"), [(TO_RUNTIME, False), (TO_DRIVER, True), (TO_FIRMWARE, True)])
def test_a_runtime_alone_does_not_disturb_the_chips(make_planner, variables, disturbs):
    assert make_planner(NODE, NEWER, variables).plan(Problems()).disturbs_chips is disturbs


@pytest.mark.parametrize(
    ("node", "packages", "variables", "signs"),
    [
        (NO_DRIVER, NEWER, TO_DRIVER, ["npuops.ascend.site"]),
        (PREINSTALLED, NEWER, TO_DRIVER, ["To adopt it"]),
        (but(PREINSTALLED, driver={"owned_by_operator": True}), NEWER, {"npu_driver_mode": "os_managed"}, ["operator"]),
        (NODE, NEWER, {"npu_driver_mode": "preinstalled"}, ["the remove playbook"]),
        (NODE, NEWER, TO_FIRMWARE, ["ascend_allow_reboot"]),
        (STAGED, NEWER, TO_DRIVER, ["ascend_allow_reboot"]),
        (but(NODE, next_kernel=NEW_KERNEL), NEWER, TO_FIRMWARE | REBOOT, [f"kernel {NEW_KERNEL}, with no driver"]),
        (
            OLD_310P,
            [driver("25.2.0", "310p"), firmware("7.7.0", "310p")],
            TO_DRIVER | TO_FIRMWARE | REBOOT,
            ["power cycle"],
        ),
        (
            NODE,
            [],
            TO_DRIVER | TO_FIRMWARE | TO_RUNTIME,
            ["no driver package", "no firmware", "no ascend-docker-runtime"],
        ),
    ],
)
def test_what_blocks_an_upgrade(make_planner, node, packages, variables, signs):
    problems = Problems()
    make_planner(node, packages, variables).plan(problems)
    assert all(sign in str(error) for sign, error in zip(signs, problems.errors, strict=True))


@pytest.mark.parametrize(
    ("node", "present", "variables", "sent", "is_blocked"),
    [
        pytest.param(NODE, [], TO_DRIVER, [], False, id="the node keeps its installer"),
        pytest.param(
            but(NODE, kept_packages=[]), PRESENT, TO_DRIVER, [driver("24.1.0")], False, id="the folder has it"
        ),
        pytest.param(but(NODE, kept_packages=[]), [], TO_DRIVER, [], True, id="neither has it"),
        pytest.param(
            but(NODE, kept_packages=[]),
            [],
            TO_DRIVER | {"ascend_upgrade_without_rollback": True},
            [],
            False,
            id="waived",
        ),
        pytest.param(
            PREINSTALLED, [], TO_DRIVER | {"npu_driver_mode": "os_managed"}, [], True, id="someone else's driver"
        ),
        pytest.param(STAGED, [], TO_DRIVER, [], False, id="the node keeps its bundle"),
        pytest.param(but(STAGED, next_kernel=NEW_KERNEL), [], TO_DRIVER, [], True, id="no bundle for the next kernel"),
        pytest.param(NODE, PRESENT, TO_RUNTIME, [runtime("7.0.0")], False, id="the old runtime"),
        pytest.param(NODE, [], TO_RUNTIME, [], True, id="no old runtime"),
        pytest.param(but(NODE, runtime={"version": "unknown"}), PRESENT, TO_RUNTIME, [], True, id="an unknown runtime"),
        pytest.param(NODE, PRESENT, TO_FIRMWARE, [firmware("7.5.0")], False, id="the old firmware"),
        pytest.param(NODE, [], TO_FIRMWARE, [], False, id="the old firmware is not demanded"),
    ],
)
def test_what_is_staged_for_a_rollback(make_planner, node, present, variables, sent, is_blocked):
    planner, problems = make_planner(node, NEWER + present, variables), Problems()
    previous, packages = planner.prepare_rollback(planner.plan(Problems()), problems)
    assert ([package.name for package in packages], bool(problems.errors)) == (sent, is_blocked)
    assert (previous.mode, previous.driver) == (node.driver.mode, "24.1.0")


@pytest.mark.parametrize(
    ("node", "previous", "targets", "reboot"),
    [
        (NODE, BEFORE, [], False),
        (but(NODE, driver={"version": "25.2.0", "complete": False}), BEFORE, ["os_managed 24.1.0"], False),
        (but(NODE, driver={"loaded": False}), BEFORE, ["os_managed 24.1.0"], False),
        (but(NODE, driver={"firmware": "7.7.0"}, runtime={"version": "7.3.0"}), BEFORE, ["7.5.0", "7.0.0"], True),
        (
            but(STAGED, driver={"version": "25.2.0"}),
            but(BEFORE, mode=Mode.PRECOMPILED),
            ["precompiled 24.1.0"],
            True,
        ),
        (PREINSTALLED, but(BEFORE, mode=Mode.PREINSTALLED), [], False),
        (
            but(NODE, driver={"version": "25.2.0"}),
            but(BEFORE, mode=Mode.PREINSTALLED),
            ["os_managed 24.1.0"],
            False,
        ),
    ],
)
def test_a_rollback_undoes_only_what_has_changed(make_planner, node, previous, targets, reboot):
    changes = make_planner(node, PRESENT, TO_DRIVER | TO_RUNTIME).plan_rollback(previous)
    assert (changes.targets, changes.reboot) == (targets, reboot)


@pytest.mark.parametrize(
    "changes", [{"driver": {"version": "25.2.0"}, "kept_packages": []}, {"runtime": {"version": "7.3.0"}}]
)
def test_a_rollback_without_the_package_does_not_say_that_nothing_was_changed(make_planner, changes):
    with pytest.raises(AscendError) as refusal:
        make_planner(but(NODE, changes), [], {}).plan_rollback(BEFORE)
    assert not refusal.value.changed_nothing


def test_the_plan_names_the_firmware_first_and_the_reboot_last(make_planner):
    changes = make_planner(NODE, NEWER, TO_DRIVER | TO_FIRMWARE | TO_RUNTIME | REBOOT).plan(Problems())
    assert [part.split()[0] for part in changes.description.split(", ")] == [
        "firmware",
        "os_managed",
        "runtime",
        "with",
    ]


def with_lists(host, name, **info):
    """Give a package of the folder the version.info that has its list."""
    text = "".join(f"{key}={value}\n" for key, value in info.items())
    path = Path(host.settings.ascend_packages_dir, name)
    path.write_bytes(bundle_with(name, text) if name.endswith(".tar.gz") else makeself({"version.info": text}))


UP_TO_76, UP_TO_77 = "[6.4.0,6.4.99],[7.0.0,7.6.99]", "[7.0.0,7.7.99]"
FOR_24, FOR_25 = "[23.0.0,23.0.0.],[24.1,24.1.]", "[24.1,24.1.],[25.2,25.2.]"
NEW_FIRMWARE = "7.7.0.6.236"


@pytest.mark.parametrize("mode", ["os_managed", "precompiled"])
@pytest.mark.parametrize(
    ("of_driver", "of_firmware", "is_refused"),
    [
        (UP_TO_76, FOR_24, True),
        (UP_TO_77, FOR_24, False),
        # The vendor has released drivers whose own list lacks the firmware that came with them.
        (UP_TO_76, FOR_25, False),
        (UP_TO_76, "", False),
        ("", FOR_24, False),
    ],
)
def test_a_pair_is_refused_if_neither_package_lists_the_other(make_host, mode, of_driver, of_firmware, is_refused):
    wanted = TO_DRIVER | REBOOT | {"npu_driver_firmware_version": NEW_FIRMWARE, "npu_driver_mode": mode}
    host, problems = make_host(packages=NEWER, **wanted), Problems()
    for name in (driver("25.2.0"), bundle("25.2.0")):
        with_lists(host, name, compatible_version_fw=of_driver)
    with_lists(host, firmware(NEW_FIRMWARE), compatible_version_drv=of_firmware)
    UpgradePlanner(NODE, host.settings, delivery.catalog(host)).plan(problems)
    assert [error.code for error in problems.errors] == [Code.INCOMPATIBLE] * is_refused


@pytest.mark.parametrize(
    ("wanted", "codes"),
    [
        (TO_DRIVER, [Code.INCOMPATIBLE]),
        ({"npu_driver_firmware_version": NEW_FIRMWARE}, [Code.INCOMPATIBLE]),
        (TO_RUNTIME, []),
    ],
)
def test_the_side_that_stays_is_judged_by_its_list_on_the_node(make_host, wanted, codes):
    host, problems = make_host(packages=NEWER, **wanted, **REBOOT), Problems()
    with_lists(host, driver("25.2.0"), compatible_version_fw="[7.7.0,7.7.99]")
    with_lists(host, firmware(NEW_FIRMWARE), compatible_version_drv="[25.2,25.2.]")
    node = but(NODE, driver={"suited_firmware": "[7.0.0,7.2.99]", "suited_drivers": "[23.0,23.0.]"})
    UpgradePlanner(node, host.settings, delivery.catalog(host)).plan(problems)
    assert [error.code for error in problems.errors] == codes


@pytest.mark.parametrize(
    ("ranges", "version", "is_listed"),
    [
        ("[23.0.rc3,23.0.rc3.],[23.0.0,23.0.0.]", "23.0.RC3.2", True),
        ("[23.0.rc3,23.0.rc3.],[23.0.0,23.0.0.]", "23.0.0", True),
        ("[23.0.rc3,23.0.rc3.],[23.0.0,23.0.0.]", "23.0.7", False),
        ("[24.1,24.1.]", "24.10.0", False),
        ("[7.0.0,7.7.99]", "7.7.0.1.231", True),
        ("[7.0.0,7.7.99]", "7.8.0.2.212", False),
        # As text, which is how the driver compares them.
        ("[7.0.0,7.7.99]", "7.10.0.1", True),
    ],
)
def test_a_list_is_read_as_the_driver_reads_it(ranges, version, is_listed):
    assert compatibility.is_listed(version, ranges) == is_listed
