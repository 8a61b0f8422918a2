"""The Pods and containers that run on the node."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass, field

from .._base.errors import AscendError
from .._system import files, procfs, systemd
from .._system import holders as device_holders
from . import cri, kubelet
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
    # Its engine is silent, so it may be a Pod's after all, or one that the user has said to ignore.
    is_unidentified: bool = False
    # Where its engine tells no name, that of its first process. Unlike its id, that outlasts the container.
    program: str = ""


@dataclass(frozen=True)
class ManagerContainer:
    """A Docker container whose configuration names /dev/davinci_manager."""

    name: str
    pod_uid: str


@dataclass(frozen=True)
class Running:
    sandboxes: list[cri.Sandbox] = field(default_factory=list)
    # The Pod's UID for each container's id.
    pods: dict[str, str] = field(default_factory=dict)
    containers: list[Container] = field(default_factory=list)
    # By a Pod's UID, the chips that its unprivileged containers were given.
    pod_chips: dict[str, list[int]] = field(default_factory=dict)
    # The UIDs of the Pods that can reach any chip.
    privileged_pods: list[str] = field(default_factory=list)
    manager_containers: list[ManagerContainer] = field(default_factory=list)
    has_kubelet: bool = False
    # A kubelet runs, and its engine has not said which Pods it has.
    is_cri_silent: bool = False
    # As at boot. Its containers with a restart policy are about to get their chips.
    is_docker_starting: bool = False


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


def _sandboxes(by_cri: Running, by_docker: list[DockerContainer], pods: dict[str, str]) -> list[cri.Sandbox]:
    found = by_cri.sandboxes + [
        cri.Sandbox(entry.of_pod("namespace"), entry.of_pod("name"), entry.of_pod("uid"), entry.runtime, "")
        for entry in by_docker
        if entry.labels.get("io.kubernetes.docker.type") == "podsandbox"
    ]
    nameless = set(pods.values()) - {box.uid for box in found}
    return found + [cri.Sandbox("uid", uid, uid, "", "") for uid in sorted(nameless)]


def _is_privileged(pid: int) -> bool:
    """A privileged container has /sys writable and all of the host's devices. One that mounts the host's /dev has those too."""
    mounts = files.read_text(f"{procfs.folder_of(pid)}/mountinfo")
    return bool(re.search(r"(?m)^(?:\S+ ){4}(?:/sys rw|/dev .* - devtmpfs )", mounts))


def _pod_chips(pods: dict[str, str], processes: dict[str, int]) -> tuple[dict[str, list[int]], list[str]]:
    """Return the chips that each Pod was given, and the Pods that have chips only because they are privileged."""
    given: dict[str, list[int]] = {}
    privileged = set()
    for key in pods.keys() & processes.keys():
        chips = device_holders.chips_given(processes[key])
        if chips and _is_privileged(processes[key]):
            privileged.add(pods[key])
        elif chips:
            given[pods[key]] = sorted({*given.get(pods[key], []), *chips})
    return given, sorted(privileged)


def find() -> Running:
    """Ask the engines, and add the containers that only /proc shows: another engine's, or a silent one's."""
    # /proc is read first, so that a container which starts meanwhile is not taken for another engine's.
    processes = procfs.containers()
    of_containerd, of_docker = _from_containerd(), _from_docker()
    by_cri, by_docker = of_containerd or Running(), of_docker or []
    pid = kubelet.find_pid()
    has_kubelet = pid is not None
    of_kubelet = of_docker if pid and kubelet.engine_title(kubelet.read_settings(pid)) == "Docker" else of_containerd
    is_cri_silent = has_kubelet and of_kubelet is None
    is_docker_silent = of_docker is None and procfs.host_process("dockerd") is not None

    pods = {**by_cri.pods, **{entry.id: entry.of_pod("uid") for entry in by_docker if entry.of_pod("uid")}}
    containers = [
        Container(entry.id, entry.name, entry.chips(), entry.is_privileged, entry.runtime)
        for entry in by_docker
        if entry.id not in pods and PROBE_LABEL not in entry.labels
    ]
    for key in processes.keys() - pods.keys() - {entry.id for entry in by_docker}:
        uid, still_there = procfs.container_of(files.read_text(f"/proc/{processes[key]}/cgroup"))
        if uid:
            pods[key] = uid
        elif still_there:
            chips = device_holders.chips_given(processes[key])
            is_silent, program = is_cri_silent or is_docker_silent, procfs.name(processes[key])
            containers.append(Container(key, key[:12], chips, is_unidentified=is_silent, program=program))
    pod_chips, privileged_pods = _pod_chips(pods, processes)
    return Running(
        sandboxes=_sandboxes(by_cri, by_docker, pods),
        pods=pods,
        containers=sorted(containers, key=lambda entry: entry.name),
        pod_chips=pod_chips,
        privileged_pods=privileged_pods,
        manager_containers=[
            ManagerContainer(entry.name, entry.of_pod("uid")) for entry in by_docker if entry.names_manager
        ],
        has_kubelet=has_kubelet,
        is_cri_silent=is_cri_silent,
        is_docker_starting=of_docker is None
        and docker_daemon.is_installed()
        and systemd.is_starting(docker_daemon.DEFAULT_UNIT),
    )
