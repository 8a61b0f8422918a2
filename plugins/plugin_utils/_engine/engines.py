"""Find the manager of the engine that a node has chosen. Only this file lists the engines."""

from __future__ import annotations

from ...module_utils._node.inspection import Inspection
from .containerd.manager import ContainerdManager
from .docker.manager import DockerManager
from .interface import EngineManager

MANAGERS: tuple[EngineManager, ...] = (ContainerdManager(), DockerManager())
BY_NAME = {manager.name: manager for manager in MANAGERS}


def of_node(node: Inspection) -> EngineManager | None:
    """Return None for a node on which we configure no engine."""
    return BY_NAME[node.engine.name] if node.has_engine else None
