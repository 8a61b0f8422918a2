"""What the node itself knows about who holds its devices. Each source is asked apart, so that one may fail."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass, field, replace

from .._base.errors import AscendError
from .._base.operation import reads, require_root
from .._engine import running
from .._engine.cri import Sandbox
from .._engine.kubelet import Grant, checkpoint
from .._engine.workloads import Container, ManagerContainer
from .._system import boot, procfs
from .._system import holders as device_holders
from .._system.holders import Holder
from .._vendor import buses, driver_tree
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip, SmiReading
from .ids import confirmed_chips

# A monitor's query holds the driver for less than this.
MOMENT_SECONDS = 1


@dataclass(frozen=True)
class Usage:
    """The evidence from which `in_use.py` judges."""

    boot_id: str = ""
    holders: list[Holder] = field(default_factory=list)
    sandboxes: list[Sandbox] = field(default_factory=list)
    chips: list[Chip] = field(default_factory=list)
    ids_certain: bool = False
    checkpoint: list[Grant] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    # By a Pod's UID, the chips that its unprivileged containers were given.
    pod_chips: dict[str, list[int]] = field(default_factory=dict)
    # The UIDs of the Pods that can reach any chip.
    privileged_pods: list[str] = field(default_factory=list)
    # Those that the vendor's installer would refuse to run beside.
    manager_containers: list[ManagerContainer] = field(default_factory=list)
    # The chips that have a device node.
    device_nodes: list[int] = field(default_factory=list)
    is_driver_loaded: bool = True
    has_kubelet: bool = False
    is_cri_silent: bool = False
    is_docker_starting: bool = False


def _every_chip(chips: list[Chip]) -> list[int]:
    """Return the physical ids of all chips, also of those that have stopped answering or have lost their device node."""
    seen = {*(chip.physical_id for chip in chips if chip.physical_id is not None), *driver_tree.chip_nodes()}
    count = max(1, len(chips), sum(function.chips for function in buses.scan()))
    return sorted(seen if len(seen) >= count else seen | set(range(count)))


def _unlisted_chips(reading: SmiReading | None, chips: list[Chip], every: list[int]) -> list[int]:
    """Return the chips whose processes npu-smi does not show: all without its table, else the silent and the split ones."""
    if reading is None or not reading.lists_processes:
        return every
    answering = {chip.physical_id for chip in chips if chip.health not in ("Missing", "UNKNOWN")}
    is_whole = sum(chip.health != "UNKNOWN" for chip in reading.chips) >= len(every)
    silent = set() if is_whole else set(every) - answering
    return sorted({*silent, *device_holders.split_chips()})


def _with_listed(
    holders: list[Holder], reading: SmiReading, chips: list[Chip], certain: bool, every: list[int]
) -> list[Holder]:
    """Give the holders their chips from npu-smi's table of processes."""
    physical_ids = {(chip.npu_id, chip.chip_id): chip.physical_id for chip in chips if certain}
    by_pid = {holder.pid: holder for holder in holders}
    for process in reading.processes:
        holder = replace(by_pid.get(process.pid) or device_holders.holder(process.pid, []), is_listed=True)
        number = physical_ids.get((process.npu_id, process.chip_id))
        if number is None:
            by_pid[process.pid] = replace(holder, possible_chips=every)
        else:
            by_pid[process.pid] = replace(holder, chips=sorted({*holder.chips, number}))
    return list(by_pid.values())


def _with_possible_chips(holder: Holder, unlisted: list[int]) -> Holder:
    given = device_holders.chips_given(holder.pid) if holder.container_id else []
    possible = {*holder.possible_chips, *(chip for chip in unlisted if chip in given or not given)}
    return replace(holder, possible_chips=sorted(possible - set(holder.chips)))


def survey(reading: SmiReading | None, smi: NpuSmi | None = None) -> Usage:
    """Gather who holds the devices. `reading` is None if npu-smi did not answer. `smi` confirms inferred physical ids."""
    chips, certain = confirmed_chips(reading, smi)
    holders = device_holders.find()
    # It scans the buses, which an idle node is spared.
    every = _every_chip(chips) if holders or (reading and reading.processes) else []
    if reading:
        holders = _with_listed(holders, reading, chips, certain, every)
    unlisted = _unlisted_chips(reading, chips, every) if holders else []
    own_queries = [holder.pid for holder in holders if unlisted and device_holders.is_our_query(holder)]
    now = running.find()
    names = {container.id: container.name for container in now.containers}
    holders = [
        replace(
            holder if holder.pid in own_queries or not unlisted else _with_possible_chips(holder, unlisted),
            pod_uid=now.pods.get(holder.container_id, holder.pod_uid),
            container=names.get(holder.container_id, ""),
        )
        for holder in holders
    ]
    # The installer does not ask Docker in a virtual machine.
    manager_containers = [] if now.manager_containers and boot.is_virtual_machine() else now.manager_containers
    return Usage(
        boot_id=procfs.boot_id(),
        holders=holders,
        sandboxes=now.sandboxes,
        chips=chips,
        ids_certain=certain,
        checkpoint=checkpoint(),
        containers=now.containers,
        pod_chips=now.pod_chips,
        privileged_pods=now.privileged_pods,
        manager_containers=manager_containers,
        device_nodes=driver_tree.chip_nodes(),
        is_driver_loaded=driver_tree.is_loaded() or bool(holders),
        has_kubelet=now.has_kubelet,
        is_cri_silent=now.is_cri_silent,
        is_docker_starting=now.is_docker_starting,
    )


def _ask_and_survey(timeout: int) -> tuple[Usage, bool]:
    """Ask npu-smi, and gather the usage. Also return whether npu-smi has answered."""
    with contextlib.suppress(AscendError):
        if driver_tree.is_loaded():
            smi = NpuSmi(timeout=timeout)
            reading = smi.read()
            return survey(reading, smi if reading.processes else None), True
    return survey(None), False


@reads()
def current_usage(timeout: int) -> Usage:
    """Return who holds the devices now. The other sources still answer if npu-smi does not within `timeout` seconds."""
    require_root("Reading who holds a device")
    first, has_answered = _ask_and_survey(timeout)
    if all(holder.chips or holder.is_listed or holder.pod_uid for holder in first.holders):
        return first
    # One that is on no chip may be a monitor's query, so it counts only if it lasts.
    time.sleep(MOMENT_SECONDS)
    second = _ask_and_survey(timeout)[0] if has_answered else survey(None)
    earlier = {holder.pid for holder in first.holders}
    lasting = [holder for holder in second.holders if holder.pid in earlier or holder.chips or holder.possible_chips]
    return replace(second, holders=lasting)


@reads(urgent=True)
def boot_id() -> str:
    return procfs.boot_id()
