"""What containerd's config and its daemon say about one handler."""

from __future__ import annotations

import os
from typing import Any

from ..._base.check import Check
from ..interface import EngineReading, RuntimeCaller
from ..wanted import VENDOR_BINARY
from . import checks
from .state import ContainerdState, running_containerd


class ContainerdReading(EngineReading):
    state: ContainerdState

    def __init__(self, handler: str) -> None:
        containerd = running_containerd(handler)
        self._handler = handler
        self.state = containerd.state()
        self.version = self.state.version
        binaries = [self.state.on_disk.binary(name) for name in self.state.on_disk.runtimes]
        pid = containerd.daemon.pid if containerd.daemon else None
        self.caller = RuntimeCaller(pid, binaries, containerd.dump.settings["state"])

    def checks(self, binary: str, has_cluster: bool) -> list[Check]:
        return checks.handler(self.state, self._handler, binary)

    def handler_settings(self) -> Any:
        return self.state.served.runtimes.get(self._handler) if self.state.served else None

    def ascend_handlers(self) -> list[str]:
        handlers = self.state.served or self.state.on_disk
        names = [name for name in handlers.runtimes if VENDOR_BINARY in handlers.binary(name)]
        names += self.state.taken_over
        return [*names, ""] if handlers.default in names else names

    def sockets(self) -> tuple[str, str]:
        path = os.path.realpath(self.state.socket) if self.state.socket else ""
        return path, path
