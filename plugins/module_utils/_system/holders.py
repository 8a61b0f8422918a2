"""Who uses the driver's device nodes. It needs no answer from the driver, so it works while npu-smi hangs."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from . import files, procfs

DEVICES = "/dev"
NODE = re.compile(r"/dev/(v?davinci|devmm_svm|hisi_hdc)")
CHIP = re.compile(r"/dev/v?davinci(\d+)$")
# A vNPU's number is 100 + 16 x its chip's physical id + its place on the chip.
FIRST_VNPU, VNPUS_PER_CHIP = 100, 16
# We set it for the vendor's tools, so that one that is stuck in the driver is not taken for a job.
QUERY_VARIABLE = "NPUOPS_ASCEND_QUERY"
VENDOR_TOOLS = ("npu-smi", "hccn_tool", "upgrade-tool")


@dataclass(frozen=True)
class Holder:
    """A process with one of the driver's device nodes open or mapped."""

    pid: int
    name: str
    # The chips that it is known to use.
    chips: list[int]
    pod_uid: str
    container_id: str
    # The name of its container, if that is no Pod's.
    container: str = ""
    # npu-smi lists it among the chips' processes, so it is a job and no monitor.
    is_listed: bool = False
    # The chips that it may use, where npu-smi does not tell.
    possible_chips: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        process = f"{self.name} (pid {self.pid})"
        return f"{process} in the container {self.container}" if self.container else process


def holder(pid: int, chips: list[int]) -> Holder:
    """Describe the process with this pid as a holder of these chips."""
    return Holder(pid, procfs.name(pid), chips, *procfs.container_of(files.read_text(f"/proc/{pid}/cgroup")))


def is_our_query(found: Holder) -> bool:
    """Return True if the holder is a vendor tool that we started."""
    # Reading the environment of a job that is stuck in the driver could hang, so the name is looked at first.
    return found.name in VENDOR_TOOLS and not found.container_id and QUERY_VARIABLE in procfs.environment(found.pid)


def _device_number(path: str) -> int | None:
    try:
        return os.stat(path).st_rdev
    except OSError:
        return None


def _host_nodes() -> dict[int, str]:
    """Return the path of each chip's and each vNPU's device node, by its number."""
    matches = {name: CHIP.match(f"/dev/{name}") for name in files.list_folder(DEVICES)}
    return {int(found.group(1)): f"{DEVICES}/{name}" for name, found in matches.items() if found}


def _numbers(nodes: dict[str, str]) -> list[int]:
    """Return the host's numbers of these chips and vNPUs. `nodes` has each one's name, by a path to it.

    A container can have a chip under another chip's name, so the kernel's device number decides where it can.
    """
    named = {}
    for path, name in nodes.items():
        match = CHIP.match(name)
        if match:
            named[path] = int(match.group(1))
    if not named:
        return []
    on_host = {number: _device_number(path) for number, path in _host_nodes().items()}
    numbers = []
    for path, number in named.items():
        its_device = _device_number(path)
        same = [other for other, device in on_host.items() if device and device == its_device]
        numbers.append(same[0] if len(same) == 1 else number)
    return numbers


def chips_of(numbers: list[int]) -> list[int]:
    """Return the physical ids for these numbers of chips and vNPUs."""
    return sorted({number if number < FIRST_VNPU else (number - FIRST_VNPU) // VNPUS_PER_CHIP for number in numbers})


def vnpu_nodes() -> dict[int, str]:
    """Return the path of each vNPU's device node, by its number."""
    return {number: path for number, path in _host_nodes().items() if number >= FIRST_VNPU}


def split_chips() -> list[int]:
    """Return the chips that have vNPUs."""
    return chips_of(list(vnpu_nodes()))


def _numbers_given(pid: int) -> list[int]:
    folder = f"{procfs.folder_of(pid)}/root/dev"
    return _numbers({f"{folder}/{name}": f"/dev/{name}" for name in files.list_folder(folder)})


def chips_given(pid: int) -> list[int]:
    """Return the chips that a container's process has in its /dev, whole or as vNPUs."""
    return chips_of(_numbers_given(pid))


def _driver_nodes(used: dict[str, str]) -> dict[str, str]:
    return {path: name for path, name in used.items() if NODE.match(name)}


def _chips_held(pid: int, nodes: dict[str, str]) -> list[int]:
    """Return the chips that a process is known to use.

    npu-smi does not list a vNPU's processes, so a holder that can reach only vNPUs counts as using them.
    """
    given = _numbers_given(pid)
    has_only_vnpus = all(number >= FIRST_VNPU for number in given)
    return chips_of(_numbers(nodes) + (given if has_only_vnpus else []))


def find() -> list[Holder]:
    """Return every process that has one of the driver's device nodes open or mapped.

    A job keeps only the manager device open, so most holders have no chips here. `_chips/usage.py` adds those.
    """
    found = []
    for pid in procfs.pids():
        # Reading the maps of a job that is stuck in the driver could hang, and such a job has the manager open.
        nodes = _driver_nodes(procfs.open_files(pid)) or _driver_nodes(procfs.mapped_devices(pid))
        if nodes:
            found.append(holder(pid, _chips_held(pid, nodes)))
    return found
