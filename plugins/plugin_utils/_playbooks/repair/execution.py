"""Repair a node that has been claimed. Each step follows from a fresh look, so any run can finish another's."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ....module_utils._base.check import FAIL
from ....module_utils._base.errors import AscendError, Code, short_list
from ....module_utils._chips import repairs
from ....module_utils._chips.ids import remember_chips
from ....module_utils._chips.reset import ResetPlan
from ....module_utils._driver.install import await_chips
from ....module_utils._node.verification import verify
from ..._chips.health import isolation
from ..._chips.health.fault_levels import Remedy
from ..._chips.health.plugin_view import PluginViews, given_up
from ..._chips.usage.questions import boot_id_of, question
from ..._claims import daemon_pause, pending
from ..._claims.claim import Claim, ClaimLost
from ..._claims.claim_record import Phase
from ..._claims.drain import Blocked, CannotProceed, Deferred, Drainer, DrainPolicy
from ..._core.host import Host
from ..._core.waiting import wait_aloud
from ..._kube.client import Cluster
from ..._rollout.claimed_node import ClaimedNode
from ..._rollout.health_check import expect_any_versions
from ..._rollout.node_errors import NODE_ERRORS, describe
from . import dead_cards, decision, final_check, opt_ins, step_plans
from .decision import HOPELESS, Step
from .diagnosis import Diagnosis, examine
from .step_plans import Plan

# The real plugin takes up to five minutes to free a chip, which is three times the usual wait for it.
PLUGIN_WAITS = 3
GRAVE = (Remedy.RESET, Remedy.REBOOT)


class NodeRepair(ClaimedNode):
    def __init__(self, host: Host, claim: Claim, case: Diagnosis) -> None:
        super().__init__(host, claim)
        fix = f"{opt_ins.command(host, claim.name, opt_ins.EVICTION)} evicts that."
        allowed = DrainPolicy(host.settings.ascend_allow_eviction, 0, fix, host.settings.ascend_allow_data_loss)
        self.drainer = Drainer(host, claim, allowed)
        self.case = case
        # What this run has done, as sentences.
        self.done: list[str] = []
        # Why it stopped short of a step or of the proof.
        self.obstacle = ""
        self.is_held = True
        self.is_lost = False

    def _look(self) -> Diagnosis:
        self.case = examine(self.host, self.claim.store)
        return self.case

    def _settle(self) -> None:
        if not self._look().has_plugin_caught_up:
            seconds = PLUGIN_WAITS * self.settings.npu_verify_plugin_wait
            self.host.say(f"waiting up to {seconds} s for the device plugin")
            wait_aloud(self.host.say, "the device plugin", lambda: self._look().has_plugin_caught_up, seconds)

    def _touch(self) -> None:
        self.claim.touch()
        self.host.changed = True

    def _leave_to_plugin(self, cluster: Cluster, step: Step, inodes_before: dict[str, int]) -> None:
        """Watch only the API server, since a query of the driver would make the plugin's reset fail."""
        number, has_begun = step.fault.number, bool(step.fault.is_withheld)

        def is_over() -> bool:
            nonlocal has_begun
            with contextlib.suppress(AscendError):
                node = self.claim.store.read() or {}
                view = PluginViews(cluster).of(node)
                verdict = view.chip(number)
                is_at_work = view.is_resetting or bool(verdict and verdict.is_withheld)
                has_begun = has_begun or is_at_work
                return number in given_up(node) or (has_begun and not is_at_work and not view.doubt)
            return False

        seconds = self.settings.npu_driver_chip_wait
        self.host.say(f"waiting up to {seconds} s for the device plugin's own reset")
        wait_aloud(self.host.say, "the device plugin's own reset", is_over, seconds)
        self.done.append(f"Left the reset of {step.fault.name} to the device plugin.")
        # It is recorded in any case, or each run would evict again for a reset that never comes.
        address = ((step.fault.chip and step.fault.chip.bus_id) or "").lower()
        if address not in inodes_before:
            self.host.run(repairs.note, [replace(step.as_attempt(), is_unconfirmed=True)])
            self._stop_if_still_bad(step)
        elif self.host.run(repairs.pci_inodes).get(address) == inodes_before[address]:
            error = f"The device plugin, which resets this node's chips itself, did not do so within {seconds} s."
            self.host.run(repairs.note, [replace(step.as_attempt(), error=error)])
        else:
            self.host.run(repairs.note, [step.as_attempt()])

    def _reset(self, step: Step, reset: ResetPlan) -> None:
        # The plugin may begin its own reset as soon as the chips are idle.
        inodes = self.host.run(repairs.pci_inodes) if self.case.plugin_resets else {}
        idle = self.drainer.drain_chips(lambda: self._look().on_chips(reset.chips))
        self._touch()
        self._enter(Phase.RESETTING)
        if self.cluster and self.case.plugin_resets:
            self._leave_to_plugin(self.cluster, step, inodes)
            return
        attempts = [step.as_attempt()]
        attempts += [
            other.as_attempt()
            for other in self.case.steps
            if other.remedy == Remedy.RESET and other.fault.number != reset.chip
        ]
        try:
            seconds = self.settings.npu_driver_chip_wait
            result = self.host.run(repairs.reset_and_note, reset, attempts, seconds, idle.question)
        except AscendError as error:
            # Only a failure that the node has recorded leads on to another step.
            if error.code in (Code.CHIPS_BUSY, Code.CLAIM_LOST) or self.case.attempts == self._look().attempts:
                raise
            self.done.append(f"Tried to reset {step.fault.name}. {error.detail}")
            if error.code == Code.RESET_UNCONFIRMED:
                self._stop_if_still_bad(step)
            return
        self.done.append(f"Reset chip {short_list(result.chips, 16)}.")
        if result.network_faults:
            self.done.append(f"Not every chip took its network settings back: {short_list(result.network_faults)}.")

    def _stop_if_still_bad(self, step: Step) -> None:
        """An unconfirmed reset is no reason for a reboot, so the user decides."""
        self._settle()
        if any(other.fault.number == step.fault.number and other.remedy in GRAVE for other in self.case.steps):
            reboot = opt_ins.command(self.host, self.name, opt_ins.FOR_STEP[Remedy.REBOOT], opt_ins.INSIST)
            raise Deferred(
                f"{step.fault.name} is still bad, and it is not known whether it was reset. "
                f"Run again to try another reset, or reboot the node with {reboot}"
            )

    def _refuse_boot_without_driver(self) -> None:
        checks = self.host.run(verify, replace(expect_any_versions(self.host), timeout=5)).checks
        for check in checks:
            if check.id == "driver.next_boot" and check.status == FAIL:
                raise Blocked(f"The node is not rebooted: {check.detail} {check.fix}")

    def _restart(self) -> None:
        self._refuse_boot_without_driver()
        due = [step.as_attempt() for step in self.case.steps if step.remedy in GRAVE]
        self.drainer.drain(question(self.host, reboot=True))
        self._touch()
        self.host.run(repairs.note, [replace(attempt, step=Remedy.REBOOT.value) for attempt in due])
        self._reboot()
        self.done.append("Rebooted the node.")
        self._await_chips()

    def _await_chips(self) -> None:
        """A chip that does not start is for the next look to name."""
        self.host.say("waiting for the chips to start")
        self.host.run(await_chips, self.settings.npu_driver_chip_wait, False)

    def _free(self, cluster: Cluster, step: Step) -> None:
        isolation.lift(cluster, self.name, step.fault.name)
        self._touch()
        self.host.run(repairs.note, [step.as_attempt()])
        self.done.append(f"Lifted the device plugin's isolation of {step.fault.name}.")

    def _take(self, planned: Plan) -> None:
        if planned.lacks:
            allow = opt_ins.command(self.host, self.name, *planned.lacks)
            raise Deferred(
                f"The next step is to {planned.what} It stops {planned.in_the_way.jobs or 'no work'}. {allow} allows it."
            )
        if planned.reset:
            self._reset(planned.step, planned.reset)
        elif planned.step.remedy == Remedy.REBOOT:
            self._restart()
        elif self.cluster:
            self._free(self.cluster, planned.step)

    def _clear_dead_cards(self) -> None:
        dead_cards.record(self.host, self.case)
        if dead_cards.is_eviction_due(self.host, self.case):
            jobs = dead_cards.work_on_them(self.case).jobs
            self.drainer.drain_chips(lambda: dead_cards.work_on_them(self._look()))
            self.done.append(f"Evicted {jobs} from a card that must be replaced.")

    def _treat(self) -> None:
        if self.claim.record.old_boot not in (None, boot_id_of(self.host)):
            self._await_return()
        if self.claim.phase == Phase.REBOOTING:
            self._await_chips()
        self._clear_probes()
        self._settle()
        self._clear_dead_cards()
        while step := decision.first(self.case.steps):
            self._take(step_plans.of(self.host, self.case, step))
            self._settle()
            self._clear_dead_cards()

    @property
    def _is_as_found(self) -> bool:
        """Whether it was in service a moment ago, and nothing that we have done or found speaks against that."""
        is_untouched = not self.claim.record.touched and self.claim.phase == Phase.CORDONED
        return is_untouched and not any(step.remedy in HOPELESS for step in self.case.exposed)

    def _verify(self) -> None:
        self._enter(Phase.VERIFYING)
        facts = self.case.facts
        treated = {attempt.chip for attempt in self.case.attempts if not attempt.has_cured}
        chips = [chip for chip in facts.usage.chips if chip.physical_id in treated or chip.npu_id in facts.new_cards]
        # A chip that is left with a code which asks for nothing is cured too.
        bad = [step.fault.number for step in self.case.all_steps if step.remedy != Remedy.NOTHING]
        mended = [chip.physical_id for chip in chips if chip.physical_id is not None and chip.physical_id not in bad]
        if self.settings.npu_verify_network and not any(entry.health == "Missing" for entry in self.case.faults):
            self.host.run(await_chips, 0, True)
        remark = final_check.verify(self.host, self.cluster, self.case, mended)
        if {entry.number for entry in self._look().faults if entry.remedy != Remedy.NOTHING} - set(bad):
            raise Deferred(
                f"A fault has come while the node was verified. Run {opt_ins.command(self.host, self.name)} again."
            )
        self.done.append(f"Verified the node{', but for its bad chips' * bool(bad)}. {remark}".strip())
        self.host.run(repairs.note_cure, bad)
        if not any(entry.health == "Missing" for entry in self.case.faults):
            self.host.run(remember_chips)

    def _let_go(self, is_fit: bool) -> None:
        if is_fit and self.claim.record.touched:
            pending.require_none(self.host, self.claim)
        daemon_pause.resume(self.cluster, self.name)
        self.host.changed = True
        if is_fit:
            self.claim.release(None, self.obstacle)
            self.is_held = False
        else:
            symptoms = " ".join(step.fault.symptoms for step in self.case.exposed)
            self.claim.leave_cordoned(Phase.FAILED, f"{symptoms} {self.obstacle}".strip())

    def _attempt(self) -> None:
        try:
            self._retry_on_ssh_loss(self._treat)
        except CannotProceed as halt:
            self.obstacle = str(halt)
        if self.obstacle and self._is_as_found:
            self._let_go(is_fit=True)
        elif self.case.exposed:
            self._let_go(is_fit=False)
        else:
            self._retry_on_ssh_loss(self._verify)
            self._let_go(is_fit=not self.case.exposed)

    def run(self) -> None:
        try:
            self._attempt()
        except ClaimLost as lost:
            self.obstacle, self.is_lost = describe(lost), True
        except (CannotProceed, *NODE_ERRORS) as error:
            self.obstacle = f"{self.obstacle} {describe(error)}".strip()
            try:
                self._let_go(is_fit=self._is_as_found)
            except NODE_ERRORS as further:
                self.obstacle += "" if describe(further) in self.obstacle else f" {describe(further)}"
