"""A child cgroup for each node, so that nodes neither share nor rearrange the host's groups."""

from __future__ import annotations

import contextlib
import os
import signal
from pathlib import Path

from .host import LabError, wait_for

ROOT = Path("/sys/fs/cgroup")
KUBELET_CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}


def is_unified() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def host_has_systemd() -> bool:
    return Path("/run/systemd/system").is_dir()


def launcher(name: str) -> list[str]:
    """Where systemd owns the cgroup v2 tree, it must hand us a part of it."""
    if is_unified() and host_has_systemd():
        return ["systemd-run", "--quiet", "--scope", "--collect", "--property=Delegate=yes", f"--description={name}"]
    return []


def _own_groups() -> dict[str, str]:
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {names.removeprefix("name="): path.lstrip("/") for _, names, path in rows}


def locations(name: str) -> list[Path]:
    """Where this process should make the node's groups."""
    own = _own_groups()
    if is_unified():
        return [ROOT / own[""] / name if host_has_systemd() else ROOT / name]
    mounted = {ROOT / (names or "unified"): path for names, path in own.items()}
    return [mount / path / name for mount, path in mounted.items() if mount.is_dir()]


def create(groups: list[Path]) -> None:
    for group in groups:
        group.mkdir(exist_ok=True)
        if is_unified():
            _delegate(group)
        elif (group / "cpuset.cpus").exists():
            for name in ("cpuset.cpus", "cpuset.mems"):
                (group / name).write_text((group.parent / name).read_text())


def _delegate(group: Path) -> None:
    if host_has_systemd():
        # A group that passes controllers on may hold no process itself.
        (group.parent / "supervisor").mkdir(exist_ok=True)
        join([group.parent / "supervisor"])
        offered = (group.parent / "cgroup.controllers").read_text().split()
        (group.parent / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in offered))
    if missing := KUBELET_CONTROLLERS - set((group / "cgroup.controllers").read_text().split()):
        raise LabError(f"The kubelet needs the cgroup controllers {sorted(missing)}; {group.parent} passes none on.")


def join(groups: list[Path]) -> None:
    for group in groups:
        (group / "cgroup.procs").write_text(str(os.getpid()))


def remove(groups: list[Path]) -> None:
    """End what still runs in these groups, which hold only one node's processes, and delete them."""

    def attempt() -> bool:
        for group in groups:
            for folder, _, _ in os.walk(group, topdown=False):
                with contextlib.suppress(OSError):
                    for pid in Path(folder, "cgroup.procs").read_text().split():
                        if int(pid):
                            os.kill(int(pid), signal.SIGKILL)
                    os.rmdir(folder)
        return not any(group.exists() for group in groups)

    wait_for("a node's cgroups to empty", attempt, 60)
