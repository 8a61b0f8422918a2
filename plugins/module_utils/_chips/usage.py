"""What the node itself knows about who holds its devices. Each source is asked apart, so that one may fail."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .._base.errors import AscendError
from .._base.operation import reads
from .._engine import running
from .._engine.cri import Sandbox
from .._engine.kubelet import Grant, checkpoint
from .._engine.running import Container
from .._system import holders as device_holders
from .._system import procfs
from .._system.holders import Holder
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip, Reading
from .ids import all_chips


@dataclass(frozen=True)
class Activity:
    boot_id: str
    holders: list[Holder]
    sandboxes: list[Sandbox]
    containers: list[Container] = field(default_factory=list)
    is_engine_silent: bool = False


@dataclass(frozen=True)
class Usage:
    boot_id: str = ""
    holders: list[Holder] = field(default_factory=list)
    sandboxes: list[Sandbox] = field(default_factory=list)
    chips: list[Chip] = field(default_factory=list)
    ids_certain: bool = False
    checkpoint: list[Grant] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    is_engine_silent: bool = False


def _activity(holders: list[Holder]) -> Activity:
    now = running.find()
    names = {container.id: container.name for container in now.containers}
    in_pods = [
        replace(
            holder,
            pod_uid=now.pods.get(holder.container_id, holder.pod_uid),
            container=names.get(holder.container_id, ""),
        )
        for holder in holders
    ]
    return Activity(procfs.boot_id(), in_pods, now.sandboxes, now.containers, now.is_silent)


@reads(urgent=True)
def activity() -> Activity:
    return _activity(device_holders.find())


def survey(reading: Reading | None, smi: NpuSmi | None = None) -> Usage:
    """With `smi`, physical ids that were only inferred are put to it, at one question for each chip."""
    chips, certain = all_chips(reading)
    if smi and not certain:
        certain = all(smi.confirms_physical_id(chip) for chip in chips if chip.health != "Missing")
    physical_ids = {(chip.npu_id, chip.chip_id): chip.physical_id for chip in chips if certain}
    holders = device_holders.find()
    for process in reading.processes if reading else []:
        number = physical_ids.get((process.npu_id, process.chip_id))
        if number is not None:
            holders.append(device_holders.holder(process.pid, [number]))
    now = _activity(holders)
    return Usage(
        now.boot_id, now.holders, now.sandboxes, chips, certain, checkpoint(), now.containers, now.is_engine_silent
    )


@reads()
def current_usage() -> Usage:
    """The other sources still answer where npu-smi does not."""
    try:
        return survey(NpuSmi().read())
    except AscendError:
        return survey(None)
