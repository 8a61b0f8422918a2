"""The tasks of the npu_driver role."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ....module_utils._base import versions
from ....module_utils._base.errors import AscendError
from ....module_utils._driver.driver_state import Mode
from ....module_utils._node.inspection import Inspection
from ..._claims import ownership
from ..._claims import reboot as node_reboot
from ..._core import change_plan, long_steps
from ..._core.change_plan import from_to
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._kube.node_list import Machine
from ..._packages.catalog import Package
from ..shared import gate, npu_inspection
from ..shared.npu_inspection import planned_from
from ..shared.npu_verification import mark_changed
from . import apply, reboot_batch
from .driver_plan import DriverPlan, next_kernel_problem

MAY_REBOOT = "May reboot for the driver. That is not known until the driver is installed."


@dataclass
class DriverWork:
    plan: DriverPlan
    needs_reboot: bool
    # The firmware can be flashed only after the reboot.
    is_flash_waiting: bool = False
    # Only in check mode: the vendor's installer may ask for a reboot, and that is allowed.
    may_need_reboot: bool = False


# By host. Lasts until the next plan. Each task updates whether a reboot is needed.
WORK = Slot("driver-plan", DriverWork)


def keep_plan(host: Host, plan: DriverPlan, needs_reboot: bool) -> None:
    WORK.put(host.store, DriverWork(plan, needs_reboot), host.name)
    long_steps.forget(host)


def _planned(host: Host) -> tuple[Inspection, DriverWork]:
    return planned_from(host), WORK.require(host.store, host.name)


def _is_reboot_certain(node: Inspection, plan: DriverPlan) -> bool:
    """Whether the node will need a reboot after this install, whatever the vendor's installer says."""
    driver = node.driver
    has_other_modules = (
        driver.mode == Mode.NONE and driver.loaded and not versions.same(driver.removed_version, plan.version)
    )
    return driver.reboot_pending or has_other_modules


def _add_install_to_plan(host: Host, node: Inspection, plan: DriverPlan) -> None:
    packages = sorted({*node.readiness.missing_packages, *host.settings.npu_driver_extra_packages})
    if plan.installer and packages:
        change_plan.change(host, f"Install OS packages for the driver: {', '.join(packages)}")
    if node.driver.mode != Mode.NONE and versions.same(node.driver.version, plan.version):
        change_plan.change(host, f"Repair the driver ({plan.mode}), which stays at {plan.version}")
    else:
        change_plan.change(host, f"Install the driver ({plan.mode}): {from_to(node.driver.version, plan.version)}")
    if plan.installer and not _is_reboot_certain(node, plan) and not host.settings.ascend_allow_reboot:
        change_plan.not_known(
            host,
            "Whether the driver needs a reboot is not known until the driver is installed. "
            "Such a reboot is deferred, since ascend_allow_reboot is not set.",
        )


def _describe_flash(node: Inspection, firmware: Package) -> str:
    before = node.driver.firmware
    if not before:
        before = "not known" if node.driver.loaded else "not known until the driver is installed"
    return f"Flash the firmware: {from_to(before, firmware.label.version)}"


def _may_pause(host: Host) -> bool:
    return long_steps.are_forks_short(host, len(host.batch()))


@contextlib.contextmanager
def _opening_after_failure(host: Host) -> Iterator[None]:
    """Open a node that was closed for the install, if that leaves it with no driver and so with no chips to offer."""
    try:
        yield
    except AscendError:
        # The install's own error is the one to report.
        with contextlib.suppress(AscendError):
            if gate.has_closed_early(host) and not npu_inspection.inspect(host).driver.runs_now_or_after_reboot:
                gate.open_without_driver(host)
        raise


def install_driver(host: Host) -> None:
    """Install the driver. If that raises Paused, the role's next task calls this again, to collect the result."""
    node, work = _planned(host)
    plan = work.plan
    if host.check_mode:
        needs_reboot = _is_reboot_certain(node, plan)
        _add_install_to_plan(host, node, plan)
    elif long_steps.is_started(host):
        with _opening_after_failure(host):
            needs_reboot = apply.collect_install(host)
    else:
        host.may_pause = _may_pause(host)
        with _opening_after_failure(host):
            needs_reboot = apply.install_driver(host, node, plan)
    is_uncertain = host.check_mode and plan.installer is not None and not needs_reboot
    may_need_reboot = is_uncertain and host.settings.ascend_allow_reboot
    WORK.put(host.store, DriverWork(plan, needs_reboot, may_need_reboot=may_need_reboot), host.name)
    after = [
        f"{plan.mode} {plan.version}",
        *(f"from {package.name}" for package in (plan.installer, *plan.bundles) if package),
    ]
    if plan.installer and node.readiness.missing_packages:
        after.append(f"with {' '.join(node.readiness.missing_packages)}")
    if plan.stage:
        after.append("staged at each boot")
    before = "" if node.driver.mode == Mode.NONE else f"{node.driver.mode} {node.driver.version}"
    host.show_change("NPU driver", before, "\n".join(after))


def repair_copies(host: Host) -> None:
    node, work = _planned(host)
    if not host.check_mode:
        apply.repair_copies(host, node, work.plan)
    resent = f"{work.plan.spare.name} sent again\n" if work.plan.spare else ""
    host.show_change("the node's copy of the driver's package", "", f"{resent}checksums recorded")
    change_plan.change(host, "Renew the node's copy of the driver's package, or its checksums")


def flash(host: Host) -> Json | None:
    node, work = _planned(host)
    firmware = work.plan.firmware
    if work.needs_reboot or not firmware:
        WORK.put(host.store, replace(work, is_flash_waiting=True), host.name)
        return {"skipped": True, "msg": "Only a running driver can flash firmware, so that waits for the reboot."}
    if long_steps.is_started(host):
        long_steps.collect(host)
    elif not host.check_mode:
        host.may_pause = _may_pause(host)
        apply.flash(host, node, firmware)
    WORK.put(host.store, replace(work, needs_reboot=True, is_flash_waiting=False), host.name)
    host.show_change("NPU firmware", node.driver.firmware, f"{firmware.label.version}\nfrom {firmware.name}")
    change_plan.change(host, _describe_flash(node, firmware))
    return None


def _must_reboot_again(host: Host) -> bool:
    """Do the work that follows a reboot, and return True if the node needs another."""
    if not apply.continue_after_reboot(host):
        return False
    # The last boot may have been into a kernel that was chosen for that once.
    node = npu_inspection.inspect(host)
    if problem := next_kernel_problem(node, [node.kernel, *node.driver.kernels]):
        raise AscendError(f"The node needs another reboot. {problem}", "", "A cordon that this run set stays.")
    return True


def _kernel_problem(node: Inspection, plan: DriverPlan) -> str:
    kernels = [node.kernel, *node.driver.kernels, *(bundle.label.kernel for bundle in plan.bundles)]
    return next_kernel_problem(node, kernels)


def _add_possible_reboot_to_plan(host: Host, node: Inspection, plan: DriverPlan) -> None:
    if problem := _kernel_problem(node, plan):
        change_plan.defer(host, f"The reboot, if the driver needs one. {problem}")
    else:
        node_reboot.add_possible_to_plan(host, Machine.of(host, node.identity), MAY_REBOOT)


def _reboot_if_possible(host: Host, planned: Inspection, plan: DriverPlan) -> bool:
    """Reboot the node if that is allowed, harms no work, and brings up a kernel with a driver. Return False if deferred."""
    if ownership.is_kept(host):
        return node_reboot.go_on(host, lambda: _must_reboot_again(host))
    if not node_reboot.is_allowed(host):
        return False
    # In check mode the driver is not there yet, so its kernels are those of the plan.
    node = planned if host.check_mode else npu_inspection.inspect(host)
    if problem := _kernel_problem(node, plan):
        host.warn(f"The reboot of {host.name} is deferred. {problem}")
        change_plan.defer(host, f"The reboot. {problem}")
        return False
    return node_reboot.reboot(host, Machine.of(host, node.identity), lambda: _must_reboot_again(host))


def reboot(host: Host) -> Json | None:
    planned, work = _planned(host)
    if work.may_need_reboot and not work.needs_reboot:
        _add_possible_reboot_to_plan(host, planned, work.plan)
        return {"skipped": True, "msg": MAY_REBOOT}
    if not work.needs_reboot:
        return {"skipped": True, "msg": "No reboot is needed."}
    with reboot_batch.place(host):
        is_rebooted = _reboot_if_possible(host, planned, work.plan)
    if is_rebooted:
        mark_changed(host, host.name)
        if work.may_need_reboot:
            change_plan.reboot(host, MAY_REBOOT)
    if work.is_flash_waiting and work.plan.firmware:
        flash_text = _describe_flash(planned, work.plan.firmware)
        if is_rebooted:
            change_plan.change(host, flash_text)
            change_plan.reboot(host, "Reboots a second time, for the firmware.")
        else:
            change_plan.defer(host, f"{flash_text}. It waits for the reboot.")
    return None
