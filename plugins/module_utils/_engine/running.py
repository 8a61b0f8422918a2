"""The Pods and containers that run on the node."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field

from .._base.errors import AscendError
from .._system import holders as device_holders
from .._system import procfs
from . import cri
from .containerd import daemon as containerd_daemon
from .docker import containers as docker_containers
from .docker import daemon as docker_daemon
from .docker.containers import DockerContainer
from .grpc import NoAnswer

PROBE_LABEL = "npuops.ascend.probe"


@dataclass(frozen=True)
class Container:
    """One that belongs to no Pod."""

    id: str
    # Its short id, where its engine does not tell.
    name: str
    # The chips that it was given, whether or not it has them open.
    chips: list[int]
    is_privileged: bool = False
    runtime: str = ""


@dataclass(frozen=True)
class Running:
    sandboxes: list[cri.Sandbox] = field(default_factory=list)
    # The Pod's UID for each container's id.
    pods: dict[str, str] = field(default_factory=dict)
    containers: list[Container] = field(default_factory=list)
    # No engine has answered.
    is_silent: bool = False


def _from_containerd() -> Running | None:
    try:
        socket = containerd_daemon.find().socket
        return Running(cri.sandboxes(socket), cri.pods_of_containers(socket))
    except (AscendError, NoAnswer):
        return None


def _from_docker() -> list[DockerContainer] | None:
    with contextlib.suppress(AscendError):
        return docker_containers.of_docker(docker_daemon.find())
    return None


def find() -> Running:
    """An engine that is down tells nothing. Without a kubelet, /proc still shows the containers of any engine."""
    of_containerd, of_docker = _from_containerd(), _from_docker()
    by_cri, by_docker = of_containerd or Running(), of_docker or []
    sandboxes = [
        cri.Sandbox(entry.of_pod("namespace"), entry.of_pod("name"), entry.of_pod("uid"), entry.runtime, "")
        for entry in by_docker
        if entry.labels.get("io.kubernetes.docker.type") == "podsandbox"
    ]
    pods = {**by_cri.pods, **{entry.id: entry.of_pod("uid") for entry in by_docker if entry.of_pod("uid")}}
    containers = [
        Container(entry.id, entry.name, device_holders.chips_given(entry.pid), entry.is_privileged, entry.runtime)
        for entry in by_docker
        if entry.id not in pods and PROBE_LABEL not in entry.labels
    ]
    if not (by_cri.sandboxes or containerd_daemon.kubelet_process()):
        known = {entry.id for entry in by_docker}
        others = {key: pid for key, pid in procfs.containers().items() if key not in known}
        containers += [Container(key, key[:12], device_holders.chips_given(pid)) for key, pid in others.items()]
    return Running(
        by_cri.sandboxes + sandboxes,
        pods,
        sorted(containers, key=lambda entry: entry.name),
        is_silent=of_containerd is None and of_docker is None,
    )
