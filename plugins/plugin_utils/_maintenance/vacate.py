"""Take the work off a claimed node, as far as the user has allowed. All that disturbs a node goes through here."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from .._core.data import Json
from .._core.host import Host
from .._core.waiting import wait_aloud
from .._kube import eviction, nodes
from .._kube.client import NODE, POD, Cluster
from .._kube.node_list import Nodes
from .._usage import activity
from .._usage.outside import NEVER_STOPPED, Outside
from . import daemon_pause, occupancy
from .claim import Claim
from .limit import Limit
from .occupancy import Occupancy
from .pause_trial import PauseTrial


class Halt(Exception):
    """The node cannot go on now, through no fault of the change that it is to get."""


class Deferred(Halt):
    """That may pass by itself."""


class Blocked(Halt):
    """Someone must act first."""


@dataclass(frozen=True)
class Consent:
    """What may be done about a node's work, and how the user would allow more."""

    evict: bool
    wait_seconds: int
    fix: str


def occupancy_of(host: Host, cluster: Cluster | None, name: str, reboot: bool, may_lag: bool = False) -> Occupancy:
    """A monitor's npu-smi holds the driver for a moment only, so a holder outside any Pod is looked for twice."""
    for pause in (0, 1):
        time.sleep(pause)
        pods, now = activity.pods_on(cluster, name, may_lag), activity.of(host)
        found = occupancy.of(pods, now.holders, reboot, Outside.of(host.settings, now))
        if not found.other_holders:
            break
    return found


class Vacating:
    def __init__(self, host: Host, claim: Claim, consent: Consent, why_stop: Callable[[], str] = str) -> None:
        """`why_stop` says why a node that is as yet untouched is no longer wanted, if that is so."""
        self.host = host
        self.claim = claim
        self.cluster = claim.cluster
        self.name = claim.name
        self.consent = consent
        self.why_stop = why_stop
        self.has_evicted = False

    def _occupancy(self, reboot: bool, may_lag: bool = False) -> Occupancy:
        return occupancy_of(self.host, self.cluster, self.name, reboot, may_lag)

    def empty(self, reboot: bool, pauses: bool = False) -> None:
        """Leave no work that uses a chip or, for a `reboot`, none at all. If it `pauses`, `pause` is to follow."""
        found, is_untouched = self._occupancy(reboot), not self.claim.record.touched
        if found.is_busy and (seconds := self.consent.wait_seconds):
            self.host.say(f"waiting up to {seconds} s for {found.jobs}")
            # The wait may last for days.
            wait_aloud(
                self.host.say,
                found.jobs,
                lambda: self.why_stop() or not self._occupancy(reboot, may_lag=True).is_busy,
                seconds,
                longest_pause=30,
            )
            found = self._occupancy(reboot)
        if found.is_held(unloads_driver=pauses):
            raise Blocked(found.complaint)
        if is_untouched and (reason := self.why_stop()):
            raise Deferred(reason)
        self._refuse_to_stop(found, "It runs")
        if self.cluster is None:
            return
        node = self.cluster.get(NODE, self.name) or {}
        if reboot and (obstacle := self._obstacle_to_reboot(self.cluster, node)):
            raise Deferred(obstacle)
        if pauses and is_untouched and node:
            self._try_pause(self.cluster, node, found)
        if found.work:
            self._evict(self.cluster, found, pauses)

    def _refuse_to_stop(self, found: Occupancy, lead: str) -> None:
        if found.outsiders:
            raise Deferred(f"{lead} {found.jobs}. Let it end. {NEVER_STOPPED}")
        if found.work and not self.consent.evict:
            raise Deferred(f"{lead} {found.jobs}. {self.consent.fix}")

    def empty_chips(self, look: Callable[[], Occupancy]) -> None:
        """Take off only the work that `look` finds on some chips."""
        found = look()
        if found.other_holders:
            raise Blocked(found.complaint)
        self._refuse_to_stop(found, "The chips that would go down are used by")
        if found.work and self.cluster:
            self._evict(self.cluster, found, pauses=bool(found.daemons))
        # The scheduler may have chosen this node just before the cordon.
        if (late := look()).is_busy:
            raise Deferred(f"The chips have just been given to {late.jobs}. Run again.")

    def _obstacle_to_reboot(self, cluster: Cluster, node: Json) -> str:
        """Asked again, since much may have happened since the node was claimed."""
        if not nodes.is_control_plane(node):
            return ""
        return Limit(Nodes(cluster).by_name, "1").obstacle_to_reboot(self.name)

    def _try_pause(self, cluster: Cluster, node: Json, found: Occupancy) -> None:
        trial = PauseTrial(cluster, self.host.settings.npu_verify_probe_image)
        if obstacle := trial.obstacle(node, activity.pods_on(self.cluster, self.name), found.daemons):
            raise Blocked(obstacle)

    def _hold_off(self, cluster: Cluster, found: Occupancy) -> None:
        daemon_pause.hold_off(cluster, self.name, found.daemons, self.host.settings.npu_verify_probe_image)

    def _evict(self, cluster: Cluster, found: Occupancy, pauses: bool) -> None:
        if obstacle := eviction.forbidden(cluster, found.work):
            raise Deferred(f"None of its Pods was evicted, because of {obstacle}")
        if pauses:
            # A DaemonSet ignores the cordon, and would replace its Pod at once.
            self._hold_off(cluster, found)
        for loss in eviction.losses(found.work):
            self.host.warn(loss)
        self.host.say(f"evicting {found.jobs}")
        self.has_evicted = True
        if obstacle := eviction.drain(cluster, found.work, self.host.settings.ascend_eviction_timeout):
            raise Deferred(f"Not all of its Pods could be evicted. {obstacle}")

    def pause(self, reboot: bool) -> None:
        """Stop the DaemonSets' Pods that need the driver, and wait until nothing holds it."""
        held_off: set[str] | None = None

        def holders() -> list[str]:
            nonlocal held_off
            pods, now = activity.pods_on(self.cluster, self.name), activity.of(self.host)
            held = now.holders
            found = occupancy.of(pods, held, reboot, Outside.of(self.host.settings, now))
            # The scheduler may have chosen this node just before the cordon.
            if found.outsiders or any(not (activity.is_daemon(pod) and self.consent.evict) for pod in found.work):
                raise Deferred(f"It has just been given {found.jobs}.")
            if self.cluster is None:
                return list(map(str, held))
            if held_off is None or daemon_pause.owners(found.daemons) - held_off:
                self._hold_off(self.cluster, found)
                held_off = daemon_pause.owners(found.daemons)
            running = [pod for pod in found.daemons if not daemon_pause.is_ending(pod)]
            for pod in running:
                self.cluster.delete(POD, pod)
            return [*map(str, held), *(pod["metadata"]["name"] for pod in running)]

        if not wait_aloud(
            self.host.say, "the driver to be let go", lambda: not holders(), self.host.settings.ascend_eviction_timeout
        ):
            raise Blocked(f"The driver is still held by {', '.join(holders())}.")
