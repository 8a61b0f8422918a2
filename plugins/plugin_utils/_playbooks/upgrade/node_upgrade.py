"""Upgrade one node that has been claimed. Each step starts from a fresh inspection, so any run can finish another's."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ....module_utils._base.errors import AscendError
from ....module_utils._driver.state import Mode
from ....module_utils._node import upgrade_record
from ....module_utils._node.inspection import Inspection
from ..._chips.usage.questions import question
from ..._claims.claim import Claim, ClaimLost
from ..._claims.claim_record import Phase
from ..._claims.drain import Blocked, CannotProceed
from ..._core.host import Host
from ..._core.problems import Problems
from ..._kube.client import ApiError
from ..._packages import delivery
from ..._packages.catalog import Package
from ..._roles.driver import apply as driver_apply
from ..._roles.driver.driver_plan import next_kernel_problem
from ..._roles.runtime import tasks as runtime_tasks
from ..._roles.shared import npu_inspection, npu_verification
from ..._rollout.claimed_node import ClaimedNode
from ..._rollout.health_check import expect_any_versions
from ..._rollout.node_errors import NODE_ERRORS, describe
from ..._rollout.rollout_state import NodeState, stop_rollout
from .planner import Moves, UpgradePlanner


class NodeUpgrade(ClaimedNode):
    def __init__(self, host: Host, claim: Claim) -> None:
        super().__init__(host, claim)
        self.previous = claim.record.previous
        self.remark = ""

    @property
    def is_going_back(self) -> bool:
        return self.claim.phase == Phase.ROLLING_BACK

    @property
    def _first_reason(self) -> str:
        return self.claim.record.rollback_reason

    def _announce(self, phase: Phase) -> Phase:
        """Return the phase for the Node's label, which stays rolling-back for the whole of a rollback."""
        self.host.say(f"{Phase.ROLLING_BACK}, {phase}" if self.is_going_back else phase)
        return Phase.ROLLING_BACK if self.is_going_back else phase

    def run(self) -> tuple[NodeState, str]:
        """Return the outcome, and what to say of it."""
        try:
            return self._roll_back() if self.is_going_back else self._upgrade()
        except (CannotProceed, *NODE_ERRORS) as error:
            first = f"{self._first_reason} Going back failed too: " if self.is_going_back else ""
            return self._give_up(error, first + describe(error))

    def _upgrade(self) -> tuple[NodeState, str]:
        try:
            self._retry_on_ssh_loss(self._converge)
        except (AscendError, OSError) as error:
            if isinstance(error, (ApiError, ClaimLost)) or not self.claim.record.touched:
                raise
            stop_rollout(self.host)
            # The rollback undoes whatever the error left.
            self.host.say(Phase.ROLLING_BACK)
            self.claim.begin_rollback(describe(error, with_impact=False))
            return self._roll_back()
        self._finish(Phase.DONE, "")
        return NodeState.UPGRADED, self.remark

    def _roll_back(self) -> tuple[NodeState, str]:
        self._retry_on_ssh_loss(self._converge)
        reason = self._first_reason
        self._finish(Phase.ROLLED_BACK, reason)
        return (
            NodeState.ROLLED_BACK,
            f"{reason} It is verified and in service again with driver {self.previous.driver}. {self.remark}".strip(),
        )

    def _finish(self, phase: Phase, reason: str) -> None:
        self._give_back(phase, reason, disown=self.is_going_back and self.previous.mode == Mode.PREINSTALLED)
        # The way back goes last, when no later run can need it. Failing here costs only some disk space.
        with contextlib.suppress(*NODE_ERRORS):
            self.host.run(upgrade_record.tidy)

    def _moves(self, node: Inspection) -> Moves:
        mover, problems = UpgradePlanner(node, self.settings, delivery.catalog(self.host)), Problems()
        if self.is_going_back:
            return mover.back(self.previous)
        moves = mover.forward(problems)
        if problems.errors:
            raise Blocked(" ".join(map(describe, problems.errors)))
        return moves

    def _converge(self) -> None:
        node = self._inspect()
        if not node.upgrade:
            self._record_on_node()
        self._clear_probes()
        if moves := self._moves(node):
            self._drain_and_mark_touched(
                question(self.host, None, moves.reboot, moves.disturbs_chips, moves.runs_installer(node))
            )
            self._move(node, moves)
        self._enter(Phase.VERIFYING)
        self._verify()

    def _move(self, node: Inspection, moves: Moves) -> None:
        if moves.runtime:
            self._enter(Phase.RUNTIME)
            runtime_tasks.put_runtime(self.host, node, moves.runtime)
        # Firmware goes before the driver, but only a running driver can flash it.
        if moves.firmware and node.driver.has_chips:
            self._flash(node, moves.firmware)
        if moves.driver:
            self._enter(Phase.DRIVER)
            driver_apply.install_driver(self.host, node, moves.driver, replace=True)
        self._reboot_if_due(moves.reboot)
        if moves.firmware and not node.driver.has_chips:
            self._flash(node, moves.firmware)
            self._reboot_if_due(foreseen=True)

    def _flash(self, node: Inspection, firmware: Package) -> None:
        self._enter(Phase.FIRMWARE)
        driver_apply.flash(self.host, node, firmware, replace=True)

    def _reboot_if_due(self, foreseen: bool) -> None:
        node = npu_inspection.inspect(self.host)
        if not node.driver.reboot_pending:
            return
        if not foreseen:
            self._enter(Phase.REBOOT_NEEDED)
        if not self.settings.ascend_allow_reboot:
            raise Blocked(
                "The installer could not reset the chips, and asks for a reboot. Set ascend_allow_reboot.",
            )
        if trouble := next_kernel_problem(node, node.driver.kernels):
            raise Blocked(trouble)
        self._reboot()

    def _verify(self) -> None:
        previous, expected = self.previous, npu_verification.expected(self.host)
        if self.is_going_back:
            expected = replace(expect_any_versions(self.host), driver_version=previous.driver, compatible_firmware=True)
        proof = self._prove(expected)
        self.remark = proof.remark
        if self.is_going_back and proof.verified.versions.firmware not in ("", previous.firmware):
            self.remark = f"It keeps the new firmware, since there is no package of the old. {self.remark}".strip()
