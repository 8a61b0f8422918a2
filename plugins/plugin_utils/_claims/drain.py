"""Drain a claimed node, as far as the user has allowed. All that disturbs a node goes through here."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

from ...module_utils._chips.in_use import Question, Use
from .._chips.usage import activity, questions
from .._core import long_steps
from .._core.host import Host
from .._core.waiting import wait_with_progress
from .._kube import eviction, nodes
from . import daemon_pause, held_sharing, occupancy
from .claim import Claim
from .occupancy import Occupancy

# How old the last check that a node is idle may be when it is rebooted.
FRESH_SECONDS = 10


class CannotProceed(Exception):
    """The node's turn cannot continue now, through no fault of the change that it is to get."""


class Deferred(CannotProceed):
    """The obstacle may pass by itself, as a job does."""


class Blocked(CannotProceed):
    """Someone must remove the obstacle first."""


@dataclass(frozen=True)
class DrainPolicy:
    """What may be done about a node's workloads. `fix` tells the user how to allow an eviction."""

    evict: bool
    wait_seconds: int
    fix: str
    allows_data_loss: bool = False

    def obstacle(self, found: Occupancy) -> str:
        """Return what the user must do before these workloads may be stopped, or the empty string."""
        if found.outside.use != Use.IDLE:
            return found.outside.fix
        if found.work and not self.evict:
            return self.fix
        if found.losses and not self.allows_data_loss:
            return f"{found.losses} {eviction.ALLOW_DATA_LOSS}"
        return ""


class Drainer:
    def __init__(
        self,
        host: Host,
        claim: Claim,
        policy: DrainPolicy,
        stop_reason: Callable[[], str] = str,
        before_drain: Callable[[], None] = lambda: None,
    ) -> None:
        """`stop_reason` returns why the rollout has stopped, if it has. An untouched node is then not drained."""
        self.host = host
        self.claim = claim
        self.orchestrator = claim.orchestrator
        self.policy = policy
        self.stop_reason = stop_reason
        self.before_drain = before_drain
        self.has_evicted = False
        # The Pod that pauses DaemonSets names this image, and never pulls it.
        self._image = host.settings.npu_verify_probe_image

    def _look(self, question: Question, may_lag: bool = False) -> Occupancy:
        return occupancy.look(self.host, self.orchestrator, question, may_lag)

    def drain(self, question: Question) -> None:
        """Wait for, or evict, all workloads that the step would disturb. If it unloads the driver, call `pause` next."""
        self.before_drain()
        found = self._look(question)
        is_untouched, pauses = not self.claim.record.touched, question.unloads_driver
        lead = "It runs"
        if found.is_busy and (seconds := self.policy.wait_seconds):
            self.host.say(f"waiting up to {seconds} s for {found.jobs}")
            # The wait may last for days.
            wait_with_progress(
                self.host.say,
                found.jobs,
                lambda: self.stop_reason() or not self._look(question, may_lag=True).is_busy,
                seconds,
                longest_pause=30,
            )
            found = self._look(question)
            # A stopped rollout ends the wait early, as it does before every rollback.
            if not self.stop_reason():
                lead = f"After a wait of {seconds} s, it still runs"
        if found.blocker:
            raise Blocked(found.blocker)
        if is_untouched and (reason := self.stop_reason()):
            raise Deferred(reason)
        self._require_allowed_to_stop(found, lead)
        # The other nodes may have changed since this one was claimed.
        if question.reboot and (obstacle := self.orchestrator.obstacle_to_reboot()):
            raise Deferred(obstacle)
        if pauses and is_untouched and (obstacle := self.orchestrator.obstacle_to_pause(found.daemons, self._image)):
            raise Blocked(obstacle)
        if found.work:
            self._evict(found, pauses)

    def _require_allowed_to_stop(self, found: Occupancy, lead: str) -> None:
        if obstacle := self.policy.obstacle(found):
            raise Deferred(f"{lead} {found.jobs}. {obstacle}" if found.is_busy else obstacle)

    def drain_chips(self, look: Callable[[], Occupancy]) -> Occupancy:
        """Evict only the workloads that `look` finds on some chips. Return its last answer, which is idle."""
        found = look()
        self._require_allowed_to_stop(found, "The chips that would go down are used by")
        if found.work:
            self._evict(found, pauses=bool(found.daemons))
        # The scheduler may have chosen this node just before the cordon.
        if (late := look()).is_busy:
            raise Deferred(f"The chips have just been given to {late.jobs}. Run again.")
        return late

    def require_drained(self, question: Question) -> Occupancy:
        """Raise Deferred if a workload has come since `drain`. No cordon stops a process, or a Pod that names its node."""
        found = self._look(question)
        self._require_allowed_to_stop(found, "It has just been given")
        # A DaemonSet replaces the Pod that we were allowed to evict.
        if not all(map(activity.is_daemon, found.work)):
            raise Deferred(f"It has just been given {found.jobs}. Run again.")
        return found

    def reboot(self, old_boot: str) -> None:
        """Reboot the node, if it is still drained and still ours. `old_boot` is the id of its present boot."""
        if self.host.may_pause and nodes.is_control_plane(self.claim.store.read() or {}):
            # The next round needs the API server, which may be on this node.
            self.host.may_pause = False
        if self.host.may_pause:
            long_steps.prepare_pause(self.host)
        held_sharing.hold(self.host)
        try:
            self._reboot_if_drained(old_boot)
        except Deferred:
            held_sharing.drop_unused_hold(self.host)
            raise

    def _reboot_if_drained(self, old_boot: str) -> None:
        for _attempt in range(3):
            self.require_drained(questions.question(self.host, reboot=True))
            looked = time.time()
            self.claim.confirm()
            # That may have waited for an API server that restarts.
            if time.time() - looked < FRESH_SECONDS:
                long_steps.reboot(self.host, old_boot)
                return
        raise Deferred("Its claim is confirmed too slowly to be sure that it is still drained. Run again.")

    def _evict(self, found: Occupancy, pauses: bool) -> None:
        if obstacle := self.orchestrator.obstacle_to_eviction(found.work):
            raise Deferred(f"None of its Pods was evicted, because of {obstacle}")
        if pauses:
            # A DaemonSet ignores the cordon, and would replace its Pod at once.
            self.orchestrator.hold_off_daemons(found.daemons, self._image)
        if losses := eviction.describe_data_loss(found.work):
            self.host.warn(losses)
        self.host.say(f"evicting {found.jobs}")
        self.has_evicted = True
        if obstacle := self.orchestrator.evict(found.work, self.host.settings.ascend_eviction_timeout):
            raise Deferred(f"Not all of its Pods could be evicted. {obstacle}")

    def pause(self, question: Question) -> None:
        """Stop the DaemonSets' Pods that need the driver, and wait until nothing holds it."""
        held_off: set[str] | None = None

        def holders() -> list[str]:
            nonlocal held_off
            found = self.require_drained(question)
            if held_off is None or daemon_pause.owners(found.daemons) - held_off:
                self.orchestrator.hold_off_daemons(found.daemons, self._image)
                held_off = daemon_pause.owners(found.daemons)
            return [*map(str, found.holders), *self.orchestrator.stop_daemons(found.daemons)]

        if not wait_with_progress(
            self.host.say,
            "the driver to be released",
            lambda: not holders(),
            self.host.settings.ascend_eviction_timeout,
        ):
            raise Blocked(f"The driver is still held by {', '.join(holders())}.")
