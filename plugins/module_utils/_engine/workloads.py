"""The Pods and containers that an engine reports."""

from __future__ import annotations

from dataclasses import dataclass, field

from .cri import Sandbox


@dataclass(frozen=True)
class Container:
    """A container that belongs to no Pod."""

    id: str
    # Its short id, if no engine tells its name.
    name: str
    # The chips that it was given, whether or not it has them open.
    chips: list[int]
    is_privileged: bool = False
    runtime: str = ""
    # Its engine is silent, so it may be a Pod's after all, or one that the user has said to ignore.
    is_unidentified: bool = False
    # The name of its first process, if no engine tells its own. Unlike the id, it is the same after a restart.
    program: str = ""


@dataclass(frozen=True)
class ManagerContainer:
    """A Docker container whose configuration names /dev/davinci_manager."""

    name: str
    pod_uid: str


@dataclass(frozen=True)
class Workloads:
    sandboxes: list[Sandbox] = field(default_factory=list)
    # The Pod's UID for each container's id.
    pods: dict[str, str] = field(default_factory=dict)
    containers: list[Container] = field(default_factory=list)
    manager_containers: list[ManagerContainer] = field(default_factory=list)
    # The ids of our own probe containers, which do not make a node busy.
    probe_ids: list[str] = field(default_factory=list)
