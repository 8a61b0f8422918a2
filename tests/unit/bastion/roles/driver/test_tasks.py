"""The order of install, flash and reboot, and when a reboot is refused."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import judge
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage, boot_id, current_usage
from ansible_collections.npuops.ascend.plugins.module_utils._driver import driver_install
from ansible_collections.npuops.ascend.plugins.module_utils._driver.request import DriverResult
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.workloads import Container
from ansible_collections.npuops.ascend.plugins.module_utils._node import standalone
from ansible_collections.npuops.ascend.plugins.module_utils._node.inspection import inspect
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.all_roles import plan
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.driver import tasks
from support.inspections import KERNEL, NEW_KERNEL, NO_DRIVER, NODE, but, holder
from support.package_files import driver, firmware

PENDING = but(NODE, driver={"reboot_pending": True})
SETTLED = {"is_settled": True, "chips": {"started": 2, "expected": 2}}
IDLE, TRAINING = Usage(), Usage(sandboxes=[Sandbox("vision", "train", "uid", "", "")])


@pytest.fixture
def planned_host(make_host):
    """`boots` has what the node is like after each reboot."""

    def make(node, *boots, usage=IDLE, **options):
        claims = [None]
        answers = {
            inspect: lambda **_arguments: [node, *boots][host.reboots],
            current_usage: usage,
            boot_id: lambda: f"boot-{host.reboots}",
            standalone.host_state: lambda: standalone.HostState(claims[-1]),
            standalone.swap_claim: lambda expected, new, forgets_probe: claims.append(new) or True,
            standalone.await_boot: None,
            driver_install.await_chips: SETTLED,
            driver_install.flash: None,
        }
        host = make_host(answers, [driver("24.1.0"), firmware("7.7.0")], **options)
        plan(host, ["npu_driver"])
        return host

    return make


def asked(host, name):
    return host.trips.count([name])


@pytest.mark.parametrize(("installer_wants_reboot", "flashes"), [(False, 1), (True, 0)])
def test_only_a_running_driver_flashes_and_a_reboot_is_due_either_way(planned_host, installer_wants_reboot, flashes):
    host = planned_host(NO_DRIVER, npu_driver_firmware_version="7.7.0")
    host.node[driver_install.install] = DriverResult(installer_wants_reboot)
    tasks.install_driver(host)
    tasks.flash(host)
    tasks.reboot(host)
    assert (asked(host, "flash"), host.reboots) == (flashes, 0)
    assert "ascend_allow_reboot" in host.warnings[-1]


def test_firmware_that_waited_is_flashed_after_the_reboot_and_takes_another(planned_host):
    owing = but(NODE, driver={"firmware_owed": "7.7.0"})
    boots = but(owing, driver={"reboot_pending": True}), owing, but(NODE, driver={"firmware": "7.7.0"})
    host = planned_host(*boots, npu_driver_firmware_version="7.7.0", ascend_allow_reboot=True)
    assert tasks.flash(host)["skipped"]
    tasks.reboot(host)
    assert (asked(host, "flash"), host.reboots) == (1, 2)


@pytest.mark.parametrize(("holders", "use"), [([], "idle"), ([Holder(7, "python", [0], "", "c")], "busy")])
def test_a_privileged_container_holds_up_a_first_flash_only_if_it_works_on_a_chip(planned_host, holders, use):
    host, answers = planned_host(but(NODE, driver={"firmware_owed": "7.7.0"}), npu_driver_firmware_version="7.7.0"), []
    usage = Usage(holders=holders, containers=[Container("c", "cadvisor", [], is_privileged=True)])
    host.node[driver_install.flash] = lambda package, version, question: answers.append(judge(usage, question).use)
    tasks.flash(host)
    assert answers == [use]


def test_an_install_that_needs_no_reboot_gets_none(planned_host):
    host = planned_host(NO_DRIVER, ascend_allow_reboot=True)
    host.node[driver_install.install] = DriverResult(reboot_pending=False)
    tasks.install_driver(host)
    assert tasks.reboot(host)["skipped"]
    assert host.reboots == 0


def test_check_mode_shows_install_flash_and_reboot_and_does_none(planned_host):
    host = planned_host(NO_DRIVER, npu_driver_firmware_version="7.7.0", ascend_allow_reboot=True)
    host.check_mode = True
    for task in (tasks.install_driver, tasks.flash, tasks.reboot):
        task(host)
    assert [what for what, _before, _after in host.diffs] == ["NPU driver", "NPU firmware", "boot"]
    assert (host.trips, host.uploads, host.reboots) == ([["inspect"], ["boot_id"], ["current_usage"]], [], 0)


def test_an_idle_node_is_rebooted_once(planned_host):
    host = planned_host(PENDING, NODE, ascend_allow_reboot=True)
    tasks.reboot(host)
    assert (host.reboots, host.changed, host.warnings) == (1, True, [])


@pytest.mark.parametrize(
    ("changes", "options", "sign"),
    [
        ({}, {"ascend_allow_reboot": False}, "ascend_allow_reboot"),
        ({"next_kernel": NEW_KERNEL}, {}, f"would start kernel {NEW_KERNEL}"),
        ({"next_kernel": "", "installed_kernels": [KERNEL, NEW_KERNEL]}, {}, "may start"),
        ({}, {"usage": TRAINING}, "cannot be cordoned"),
        ({}, {"usage": TRAINING, "ascend_allow_eviction": True}, "cannot be cordoned"),
        ({}, {"usage": Usage(has_kubelet=True, is_cri_silent=True)}, "ascend_assume_idle=npu-1"),
        ({}, {"usage": Usage(is_cri_silent=True), "ascend_assume_idle": "npu-2"}, "ascend_assume_idle=npu-1"),
        ({}, {"usage": Usage(holders=[holder()])}, "python (pid 4242)"),
    ],
)
def test_a_reboot_is_deferred_with_its_reason(planned_host, changes, options, sign):
    host = planned_host(but(PENDING, changes), **{"ascend_allow_reboot": True} | options)
    tasks.reboot(host)
    assert (host.reboots, host.changed) == (0, False)
    assert sign in host.warnings[-1]


def test_no_second_reboot_goes_into_a_kernel_with_no_driver_and_no_other_node_follows(planned_host):
    first = planned_host(PENDING, but(PENDING, next_kernel=NEW_KERNEL), ascend_allow_reboot=True)
    second = planned_host(PENDING, name="npu-2", ascend_allow_reboot=True)
    with pytest.raises(AscendError, match="needs another reboot"):
        tasks.reboot(first)
    tasks.reboot(second)
    assert (first.reboots, second.reboots) == (1, 0)
    assert "the reboot of npu-1 failed" in second.warnings[-1]
