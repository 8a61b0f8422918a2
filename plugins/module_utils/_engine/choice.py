"""Which container engine a node has for us to configure."""

from __future__ import annotations

from dataclasses import dataclass

from .._base.str_enum import StrEnum
from .._system import records
from . import kubelet
from .docker import daemon as docker_daemon


class Engine(StrEnum):
    CONTAINERD = "containerd"
    DOCKER = "docker"
    NONE = "none"


@dataclass(frozen=True)
class EnginePreference:
    # An engine, or auto.
    engine: str = "auto"
    has_cluster: bool = True


@dataclass(frozen=True)
class Choice:
    engine: Engine = Engine.CONTAINERD
    # For no engine, why.
    why: str = ""


def choose(preference: EnginePreference) -> Choice:
    if preference.engine != "auto":
        return Choice(Engine(preference.engine), "npu_runtime_engine is none")
    if not preference.has_cluster:
        return Choice(Engine.DOCKER) if docker_daemon.is_installed() else Choice(Engine.NONE, "Docker is not installed")
    pid = kubelet.find_pid()
    other = kubelet.engine_title(kubelet.read_settings(pid)) if pid else "containerd"
    if other != "containerd":
        return Choice(Engine.DOCKER) if other == "Docker" else Choice(Engine.NONE, f"the kubelet uses {other}")
    # While the kubelet is down, Docker's own containerd must not be taken for the node's engine.
    was_docker = any(name.startswith("docker-") for name in records.names())
    return Choice(Engine.DOCKER if was_docker and not pid else Engine.CONTAINERD)
