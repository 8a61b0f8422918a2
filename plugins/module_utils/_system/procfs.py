"""What /proc says about this node's processes."""

from __future__ import annotations

import os
import re
import time

from . import files

# Some builds of Python do not name it.
CLOCK_BOOTTIME = 7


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


def containers() -> dict[str, int]:
    """The first process of each container, of whatever engine, by the container's id."""
    own, own_mounts, found = container_of(files.read_text("/proc/self/cgroup"))[1], link("/proc/self/ns/mnt"), {}
    for pid in reversed(pids()):
        container = container_of(files.read_text(f"/proc/{pid}/cgroup"))[1]
        # An engine's own helper may sit in a cgroup that is named after the container.
        if container not in ("", own) and link(f"/proc/{pid}/ns/mnt") not in ("", own_mounts):
            found[container] = pid
    return found


def shim_runtimes() -> dict[str, str]:
    """The OCI runtime of each sandbox, by its id. A shim works in its sandbox's bundle, where a file names the runtime."""
    shims = [pid for pid in pids() if name(pid).startswith("containerd-shim")]
    return {os.path.basename(link(f"/proc/{pid}/cwd")): files.read_text(f"/proc/{pid}/cwd/runtime") for pid in shims}


def folder_of(pid: int) -> str:
    """A process whose first thread has ended shows its files only under the others."""
    threads = [] if link(f"/proc/{pid}/exe") else files.list_folder(f"/proc/{pid}/task")
    return next((f"/proc/{pid}/task/{thread}" for thread in threads if thread != str(pid)), f"/proc/{pid}")


def open_files(pid: int) -> dict[str, str]:
    """The name of each file, by the link in /proc that leads to it."""
    folder = f"{folder_of(pid)}/fd"
    return {f"{folder}/{number}": link(f"{folder}/{number}") for number in files.list_folder(folder)}


def mapped_devices(pid: int) -> dict[str, str]:
    """Like open_files, for device nodes that are mapped into memory. They stay in use after they have been closed."""
    maps = files.read_text(f"{folder_of(pid)}/maps")
    found = re.findall(r"(?m)^0*(\w+)-0*(\w+) .* (/dev/\S+)$", maps) if " /dev/" in maps else []
    return {f"/proc/{pid}/map_files/{start}-{end}": path for start, end, path in found}
