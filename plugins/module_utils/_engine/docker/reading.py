"""What daemon.json and dockerd say about one runtime."""

from __future__ import annotations

from typing import Any

from ..._base.check import Check
from ..._system import procfs
from ..interface import EngineReading, RuntimeCaller
from ..wanted import VENDOR_BINARY
from . import checks, daemon, pod_sockets, state
from .state import DockerState


class DockerReading(EngineReading):
    state: DockerState

    def __init__(self, handler: str) -> None:
        self._handler = handler
        self._dockerd = daemon.find()
        self._dockerd.refuse_snap()
        self.state = state.read(self._dockerd, self._dockerd.info(), handler)
        self.version = self.state.version
        # The kernel cuts a process's name, docker-containerd, to 15 characters.
        pid = procfs.host_process("containerd", "docker-containe") or self._dockerd.pid
        self.caller = RuntimeCaller(pid, [*self.state.served.values(), *self.state.on_disk.values()], "/run/containerd")

    def checks(self, binary: str, has_cluster: bool) -> list[Check]:
        return checks.runtime(self.state, self._handler, binary, has_cluster)

    def handler_settings(self) -> Any:
        return [self.state.served.get(self._handler), self.state.served_default]

    def ascend_handlers(self) -> list[str]:
        names = [name for name, path in self.state.served.items() if VENDOR_BINARY in path]
        return [*names, ""] if self.state.served_default in names else names

    def sockets(self) -> tuple[str, str]:
        return pod_sockets.containerd_socket(self._dockerd), pod_sockets.cri_socket()
