"""The tasks of the npu_runtime role."""

from __future__ import annotations

from ....module_utils._chips.ids import remember_chips
from ....module_utils._engine.pins import Owner
from ....module_utils._node.inspection import Inspection
from ....module_utils._runtime import runtime_install
from ....module_utils._runtime.runtime_install import MountList
from ....module_utils._runtime.runtime_state import MOUNT_LIST
from ..._core import change_plan
from ..._core.change_plan import from_to
from ..._core.host import Host
from ..._core.store import Slot
from ..._engine import engines, kubelet, pins
from ..._packages import delivery
from ..._packages.delivery import send, send_images
from ..._packages.images import pins_due, to_import
from ..shared import npu_inspection
from ..shared.npu_inspection import planned_from
from .runtime_plan import RuntimePlan

# By host. Lasts until the next plan.
PLAN = Slot("runtime-plan", RuntimePlan)


def keep_plan(host: Host, plan: RuntimePlan) -> None:
    PLAN.put(host.store, plan, host.name)


def put_runtime(host: Host, node: Inspection, plan: RuntimePlan) -> None:
    """Deploy the runtime's files and its mount list, as the plan says."""
    if not host.check_mode:
        package = send(host, plan.package, node.kept_packages) if plan.package else None
        mounts = MountList(node.runtime.mount_list, plan.mount_list, plan.package_mounts, plan.extra_mounts)
        host.run(runtime_install.install, plan.folder, plan.version, package, mounts, plan.driver_tree)
    if plan.package:
        host.show_change(plan.folder, node.runtime.version, f"{plan.version} from {plan.package.name}")
        change_plan.change(host, f"Install ascend-docker-runtime: {from_to(node.runtime.version, plan.version)}")
    elif node.runtime.needs_sealing:
        host.show_change(plan.folder, "", "checksums recorded")
        change_plan.change(host, "Record the checksums of ascend-docker-runtime")
    if plan.mount_list != node.runtime.mount_list:
        host.show_change(MOUNT_LIST, node.runtime.mount_list or "", plan.mount_list)
        change_plan.change(host, f"Write the runtime's mount list, {MOUNT_LIST}")
    if node.runtime.has_outdated_driver_mount:
        host.show_change("the driver's mount unit", "", "ordered before Docker, k3s and RKE2 too")
        change_plan.change(host, "Update the driver's mount unit")
    if plan.driver_tree:
        host.show_change("/usr/local/Ascend/driver", "", f"a read-only bind mount of {plan.driver_tree}")
        change_plan.change(host, f"Bind-mount {plan.driver_tree} at /usr/local/Ascend/driver")


def install(host: Host) -> None:
    node, plan = planned_from(host), PLAN.require(host.store, host.name)
    kubelet.link(host, node.unlinked_pod_resources)
    if plan.changes:
        put_runtime(host, node, plan)


def register_handler(host: Host) -> None:
    node = planned_from(host)
    engines.BY_NAME[node.engine.name].converge(host, node)


def record_chips(host: Host) -> None:
    node = planned_from(host)
    if not host.check_mode:
        host.run(remember_chips)
    present = "\n".join(function.address for function in node.pci)
    host.show_change("PCI devices that verify expects", "\n".join(node.known_addresses), present)
    change_plan.change(host, "Record which chips the node has")


def import_images(host: Host) -> None:
    node = planned_from(host)
    if node.engine.has_unfinished_change:
        # With its last change unfinished, the engine may have been unable to say which images it has.
        node = npu_inspection.inspect(host)
    catalog = delivery.catalog(host)
    send_images(host, to_import(catalog, node.images, node.arch), node.kept_packages)
    pins.converge(host, Owner.RUNTIME, pins_due(catalog, node.pins, node.arch))
