"""containerd behind the bastion's engine interface."""

from __future__ import annotations

from ....module_utils._base import wire
from ....module_utils._engine.containerd.daemon import DEFAULT_SOCKET
from ....module_utils._engine.containerd.engine import ContainerdEngine
from ....module_utils._engine.containerd.state import ContainerdState
from ....module_utils._node.inspection import Inspection
from ..._core.host import Host
from ..interface import EngineManager, wanted_handler
from . import edit, handler
from .handler import ApplyOptions


def _state(node: Inspection) -> ContainerdState | None:
    return wire.load(ContainerdState, node.engine.details) if node.engine.details else None


def _options(host: Host) -> ApplyOptions:
    return ApplyOptions(force_restart=host.settings.npu_runtime_force_restart)


class ContainerdManager(EngineManager):
    name = ContainerdEngine.name
    served_check = ContainerdEngine.served_check
    uses_runtime_class = True
    usual_socket = DEFAULT_SOCKET

    def is_converged(self, host: Host, node: Inspection) -> bool:
        state, wanted = _state(node), wanted_handler(host, node)
        if state is None or node.engine.has_unfinished_change:
            return False
        return edit.is_written(state, wanted) and edit.is_served(state, wanted.name)

    def plan(self, host: Host, node: Inspection) -> None:
        # An unfinished change may be why containerd is down, and `converge` finishes it.
        if node.engine.problem and not node.engine.has_unfinished_change:
            raise node.engine.problem.as_error()
        handler.dry_run(host, wanted_handler(host, node), _options(host))

    def converge(self, host: Host, node: Inspection) -> None:
        handler.converge(host, wanted_handler(host, node), _options(host))

    def plan_removal(self, host: Host, node: Inspection, has_users: bool) -> None:
        handler.dry_run(host, wanted_handler(host, node, present=False), _options(host))

    def remove(self, host: Host, node: Inspection) -> None:
        handler.converge(host, wanted_handler(host, node, present=False), _options(host))

    def has_taken_over_runc(self, node: Inspection) -> bool:
        state = _state(node)
        return bool(state and state.taken_over)
