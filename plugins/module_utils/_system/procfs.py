"""What /proc says about this node's processes."""

from __future__ import annotations

import os
import re
import stat
import time

from . import files

PROC = "/proc"
# Some builds of Python do not name it.
CLOCK_BOOTTIME = 7


def boot_id() -> str:
    return files.read_text(f"{PROC}/sys/kernel/random/boot_id").strip()


def kernel() -> str:
    return files.read_text(f"{PROC}/sys/kernel/osrelease").strip()


def pids() -> list[int]:
    return sorted(int(name) for name in files.list_folder(PROC) if name.isdigit())


def link(path: str) -> str:
    """Return a symlink's target, or "" if it cannot be read."""
    try:
        return os.readlink(path)
    except OSError:
        return ""


def name(pid: int) -> str:
    return files.read_text(f"{PROC}/{pid}/comm").strip()


def arguments(pid: int) -> list[str]:
    return [word for word in files.read_text(f"{PROC}/{pid}/cmdline").split("\0") if word]


def environment(pid: int) -> dict[str, str]:
    entries = files.read_text(f"{PROC}/{pid}/environ").split("\0")
    return {entry.partition("=")[0]: entry.partition("=")[2] for entry in entries}


def option(argv: list[str], *flags: str) -> str:
    """Return the last value of a flag that is written as `--flag value` or `--flag=value`."""
    found = ""
    for word, following in zip(argv, [*argv[1:], ""]):
        flag, equals, value = word.partition("=")
        if flag in flags:
            found = value if equals else following
    return found


def _shares(pid: int, namespace: str) -> bool:
    return link(f"{PROC}/{pid}/ns/{namespace}") == link(f"{PROC}/self/ns/{namespace}")


def is_started_by_root(pid: int) -> bool:
    """Return True if the node's root started the process, on the node or in a container."""
    uids = re.search(r"(?m)^Uid:(.*)$", files.read_text(f"{PROC}/{pid}/status"))
    if not uids or set(uids.group(1).split()) != {"0"} or not _shares(pid, "user"):
        return False
    try:
        # Any user can start sudo through a link of any name, with any arguments, and it then has root's ids.
        return not os.stat(f"{PROC}/{pid}/exe").st_mode & stat.S_ISUID
    except OSError:
        return False


def _is_in_container(pid: int) -> bool:
    """Return True if the process runs in a container, or if that cannot be ruled out.

    No single test is enough: a container may share the node's pids, and a service may have mounts of its own.
    """
    if not _shares(pid, "pid"):
        return True
    own, container = (container_of(files.read_text(f"{PROC}/{entry}/cgroup"))[1] for entry in ("self", pid))
    if container not in ("", own) and not _shares(pid, "mnt"):
        return True
    try:
        return not (os.path.samefile(f"{PROC}/{pid}/root", f"{PROC}/self/root") or is_snap(pid))
    except OSError:
        return True


def is_snap(pid: int) -> bool:
    """Return True if the process is a snap's service, which has a root folder of its own."""
    return service_of(pid).startswith("snap.")


def is_host_process(pid: int) -> bool:
    """Return True if root runs the process on the node itself. Only then may its file and arguments be trusted."""
    return is_started_by_root(pid) and not _is_in_container(pid)


def host_processes(*names: str) -> list[int]:
    """Find root's processes of these names, outside containers. Services come before commands that someone typed."""
    found = [pid for pid in pids() if name(pid) in names and is_host_process(pid)]
    return sorted(found, key=lambda pid: not service_of(pid))


def host_process(*names: str) -> int | None:
    """Find the node's daemon of one of these names. A name alone proves nothing, since any user can choose it."""
    return next(iter(host_processes(*names)), None)


def serves(pid: int, socket: str) -> bool:
    """Return True if the process has this Unix socket open.

    Asking for the socket's peer would name systemd, where systemd created the socket.
    """
    rows = (line.split(None, 7) for line in files.read_text(f"{PROC}/net/unix").splitlines())
    inodes = {row[6]: row[7] for row in rows if len(row) == 8}
    held = re.findall(r"socket:\[(\d+)\]", " ".join(open_files(pid).values()))
    return any(os.path.realpath(inodes[inode]) == os.path.realpath(socket) for inode in held if inode in inodes)


def start_ticks(pid: int) -> int:
    return int(files.read_text(f"{PROC}/{pid}/stat").rpartition(")")[2].split()[19])


def started_at(pid: int) -> float:
    return time.time() - (time.clock_gettime(CLOCK_BOOTTIME) - start_ticks(pid) / os.sysconf("SC_CLK_TCK"))


def service_of(pid: int) -> str:
    """Return the systemd service that the process belongs to, or ""."""
    units = re.findall(
        r"^\d+:(?:name=systemd)?:.*/([^/\n]+\.service)(?:/.*)?$", files.read_text(f"{PROC}/{pid}/cgroup"), re.M
    )
    return str(units[0]) if units else ""


def container_of(cgroups: str) -> tuple[str, str]:
    """Return the Pod's UID and the container's id from /proc/PID/cgroup, under either cgroup driver."""
    pod = re.search(r"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})", cgroups)
    container = re.search(r"(?<![0-9a-f])[0-9a-f]{64}(?![0-9a-f])", cgroups)
    pod_uid = pod.group(1).replace("_", "-") if pod else ""
    container_id = container.group() if container else ""
    return pod_uid, container_id


def containers() -> dict[str, int]:
    """Return the first process of each container, of any engine, by the container's id."""
    own = container_of(files.read_text(f"{PROC}/self/cgroup"))[1]
    own_mounts = link(f"{PROC}/self/ns/mnt")
    found = {}
    for pid in reversed(pids()):
        container = container_of(files.read_text(f"{PROC}/{pid}/cgroup"))[1]
        # An engine's own helper may sit in a cgroup that is named after the container.
        if container not in ("", own) and link(f"{PROC}/{pid}/ns/mnt") not in ("", own_mounts):
            found[container] = pid
    return found


def shim_runtimes() -> dict[str, str]:
    """Return the OCI runtime of each sandbox, by its id.

    A shim works in its sandbox's bundle, where a file names the runtime.
    """
    shims = [pid for pid in pids() if name(pid).startswith("containerd-shim") and is_host_process(pid)]
    return {os.path.basename(link(f"{PROC}/{pid}/cwd")): files.read_text(f"{PROC}/{pid}/cwd/runtime") for pid in shims}


def folder_of(pid: int) -> str:
    """Return the folder in /proc that shows the process's files.

    If its first thread has ended, that is another thread's.
    """
    threads = [] if link(f"{PROC}/{pid}/exe") else files.list_folder(f"{PROC}/{pid}/task")
    return next((f"{PROC}/{pid}/task/{thread}" for thread in threads if thread != str(pid)), f"{PROC}/{pid}")


def open_files(pid: int) -> dict[str, str]:
    """Return the name of each open file, by the link in /proc that leads to it."""
    folder = f"{folder_of(pid)}/fd"
    return {f"{folder}/{number}": link(f"{folder}/{number}") for number in files.list_folder(folder)}


def mapped_devices(pid: int) -> dict[str, str]:
    """Return the device nodes that are mapped into memory, as open_files does.

    They stay in use after they are closed.
    """
    maps = files.read_text(f"{folder_of(pid)}/maps")
    found = re.findall(r"(?m)^0*(\w+)-0*(\w+) .* (/dev/\S+)$", maps) if " /dev/" in maps else []
    return {f"{PROC}/{pid}/map_files/{start}-{end}": path for start, end, path in found}
