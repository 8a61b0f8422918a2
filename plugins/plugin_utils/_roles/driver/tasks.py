"""The tasks of the npu_driver role."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base.errors import AscendError
from ....module_utils._driver.driver_state import Mode
from ....module_utils._node.inspection import Inspection
from ..._claims import reboot as node_reboot
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._kube.node_list import Machine
from ..shared import npu_inspection
from ..shared.npu_inspection import planned_from
from ..shared.npu_verification import mark_changed
from . import apply
from .driver_plan import DriverPlan, next_kernel_problem


@dataclass
class DriverWork:
    plan: DriverPlan
    needs_reboot: bool


# By host. Lasts until the next plan. Each task updates whether a reboot is needed.
WORK = Slot("driver-plan", DriverWork)


def keep_plan(host: Host, plan: DriverPlan, needs_reboot: bool) -> None:
    WORK.put(host.store, DriverWork(plan, needs_reboot), host.name)


def _planned(host: Host) -> tuple[Inspection, DriverWork]:
    return planned_from(host), WORK.require(host.store, host.name)


def install_driver(host: Host) -> None:
    node, work = _planned(host)
    plan = work.plan
    needs_reboot = False if host.check_mode else apply.install_driver(host, node, plan)
    keep_plan(host, plan, needs_reboot)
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


def flash(host: Host) -> Json | None:
    node, work = _planned(host)
    firmware = work.plan.firmware
    if work.needs_reboot or not firmware:
        return {"skipped": True, "msg": "Only a running driver can flash firmware, so that waits for the reboot."}
    if not host.check_mode:
        apply.flash(host, node, firmware)
    keep_plan(host, work.plan, needs_reboot=True)
    host.show_change("NPU firmware", node.driver.firmware, f"{firmware.label.version}\nfrom {firmware.name}")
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


def reboot(host: Host) -> Json | None:
    """Reboot the node if that is needed, allowed, and would bring up a kernel with a driver."""
    planned, work = _planned(host)
    if not work.needs_reboot:
        return {"skipped": True, "msg": "No reboot is needed."}
    if not node_reboot.is_allowed(host):
        return None
    # In check mode the driver is not there yet, so its kernels are those of the plan.
    node = planned if host.check_mode else npu_inspection.inspect(host)
    kernels = [node.kernel, *node.driver.kernels, *(bundle.label.kernel for bundle in work.plan.bundles)]
    if problem := next_kernel_problem(node, kernels):
        host.warn(f"The reboot of {host.name} is deferred. {problem}")
    elif node_reboot.reboot(host, Machine.of(host, node.identity), lambda: _must_reboot_again(host)):
        mark_changed(host, host.name)
    return None
