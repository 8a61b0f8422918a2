"""What site does about a driver: it installs and repairs, and never replaces."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._driver.driver_state import Mode
from ansible_collections.npuops.ascend.plugins.module_utils._system.kept_packages import PackageRef
from ansible_collections.npuops.ascend.plugins.module_utils._system.pci import PciFunction
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.problems import Problems
from ansible_collections.npuops.ascend.plugins.plugin_utils._packages import delivery
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.driver.driver_plan import DriverPlanner
from support.inspections import KERNEL, NEW_KERNEL, NO_DRIVER, NODE, PREINSTALLED, STAGED, but
from support.package_files import bundle, driver, firmware

OLD, NEW, DEB = driver("24.1.0"), driver("25.2.0"), driver("24.1.0", suffix="deb")
BUNDLE, NEXT_BUNDLE, FIRMWARE = bundle("24.1.0"), bundle("24.1.0", NEW_KERNEL), firmware("7.7.0")
FLASH = {"npu_driver_firmware_version": "7.7.0"}
UNFINISHED = but(NODE, driver={"complete": False, "loaded": False})
OPERATORS = but(PREINSTALLED, driver={"owned_by_operator": True})
TWO_KERNELS = {"installed_kernels": [KERNEL, NEW_KERNEL]}
HEADERS = f"linux-headers-{KERNEL}"
OS_FOLDER = "os/ubuntu-22.04-aarch64"


def bare(**readiness):
    return but(NO_DRIVER, readiness=readiness)


@pytest.fixture
def planned(make_host):
    def plan(node, packages, variables):
        host, problems, found = make_host(packages=packages, **variables), Problems(), None
        with problems.collecting():
            found = DriverPlanner(node, host.settings, delivery.catalog(host), problems).for_site()
        return found, [str(error) for error in problems.errors]

    return plan


@pytest.mark.parametrize(
    ("node", "variables"),
    [
        (NODE, {}),
        (
            NODE,
            {"npu_driver_version": "24.1.0", "npu_driver_mode": "os_managed", "npu_driver_firmware_version": "7.5.0"},
        ),
        (but(NODE, driver={"version": "24.1.RC3"}), {"npu_driver_version": "24.1.rc3"}),
        (but(NODE, driver={"loaded": False, "reboot_pending": True}), {}),
        (but(NODE, readiness={"virtual_machine": True}), FLASH),
        (but(NODE, copies={"is_installer_damaged": True}), {}),
        (STAGED, {}),
        (but(STAGED, copies={"missing_modules": ["drv_vascend"], "modules_must_wait": True}), {}),
        (PREINSTALLED, FLASH),
        (but(PREINSTALLED, driver={"loaded": False, "kernels": []}), {}),
        (OPERATORS, {"npu_driver_mode": "preinstalled"}),
    ],
)
def test_these_nodes_are_left_as_they_are(planned, node, variables):
    plan, problems = planned(node, [OLD, NEW, BUNDLE, FIRMWARE], variables)
    assert (plan.changes, plan.mode, problems) == (False, node.driver.mode, [])


@pytest.mark.parametrize(
    ("node", "packages", "variables", "mode", "used"),
    [
        pytest.param(NO_DRIVER, [OLD], {}, "os_managed", [OLD], id="the only installer"),
        pytest.param(NO_DRIVER, [OLD, BUNDLE], {}, "precompiled", [BUNDLE], id="a bundle before the installer"),
        pytest.param(NO_DRIVER, [OLD, NEXT_BUNDLE], {}, "os_managed", [OLD], id="not another kernel's bundle"),
        pytest.param(
            NO_DRIVER, [OLD, BUNDLE], {"npu_driver_mode": "os_managed"}, "os_managed", [OLD], id="the named mode"
        ),
        pytest.param(
            NO_DRIVER, [OLD, NEW, BUNDLE], {"npu_driver_version": "25.2.0"}, "os_managed", [NEW], id="the named version"
        ),
        pytest.param(NO_DRIVER, [DEB, OLD], {}, "os_managed", [OLD], id="run before deb"),
        pytest.param(NO_DRIVER, [DEB], {}, "os_managed", [DEB], id="deb"),
        pytest.param(NO_DRIVER, [OLD, FIRMWARE], {}, "os_managed", [OLD], id="no firmware unasked"),
        pytest.param(
            NO_DRIVER, [OLD, FIRMWARE], FLASH, "os_managed", [OLD, FIRMWARE], id="firmware with a first install"
        ),
        pytest.param(
            bare(virtual_machine=True), [OLD, FIRMWARE], FLASH, "os_managed", [OLD], id="no firmware in a guest"
        ),
        pytest.param(
            but(NO_DRIVER, TWO_KERNELS),
            [NEXT_BUNDLE, BUNDLE],
            {},
            "precompiled",
            [BUNDLE, NEXT_BUNDLE],
            id="each kernel",
        ),
        pytest.param(UNFINISHED, [OLD, NEW], {}, "os_managed", [OLD], id="an unfinished install"),
        pytest.param(UNFINISHED, [OLD, NEW], {"npu_driver_version": "25.2.0"}, "os_managed", [NEW], id="another try"),
        pytest.param(
            but(NODE, driver={"loaded": False, "kernels": []}), [OLD, NEW], {}, "os_managed", [OLD], id="no module"
        ),
        pytest.param(
            but(NODE, driver={"firmware_owed": "7.7.0"}),
            [FIRMWARE],
            FLASH,
            "os_managed",
            [FIRMWARE],
            id="owed firmware",
        ),
        pytest.param(
            but(STAGED, TWO_KERNELS), [BUNDLE, NEXT_BUNDLE], {}, "precompiled", [NEXT_BUNDLE], id="a new kernel"
        ),
        pytest.param(
            but(STAGED, copies={"damaged_bundles": {KERNEL: ["npu-smi"]}}),
            [BUNDLE],
            {},
            "precompiled",
            [BUNDLE],
            id="damage",
        ),
        pytest.param(
            but(STAGED, copies={"bundle_gaps": {KERNEL: ["table"]}}),
            [BUNDLE],
            {},
            "precompiled",
            [BUNDLE],
            id="a fuller bundle",
        ),
        pytest.param(but(STAGED, driver={"stage_program": ""}), [], {}, "precompiled", [], id="a disabled unit"),
        pytest.param(
            but(STAGED, copies={"missing_modules": ["drv_vascend"]}), [], {}, "precompiled", [], id="a missing module"
        ),
        pytest.param(STAGED, [], {"npu_driver_chip_wait": 60}, "precompiled", [], id="another wait"),
    ],
)
def test_what_is_installed_or_repaired(planned, node, packages, variables, mode, used):
    plan, problems = planned(node, packages, variables)
    assert problems == []
    assert (plan.changes, plan.mode, plan.stage) == (True, mode, mode == Mode.PRECOMPILED)
    assert [package.name for package in (plan.installer, *plan.bundles, plan.firmware) if package] == used


@pytest.mark.parametrize(
    ("node", "packages", "variables", "sign"),
    [
        (NODE, [NEW], {"npu_driver_version": "25.2.0"}, "npuops.ascend.upgrade"),
        (NODE, [BUNDLE], {"npu_driver_mode": "precompiled"}, "npuops.ascend.upgrade"),
        (NODE, [FIRMWARE], FLASH, "never flashes a live node"),
        (but(NODE, driver={"complete": False}), [NEW], {"npu_driver_version": "25.2.0"}, "never replaces"),
        (PREINSTALLED, [OLD], {"npu_driver_mode": "os_managed"}, "never replaces"),
        (PREINSTALLED, [], {"npu_driver_min_version": "25.0"}, "older than the minimum"),
        (OPERATORS, [OLD], {}, "An operator manages"),
        (NO_DRIVER, [OLD], {"npu_driver_mode": "preinstalled"}, "has no driver"),
        (NO_DRIVER, [OLD, NEW], {}, "several versions"),
        (
            NO_DRIVER,
            [driver("24.1.0", "310p"), driver("24.1.0", arch="x86-64")],
            {},
            "no driver package for 910b, aarch64",
        ),
        (NO_DRIVER, [NEXT_BUNDLE], {"npu_driver_mode": "precompiled"}, f"kernel {KERNEL}"),
        (NO_DRIVER, [OLD], FLASH, "no firmware package 7.7.0"),
        (NO_DRIVER, [driver("22.0.4")], {}, "npu_driver_min_version"),
        (NO_DRIVER, [OLD], {"npu_driver_ca_file": "root.pem"}, "carries no signature"),
        (NO_DRIVER, [OLD], {"npu_driver_user": "root"}, "npu_driver_install_for_all"),
        (NO_DRIVER, [DEB], {"npu_driver_install_for_all": True}, "Use the .run"),
        (but(NO_DRIVER, pci=[PciFunction("0000:01:00.0", "910b", 1, is_slice=True)]), [DEB], {}, "vNPU"),
        (but(NO_DRIVER, driver={"loaded": True}), [OLD], {}, "nowhere that we know of"),
        (but(NO_DRIVER, driver={"loaded": True, "removed_version": "24.1.0"}), [OLD], {}, "Reboot the node first"),
        (but(NO_DRIVER, driver={"recorded_account": "npu:npu"}), [OLD], {}, "npu:npu"),
        (bare(secure_boot=True), [BUNDLE], {}, "Secure Boot"),
        (bare(usr_read_only=True), [OLD], {}, "no driver bundle"),
        (bare(usr_read_only=True), [OLD], {"npu_driver_mode": "os_managed"}, "read-only"),
        (bare(free_mb={"/usr/local": 299}), [OLD], {}, "299 MB free"),
        (bare(leftovers=["/var/lib/dkms/davinci_ascend"]), [OLD], {}, "Delete /var/lib/dkms"),
        (bare(folders_for_files=["/usr/local/bin/npu-smi"]), [OLD], {}, "rmdir /usr/local/bin/npu-smi"),
        (bare(account_conflicts=["uid 1000 is ubuntu's"]), [OLD], {}, "never renumbered"),
        (bare(missing_packages=[HEADERS]), [OLD, f"{OS_FOLDER}/gcc_12.deb"], {}, f"lacks {HEADERS}"),
    ],
)
def test_what_is_refused(planned, node, packages, variables, sign):
    _plan, (problem,) = planned(node, packages, variables)
    assert sign in problem


def test_a_bundle_needs_no_room_in_usr(planned):
    plan, problems = planned(bare(usr_read_only=True, free_mb={"/usr/local": 0}), [BUNDLE], {})
    assert (plan.stage, problems) == (True, [])


def test_no_kernel_is_sent_with_the_build_tools(planned):
    names = ["gcc_12.deb", f"{HEADERS}_1.deb", f"linux-image-{NEW_KERNEL}_1.deb"]
    plan, _problems = planned(bare(missing_packages=[HEADERS]), [OLD, *(f"{OS_FOLDER}/{name}" for name in names)], {})
    assert [package.name for package in plan.os_files] == names[:2]


def test_a_damaged_copy_of_the_installer_is_replaced_and_not_run(planned):
    package = planned(NO_DRIVER, [OLD], {})[0].installer
    node = but(NODE, driver={"installer": PackageRef(OLD, package.sha256)}, copies={"is_installer_damaged": True})
    plan, _problems = planned(node, [], {})
    assert (plan.repair_copies, plan.spare, plan.installer) == (True, package, None)
