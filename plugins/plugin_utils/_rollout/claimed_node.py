"""The steps that any rollout takes on a node that it has claimed."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from ...module_utils._base.errors import AscendError, Code, Impact, NodeUnreachable
from ...module_utils._chips.in_use import Question
from ...module_utils._node import upgrade_record
from ...module_utils._node.inspection import Inspection
from ...module_utils._node.upgrade_record import UpgradeRecord
from ...module_utils._node.verification import Expected
from .._chips.usage import activity
from .._chips.usage.questions import boot_id_of, question
from .._claims import closing, held_sharing, pending, service_record
from .._claims.claim import Claim, ClaimLost
from .._claims.claim_record import Phase, advice
from .._claims.drain import Blocked, CannotProceed, Deferred, Drainer
from .._claims.orchestrator import READY_SECONDS
from .._claims.ownership import RECONNECT_SECONDS, withdraw
from .._claims.placeholder import PauseGroup
from .._core import long_steps
from .._core.host import Host
from .._core.long_steps import Paused
from .._core.waiting import wait_with_progress
from .._kube import daemon_set
from .._kube.client import ApiError
from .._roles.driver import chip_wait
from .._roles.shared import npu_inspection
from .._roles.verify.probe import Probes
from . import user_tasks
from .health_check import HealthResult, check_npus
from .node_errors import NODE_ERRORS, describe
from .rollout_state import NodeState, drain_policy, state_after, stop_reason
from .user_tasks import TaskFailed


class ClaimedNode:
    """The steps that `upgrade`, `maintain` and `repair` share."""

    def __init__(self, host: Host, claim: Claim, drainer: Drainer | None = None) -> None:
        """Without a `drainer`, the node is drained as the rollout's variables say."""
        self.host = host
        self.claim = claim
        self.cluster = claim.cluster
        self.orchestrator = claim.orchestrator
        self.name = claim.name
        self.settings = host.settings
        self.drainer = drainer or Drainer(host, claim, drain_policy(host), self._stop_reason, self._run_before_tasks)

    @property
    def is_quarantined(self) -> bool:
        return service_record.is_quarantined(self.claim.store.read() or {})

    @property
    def is_new(self) -> bool:
        return service_record.is_new(self.claim.store.read() or {})

    def _stop_reason(self) -> str:
        """Return why the rollout must not begin to change this node. It may have been waited for since days ago."""
        may_be_skipped = not (self.claim.record.touched or self.settings.ascend_upgrade_quarantined)
        if may_be_skipped and self.is_quarantined:
            return "It has been quarantined since its turn began."
        return stop_reason(self.host)

    def _run_before_tasks(self) -> None:
        """Raise Paused if the user's before tasks are due. They must not stop a service on a node that will not be changed."""
        if self.settings.ascend_before_tasks and not self.claim.record.touched and (reason := self._stop_reason()):
            raise Deferred(reason)
        user_tasks.require_before(self.host, self.claim)

    def _announce(self, phase: Phase) -> Phase:
        """Show the phase, and return the one for the Node's label."""
        self.host.say(phase)
        return phase

    def _enter(self, phase: Phase) -> None:
        self.claim.enter(self._announce(phase))

    def _take_up_paused_work(self) -> None:
        """Wait for the long step that the last round has started. Raise if that, or a task of the user's, has failed."""
        long_steps.collect(self.host)
        user_tasks.review(self.host)

    def look_again(self) -> tuple[NodeState, str]:
        """Raise Paused if the node is still drained, and end its turn otherwise."""

        def look() -> None:
            self.drainer.require_drained(question(self.host, reboot=True))

        try:
            self._retry_on_ssh_loss(look)
        except (CannotProceed, *NODE_ERRORS) as error:
            return self._end_after_error(error, describe(error))
        raise Paused

    def _record_on_node(self) -> None:
        """Copy the claim to the node's own record. Either of the two is enough for the next run."""
        record = self.claim.record
        self.host.run(
            upgrade_record.save, UpgradeRecord(record.previous, record.touched, record.target, record.maintenance)
        )

    def _clear_probes(self) -> None:
        """Delete the probe Pod that a killed run may have left on a chip."""
        if self.cluster:
            Probes(self.cluster, self.settings).clean_up([self.name])

    def _drain_and_mark_touched(self, asked: Question) -> None:
        """Drain the node, pause its DaemonSets if the driver will be unloaded, and record that changes begin."""
        self.drainer.drain(asked)
        if asked.unloads_driver:
            self._enter(Phase.PAUSING)
            self.drainer.pause(asked)
        else:
            self.drainer.require_drained(asked)
        self.claim.mark_touched()
        if self.cluster:
            closing.end_reservation(self.claim.store, lambda closure: closure.playbook == self.claim.record.purpose)
        self._record_on_node()
        self.host.changed = True
        held_sharing.hold(self.host)

    def _inspect(self) -> Inspection:
        """Inspect the node. If an earlier attempt has rebooted it, first wait until it is back."""
        node = npu_inspection.inspect(self.host)
        if self.claim.record.old_boot in (None, node.identity.boot_id):
            return node
        self._await_return()
        return npu_inspection.inspect(self.host)

    def _reboot(self) -> None:
        self.drainer.drain(question(self.host, reboot=True))
        old_boot = boot_id_of(self.host)
        self.claim.set_old_boot(self._announce(Phase.REBOOTING), old_boot)
        self.drainer.reboot(old_boot)
        self._await_return()

    def _await_return(self) -> None:
        self.orchestrator.await_return(self.host, self.claim.record.old_boot or "")
        self.claim.set_old_boot(self.claim.phase, None)

    def _retry_on_ssh_loss(self, steps: Callable[[], None]) -> None:
        """Run the steps, and start them again when a lost SSH link or a restarted node is back."""

        def answers() -> bool:
            with contextlib.suppress(NodeUnreachable, AscendError):
                return bool(boot_id_of(self.host))
            return False

        for attempts_left in (2, 1, 0):
            try:
                steps()
                return
            except AscendError as error:
                if error.code == Code.CHIPS_BUSY:
                    # The node's own last check has found a workload, and so the step has changed nothing.
                    raise Deferred(describe(error, with_impact=False)) from error
                if error.code != Code.INTERRUPTED or not attempts_left:
                    raise
            except NodeUnreachable:
                seconds = READY_SECONDS if self.claim.record.old_boot else RECONNECT_SECONDS
                self.host.say("waiting for SSH")
                if not attempts_left or not wait_with_progress(self.host.say, "SSH", answers, seconds):
                    raise

    def _require_healthy_npus(self, expected: Expected) -> HealthResult:
        """Bring the device plugin back, and raise unless the NPUs pass."""
        chip_wait.await_chips(self.host)
        # Before the plugin is back, which spares it a restart. `check_npus` fails if this does.
        held_sharing.put_back(self.host, self.cluster, self.name)
        self.orchestrator.resume_daemons(self.settings.npu_verify_plugin_wait, only=PauseGroup.HELPERS)
        health = check_npus(self.host, self.cluster, self.name, expected)
        pods = self.orchestrator.pods() if health.only_resources_fail else None
        if pods is not None and not any(map(daemon_set.is_plugin, filter(activity.is_daemon, pods))):
            raise Blocked(
                "The driver works, but no device plugin's Pod has come to the Node. "
                "Compare the Node's labels and taints with the plugin's DaemonSet."
            )
        if health.failures:
            raise AscendError(health.failures, impact=Impact.UNKNOWN)
        return health

    def _return_to_service(self, phase: Phase, reason: str = "", disown: bool = False) -> None:
        pending.require_none(self.host, self.claim)
        self.orchestrator.resume_daemons()
        self.host.run(upgrade_record.end, disown)
        self.claim.release(phase, reason)

    def _end_after_error(self, error: Exception, reason: str) -> tuple[NodeState, str]:
        """End the turn after an error. An untouched node returns to service, and any other stays claimed."""
        if isinstance(error, ClaimLost):
            return NodeState.FAILED, describe(error)
        is_obstacle = isinstance(error, CannotProceed) and not isinstance(error, TaskFailed)
        try:
            if not self.claim.record.touched:
                # The record goes last, since it tells the next run of paused Pods. That run also takes it off a node that is not reached now.
                self.orchestrator.resume_daemons()
                with contextlib.suppress(*NODE_ERRORS):
                    self.host.run(upgrade_record.end_if_untouched)
                harm = "Pods were evicted, and nothing else" if self.drainer.has_evicted else "Nothing"
                withdraw(self.claim, f"{harm} was changed: {reason}")
                # A rollout that evicts jobs and achieves nothing must not go on to the next node.
                is_harmless = is_obstacle and not self.drainer.has_evicted
                state = state_after(error) if is_harmless else NodeState.FAILED
                return state, reason
            keeps_phase = is_obstacle or isinstance(error, (ApiError, NodeUnreachable))
            withdraw(self.claim, reason, self.claim.phase if keeps_phase else Phase.FAILED)
        except ClaimLost as lost:
            return NodeState.FAILED, f"{reason} {describe(lost)}"
        except NODE_ERRORS as further:
            if describe(further) not in reason:
                reason += f" {describe(further)}"
        return (
            NodeState.FAILED,
            f"{reason} It stays {self.orchestrator.claimed_word}. {advice(self.claim.record.purpose, self.host.name)}",
        )
