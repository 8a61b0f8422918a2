"""Maintain one node that has been claimed. Its record says what is done, so any run can finish another's.

A job that also upgrades changes the versions before the user's tasks, and leaves their reboot until after them. So only
the new driver is ever built for a new kernel, and a driver that fails is rolled back before any task has run.
"""

from __future__ import annotations

from ....module_utils._base.commands import RUN_SITE
from ....module_utils._base.errors import AscendError, Impact
from ....module_utils._driver.driver_state import Mode
from ....module_utils._node.inspection import Inspection
from ....module_utils._node.upgrade_record import Job, Maintenance
from ..._chips.usage.questions import boot_id_of, question
from ..._claims import pending
from ..._claims.claim import Claim
from ..._claims.claim_record import Phase
from ..._claims.drain import Blocked, CannotProceed
from ..._core.host import Host
from ..._roles.driver import apply as driver_apply
from ..._roles.driver import chip_wait
from ..._roles.driver.driver_plan import DriverPlanner
from ..._roles.shared import npu_inspection, npu_verification, registry
from ..._rollout import user_tasks
from ..._rollout.claimed_node import ClaimedNode
from ..._rollout.health_check import expect_any_versions, failures_of_other_roles
from ..._rollout.node_errors import NODE_ERRORS, describe
from ..._rollout.progress import MaintainProgress
from ..._rollout.rollout_state import NodeState
from ..._rollout.user_tasks import Kind
from ..._rollout.versions.components.driver import planned_driver
from ..._rollout.versions.node_upgrade import NodeUpgrade
from ..._rollout.versions.planner import NodeChanges
from . import kernels


class NodeMaintenance(ClaimedNode):
    def __init__(self, host: Host, claim: Claim, job: Job) -> None:
        super().__init__(host, claim)
        self.job = job
        self.has_npus = host.is_in("ascend_nodes")
        self.upgrade = NodeUpgrade(host, claim, job, self.drainer)
        self.remark = ""
        # What stays undone of the changes that `site` had deferred, and why.
        self.undone = ""

    @property
    def _tasks_done_in(self) -> str:
        """The id of the boot in which this job's tasks ended, or the empty string."""
        maintenance = self.claim.record.maintenance
        return maintenance.tasks_done_in if maintenance and maintenance.job.digest == self.job.digest else ""

    @property
    def _is_past_rollback(self) -> bool:
        record = self.claim.record
        # A job that was begun without its upgrade has recorded no versions to go back to.
        return not record.previous.driver or bool(record.maintenance and record.maintenance.is_past_rollback)

    def _record_progress(self, tasks_done_in: str = "", is_past_rollback: bool = False) -> None:
        was_past = bool(self.claim.record.maintenance and self.claim.record.maintenance.is_past_rollback)
        self.claim.set_maintenance(Maintenance(self.job, tasks_done_in, is_past_rollback or was_past))

    def run(self) -> tuple[NodeState, str]:
        """Return the node's final state, and the summary's text for it. It pauses for the user's tasks."""
        if self.upgrade.is_rolling_back:
            return self.upgrade.run()
        try:
            self._retry_on_ssh_loss(self._maintain)
        except (CannotProceed, *NODE_ERRORS) as error:
            if not self._is_past_rollback and self.upgrade.calls_for_rollback(error):
                return self.upgrade.roll_back_after(error)
            return self._end_after_error(error, describe(error))
        # With no tasks and no reboot, the change that stays undone was all that the run was for.
        state = (
            NodeState.DEFERRED
            if self.undone and not (self.job.has_steps or self.job.upgrades)
            else NodeState.MAINTAINED
        )
        return state, f"{self.undone} {self.remark}".strip()

    def _maintain(self) -> None:
        self._take_up_paused_work()
        if user_tasks.handed_out(self.host) != Kind.MAINTAIN:
            self._begin()
            if self.job.tasks and not self._tasks_done_in:
                user_tasks.hand_out(self.host, Kind.MAINTAIN, self.job.tasks, self.job.digest)
        self._finish()

    def _drain(self, node: Inspection) -> None:
        pauses = self.has_npus and node.driver.mode.is_ours
        self._drain_and_mark_touched(question(self.host, reboot=True, unloads_driver=pauses))

    def _await_pending_work(self) -> None:
        """Wait for a process that a task has left behind, or a reboot that it has scheduled, as with `shutdown -r +1`."""
        pending.require_none(self.host, self.claim, self.settings.ascend_eviction_timeout)

    def _begin(self) -> None:
        """Do all that comes before the user's tasks."""
        if self.claim.record.touched:
            self._await_pending_work()
        node = self._inspect()
        if self.has_npus and node.driver.mode == Mode.NONE and not self.claim.record.touched:
            raise Blocked(f"Its driver has been removed since the plan was made. {RUN_SITE}")
        if not self._tasks_done_in:
            self._record_progress()
        self._record_on_node()
        self._clear_probes()
        if not self._tasks_done_in:
            if self.job.upgrades and (changes := self.upgrade.plan(node)):
                node = self._change_versions(node, changes)
            else:
                self._drain(node)
            if self.has_npus and self.job.tasks and self.job.reboot:
                kernels.register_early(self.host, node, lambda: self._enter(Phase.DRIVER))
            if self.claim.record.previous.driver and self.job.has_steps:
                self._record_progress(is_past_rollback=True)
                self._record_on_node()
            # The tasks may reboot the node themselves.
            self.claim.set_old_boot(self._announce(Phase.TASKS), node.identity.boot_id)

    def _change_versions(self, node: Inspection, changes: NodeChanges) -> Inspection:
        """Drain the node, and apply the changes that share the job's reboot. Return the node as it is then."""
        unloads = changes.disturbs_chips or node.driver.mode.is_ours
        self._drain_and_mark_touched(question(self.host, None, True, unloads, changes.runs_installer))
        driver = planned_driver(changes.by_name)
        if self.job.reboot and driver and driver.installer:
            kernels.prepare_for_dkms(self.host, node)
        self.upgrade.apply_until_reboot(node, changes)
        return npu_inspection.inspect(self.host)

    def _finish(self) -> None:
        """Do all that comes after the user's tasks: reboot, fix the driver, verify and return to service."""
        if not self._tasks_done_in:
            self._record_progress(tasks_done_in=boot_id_of(self.host))
            self._record_on_node()
        self._await_pending_work()
        node = self._inspect()
        if self.job.reboot and node.identity.boot_id == self._tasks_done_in:
            self._reboot_with_driver(node)
        if self.has_npus:
            self._fix_driver()
        if self.job.upgrades:
            self.upgrade.apply_all(npu_inspection.inspect(self.host))
        undone = [role.make_deferred_change(self.host) for role in registry.roles_of_host(self.host)]
        self.undone = " ".join(filter(None, undone))
        self._enter(Phase.VERIFYING)
        self._verify()
        MaintainProgress.of(self.host).mark_done(self.job, self.host.name)
        self._return_to_service(Phase.DONE)
        self.host.changed = True

    def _prepare_for_driver(self, node: Inspection) -> None:
        self._drain(node)
        self._enter(Phase.DRIVER)

    def _reboot_with_driver(self, node: Inspection) -> None:
        if self.has_npus:
            kernels.provide_modules(self.host, node, lambda: self._prepare_for_driver(node))
        self._reboot()

    def _fix_driver(self) -> None:
        """Make the driver run, also if another kernel has come up than the expected one."""
        chip_wait.await_chips(self.host)
        node = npu_inspection.inspect(self.host)
        if node.driver.mode.is_ours and not node.driver.runs_now_or_after_reboot:
            driver = kernels.planned(self.host, node, DriverPlanner.repair)
            self._prepare_for_driver(node)
            driver_apply.install_driver(self.host, node, driver)
            node = npu_inspection.inspect(self.host)
        if node.driver.reboot_pending:
            if not (self.job.reboot or self.settings.ascend_allow_reboot):
                self._enter(Phase.REBOOT_NEEDED)
                raise Blocked("The driver needs a reboot. Set ascend_allow_reboot.")
            self._reboot_with_driver(node)

    def _verify(self) -> None:
        if self.has_npus:
            expected = npu_verification.expected(self.host) if self.job.upgrades else expect_any_versions(self.host)
            self.remark = self._require_healthy_npus(expected).remark
        if failures := failures_of_other_roles(self.host, self.cluster, self.name):
            raise AscendError(failures, impact=Impact.UNKNOWN)
