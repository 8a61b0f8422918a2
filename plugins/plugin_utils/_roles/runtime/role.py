"""The runtime's part in the playbooks: its files, the engine's handler, and the images."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....module_utils._engine.pins import Owner
from ....module_utils._node.inspection import Inspection
from ....module_utils._runtime.rules import PLAIN_PATH
from ..._core.calls import Call
from ..._core.host import Host
from ..._core.problems import Problems
from ..._engine import engines, pins
from ..._engine.interface import EngineManager
from ..._packages import delivery
from ..._packages.images import pins_due, to_import
from ..shared import npu_inspection
from ..shared.interface import Planning, RemovalContext, Role
from ..shared.npu_verification import mark_changed
from . import chip_wait, mixed_cluster, removal, runtime_plan, tasks


@dataclass(frozen=True)
class RuntimeTodo:
    """Which tasks of the role's apply.yml must run."""

    chip_wait: bool = False
    deploy: bool = False
    handler: bool = False
    record_chips: bool = False
    images: bool = False


def sees_new_chips(node: Inspection, gets_driver: bool) -> bool:
    """Return True if the node has, or will have, chips or chip ids that we have not recorded."""
    present, known = len(node.pci), len(node.known_addresses)
    can_tell_ids = node.driver.loaded and not node.driver.reboot_pending and present == known
    # Chips on UnifiedBus show only once the driver has started them.
    will_show = node.on_unified_bus and not known and gets_driver
    return will_show or present > known or (can_tell_ids and not node.knows_chip_ids)


def _needs_handler(host: Host, engine: EngineManager, node: Inspection, problems: Problems) -> bool:
    """Return True if the handler must change. Then try that change, and add what would stop it to `problems`."""
    if engine.is_converged(host, node):
        return False
    if not PLAIN_PATH.fullmatch(node.runtime.binary):
        problems.add(
            f"The runtime's path, {node.runtime.binary!r}, has a character that it refuses.", "Set npu_runtime_dir."
        )
    else:
        with problems.collecting():
            engine.plan(host, node)
    return True


class RuntimeRole(Role):
    name = "runtime"
    ansible_name = "npu_runtime"
    order = 20

    def plan_reads(self, host: Host) -> list[Call]:
        return [npu_inspection.request(host)]

    def plan(self, host: Host, planning: Planning) -> RuntimeTodo | None:
        node = npu_inspection.for_plan(host, planning.answers)
        todo = RuntimeTodo(
            chip_wait=chip_wait.is_due(node, host.settings.npu_driver_chip_wait),
            record_chips=sees_new_chips(node, gets_driver="driver" in planning.todo),
        )
        if engine := engines.of_node(node):
            catalog = delivery.catalog(host)
            wanted = runtime_plan.plan(node, host.settings, catalog, planning.problems)
            runtime_plan.check_fit(node, wanted, planning.problems)
            needs_handler = _needs_handler(host, engine, node, planning.problems)
            needs_images = to_import(catalog, node.images, node.arch) or pins_due(catalog, node.pins, node.arch)
            todo = replace(
                todo,
                deploy=wanted.changes or bool(node.unlinked_pod_resources),
                handler=needs_handler,
                images=bool(needs_images) or node.engine.has_unfinished_change,
            )
            if todo.deploy:
                tasks.keep_plan(host, wanted)
        if todo.chip_wait or todo.deploy or todo.handler:
            mark_changed(host, host.name)
        return None if todo == RuntimeTodo() else todo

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
