"""Find out whether a node is in use for a step, from the node's own answer and the Pods that the API server knows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...module_utils._base.errors import short_list
from ...module_utils._chips.in_use import InUse, Question, Use, judge
from ...module_utils._chips.usage import Usage
from ...module_utils._system.holders import Holder
from .._chips.usage import activity, holdings
from .._chips.usage.device_ids import GPU
from .._chips.usage.questions import usage_of
from .._core.host import Host
from .._data import Json, dig
from .._kube import daemon_set, eviction, resources
from .._kube.client import is_ours
from .._older_formats import has_paused_image
from . import daemon_pause
from .orchestrator import Orchestrator


@dataclass(frozen=True)
class Occupancy:
    """All that a step on the node would disturb."""

    # The Pods that count as workloads, and must end or be evicted.
    work: list[Json] = field(default_factory=list)
    # DaemonSets' Pods that hold the driver, or would as soon as they start. One that uses a chip is also work.
    daemons: list[Json] = field(default_factory=list)
    # All that we can neither evict nor pause, and so never stop: processes of the host, containers, static Pods.
    outside: InUse = field(default_factory=InUse)
    # Every process that has the driver open.
    holders: list[Holder] = field(default_factory=list)
    # What the node asks again just before it acts.
    question: Question = field(default_factory=Question)

    @property
    def use(self) -> Use:
        return Use.BUSY if self.work else self.outside.use

    @property
    def is_busy(self) -> bool:
        """Whether the node is in use. Unknown counts as busy."""
        return self.use != Use.IDLE

    @property
    def job_names(self) -> list[str]:
        """Name the work by its owners, so that all the nodes of one training job read the same."""
        names = (
            f"{owner} in {pod['metadata']['namespace']}" if (owner := holdings.owner(pod)) else resources.title(pod)
            for pod in self.work
        )
        return [*sorted(set(names)), *self.outside.names]

    @property
    def jobs(self) -> str:
        """Name the first few workloads, for a message."""
        return short_list(self.job_names, 4)

    @property
    def losses(self) -> str:
        """Name what evicting the work, and pausing other people's DaemonSets, would lose for good."""
        paused = self.daemons if self.question.unloads_driver else []
        helpers = [pod for pod in paused if pod not in self.work and not _is_helper_that_we_know(pod)]
        return eviction.describe_data_loss([*self.work, *helpers])

    @property
    def blocker(self) -> str:
        """Name what does no work and still keeps the driver from being replaced. Return the empty string if nothing does."""
        if self.outside.use != Use.IDLE:
            # A job's helper processes have the driver open too, and end with it.
            return ""
        if self.outside.monitors:
            names = short_list([str(holder) for holder in self.outside.monitors])
            return f"The driver is held by {names}, which we cannot pause or evict. Stop it first."
        if self.outside.manager_containers:
            names = short_list([entry.name for entry in self.outside.manager_containers])
            return f"The vendor's installer refuses to run while the container {names} is given /dev/davinci_manager. Stop it first."
        return ""


def _uids(pods: list[Json]) -> set[str]:
    """Return the ids by which the node knows these Pods. That of a static Pod is the hash in its mirror's annotation."""
    mirrored = (dig(pod, "metadata", "annotations", activity.MIRROR) for pod in pods)
    return {*(pod["metadata"]["uid"] for pod in pods), *filter(None, mirrored)}


def _computes(pod: Json, usage: Usage) -> bool:
    """Return whether the Pod has a process on a chip, or was given chips on which npu-smi would not show one."""
    uid = pod["metadata"]["uid"]
    return any(
        holder.chips or holder.is_listed or (holder.possible_chips and uid in usage.pod_chips)
        for holder in usage.holders
        if holder.pod_uid == uid
    )


def _is_helper_that_we_know(pod: Json) -> bool:
    return is_ours(pod) or daemon_set.is_plugin(pod)


def _is_work(pod: Json, usage: Usage) -> bool:
    """Return whether the Pod is a workload. A DaemonSet's that requests no chip is one only if it uses a chip anyway."""
    if has_paused_image(pod):
        return False
    return activity.is_work(pod) or (
        activity.is_daemon(pod) and not _is_helper_that_we_know(pod) and _computes(pod, usage)
    )


def _on_node(question: Question, usage: Usage, pods: list[Json]) -> tuple[list[Json], list[Json]]:
    """Return the work and the daemons that a step on the whole node disturbs."""
    holding = {*usage.pod_chips, *(holder.pod_uid for holder in usage.holders)}

    def uses_chips(pod: Json) -> bool:
        return pod["metadata"]["uid"] in holding or resources.wants_chips(pod)

    work = [pod for pod in pods if _is_work(pod, usage) and (question.reboot or uses_chips(pod))]
    return work, [
        pod for pod in pods if activity.is_daemon(pod) and (uses_chips(pod) or daemon_pause.needs_driver(pod))
    ]


def _on_chips(question: Question, usage: Usage, pods: list[Json], node: Json | None) -> tuple[list[Json], list[Json]]:
    """Return the workloads and the daemons that a step on some chips disturbs. A Pod whose chips are not certain counts."""
    holding = {holder.pod_uid for holder in usage.holders if holder.chips}

    def is_hit(entry: holdings.Holding) -> bool:
        devices = [device for device in entry.devices if device.kind != GPU]
        is_unsure = not all(map(entry.is_sure_of, devices)) or (
            entry.has_unidentified and resources.wants_chips(entry.pod)
        )
        # An annotation may merely speak of a chip.
        has_any = resources.wants_chips(entry.pod) or entry.pod["metadata"]["uid"] in holding
        return has_any and (is_unsure or question.concerns([device.number for device in devices]))

    hit = {entry.pod["metadata"]["uid"] for entry in holdings.holdings(pods, usage, node) if is_hit(entry)}
    hit |= {holder.pod_uid for holder in usage.holders if question.concerns(holder.possible_chips)}
    hit |= {uid for uid, given in usage.pod_chips.items() if question.concerns(given)}
    work = [pod for pod in pods if pod["metadata"]["uid"] in hit and _is_work(pod, usage)]
    return work, list(filter(activity.is_daemon, work))


def of(question: Question, usage: Usage, pods: list[Json] | None, node: Json | None = None) -> Occupancy:
    """Work out what the step would disturb, with no request. `pods` is None if no API server knows of them."""
    if pods is None:
        return Occupancy(outside=judge(usage, question), holders=usage.holders, question=question)
    # We cannot stop a static Pod, so one that has chips is left for the node to name.
    static_with_chips = [
        pod
        for pod in pods
        if activity.is_static(pod) and (resources.wants_chips(pod) or _uids([pod]) & usage.pod_chips.keys())
    ]
    question = replace(question, known_pods=sorted(_uids(pods) - _uids(static_with_chips)))
    if question.chips is None:
        work, daemons = _on_node(question, usage, pods)
    else:
        work, daemons = _on_chips(question, usage, pods, node)
    stoppable = _uids([*work, *daemons, *filter(is_ours, pods)])
    rest = replace(
        usage,
        holders=[holder for holder in usage.holders if holder.pod_uid not in stoppable],
        manager_containers=[entry for entry in usage.manager_containers if entry.pod_uid not in stoppable],
    )
    return Occupancy(work, daemons, judge(rest, question), usage.holders, question)


def look(host: Host, orchestrator: Orchestrator, question: Question, may_lag: bool = False) -> Occupancy:
    """Ask the node and the API server what the step would disturb now."""
    pods = orchestrator.pods(may_lag)
    # The node is asked last: it also shows a Pod that has got chips meanwhile, and the API server may have been slow.
    return of(question, usage_of(host), pods)
