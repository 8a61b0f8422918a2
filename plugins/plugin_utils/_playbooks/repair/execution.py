"""Run the repair steps on a claimed node. Each follows from a new diagnosis, so any run can finish another's."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ....module_utils._base import chip_names
from ....module_utils._base.check import FAIL
from ....module_utils._base.errors import AscendError, Code, short_list
from ....module_utils._chips import repairs
from ....module_utils._chips.ids import remember_chips
from ....module_utils._chips.reset import ResetPlan
from ....module_utils._driver.driver_install import await_chips
from ....module_utils._node.verification import verify
from ..._chips.health import isolation
from ..._chips.health.fault_levels import Remedy
from ..._chips.health.plugin_view import PluginViews, given_up
from ..._chips.lookup.node_query import NodeReply
from ..._chips.usage.questions import boot_id_of, question
from ..._claims import held_sharing, pending
from ..._claims.claim import Claim, ClaimLost
from ..._claims.claim_record import Phase
from ..._claims.drain import Blocked, CannotProceed, Deferred, Drainer, DrainPolicy
from ..._core.host import Host
from ..._core.waiting import wait_with_progress
from ..._data import Json
from ..._kube.client import Cluster
from ..._rollout import user_tasks
from ..._rollout.claimed_node import ClaimedNode
from ..._rollout.health_check import expect_any_versions
from ..._rollout.node_errors import NODE_ERRORS, describe
from . import cases, dead_cards, decision, evidence, opt_ins, step_plans, verify_after_repair
from .decision import Step
from .diagnosis import Diagnosis, diagnose
from .step_plans import StepPlan

# The real plugin takes up to five minutes to free a chip, which is three times the usual wait for it.
PLUGIN_WAITS = 3
RESTARTS = (Remedy.RESET, Remedy.REBOOT)


def _drainer(host: Host, claim: Claim) -> Drainer:
    """Return a drainer that follows repair's opt-ins, and waits for no job to end."""
    fix = f"{opt_ins.command(host, claim.name, opt_ins.EVICTION)} evicts that."
    policy = DrainPolicy(host.settings.ascend_allow_eviction, 0, fix, host.settings.ascend_allow_data_loss)
    return Drainer(host, claim, policy)


class NodeRepair(ClaimedNode):
    """One node's repair. `run` takes the steps, verifies the node, and releases it or leaves it cordoned."""

    def __init__(self, host: Host, claim: Claim, diagnosis: Diagnosis, archive: Json | None) -> None:
        super().__init__(host, claim, _drainer(host, claim))
        # The latest one.
        self.diagnosis = diagnosis
        # The evidence that this run has taken. None if the first diagnosis found no bad chip.
        self.archive = archive
        # What this run has done, as sentences.
        self.done: list[str] = []
        # Why it stopped before a step, or before the node was verified. Empty if it did not.
        self.stop_reason = ""
        # How a repaired node's versions differ from the inventory's, if that keeps it quarantined.
        self.wrong_versions = ""
        self.is_claimed = True
        self.has_lost_claim = False

    def run(self) -> None:
        """Repair the node. An error is not raised, but kept in `stop_reason`."""
        try:
            self._repair_and_release()
        except ClaimLost as lost:
            self.stop_reason, self.has_lost_claim = describe(lost), True
        except (CannotProceed, *NODE_ERRORS) as error:
            self.stop_reason = f"{self.stop_reason} {describe(error)}".strip()
            try:
                self._finish(is_fit=self._is_unchanged)
            except NODE_ERRORS as further:
                if describe(further) not in self.stop_reason:
                    self.stop_reason += f" {describe(further)}"

    def _repair_and_release(self) -> None:
        try:
            self._retry_on_ssh_loss(self._run_steps)
        except CannotProceed as error:
            self.stop_reason = str(error)
        if self.stop_reason and self._is_unchanged:
            self._finish(is_fit=True)
        elif self.diagnosis.still_schedulable:
            self._finish(is_fit=False)
        else:
            self._retry_on_ssh_loss(self._verify_and_record_cures)
            self._finish(is_fit=not self.diagnosis.still_schedulable)

    def _run_steps(self) -> None:
        """Run the most drastic step and diagnose again, until no chip has a step left."""
        self._take_up_paused_work()
        # A killed run may have left the node in its reboot.
        if self.claim.record.old_boot not in (None, boot_id_of(self.host)):
            self._await_return()
        if self.claim.phase == Phase.REBOOTING:
            self._await_chips()
        self._clear_probes()
        self._await_plugin()
        self._evict_from_dead_cards()
        while step := decision.most_drastic(self.diagnosis.steps):
            self._run_step(step_plans.for_step(self.host, self.diagnosis, step))
            self._await_plugin()
            self._evict_from_dead_cards()

    def _run_step(self, planned: StepPlan) -> None:
        """Run one step, or raise Deferred if it lacks an opt-in."""
        if planned.runs_before_tasks:
            self._require_evidence()
            user_tasks.require_before(self.host, self.claim)
        if planned.missing_opt_ins:
            stopped = step_plans.describe_stopped(planned.in_the_way)
            allow = opt_ins.command(self.host, self.name, *planned.missing_opt_ins)
            raise Deferred(f"The next step is to {planned.what} It stops {stopped}. {allow} allows it.")
        if planned.step.remedy in RESTARTS:
            self._require_evidence()
        if planned.reset:
            self._reset(planned.step, planned.reset)
        elif planned.step.remedy == Remedy.REBOOT:
            self._reboot_node()
        elif self.cluster:
            self._lift_isolation(self.cluster, planned.step)

    def _require_evidence(self) -> None:
        """Raise Deferred unless the evidence is saved. Take it now for a fault that has come during the run."""
        if self.archive is None:
            self.archive = evidence.take(self.host, self.diagnosis.cluster_facts, NodeReply(self.diagnosis.facts))
            self.done += evidence.summary_lines(self.archive)
        if evidence.is_lost(self.archive):
            raise Deferred(f"A repair would erase evidence that is not saved. {self.archive['trouble']}")

    def _reset(self, step: Step, reset: ResetPlan) -> None:
        """Drain the chips that go down, reset them, and record the attempt."""
        # The plugin may begin its own reset as soon as the chips are idle.
        inodes = self.host.run(repairs.pci_inodes) if self.diagnosis.plugin_does_resets else {}
        idle = self.drainer.drain_chips(lambda: self._diagnose_again().workloads_on_chips(reset.chips))
        self._touch()
        self._enter(Phase.RESETTING)
        if self.cluster and self.diagnosis.plugin_does_resets:
            self._leave_to_plugin(self.cluster, step, inodes)
            return
        attempts = [step.as_attempt()]
        attempts += [
            other.as_attempt()
            for other in self.diagnosis.steps
            if other.remedy == Remedy.RESET and other.fault.number != reset.chip
        ]
        try:
            seconds = self.settings.npu_driver_chip_wait
            result = self.host.run(repairs.reset_and_record, reset, attempts, seconds, idle.question)
        except AscendError as error:
            # Only a failure that the node has recorded leads on to another step.
            before = self.diagnosis.attempts
            if error.code in (Code.CHIPS_BUSY, Code.CLAIM_LOST) or self._diagnose_again().attempts == before:
                raise
            self.done.append(f"Tried to reset {step.fault.name}. {error.detail}")
            if error.code == Code.RESET_UNCONFIRMED:
                self._stop_if_still_bad(step)
            return
        self.done.append(f"Reset {self.diagnosis.name_chips(result.chips)}.")
        if result.network_faults:
            self.done.append(f"Not every chip took its network settings back: {short_list(result.network_faults)}.")

    def _leave_to_plugin(self, cluster: Cluster, step: Step, inodes_before: dict[str, int]) -> None:
        """Wait for the device plugin's own reset. Only the API server is watched, since a query of the driver would make it fail."""
        number, has_begun = step.fault.number, bool(step.fault.is_withheld)

        def is_over() -> bool:
            nonlocal has_begun
            with contextlib.suppress(AscendError):
                node = self.claim.store.read() or {}
                view = PluginViews(cluster).of(node)
                listed = view.chip(number)
                is_at_work = view.is_resetting or bool(listed and listed.is_withheld)
                has_begun = has_begun or is_at_work
                return number in given_up(node) or (has_begun and not is_at_work and not view.doubt)
            return False

        seconds = self.settings.npu_driver_chip_wait
        self.host.say(f"waiting up to {seconds} s for the device plugin's own reset")
        wait_with_progress(self.host.say, "the device plugin's own reset", is_over, seconds)
        self.done.append(f"Left the reset of {step.fault.name} to the device plugin.")
        # It is recorded in any case, or each run would evict again for a reset that never comes.
        address = (step.fault.bus_id or "").lower()
        if address not in inodes_before:
            self.host.run(repairs.record_attempts, [replace(step.as_attempt(), is_unconfirmed=True)])
            self._stop_if_still_bad(step)
        elif self.host.run(repairs.pci_inodes).get(address) == inodes_before[address]:
            error = f"The device plugin, which resets this node's chips itself, did not do so within {seconds} s."
            self.host.run(repairs.record_attempts, [replace(step.as_attempt(), error=error)])
        else:
            self.host.run(repairs.record_attempts, [step.as_attempt()])

    def _stop_if_still_bad(self, step: Step) -> None:
        """Raise Deferred if the chip is still bad after an unconfirmed reset. That is no reason for a reboot, so the user decides."""
        self._await_plugin()
        if any(other.fault.number == step.fault.number and other.remedy in RESTARTS for other in self.diagnosis.steps):
            reboot = opt_ins.command(self.host, self.name, opt_ins.REBOOT, opt_ins.INSIST)
            raise Deferred(
                f"{chip_names.capitalized(step.fault.name)} is still bad, and it is not known whether it was reset. "
                f"Run again to try another reset, or reboot the node with {reboot}"
            )

    def _diagnose_again(self) -> Diagnosis:
        self.diagnosis = diagnose(self.host, self.claim.store)
        return self.diagnosis

    def _await_plugin(self) -> None:
        """Diagnose again, until the device plugin agrees with npu-smi or the wait ends."""
        if not self._diagnose_again().has_plugin_caught_up:
            seconds = PLUGIN_WAITS * self.settings.npu_verify_plugin_wait
            self.host.say(f"waiting up to {seconds} s for the device plugin")
            wait_with_progress(
                self.host.say, "the device plugin", lambda: self._diagnose_again().has_plugin_caught_up, seconds
            )

    def _touch(self) -> None:
        self.claim.mark_touched()
        self.host.changed = True

    def _refuse_boot_without_driver(self) -> None:
        checks = self.host.run(verify, replace(expect_any_versions(self.host), timeout=5)).checks
        for check in checks:
            if check.id == "driver.next_boot" and check.status == FAIL:
                raise Blocked(f"The node is not rebooted: {check.detail} {check.fix}")

    def _reboot_node(self) -> None:
        self._refuse_boot_without_driver()
        due = [step.as_attempt() for step in self.diagnosis.steps if step.remedy in RESTARTS]
        self.drainer.drain(question(self.host, reboot=True))
        self._touch()
        self.host.run(repairs.record_attempts, [replace(attempt, step=Remedy.REBOOT.value) for attempt in due])
        self._reboot()
        self.done.append("Rebooted the node.")
        self._await_chips()

    def _await_chips(self) -> None:
        """Wait for the chips to start. One that does not is no error here: the next diagnosis names it."""
        self.host.say("waiting for the chips to start")
        self.host.run(await_chips, self.settings.npu_driver_chip_wait, False)
        # The device plugin cannot agree with npu-smi before this. If npu-smi is still stuck, the diagnosis says so.
        with contextlib.suppress(AscendError):
            held_sharing.put_back(self.host, self.cluster, self.name)

    def _lift_isolation(self, cluster: Cluster, step: Step) -> None:
        isolation.lift(cluster, self.name, step.fault.device)
        self._touch()
        self.host.run(repairs.record_attempts, [step.as_attempt()])
        self.done.append(f"Lifted the device plugin's isolation of {step.fault.name}.")

    def _evict_from_dead_cards(self) -> None:
        dead_cards.record(self.host, self.claim.store, self.diagnosis, self.archive)
        found = dead_cards.workloads_to_evict(self.diagnosis)
        if dead_cards.can_evict(self.host, found):
            self.drainer.drain_chips(lambda: dead_cards.workloads_to_evict(self._diagnose_again()))
            self.done.append(f"Evicted {step_plans.describe_stopped(found)} from a card that must be replaced.")

    @property
    def _is_unchanged(self) -> bool:
        """Whether it was in service a moment ago, and nothing that we have done or found speaks against that."""
        is_untouched = not self.claim.record.touched and self.claim.phase == Phase.CORDONED
        return is_untouched and not self.diagnosis.needs_cordon

    def _verify_and_record_cures(self) -> None:
        self._enter(Phase.VERIFYING)
        facts = self.diagnosis.facts
        treated = {attempt.chip for attempt in self.diagnosis.attempts if not attempt.has_cured}
        chips = [chip for chip in facts.usage.chips if chip.physical_id in treated or chip.npu_id in facts.new_cards]
        # A chip that is left with a code which asks for nothing is cured too.
        bad = [step.fault.number for step in self.diagnosis.all_steps if step.remedy != Remedy.NOTHING]
        repaired = [chip.physical_id for chip in chips if chip.physical_id is not None and chip.physical_id not in bad]
        if self.settings.npu_verify_network and not self.diagnosis.has_missing_chip:
            self.host.run(await_chips, 0, True)
        remark = verify_after_repair.verify(self.host, self.cluster, self.diagnosis, repaired)
        if {entry.number for entry in self._diagnose_again().faults if entry.remedy != Remedy.NOTHING} - set(bad):
            raise Deferred(
                f"A fault has come while the node was verified. Run {opt_ins.command(self.host, self.name)} again."
            )
        verified = "Verified the node, but for its bad chips." if bad else "Verified the node."
        self.done.append(f"{verified} {remark}".strip())
        self.host.run(repairs.record_cures, bad)
        self._end_cases_and_quarantine()
        if not self.diagnosis.has_missing_chip:
            self.host.run(remember_chips)

    def _end_cases_and_quarantine(self) -> None:
        """End the cases of the replaced cards. The claim then has the cordon of a quarantine that ends with them."""
        diagnosis = self.diagnosis
        may_open = not diagnosis.still_schedulable and cases.may_end_quarantine(
            diagnosis, bool(diagnosis.facts.new_cards)
        )
        self.wrong_versions = verify_after_repair.wrong_versions(self.host) if may_open else ""
        self.claim.confirm()
        cases.end_after_repair(self.host, self.claim.store, diagnosis, may_open, self.wrong_versions)

    def _finish(self, is_fit: bool) -> None:
        """Release a fit node, and one whose quarantine keeps work off it. Leave any other cordoned and claimed."""
        if is_fit and self.claim.record.touched:
            pending.require_none(self.host, self.claim)
        self.orchestrator.resume_daemons()
        self.host.changed = True
        unfit = [] if is_fit else [step.fault.symptoms for step in self.diagnosis.still_schedulable]
        reason = " ".join([*unfit, self.stop_reason]).strip()
        if is_fit or (not self.stop_reason and self.is_quarantined):
            self.claim.release(None, reason)
            self.is_claimed = False
        else:
            self.claim.leave_cordoned(Phase.FAILED, reason)
