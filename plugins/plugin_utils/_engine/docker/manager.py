"""Docker behind the bastion's engine interface."""

from __future__ import annotations

from ....module_utils._base import wire
from ....module_utils._base.errors import AscendError
from ....module_utils._engine.docker import change, probe
from ....module_utils._engine.docker.checks import NEEDS_DEFAULT, OPT_IN
from ....module_utils._engine.docker.engine import DockerEngine
from ....module_utils._engine.docker.state import DockerState
from ....module_utils._node.inspection import Inspection
from ..._core.host import Host
from ..interface import EngineManager, RunContainer, wanted_handler
from . import runtime


def _state(node: Inspection) -> DockerState | None:
    return wire.load(DockerState, node.engine.details) if node.engine.details else None


class DockerManager(EngineManager):
    name = DockerEngine.name
    served_check = DockerEngine.served_check
    uses_runtime_class = False

    def is_converged(self, host: Host, node: Inspection) -> bool:
        state, wanted = _state(node), wanted_handler(host, node)
        if state is None:
            return False
        if state.served.get(wanted.name) != wanted.binary or state.on_disk.get(wanted.name) != wanted.binary:
            return False
        if wanted.default:
            return state.served_default == state.default_on_disk == wanted.name
        if state.made_default:
            return False
        # A cluster's node needs the runtime as its default, which someone else may have set.
        return state.served_default == wanted.name or not host.settings.ascend_kubernetes

    def plan(self, host: Host, node: Inspection) -> None:
        state, wanted = _state(node), wanted_handler(host, node)
        is_default_by_others = state and state.default_on_disk == wanted.name and not state.made_default
        if host.settings.ascend_kubernetes and not (wanted.default or is_default_by_others):
            raise AscendError(NEEDS_DEFAULT.format(name=wanted.name), OPT_IN)
        host.run(change.dry_run, wanted, host.settings.npu_runtime_force_restart)

    def converge(self, host: Host, node: Inspection) -> None:
        runtime.converge(host, wanted_handler(host, node), host.settings.npu_runtime_force_restart)

    def plan_removal(self, host: Host, node: Inspection, has_users: bool) -> None:
        if has_users and node.engine.details:
            # Docker would name the same containers again.
            return
        host.run(change.dry_run, wanted_handler(host, node, present=False), host.settings.npu_runtime_force_restart)

    def remove(self, host: Host, node: Inspection) -> None:
        runtime.converge(host, wanted_handler(host, node, present=False), host.settings.npu_runtime_force_restart)

    def container_runner(self) -> RunContainer:
        return probe.run_container
