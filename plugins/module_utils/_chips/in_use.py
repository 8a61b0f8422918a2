"""Decide whether a node, or some of its chips, is in use. The bastion and the node's own last check both use this."""

from __future__ import annotations

import fnmatch
from dataclasses import dataclass, field, replace

from .._base.errors import AscendError, Code, short_list
from .._base.str_enum import StrEnum
from .._engine.cri import Sandbox
from .._engine.workloads import Container, ManagerContainer
from .._system.holders import Holder
from .usage import Usage, current_usage


class Use(StrEnum):
    IDLE = "idle"
    BUSY = "busy"
    # It counts as busy.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Question:
    """What a step would take away from the node's workloads, and what the user has said about those."""

    # The inventory's name for the node.
    host: str = ""
    # The chips that it disturbs. None means all.
    chips: list[int] | None = None
    # It stops every workload, also those with no chip.
    reboot: bool = False
    # Monitors are in its way too.
    unloads_driver: bool = False
    # So are the containers that the vendor's installer looks for.
    runs_installer: bool = False
    # The UIDs of the Pods that the bastion has judged from the API server. None if that was not asked.
    known_pods: list[str] | None = None
    ignored_containers: list[str] = field(default_factory=list)
    assume_idle: bool = False
    # Seconds to wait for npu-smi.
    timeout: int = 60

    def concerns(self, chips: list[int]) -> bool:
        return any(self.chips is None or chip in self.chips for chip in chips)

    def is_used_by(self, holder: Holder) -> bool:
        return self.concerns(holder.chips) or (holder.is_listed and self.concerns(holder.possible_chips))

    def ignores(self, container: Container) -> bool:
        names = filter(None, (container.name, container.program))
        return any(fnmatch.fnmatchcase(name, pattern) for name in names for pattern in self.ignored_containers)


@dataclass(frozen=True)
class InUse:
    """The answer to a Question: all that is, or may be, in the step's way."""

    host: str = ""
    containers: list[Container] = field(default_factory=list)
    pods: list[Sandbox] = field(default_factory=list)
    # Those on the chips, but for the processes of the containers and Pods above.
    processes: list[Holder] = field(default_factory=list)
    # What may be at work, with the reason why that is not known.
    doubts: list[str] = field(default_factory=list)
    # These two do no work, and only keep the driver from being unloaded.
    monitors: list[Holder] = field(default_factory=list)
    manager_containers: list[ManagerContainer] = field(default_factory=list)

    @property
    def holders(self) -> list[str]:
        return [
            *(
                f"the container {entry.name} ({entry.program})" if entry.program else f"the container {entry.name}"
                for entry in self.containers
            ),
            *(f"{sandbox.namespace}/{sandbox.name}" for sandbox in self.pods),
            *map(str, self.processes),
        ]

    @property
    def use(self) -> Use:
        if self.holders:
            return Use.BUSY
        return Use.UNKNOWN if self.doubts else Use.IDLE

    @property
    def names(self) -> list[str]:
        """All that is or may be at work."""
        return [*self.holders, *(f"possibly {doubt}" for doubt in self.doubts)]

    @property
    def fix(self) -> str:
        if self.use == Use.UNKNOWN:
            return f"If you know that it is idle, add -e ascend_assume_idle={self.host}."
        # Only Docker tells a container's runtime.
        of_docker = " ".join(entry.name for entry in self.containers if entry.runtime)
        stop = f"run `docker stop {of_docker}` on {self.host}" if of_docker else "stop it yourself"
        if not self.containers:
            return f"Let it end, or {stop}."
        advice = f"We never stop a container. Let it end, or {stop}."
        if any(entry.is_privileged or not entry.chips for entry in self.containers):
            return f"{advice} One that does no work, such as a monitor, can be listed in ascend_ignore_containers."
        return advice

    def as_error(self) -> AscendError:
        return AscendError(f"The chips are in use by {short_list(self.names)}.", self.fix, code=Code.CHIPS_BUSY)


def _has_every_chip(chips: list[int], usage: Usage) -> bool:
    return set(chips) >= set(usage.device_nodes)


def _is_in_the_way(container: Container, usage: Usage, question: Question) -> bool:
    """Judge a container by what it was given, and not by its processes."""
    if question.reboot:
        return not question.ignores(container)
    if not usage.is_driver_loaded:
        return False
    if container.is_privileged or (container.chips and _has_every_chip(container.chips, usage)):
        return not question.ignores(container)
    # One that was given particular chips is no monitor, whatever its name.
    return question.concerns(container.chips)


def _containers(usage: Usage, question: Question) -> tuple[list[Container], list[Container]]:
    """Return the containers that are in the way, and those that may be."""
    working = {holder.container_id for holder in usage.holders if question.is_used_by(holder)}
    sure: list[Container] = []
    unsure: list[Container] = []
    for container in usage.containers:
        if container.id in working and not (question.reboot and question.ignores(container)):
            sure.append(container)
        elif _is_in_the_way(container, usage, question):
            (unsure if container.is_unidentified else sure).append(container)
    return sure, unsure


def _granted(usage: Usage) -> set[str]:
    """Return the UIDs of the Pods that the kubelet has given chips."""
    return {grant.uid for grant in usage.checkpoint if grant.resource.startswith("huawei.com/")}


def _pods(usage: Usage, question: Question) -> list[Sandbox]:
    """Return the Pods in the way that the bastion has not judged itself."""
    if question.known_pods is None and question.reboot:
        return usage.sandboxes

    def is_on_the_chips(uid: str) -> bool:
        if any(holder.pod_uid == uid and question.is_used_by(holder) for holder in usage.holders):
            return True
        given = usage.pod_chips.get(uid, [])
        if uid in _granted(usage) and (uid in usage.privileged_pods or not given):
            # Only the cluster knows which chips such a Pod gets.
            return True
        return question.concerns(given)

    unjudged = [sandbox for sandbox in usage.sandboxes if sandbox.uid not in (question.known_pods or [])]
    return [sandbox for sandbox in unjudged if usage.is_driver_loaded and is_on_the_chips(sandbox.uid)]


def _doubts(usage: Usage, question: Question, holders: list[Holder], unsure: list[Container]) -> list[str]:
    """Name what may be at work, each with the reason why that is not known."""
    unplaced = [
        str(holder)
        for holder in holders
        if question.concerns(holder.possible_chips) and holder.pod_uid not in (question.known_pods or [])
    ]
    found = []
    if unplaced:
        found.append(f"{short_list(unplaced, 4)}, which has the driver open while npu-smi does not show its chips")
    if unsure:
        found.append(f"the container {short_list([entry.name for entry in unsure], 4)}, whose engine does not answer")
    may_have_chips = bool(_granted(usage)) and any(entry.is_unidentified for entry in usage.containers)
    matters = question.reboot or (may_have_chips and usage.is_driver_loaded)
    if usage.is_cri_silent and question.known_pods is None and matters:
        found.append("Pods, since a kubelet runs and its engine does not answer")
    if usage.is_docker_starting and usage.is_driver_loaded and not question.reboot:
        found.append("the containers that Docker is about to start")
    return found


def judge(usage: Usage, question: Question) -> InUse:
    """Name all that the step would disturb. It makes no request itself."""
    (containers, unsure), pods = _containers(usage, question), _pods(usage, question)
    named_containers, named_pods = {entry.id for entry in containers}, {sandbox.uid for sandbox in pods}
    holders = [h for h in usage.holders if h.container_id not in named_containers and h.pod_uid not in named_pods]
    ignored = {entry.id for entry in usage.containers if question.reboot and question.ignores(entry)}
    not_ignored = [holder for holder in holders if holder.container_id not in ignored]
    processes = [holder for holder in not_ignored if question.is_used_by(holder)]
    others = [holder for holder in holders if holder not in processes]
    named = {entry.name for entry in containers}
    return InUse(
        question.host,
        containers,
        pods,
        processes,
        doubts=[]
        if question.assume_idle
        else _doubts(usage, question, [h for h in not_ignored if h in others], unsure),
        monitors=others if question.unloads_driver else [],
        manager_containers=[
            entry for entry in usage.manager_containers if question.runs_installer and entry.name not in named
        ],
    )


def users_by_chip(usage: Usage, question: Question, chips: list[int]) -> dict[int, InUse]:
    """Return the answer for each of these chips that is not idle."""
    answers = {chip: judge(usage, replace(question, chips=[chip])) for chip in chips}
    return {chip: answer for chip, answer in answers.items() if answer.use != Use.IDLE}


def check_now(question: Question) -> InUse:
    """Answer the question on the node itself, from a new reading."""
    return judge(current_usage(question.timeout), question)


def is_idle(question: Question) -> bool:
    return check_now(question).use == Use.IDLE


def require_idle(question: Question) -> None:
    """Raise unless the chips are idle. An operation calls this under the node's lock, just before it acts."""
    found = check_now(question)
    if found.use != Use.IDLE:
        raise found.as_error()
