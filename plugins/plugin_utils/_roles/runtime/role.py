"""The runtime's part in the playbooks: its files, the engine's handler, and the images."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._engine.containerd.pins import Owner
from ....module_utils._node.inspection import Inspection
from ....module_utils._runtime.rules import PLAIN_PATH
from ..._core.calls import Call
from ..._core.host import Host
from ..._core.problems import Problems
from ..._engine import engines
from ..._engine.containerd import pins
from ..._engine.engines import Engine
from ..._packages import delivery
from ..._packages.images import pins_due, to_import
from ..shared import npu_inspection
from ..shared.interface import Planning, RemovalContext, Role
from ..shared.npu_verification import mark_changed
from . import chip_wait, mixed_cluster, removal, tasks
from . import plan as runtime_plan


@dataclass(frozen=True)
class RuntimeTodo:
    deploy: bool
    record_chips: bool
    images: bool
    chip_wait: bool = False


def sees_new_chips(node: Inspection, gets_driver: bool) -> bool:
    present, known = len(node.pci), len(node.known_addresses)
    can_tell_ids = node.driver.loaded and not node.driver.reboot_pending and present == known
    # Chips on UnifiedBus show only once the driver has started them.
    will_show = node.on_unified_bus and not known and gets_driver
    return will_show or present > known or (can_tell_ids and not node.knows_chip_ids)


def _needs_handler(engine: Engine, node: Inspection, problems: Problems) -> bool:
    """Also try the edit on the node, and add what would stop it to `problems`."""
    if engine.is_converged():
        return False
    # The path comes from the node, and becomes a task's option.
    if not PLAIN_PATH.fullmatch(node.runtime.binary):
        problems.add(
            f"The runtime's path, {node.runtime.binary!r}, has a character that it refuses.", "Set npu_runtime_dir."
        )
    else:
        with problems.gathered():
            engine.rehearse(present=True)
    return True


class RuntimeRole(Role):
    name = "runtime"
    ansible_name = "npu_runtime"
    order = 20

    def plan_reads(self, host: Host) -> list[Call]:
        return [npu_inspection.request(host)]

    def plan(self, host: Host, planning: Planning) -> RuntimeTodo | None:
        node, catalog = npu_inspection.for_plan(host, planning.answers), delivery.catalog(host)
        sees_chips = sees_new_chips(node, gets_driver="driver" in planning.todo)
        needs_wait = chip_wait.is_due(node, host.settings.npu_driver_chip_wait)
        if needs_wait:
            mark_changed(host, host.name)
        if (engine := engines.of(host, node)) is None:
            todo = RuntimeTodo(deploy=False, record_chips=sees_chips, images=False, chip_wait=needs_wait)
            return todo if sees_chips or needs_wait else None
        plan = runtime_plan.plan(node, host.settings, catalog, planning.problems)
        runtime_plan.check_fit(node, plan, planning.problems)
        needs_handler = _needs_handler(engine, node, planning.problems)
        has_images = to_import(catalog, node.images, node.arch) or pins_due(catalog, node.pins, node.arch)
        todo = RuntimeTodo(
            deploy=plan.changes or needs_handler or bool(node.unlinked_pod_resources),
            record_chips=sees_chips,
            images=bool(has_images) or node.containerd_pending,
            chip_wait=needs_wait,
        )
        if todo.deploy:
            tasks.keep_plan(host, plan, needs_handler)
            mark_changed(host, host.name)
        return todo if todo.deploy or todo.record_chips or todo.images or todo.chip_wait else None

    def check_before_change(self, host: Host) -> None:
        mixed_cluster.refuse_admission(host)

    def check_removal(self, host: Host, context: RemovalContext, problems: Problems) -> None:
        if host.is_in(self.group):
            removal.check(host, context, problems)

    def remove(self, host: Host, context: RemovalContext) -> None:
        if host.is_in(self.group):
            removal.remove(host, context)
            chip_wait.remove(host, context.node.records)
            pins.remove(host, Owner.RUNTIME, context.node)


ROLE = RuntimeRole()
