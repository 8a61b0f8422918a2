"""The node's dockerd: how it was started, and what it says that it serves."""

from __future__ import annotations

import functools
import json
import os
import re
import time
from dataclasses import dataclass
from typing import Any

from ..._base.errors import AscendError, Impact, short_list
from ..._system import process, procfs, systemd
from .flags import Settings, from_flags

DEFAULT_CONFIG = "/etc/docker/daemon.json"
DEFAULT_SOCKET = "/var/run/docker.sock"
DEFAULT_UNIT = "docker.service"
SECONDS = 30
START_SECONDS = 60


def is_installed() -> bool:
    return bool(process.which("dockerd") or procfs.host_process("dockerd"))


def units() -> list[str]:
    """List the units that start Docker. A dockerd that someone started by hand sits in another's unit, such as sshd's."""
    running = [procfs.service_of(pid) for pid in procfs.host_processes("dockerd")]
    return sorted({DEFAULT_UNIT, *(unit for unit in running if re.fullmatch(r"[\w@.-]*docker[\w@.-]*", unit))})


@dataclass(frozen=True)
class Dockerd:
    pid: int
    argv: list[str]
    config: str
    socket: str

    def run(self, *arguments: str, timeout: float = SECONDS) -> process.CommandResult:
        """Run Docker's client against this daemon."""
        # Root's own DOCKER_HOST or context may lead to another machine.
        return process.run(
            ["docker", "--host", f"unix://{self.socket}", *arguments],
            timeout,
            {"DOCKER_CONTEXT": "", "DOCKER_TLS_VERIFY": ""},
        )

    def must_run(self, *arguments: str, timeout: float = SECONDS) -> str:
        done = self.run(*arguments, timeout=timeout)
        if done.status:
            raise AscendError(
                f"docker {arguments[0]} failed: {process.tail(done.output, 2)}",
                "See journalctl -u docker.",
                Impact.UNKNOWN,
            )
        return done.stdout

    def info(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(self.must_run("info", "--format", "{{json .}}"))
        # Some versions exit with 0 when the daemon has not answered.
        if not found.get("ServerVersion"):
            reason = " ".join(found.get("ServerErrors") or [])[:300]
            raise AscendError(
                f"dockerd runs, but does not answer on {self.socket}. {reason}".strip(), "See journalctl -u docker."
            )
        return found

    @property
    def flags(self) -> Settings:
        """What its command line sets of our two keys."""
        return from_flags(" ".join(self.argv))

    @property
    def has_authorization_flag(self) -> bool:
        """True if flags give it authorization plugins. A reload drops those, since it takes only the file's."""
        return bool(procfs.option(self.argv, "--authorization-plugin"))

    @property
    def unit(self) -> str:
        return procfs.service_of(self.pid)

    def refuse_snap(self) -> None:
        """Raise if it is a snap, which accepts any runtime's path and fails only when a container starts."""
        if procfs.is_snap(self.pid):
            raise AscendError(
                f"Docker is a snap ({self.unit}). It cannot see the runtime's files, so no container would start under the runtime.",
                "Install Docker from the distribution's or Docker's own packages, or set npu_runtime_engine: none.",
            )


@functools.lru_cache(maxsize=None)
def _await_start() -> None:
    """Wait, once in a process, while Docker starts. At boot it starts just after the chips, for which a run has waited."""
    deadline = time.monotonic() + START_SECONDS
    while systemd.is_starting(DEFAULT_UNIT) and time.monotonic() < deadline:
        time.sleep(0.3)


def _find_pid() -> int:
    """Return the pid of root's dockerd. Of several, take the one on the usual socket."""
    found = procfs.host_processes("dockerd")
    if not found and is_installed():
        _await_start()
        found = procfs.host_processes("dockerd")
        if not found and systemd.is_starting(DEFAULT_UNIT):
            raise AscendError(
                "Docker has not started yet. At boot it waits for the chips, for up to npu_driver_chip_wait seconds.",
                "Run again when it has. `systemctl list-jobs` on the node shows what it waits for.",
            )
    if not found:
        raise AscendError(
            "Root's dockerd is not running." if is_installed() else "Docker is not installed.",
            "Start it. For a host that needs no container engine, set npu_runtime_engine: none.",
        )
    if len(found) == 1:
        return found[0]
    for pid in found:
        if procfs.serves(pid, DEFAULT_SOCKET):
            return pid
    raise AscendError(
        f"Root runs several dockerd processes ({short_list([str(pid) for pid in found])}), and none serves {DEFAULT_SOCKET}.",
        "Let the one that runs the NPU containers listen there too, or set npu_runtime_engine: none.",
    )


def find() -> Dockerd:
    pid = _find_pid()
    argv = procfs.arguments(pid)
    config = os.path.join(
        procfs.link(f"{procfs.PROC}/{pid}/cwd") or "/", procfs.option(argv, "--config-file") or DEFAULT_CONFIG
    )
    sockets = re.findall(r"(?:-H|--host)[= ]?unix://(/\S+)", " ".join(argv))
    return Dockerd(pid, argv, config, sockets[0] if sockets else DEFAULT_SOCKET)
