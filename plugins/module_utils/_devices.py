"""What the node itself knows about who holds its devices. Each source is asked apart, so that one may fail."""

from __future__ import annotations

import base64
import contextlib
import json
import re
from dataclasses import asdict, replace
from typing import Any

from . import _containerd_daemon, _cri, _driver_tree, _files, _procfs
from ._errors import AscendError
from ._grpc import Message, NoAnswer
from ._procfs import Holder
from ._runtime_state import LOGS
from ._smi import NpuSmi
from ._smi_table import Chip, Reading

QUICK_SECONDS = 10
LOG_TAIL = 1 << 18


def _from_containerd() -> tuple[list[_cri.Sandbox], dict[str, str]]:
    try:
        socket = _containerd_daemon.find().socket
        return _cri.sandboxes(socket), _cri.pods_of_containers(socket)
    except (AscendError, NoAnswer):
        return [], {}


def activity(more: tuple[Holder, ...] = ()) -> dict[str, Any]:
    sandboxes, pods = _from_containerd()
    holders = [
        replace(holder, pod_uid=pods.get(holder.container_id, holder.pod_uid)) for holder in (*_procfs.holders(), *more)
    ]
    return {
        "boot_id": _procfs.boot_id(),
        "holders": [asdict(holder) for holder in holders],
        "sandboxes": [asdict(sandbox) for sandbox in sandboxes],
    }


def parse_checkpoint(text: str) -> list[dict[str, Any]]:
    """The kubelet's record of what it gave to each Pod, with the variables that the plugin answered."""
    entries = []
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        for entry in filter(None, json.loads(text)["Data"]["PodDeviceEntries"] or []):
            ids = entry["DeviceIDs"] or []
            entries.append(
                {
                    "uid": str(entry["PodUID"]),
                    "resource": str(entry["ResourceName"]),
                    # Keyed by NUMA node since Kubernetes 1.20.
                    "ids": [
                        str(name)
                        for name in ([name for part in ids.values() for name in part] if isinstance(ids, dict) else ids)
                    ],
                    "visible": Message(base64.b64decode(entry.get("AllocResp") or ""))
                    .mapping(1)
                    .get("ASCEND_VISIBLE_DEVICES"),
                }
            )
    return entries


def checkpoint() -> list[dict[str, Any]]:
    # The device plugins' folder stays here even when the kubelet's root is moved.
    return parse_checkpoint(_files.read_text("/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"))


def with_physical_ids(chips: list[Chip], nodes: list[int]) -> tuple[list[Chip], bool]:
    """Most chips' npu-smi does not tell them. The second value says whether they are certain."""
    if all(chip.physical_id is not None for chip in chips):
        return chips, True
    if sorted(chip.npu_id for chip in chips) == nodes and all(
        chip.logic_id in (None, nodes.index(chip.npu_id)) for chip in chips
    ):
        return [replace(chip, physical_id=chip.npu_id) for chip in chips], True
    if {chip.logic_id for chip in chips} != set(range(len(nodes))):
        return chips, False
    # Logic ids count the visible chips in the order of their physical ids.
    return [replace(chip, physical_id=nodes[chip.logic_id or 0]) for chip in chips], nodes == list(range(len(nodes)))


def survey(reading: Reading | None) -> dict[str, Any]:
    chips, certain = with_physical_ids(reading.chips, _driver_tree.chip_nodes()) if reading else ([], False)
    physical = {(chip.npu_id, chip.chip_id): chip.physical_id for chip in chips if certain}
    listed = tuple(
        _procfs.holder(process.pid, [number])
        for process in (reading.processes if reading else [])
        for number in [physical.get((process.npu_id, process.chip_id))]
        if number is not None
    )
    return {
        **activity(listed),
        "chips": [asdict(chip) for chip in chips],
        "ids_certain": certain,
        "checkpoint": checkpoint(),
    }


def look() -> dict[str, Any]:
    try:
        return {**survey(NpuSmi(timeout=QUICK_SECONDS).read()), "smi_error": ""}
    except AscendError as error:
        return {**survey(None), "smi_error": error.detail}


def refusals(log: str) -> list[str]:
    """The runtime's last reasons. Its final line is usually cut before the cause, so the ones before it count too."""
    errors = [line for line in log.splitlines() if "[ERROR]" in line and "valid image path is empty" not in line]
    reasons = [re.sub(r"^.*?\.go:\d+\s+", "", line).strip() for line in errors[-4:]]
    return list(dict.fromkeys(reversed(reasons)))[::-1]


def runtime_log() -> list[str]:
    with contextlib.suppress(OSError), open(f"{LOGS}/runtime-run.log", "rb") as log:
        log.seek(max(0, log.seek(0, 2) - LOG_TAIL))
        return refusals(log.read().decode(errors="replace"))
    return []
