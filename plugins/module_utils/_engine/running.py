"""The Pods and containers that run on the node."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from .._system import files, holders, procfs
from . import cri, kubelet
from .choice import ENGINES
from .workloads import Container, ManagerContainer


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


def _with_unnamed(sandboxes: list[cri.Sandbox], pods: dict[str, str]) -> list[cri.Sandbox]:
    """Add a sandbox for each Pod that is known only by its UID."""
    unnamed = set(pods.values()) - {sandbox.uid for sandbox in sandboxes}
    return sandboxes + [cri.Sandbox("uid", uid, uid, "", "") for uid in sorted(unnamed)]


def _is_privileged(pid: int) -> bool:
    """Return True if the container has /sys writable, as a privileged one does, or mounts the host's /dev."""
    mounts = files.read_text(f"{procfs.folder_of(pid)}/mountinfo")
    return bool(re.search(r"(?m)^(?:\S+ ){4}(?:/sys rw|/dev .* - devtmpfs )", mounts))


def _pod_chips(pods: dict[str, str], processes: dict[str, int]) -> tuple[dict[str, list[int]], list[str]]:
    """Return the chips that each Pod was given, and the Pods that have chips only because they are privileged."""
    given: dict[str, list[int]] = {}
    privileged = set()
    for key in pods.keys() & processes.keys():
        chips = holders.chips_given(processes[key])
        if chips and _is_privileged(processes[key]):
            privileged.add(pods[key])
        elif chips:
            given[pods[key]] = sorted({*given.get(pods[key], []), *chips})
    return given, sorted(privileged)


def find() -> Running:
    """Ask the engines, and add the containers that only /proc shows: another engine's, or a silent one's."""
    # /proc is read first, so that a container which starts meanwhile is not taken for another engine's.
    processes = procfs.containers()
    answers = {engine.title: engine.workloads() for engine in ENGINES}
    reported = [answer for answer in answers.values() if answer is not None]
    silent = [engine for engine in ENGINES if answers[engine.title] is None]
    kubelet_pid = kubelet.find_pid()
    is_cri_silent = False
    if kubelet_pid is not None:
        is_cri_silent = answers.get(kubelet.engine_title(kubelet.read_settings(kubelet_pid))) is None
    may_be_unreported = is_cri_silent or any(engine.may_have_own_containers() for engine in silent)

    pods = {key: uid for answer in reported for key, uid in answer.pods.items()}
    containers = [container for answer in reported for container in answer.containers]
    probe_ids = {key for answer in reported for key in answer.probe_ids}
    for key in processes.keys() - pods.keys() - probe_ids - {container.id for container in containers}:
        pid = processes[key]
        uid, still_there = procfs.container_of(files.read_text(f"/proc/{pid}/cgroup"))
        if uid:
            pods[key] = uid
        elif still_there:
            chips, program = holders.chips_given(pid), procfs.name(pid)
            containers.append(Container(key, key[:12], chips, is_unidentified=may_be_unreported, program=program))
    pod_chips, privileged_pods = _pod_chips(pods, processes)
    return Running(
        sandboxes=_with_unnamed([sandbox for answer in reported for sandbox in answer.sandboxes], pods),
        pods=pods,
        containers=sorted(containers, key=lambda container: container.name),
        pod_chips=pod_chips,
        privileged_pods=privileged_pods,
        manager_containers=[container for answer in reported for container in answer.manager_containers],
        has_kubelet=kubelet_pid is not None,
        is_cri_silent=is_cri_silent,
        is_docker_starting=any(engine.is_starting() for engine in silent),
    )
