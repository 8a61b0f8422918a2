"""Who uses the driver's device nodes. It needs no answer from the driver, so it works while npu-smi hangs."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from . import files, procfs

DEVICES = "/dev"
NODE = re.compile(r"/dev/(v?davinci|devmm_svm|hisi_hdc)")
CHIP = re.compile(r"/dev/davinci(\d+)")


@dataclass(frozen=True)
class Holder:
    """A process with one of the driver's device nodes open or mapped."""

    pid: int
    name: str
    chips: list[int]
    pod_uid: str
    container_id: str
    # The name of its container, if that is no Pod's.
    container: str = ""

    def __str__(self) -> str:
        return f"{self.name} (pid {self.pid})" + f" in the container {self.container}" * bool(self.container)


def holder(pid: int, chips: list[int]) -> Holder:
    return Holder(pid, procfs.name(pid), chips, *procfs.container_of(files.read_text(f"/proc/{pid}/cgroup")))


def _device_number(path: str) -> int | None:
    try:
        return os.stat(path).st_rdev
    except OSError:
        return None


def _chips(nodes: dict[str, str]) -> list[int]:
    """`nodes` has each one's name, by a path to it. A container can have a chip under another chip's name."""
    named = {path: int(found.group(1)) for path, found in zip(nodes, map(CHIP.match, nodes.values())) if found}
    own = re.findall(r"(?m)^davinci(\d+)$", "\n".join(files.list_folder(DEVICES))) if named else []
    numbers = {int(chip): _device_number(f"{DEVICES}/davinci{chip}") for chip in own}
    chips = set()
    for path, chip in named.items():
        its_number = _device_number(path)
        same = [other for other, number in numbers.items() if number and number == its_number]
        if len(same) == 1:
            chips.add(same[0])
        # In a container a vNPU's node has a chip's name, with the vNPU's own number.
        elif not os.path.exists(f"{DEVICES}/vdavinci{chip}"):
            chips.add(chip)
    return sorted(chips)


def chips_given(pid: int) -> list[int]:
    """The chips that a container's process has in its /dev, however they came there."""
    folder = f"{procfs.folder_of(pid)}/root/dev"
    return _chips({f"{folder}/{name}": f"/dev/{name}" for name in files.list_folder(folder)})


def _ours(used: dict[str, str]) -> dict[str, str]:
    return {path: name for path, name in used.items() if NODE.match(name)}


def find() -> list[Holder]:
    found = []
    for pid in procfs.pids():
        nodes = _ours(procfs.open_files(pid))
        # Reading the maps of a job that is stuck in the driver could hang, and such a job has its chip open.
        if not any(map(CHIP.match, nodes.values())):
            nodes.update(_ours(procfs.mapped_devices(pid)))
        if nodes:
            found.append(holder(pid, _chips(nodes)))
    return found


def is_any_chip_held() -> bool:
    return any(found.chips for found in find())
