"""What /proc says about this node's processes."""

from __future__ import annotations

import contextlib
import os
import re
import time
from dataclasses import dataclass
from typing import Iterator

from . import files

# Some builds of Python do not name it.
CLOCK_BOOTTIME = 7


@dataclass(frozen=True)
class Holder:
    """A process with one of the driver's device nodes open."""

    pid: int
    name: str
    chips: list[int]
    pod_uid: str
    container_id: str
    # The name of its container, if that is no Pod's.
    container: str = ""

    def __str__(self) -> str:
        return f"{self.name} (pid {self.pid})" + f" in the container {self.container}" * bool(self.container)


def boot_id() -> str:
    return files.read_text("/proc/sys/kernel/random/boot_id").strip()


def kernel() -> str:
    return files.read_text("/proc/sys/kernel/osrelease").strip()


def pids() -> list[int]:
    return sorted(int(name) for name in files.list_folder("/proc") if name.isdigit())


def link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""


def name(pid: int) -> str:
    return files.read_text(f"/proc/{pid}/comm").strip()


def arguments(pid: int) -> list[str]:
    return [word for word in files.read_text(f"/proc/{pid}/cmdline").split("\0") if word]


def environment(pid: int) -> dict[str, str]:
    entries = files.read_text(f"/proc/{pid}/environ").split("\0")
    return {entry.partition("=")[0]: entry.partition("=")[2] for entry in entries}


def option(argv: list[str], *flags: str) -> str:
    """The last value of a flag, written as `--flag value` or `--flag=value`."""
    found = ""
    for word, following in zip(argv, [*argv[1:], ""]):
        flag, equals, value = word.partition("=")
        if flag in flags:
            found = value if equals else following
    return found


def host_process(*names: str) -> int | None:
    """A process of the node itself: Pods may run kubelets of their own."""
    own_namespace = link("/proc/self/ns/pid")
    return next((pid for pid in pids() if name(pid) in names and link(f"/proc/{pid}/ns/pid") == own_namespace), None)


def start_ticks(pid: int) -> int:
    return int(files.read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()[19])


def started_at(pid: int) -> float:
    return time.time() - (time.clock_gettime(CLOCK_BOOTTIME) - start_ticks(pid) / os.sysconf("SC_CLK_TCK"))


def service_of(pid: int) -> str:
    units = re.findall(
        r"^\d+:(?:name=systemd)?:.*/([^/\n]+\.service)(?:/.*)?$", files.read_text(f"/proc/{pid}/cgroup"), re.M
    )
    return str(units[0]) if units else ""


def container_of(cgroups: str) -> tuple[str, str]:
    """The Pod's UID and the container's id in /proc/PID/cgroup, under either cgroup driver."""
    pod = re.search(r"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})", cgroups)
    container = re.search(r"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])", cgroups)
    return pod.group(1).replace("_", "-") if pod else "", container.group() if container else ""


def holder(pid: int, chips: list[int]) -> Holder:
    return Holder(pid, name(pid), chips, *container_of(files.read_text(f"/proc/{pid}/cgroup")))


def containers() -> dict[str, int]:
    """The first process of each container, of whatever engine, by the container's id."""
    own, own_mounts, found = container_of(files.read_text("/proc/self/cgroup"))[1], link("/proc/self/ns/mnt"), {}
    for pid in reversed(pids()):
        container = container_of(files.read_text(f"/proc/{pid}/cgroup"))[1]
        # An engine's own helper may sit in a cgroup that is named after the container.
        if container not in ("", own) and link(f"/proc/{pid}/ns/mnt") not in ("", own_mounts):
            found[container] = pid
    return found


def chips_given(pid: int) -> list[int]:
    """The chips that a container's process has in its /dev, however they came there."""
    with contextlib.suppress(OSError):
        numbers = re.findall(r"(?m)^davinci(\d+)$", "\n".join(os.listdir(f"/proc/{pid}/root/dev")))
        return sorted(int(number) for number in numbers)
    return []


def shim_runtimes() -> dict[str, str]:
    """The OCI runtime of each sandbox, by its id. A shim works in its sandbox's bundle, where a file names the runtime."""
    shims = [pid for pid in pids() if name(pid).startswith("containerd-shim")]
    return {os.path.basename(link(f"/proc/{pid}/cwd")): files.read_text(f"/proc/{pid}/cwd/runtime") for pid in shims}


def open_files() -> Iterator[tuple[int, list[str]]]:
    for pid in pids():
        yield pid, [link(f"/proc/{pid}/fd/{number}") for number in files.list_folder(f"/proc/{pid}/fd")]


def holders() -> list[Holder]:
    """Needs no answer from the driver, so it works while npu-smi hangs."""
    found = []
    for pid, targets in open_files():
        nodes = [target for target in targets if re.match(r"/dev/(v?davinci|devmm_svm|hisi_hdc)", target)]
        if nodes:
            # In a container a vNPU's node has a chip's name, with the vNPU's own number.
            numbers = set(re.findall(r"/dev/davinci(\d+)", " ".join(nodes)))
            found.append(holder(pid, sorted(int(n) for n in numbers if not os.path.exists(f"/dev/vdavinci{n}"))))
    return found


def is_any_chip_held() -> bool:
    return any(found.chips for found in holders())
