"""What the npu_runtime role asks of a container engine, and each engine's answer."""

from __future__ import annotations

from typing import Protocol

from ...module_utils._base.errors import AscendError
from ...module_utils._engine.choice import Engine as Kind
from ...module_utils._engine.docker import change as docker_change
from ...module_utils._engine.docker.checks import NEEDS_DEFAULT, OPT_IN
from ...module_utils._engine.wanted import WantedHandler
from ...module_utils._node.inspection import Inspection
from .._core.host import Host
from . import docker
from .containerd import edit, handler
from .containerd.handler import Method


class Engine(Protocol):
    def is_converged(self) -> bool:
        """From the inspection alone."""

    def rehearse(self, present: bool) -> None:
        """Raise what would stop the runtime from being added, or taken out."""

    def take_out(self) -> None: ...


class Containerd:
    def __init__(self, host: Host, node: Inspection) -> None:
        self.host, self.node = host, node
        self.method = Method(force_restart=host.settings.npu_runtime_force_restart)

    def _wanted(self, present: bool) -> WantedHandler:
        settings = self.host.settings
        return WantedHandler(
            settings.ascend_runtime_class, self.node.runtime.binary, present and settings.npu_runtime_default, present
        )

    def is_converged(self) -> bool:
        state, wanted = self.node.containerd, self._wanted(present=True)
        return bool(
            state
            and edit.is_written(state, wanted)
            and edit.is_served(state, wanted.name)
            and not self.node.containerd_pending
        )

    def rehearse(self, present: bool) -> None:
        if present and self.node.engine_problem and not self.node.containerd_pending:
            raise self.node.engine_problem.as_error()
        handler.rehearse(self.host, self._wanted(present), self.method)

    def take_out(self) -> None:
        handler.converge(self.host, self._wanted(present=False), self.method)


class Docker:
    def __init__(self, host: Host, node: Inspection) -> None:
        self.host, self.node, self.settings = host, node, host.settings
        self.name = host.settings.ascend_runtime_class

    def _wanted(self, present: bool) -> WantedHandler:
        return WantedHandler(
            self.name, self.node.runtime.binary, present and self.settings.npu_runtime_default, present
        )

    def is_converged(self) -> bool:
        state = self.node.docker
        if not state or not state.served.get(self.name) == state.on_disk.get(self.name) == self.node.runtime.binary:
            return False
        if self.settings.npu_runtime_default:
            return state.served_default == state.default_on_disk == self.name
        return not (state.made_default or (self.settings.ascend_kubernetes and state.served_default != self.name))

    def rehearse(self, present: bool) -> None:
        state = self.node.docker
        is_theirs = state and state.default_on_disk == self.name and not state.made_default
        if present and self.settings.ascend_kubernetes and not (self.settings.npu_runtime_default or is_theirs):
            raise AscendError(NEEDS_DEFAULT.format(name=self.name), OPT_IN)
        self.host.run(docker_change.rehearse, self._wanted(present), self.settings.npu_runtime_force_restart)

    def take_out(self) -> None:
        docker.converge(self.host, self._wanted(present=False), self.settings.npu_runtime_force_restart)


def of(host: Host, node: Inspection) -> Engine | None:
    if node.choice.engine == Kind.NONE:
        return None
    return Docker(host, node) if node.choice.engine == Kind.DOCKER else Containerd(host, node)
