"""An answer of find_pods, as lines to print."""

from __future__ import annotations

from ....module_utils._base.errors import short_list
from ..health.chip_faults import ChipFault
from .device_pods import DeviceUsers, HolderPod


def _title(pod: HolderPod) -> str:
    return f"{pod.namespace}/{pod.name}" + (f" of {pod.owner}" if pod.owner else "")


def about(found: DeviceUsers, fault: ChipFault) -> list[str]:
    pods = [_title(pod) + ("" if pod.sure else " (NOT SURE)") for pod in found.pods_on(fault)]
    pods += [f"the container {name}" for name in found.containers_on(fault)]
    return [
        f"{found.node} - {fault.symptoms} {fault.offer}".strip(),
        f"  Card - {fault.part}",
        f"  Used by - {short_list(pods) or ('nothing known' if found.unidentified else 'nothing')}",
    ]


def of_fault(found: DeviceUsers, fault: ChipFault) -> list[str]:
    return [*about(found, fault), f"  Fix - {fault.suggested_fix(found.node)}"]


def of_node(found: DeviceUsers) -> list[str]:
    count = len(found.pods)
    result = [f"{found.node}, {found.device or 'all devices'} - {count or 'no'} {'Pods' if count > 1 else 'Pod'}"]
    if count := len(found.containers):
        result[0] += f", {count} {'containers' if count > 1 else 'container'}"
    if found.query and not (found.query.devices or found.query.kae_function):
        result = [f"{found.node} - {'npu-smi finds no chip unhealthy' if found.notes else 'every chip is healthy'}"]
    for pod in found.pods:
        source = pod.source + ("" if pod.sure else ", NOT SURE")
        result.append(f"  {_title(pod)} holds {short_list(pod.devices, 16)} (from {source})")
    for entry in found.containers:
        result.append(
            f"  the container {entry.name} holds {short_list(entry.devices, 16)}{' (privileged)' * entry.privileged}"
        )
    for chip in found.chips:
        facts = [
            chip["bus_id"],
            chip["health"],
            *(f"{key} {chip[key]}" for key in ("error", "serial") if chip.get(key)),
        ]
        held = (
            f"held by {short_list(chip['holders'])}"
            if chip["holders"]
            else "no holder known"
            if found.unidentified
            else "free"
        )
        place = f"davinci{'?' if chip['physical_id'] is None else chip['physical_id']} (NPU {chip['npu_id']} chip {chip['chip_id']})"
        result.append(f"  {place} - {', '.join(filter(None, facts))} - {held}")
    result += [line for fault in found.faults for line in of_fault(found, fault)]
    return result + [f"Note - {note}" for note in found.notes]
