"""Choose the container engine that we configure on a node. Only this file lists the engines."""

from __future__ import annotations

from dataclasses import dataclass

from . import kubelet
from .containerd.engine import ContainerdEngine
from .docker.engine import DockerEngine
from .interface import NO_ENGINE, Engine

# The first is the usual one.
ENGINES: tuple[Engine, ...] = (ContainerdEngine(), DockerEngine())


@dataclass(frozen=True)
class EnginePreference:
    # An engine's name, none or auto.
    engine: str = "auto"
    has_cluster: bool = True


@dataclass(frozen=True)
class EngineChoice:
    engine: Engine | None
    # Why there is no engine.
    why: str = ""

    @property
    def name(self) -> str:
        return self.engine.name if self.engine else NO_ENGINE


def choose(preference: EnginePreference) -> EngineChoice:
    if preference.engine != "auto":
        named = [engine for engine in ENGINES if engine.name == preference.engine]
        return _first(named, f"npu_runtime_engine is {preference.engine}")
    if not preference.has_cluster:
        return _first([engine for engine in ENGINES if engine.can_serve_standalone()], "Docker is not installed")
    kubelet_pid = kubelet.find_pid()
    if kubelet_pid:
        title = kubelet.engine_title(kubelet.read_settings(kubelet_pid))
        return _first([engine for engine in ENGINES if engine.title == title], f"the kubelet uses {title}")
    return EngineChoice(next((engine for engine in ENGINES if engine.claims_stopped_kubelet()), ENGINES[0]))


def _first(candidates: list[Engine], why_none: str) -> EngineChoice:
    return EngineChoice(candidates[0]) if candidates else EngineChoice(None, why_none)
