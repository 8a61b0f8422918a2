"""The driver's part in the playbooks."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._driver import driver_install
from ..._chips.usage.questions import question
from ..._core.calls import Call
from ..._core.host import Host
from ..._packages import delivery
from ..shared import npu_inspection
from ..shared.interface import Planning, RemovalContext, Role
from ..shared.npu_verification import mark_changed
from . import apply, tasks
from .driver_plan import DriverPlanner


@dataclass(frozen=True)
class DriverTodo:
    """Which tasks of roles/npu_driver/tasks/apply.yml are to run."""

    deploy: bool
    repair_copies: bool
    flash: bool
    may_reboot: bool


class DriverRole(Role):
    name = "driver"
    ansible_name = "npu_driver"
    order = 10

    def plan_reads(self, host: Host) -> list[Call]:
        return [npu_inspection.request(host)]

    def plan(self, host: Host, planning: Planning) -> DriverTodo | None:
        node, catalog = npu_inspection.for_plan(host, planning.answers), delivery.catalog(host)
        plan = DriverPlanner(node, host.settings, catalog, planning.problems).for_site()
        apply.try_build_tools(host, node, plan)
        if not plan.changes and not node.driver.reboot_pending:
            return None
        tasks.keep_plan(host, plan, node.driver.reboot_pending)
        if plan.changes:
            mark_changed(host, host.name)
        deploy, flash = bool(plan.installer or plan.stage), plan.firmware is not None
        return DriverTodo(deploy, plan.repair_copies, flash, may_reboot=deploy or flash or node.driver.reboot_pending)

    def remove(self, host: Host, context: RemovalContext) -> None:
        driver = context.node.driver
        if not (host.is_in(self.group) and driver.mode.is_ours):
            return
        if not host.check_mode and host.run(driver_install.remove, question(host)):
            host.warn(
                f"{host.name}: the driver's modules stay loaded until the next reboot, since unloading them can wedge the chips."
            )
        host.show_change("NPU driver", f"{driver.mode} {driver.version}", "")


ROLE = DriverRole()
