"""Who stands in the way of replacing a node's driver, or of resetting its chips. It makes no request itself."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._base.errors import short_list
from ...module_utils._chips.usage import Usage
from ...module_utils._system.holders import Holder
from .._core.data import Json
from .._kube import resources
from .._kube.client import is_ours
from .._usage import activity, holdings
from .._usage.device_ids import GPU
from .._usage.outside import Outside
from . import daemon_pause


@dataclass(frozen=True)
class Occupancy:
    # Pods that someone would miss.
    work: list[Json]
    # DaemonSets' Pods that hold the driver, or would as soon as they start. One that requests a chip is also work.
    daemons: list[Json]
    # Holders that are neither: processes of the host, static Pods, containers of another engine.
    other_holders: list[Holder]
    # Work outside Kubernetes, by name. It is never stopped.
    outsiders: list[str] = field(default_factory=list)

    @property
    def is_busy(self) -> bool:
        return bool(self.work or self.outsiders)

    @property
    def jobs(self) -> str:
        """Name the work by its owners, so that all the nodes of one training job read the same."""
        names = (
            f"{owner} in {pod['metadata']['namespace']}" if (owner := holdings.owner(pod)) else resources.title(pod)
            for pod in self.work
        )
        return short_list([*sorted(set(names)), *self.outsiders], 4)

    def is_held(self, unloads_driver: bool) -> bool:
        """A monitor, which holds no chip, matters only where the driver is to be unloaded."""
        return any(holder.chips or unloads_driver for holder in self.other_holders)

    @property
    def complaint(self) -> str:
        return f"The driver is held by {short_list([str(holder) for holder in self.other_holders])}, which is no Pod that can be paused or evicted."


def of(pods: list[Json], holders: list[Holder], reboot: bool, outside: Outside | None = None) -> Occupancy:
    holding = {holder.pod_uid for holder in holders}

    def uses_chips(pod: Json) -> bool:
        return pod["metadata"]["uid"] in holding or resources.wants_chips(pod)

    work = [
        pod
        for pod in pods
        if activity.is_work(pod) and not daemon_pause.has_paused_image(pod) and (reboot or uses_chips(pod))
    ]
    daemons = [pod for pod in pods if activity.is_daemon(pod) and (uses_chips(pod) or daemon_pause.needs_driver(pod))]
    known = {pod["metadata"]["uid"] for pod in (*work, *daemons, *filter(is_ours, pods))}
    outsiders, others = (outside or Outside()).sort(
        [holder for holder in holders if holder.pod_uid not in known], reboot
    )
    return Occupancy(work, daemons, others, outsiders)


def on_chips(
    pods: list[Json] | None, usage: Usage, node: Json | None, chips: list[int], outside: Outside | None = None
) -> Occupancy:
    """Who would lose a chip if these went down. A Pod whose chips are not known for sure counts."""

    def is_hit(entry: holdings.Holding) -> bool:
        devices = [device for device in entry.devices if device.kind != GPU]
        is_unsure = not all(map(entry.is_sure_of, devices)) or (
            entry.has_unidentified and resources.wants_chips(entry.pod)
        )
        # An annotation may merely speak of a chip.
        has_any = pods is None or resources.wants_chips(entry.pod) or entry.pod["metadata"]["uid"] in holding
        return has_any and (is_unsure or any(device.number in chips for device in devices))

    holding = {holder.pod_uid for holder in usage.holders if holder.chips}
    hit = [entry.pod for entry in holdings.holdings(pods, usage, node) if is_hit(entry)]
    work = list(filter(activity.is_work, hit))
    known = {pod["metadata"]["uid"] for pod in (*work, *filter(is_ours, hit))}
    others = [holder for holder in usage.holders if set(holder.chips) & set(chips) and holder.pod_uid not in known]
    outsiders, others = (outside or Outside()).sort(others, reboot=False, chips=chips)
    return Occupancy(work, list(filter(activity.is_daemon, work)), others, outsiders)
