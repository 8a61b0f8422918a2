"""The one inspection of an NPU node, from which the driver and the runtime are planned."""

from __future__ import annotations

from ....module_utils._base.errors import AscendError
from ....module_utils._node import inspection as node_inspection
from ....module_utils._node.inspection import Inspection
from ..._core.calls import Answers, Call, call
from ..._core.host import Host
from ..._core.store import Slot
from ..._packages.images import full_names
from . import duplicate_hosts
from .account import account

# By host. Lasts until the next plan, and does not show the changes made since.
PLANNED_FROM = Slot("inspection", Inspection)


def request(host: Host, with_mcu: bool = False) -> Call:
    """Return the call that inspects the node, to be sent with other reads."""
    settings = host.settings
    images = [settings.npu_verify_probe_image]
    if settings.ascend_kubernetes:
        images += [
            settings.npu_cluster_device_plugin_image,
            settings.npu_cluster_webhook_image,
            settings.npu_cluster_exporter_image,
        ]
    return call(
        node_inspection.inspect,
        handler=settings.ascend_runtime_class,
        account=account(settings),
        runtime_folder=settings.npu_runtime_dir.rstrip("/"),
        extra_mounts=settings.npu_runtime_extra_mounts,
        images=full_names(*images),
        with_firmware=bool(settings.npu_driver_firmware_version),
        preference=settings.engine_preference,
        with_mcu=with_mcu,
    )


def inspect(host: Host) -> Inspection:
    """Inspect the node, with its MCUs if the inventory names their version. The plan of `site` has no use for those."""
    return host.ask([request(host, bool(host.settings.npu_driver_mcu_version))]).of(node_inspection.inspect)


def refuse_unfinished_rollout(host: Host, node: Inspection) -> None:
    if node.upgrade:
        raise AscendError(
            f"The node is {node.upgrade.description}, so it is left alone.", node.upgrade.advice(host.name)
        )


def for_plan(host: Host, answers: Answers) -> Inspection:
    """Take the inspection from the plan's round trip, refuse a node that site must leave alone, and keep it."""
    node = answers.of(node_inspection.inspect)
    duplicate_hosts.register(host, node.identity, ["ascend_nodes"])
    refuse_unfinished_rollout(host, node)
    check_hardware(node)
    PLANNED_FROM.put(host.store, node, host.name)
    return node


def planned_from(host: Host) -> Inspection:
    """Return the inspection that the host's plan was made from."""
    return PLANNED_FROM.require(host.store, host.name)


def check_hardware(node: Inspection) -> None:
    """Raise unless the node has Ascend chips, all of one family."""
    families = sorted({function.family for function in node.pci})
    if not node.family:
        raise AscendError(
            "No Ascend NPU is on this node's PCI bus.",
            "Take the node out of ascend_nodes, or check its cards (lspci -d 19e5:).",
        )
    if len(families) > 1:
        raise AscendError(
            f"The node mixes chips ({', '.join(families)}), and one driver serves one family.",
            "Keep one kind in a node.",
        )
