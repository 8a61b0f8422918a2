"""Upgrade a claimed node: drain it, apply the changes, verify it and release it. A failure is rolled back.

Each attempt starts from a fresh inspection, so any run can finish another's.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ....module_utils._base.errors import AscendError
from ....module_utils._driver.driver_state import Mode
from ....module_utils._node import upgrade_record
from ....module_utils._node.inspection import Inspection
from ....module_utils._node.upgrade_record import Job
from ..._chips.usage.questions import question
from ..._claims.claim import Claim, ClaimLost
from ..._claims.claim_record import Phase
from ..._claims.drain import Blocked, CannotProceed, Drainer
from ..._core.host import Host
from ..._core.problems import Problems
from ..._kube.client import ApiError
from ..._packages import delivery
from ..._roles.driver.driver_plan import next_kernel_problem
from ..._roles.shared import npu_inspection, npu_verification
from ..claimed_node import ClaimedNode
from ..health_check import expect_any_versions
from ..node_errors import NODE_ERRORS, describe
from ..rollout_state import NodeState, stop_rollout
from .components.interface import Component
from .planner import COMPONENTS, NodeChanges, UpgradePlanner, is_reboot_pending


def drop_rollback_packages(host: Host) -> None:
    """Delete what the node has kept for a rollback. It comes last, when no later run can need that."""
    # Failing here costs only some disk space.
    with contextlib.suppress(*NODE_ERRORS):
        host.run(upgrade_record.tidy)


class NodeUpgrade(ClaimedNode):
    """The upgrade of a claimed node. A rollback takes the same steps, towards the previous versions."""

    def __init__(self, host: Host, claim: Claim, job: Job | None = None, drainer: Drainer | None = None) -> None:
        """With the `job` of a maintenance, the upgrade is a part of that."""
        super().__init__(host, claim, drainer)
        self.job = job
        self.may_reboot = self.settings.ascend_allow_reboot or bool(job and job.reboot)
        self.previous = claim.record.previous
        self.remark = ""

    @property
    def is_rolling_back(self) -> bool:
        return self.claim.phase == Phase.ROLLING_BACK

    def run(self) -> tuple[NodeState, str]:
        """Return the node's final state, and the summary's text for it."""
        return self._until_error(self._roll_back if self.is_rolling_back else self._upgrade)

    def _until_error(self, work: Callable[[], tuple[NodeState, str]]) -> tuple[NodeState, str]:
        try:
            return work()
        except (CannotProceed, *NODE_ERRORS) as error:
            reason = describe(error)
            if self.is_rolling_back:
                # This wording is stored in the claim, where _older_formats.py and earlier releases look for it.
                reason = f"{self.claim.record.rollback_reason} Going back failed too: {reason}"
            return self._end_after_error(error, reason)

    def _upgrade(self) -> tuple[NodeState, str]:
        try:
            self._retry_on_ssh_loss(self._converge)
        except NODE_ERRORS as error:
            if not self.calls_for_rollback(error):
                raise
            return self.roll_back_after(error)
        self._finish(Phase.DONE, "")
        return NodeState.UPGRADED, self.remark

    def calls_for_rollback(self, error: Exception) -> bool:
        """Return whether the error is a failure of the changes. A lost node, API server or claim is none."""
        is_failure = isinstance(error, (AscendError, OSError)) and not isinstance(error, (ApiError, ClaimLost))
        return is_failure and self.claim.record.touched

    def roll_back_after(self, error: Exception) -> tuple[NodeState, str]:
        """Stop the rollout, and restore the previous versions."""

        def roll_back() -> tuple[NodeState, str]:
            stop_rollout(self.host)
            self.host.say(Phase.ROLLING_BACK)
            # The rollback undoes whatever the error left.
            self.claim.begin_rollback(describe(error, with_impact=False))
            return self._roll_back()

        return self._until_error(roll_back)

    def _roll_back(self) -> tuple[NodeState, str]:
        self._retry_on_ssh_loss(self._converge)
        reason = self.claim.record.rollback_reason
        self._finish(Phase.ROLLED_BACK, reason)
        service = "and stays closed" if self.is_new else "and in service again"
        service = "and stays quarantined" if self.is_quarantined else service
        in_service = f"It is verified {service} with driver {self.previous.driver}."
        return NodeState.ROLLED_BACK, f"{reason} {in_service} {self.remark}".strip()

    def _converge(self) -> None:
        """Inspect the node, apply what it still lacks, and verify it."""
        self._take_up_paused_work()
        node = self._inspect()
        if not node.upgrade:
            self._record_on_node()
        self._clear_probes()
        self.apply_all(node)
        self._enter(Phase.VERIFYING)
        self._verify()

    def plan(self, node: Inspection) -> NodeChanges:
        """Return what the node still lacks. Raise Blocked if it cannot be given that."""
        planner, problems = UpgradePlanner(node, self.settings, delivery.catalog(self.host), self.job), Problems()
        if self.is_rolling_back:
            return planner.plan_rollback(self.previous)
        changes = planner.plan(problems)
        if problems.errors:
            if is_reboot_pending(node) and not self.may_reboot:
                self._enter(Phase.REBOOT_NEEDED)
            raise Blocked(" ".join(map(describe, problems.errors)))
        return changes

    def apply_all(self, node: Inspection) -> None:
        """Drain the node and apply what it still lacks, if anything, with the reboots that this takes."""
        changes = self.plan(node)
        if not changes:
            return
        asked = question(self.host, None, changes.reboot, changes.disturbs_chips, changes.runs_installer)
        self._drain_and_mark_touched(asked)
        self.apply_until_reboot(node, changes)
        self._reboot_if_pending(was_planned=changes.reboot)
        for component, change in reversed(changes.steps):
            if change.goes_last:
                # A reboot may have started a service again.
                self.drainer.drain(question(self.host, None, change.needs_reboot, change.disturbs_chips))
                self._apply(node, component, change.details)
                self._reboot_if_pending(was_planned=change.needs_reboot)

    def apply_until_reboot(self, node: Inspection, changes: NodeChanges) -> None:
        """Apply the changes that share one reboot, on the drained node."""
        for component, change in reversed(changes.steps):
            if not change.goes_last:
                self._apply(node, component, change.details)

    def _apply(self, node: Inspection, component: Component[Any], details: object) -> None:
        self._enter(component.phase)
        component.apply(self.host, node, details)

    def _reboot_if_pending(self, was_planned: bool) -> None:
        node = npu_inspection.inspect(self.host)
        if not is_reboot_pending(node):
            return
        if not was_planned:
            self._enter(Phase.REBOOT_NEEDED)
        if not self.may_reboot:
            raise Blocked("The installer could not reset the chips, and asks for a reboot. Set ascend_allow_reboot.")
        if problem := next_kernel_problem(node, node.driver.kernels):
            raise Blocked(problem)
        self._reboot()

    def _verify(self) -> None:
        if not self.is_rolling_back:
            self.remark = self._require_healthy_npus(npu_verification.expected(self.host)).remark
            return
        health = self._require_healthy_npus(
            replace(expect_any_versions(self.host), driver_version=self.previous.driver, compatible_firmware=True)
        )
        node = npu_inspection.inspect(self.host)
        remarks = [component.rollback_remark(self.previous, node) for component in COMPONENTS]
        self.remark = " ".join(filter(None, [*remarks, health.remark]))

    def _finish(self, phase: Phase, reason: str) -> None:
        self._return_to_service(phase, reason, disown=self.is_rolling_back and self.previous.mode == Mode.PREINSTALLED)

    def _announce(self, phase: Phase) -> Phase:
        """Show the phase. Return the one for the Node's label, which stays rolling-back for the whole of a rollback."""
        if not self.is_rolling_back:
            return super()._announce(phase)
        self.host.say(f"{Phase.ROLLING_BACK}, {phase}")
        return Phase.ROLLING_BACK
