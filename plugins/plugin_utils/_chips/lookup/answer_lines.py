"""Turn an answer of find_pods into lines to print."""

from __future__ import annotations

from ....module_utils._base import chip_names
from ....module_utils._base.errors import short_list
from ..._data import Json
from ..health.chip_faults import ChipFault
from ..health.scheduler_holds import Hold
from ..usage import device_ids
from .device_pods import DeviceUsers, HolderPod


def _title(pod: HolderPod) -> str:
    return f"{pod.namespace}/{pod.name}" + (f" of {pod.owner}" if pod.owner else "")


def about(found: DeviceUsers, fault: ChipFault) -> list[str]:
    """Describe a bad chip: its symptoms, its card, and who uses it."""
    pods = [_title(pod) + ("" if pod.sure else " (NOT SURE)") for pod in found.pods_on(fault)]
    pods += [f"the container {name}" for name in found.containers_on(fault)]
    nobody = "nothing known" if found.unidentified else "nothing"
    return [
        f"{found.node} - {fault.symptoms} {fault.plugin_status}".strip(),
        f"  Card - {fault.card_details}",
        f"  Used by - {short_list(pods) or nobody}",
    ]


def of_fault(found: DeviceUsers, fault: ChipFault) -> list[str]:
    return [*about(found, fault), f"  Fix - {fault.suggested_fix(found.node)}"]


def of_holds(node: str, holds: list[Hold]) -> list[str]:
    return [line for hold in holds for line in (f"{node} - {hold.detail}", f"  Fix - {hold.fix}")]


def _heading(found: DeviceUsers) -> str:
    if found.query and not (found.query.devices or found.query.kae_function):
        return f"{found.node} - {'npu-smi finds no chip unhealthy' if found.notes else 'every chip is healthy'}"
    count = len(found.pods)
    heading = f"{found.node}, {found.device or 'all devices'} - {count or 'no'} {'Pods' if count > 1 else 'Pod'}"
    if count := len(found.containers):
        heading += f", {count} {'containers' if count > 1 else 'container'}"
    return heading


def _chip_name(chip: Json, ids_certain: bool) -> str:
    """Name a chip, and give npu-smi's numbers too, since the user may want to ask it next."""
    in_smi = chip_names.best_known(None, chip["npu_id"], chip["chip_id"])
    if chip["physical_id"] is None:
        return in_smi
    name = chip_names.one(chip["physical_id"])
    return f"{name} ({in_smi})" if ids_certain else f"{in_smi} (probably {name})"


def _chip_line(found: DeviceUsers, chip: Json) -> str:
    details = [chip["bus_id"], chip["health"], *(f"{key} {chip[key]}" for key in ("error", "serial") if chip.get(key))]
    details += [f"vNPU {vnpu['id']} {vnpu['template']}".strip() for vnpu in chip.get("vnpus", [])]
    if chip["holders"]:
        use = f"held by {short_list(chip['holders'])}"
    elif found.unidentified:
        use = "no holder known"
    else:
        use = "free"
    name = _chip_name(chip, found.ids_certain)
    return f"  {name} - {', '.join(filter(None, details))} - {use}"


def of_node(found: DeviceUsers) -> list[str]:
    """List the node's holders, its chips, its faults, and the notes."""
    lines = [_heading(found)]
    for pod in found.pods:
        source = pod.source if pod.sure else f"{pod.source}, NOT SURE"
        part = f"vNPU {', '.join(map(str, pod.vnpus))} of " if pod.vnpus else ""
        lines.append(f"  {_title(pod)} holds {part}{device_ids.describe(pod.devices)} (from {source})")
    for entry in found.containers:
        privileged = " (privileged)" if entry.privileged else ""
        lines.append(f"  the container {entry.name} holds {device_ids.describe(entry.devices)}{privileged}")
    lines += [_chip_line(found, chip) for chip in found.chips]
    for fault in found.faults:
        lines += of_fault(found, fault)
    return lines + of_holds(found.node, found.holds) + [f"Note - {note}" for note in found.notes]
