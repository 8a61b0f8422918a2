"""The task of the repair playbook. Start here: `run` goes through these files in order.

1. diagnosis.py            finds the bad chips. `ChipFault.remedy` gives what each fault asks for, from its codes' levels.
2. decision.py             turns that into the next step, given what has been tried: a reset, a reboot, or a new card.
3. evidence.py             saves the logs, since a reset erases some.
4. step_plans.py           finds the workloads that the step would stop, and the opt-ins that it lacks.
5. execution.py            runs the steps inside the node's claim, and diagnoses again after each.
6. verify_after_repair.py  verifies the node before it goes back into service.
7. cases.py                keeps a case for each card that must be replaced, and quarantines or opens the node.

On the node, module_utils/_chips/repairs.py records the attempt. reset.py, beside it, checks once more that the chips
are idle, and then resets them.

So a chip is reset only if its step is a reset, the evidence is saved, ascend_allow_reset is set, and all chips that
go down with it are idle or may be drained. Otherwise the run only prints the plan.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from ....module_utils._base import commands, wire
from ....module_utils._base.errors import AscendError, Code, NodeUnreachable
from ....module_utils._base.str_enum import StrEnum
from ....module_utils._driver.driver_install import await_chips
from ..._chips.health.scheduler_holds import Hold
from ..._chips.lookup import node_query
from ..._chips.lookup.node_query import NodeReply
from ..._claims import claim_record, claim_store, ownership, service_record
from ..._claims.claim import Claim
from ..._claims.claim_record import Phase, Purpose
from ..._claims.claim_store import ClaimStore
from ..._claims.orchestrator import READY_SECONDS
from ..._claims.ownership import claimed, without_limit
from ..._core.host import Host
from ..._core.long_steps import Paused
from ..._core.store import Slot
from ..._core.waiting import wait_with_progress
from ..._data import Json
from ..._report import report_files
from ..._results import outcome, publishing
from ..._roles.shared import npu_inspection
from ..._rollout import user_tasks
from ..._rollout.node_errors import NODE_ERRORS
from ..._rollout.rollout_state import NodeState
from . import cases, dead_cards, decision, evidence, new_cards, opt_ins, repair_summary, step_plans
from .diagnosis import Diagnosis, diagnose, does_plugin_reset
from .execution import NodeRepair
from .step_plans import StepPlan
from .target_node import TARGET_NODE


class RepairState(StrEnum):
    NOTHING_TO_DO = "nothing to do"
    PLANNED = "planned"
    MENDED = "mended"
    # The playbook fails on these two.
    DEFERRED = "deferred"
    NOT_MENDED = "not mended"


@dataclass
class Account:
    """What the summary will say. It is kept between the rounds of a repair that pauses for the user's tasks."""

    node: str
    # The first diagnosis, as text and as data.
    diagnosis_lines: list[str]
    found: list[Json]
    new_cards: list[Json]
    has_unexplained_shortfall: bool
    # The evidence. A repair also takes it for a fault that comes during the run.
    archive: Json | None
    # The chips that are bad as the run leaves the node.
    bad_chips: list[Json]
    # What has been done so far, as sentences.
    done: list[str] = field(default_factory=list)
    # What was done or is planned.
    lines: list[str] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)


# Lasts until the next repair.
ACCOUNT = Slot("repair-account", Account)


def run(host: Host) -> Json:
    host.refuse_misspellings()
    store = _claim_store(host)
    if ownership.is_kept(host):
        account = ACCOUNT.require(host.store)
        state = _repair(host, store, account, lambda: diagnose(host, store))
    else:
        diagnosis = _first_diagnosis(host, store)
        account = _begin_account(host, diagnosis)
        state = _repair_or_plan(host, store, diagnosis, account)
    return _publish(host, store, state, account)


def _begin_account(host: Host, diagnosis: Diagnosis) -> Account:
    lines, archive = repair_summary.diagnosis_lines(host, diagnosis), None
    if diagnosis.steps:
        archive = evidence.take(host, diagnosis.cluster_facts, NodeReply(diagnosis.facts))
        lines += evidence.summary_lines(archive)
    found = [fault.data(diagnosis.name) for fault in diagnosis.faults]
    cards = wire.dump(new_cards.find(diagnosis.facts))
    is_short = bool(diagnosis.unexplained_shortfall)
    return Account(diagnosis.name, lines, found, cards, is_short, archive, bad_chips=found, holds=diagnosis.holds)


def _publish(host: Host, store: ClaimStore, state: RepairState, account: Account) -> Json:
    if state == RepairState.NOTHING_TO_DO and account.has_unexplained_shortfall:
        state = RepairState.NOT_MENDED
    if state in (RepairState.NOTHING_TO_DO, RepairState.MENDED) and (
        held := [one for one in account.holds if one.withheld]
    ):
        # The user is the one to lift it.
        state, account.lines = RepairState.NOT_MENDED, [*account.lines, *(f"Still - {one.detail}" for one in held)]
    data = {
        "scheduler_holds": wire.dump(account.holds),
        "node": account.node,
        "state": state.value,
        "found": account.found,
        "bad_chips": account.bad_chips,
        "new_cards": account.new_cards,
        "evidence": account.archive["path"] if account.archive else None,
        "detail": " ".join(account.lines),
        "is_failure": state in (RepairState.DEFERRED, RepairState.NOT_MENDED),
    }
    code = Code.DEFERRED if state == RepairState.DEFERRED else Code.NOT_DONE
    reason = outcome.failure(code, f"{account.node} - {state}. {data['detail']}".strip())
    outcome.set_verdict(host, host.name, reason if data["is_failure"] else None)
    lines = account.diagnosis_lines + account.lines
    if host.changed and not host.check_mode:
        with contextlib.suppress(*NODE_ERRORS):
            report_files.record_service(host, service_record.of(store.read() or {}))
    if state == RepairState.MENDED:
        lines.append(f"Next - {commands.on(host.name, 'verify')} updates the report, chips.csv and the alerts.")
    return publishing.publish(host, "repair", data, [*lines, f"{account.node} - {state}"])


def _repair_or_plan(host: Host, store: ClaimStore, diagnosis: Diagnosis, account: Account) -> RepairState:
    """Repair the node if there is something to do and the opt-ins allow it. Otherwise only describe the plan."""
    plans, archive = step_plans.for_all_steps(host, diagnosis), account.archive
    if opt_ins.given(host):
        if plans and plans[0].can_run and archive and evidence.is_lost(archive):
            stopped = f"Stopped - a repair would erase evidence that is not saved. {archive['trouble']}"
            account.lines = [*repair_summary.advice_lines(host, diagnosis), stopped]
            return RepairState.DEFERRED
        is_due = _has_something_to_do(host, diagnosis, plans)
        if is_due and not host.check_mode:
            npu_inspection.refuse_unfinished_rollout(host, npu_inspection.inspect(host))
            return _repair(host, store, account, lambda: diagnosis)
        host.changed = is_due
        if not host.check_mode:
            dead_cards.record(host, store, diagnosis, archive)
    account.lines = repair_summary.plan_lines(host, diagnosis, plans)
    return _state_of_plan(host, diagnosis, plans)


def _has_something_to_do(host: Host, diagnosis: Diagnosis, plans: list[StepPlan]) -> bool:
    """Tell whether claiming the node would achieve anything."""
    if plans and plans[0].can_run:
        return True
    if not plans and (diagnosis.facts.new_cards or cases.is_anything_to_end(diagnosis)):
        return True
    if dead_cards.can_evict(host, dead_cards.workloads_to_evict(diagnosis)):
        return True
    if service_record.is_quarantined(diagnosis.node):
        return diagnosis.is_repair_unfinished
    return diagnosis.is_repair_unfinished or diagnosis.needs_cordon or diagnosis.needs_quarantine


def _state_of_plan(host: Host, diagnosis: Diagnosis, plans: list[StepPlan]) -> RepairState:
    if diagnosis.needs_vendor or (diagnosis.needs_quarantine and not plans):
        return RepairState.NOT_MENDED
    if plans and opt_ins.given(host) and not plans[0].can_run:
        return RepairState.DEFERRED
    if plans or diagnosis.awaits_final_check or cases.is_anything_to_end(diagnosis):
        return RepairState.PLANNED
    return RepairState.NOTHING_TO_DO


def _state_of_repair(repair: NodeRepair) -> RepairState:
    after = repair.diagnosis
    if after.needs_vendor or after.cases_without_step:
        return RepairState.NOT_MENDED
    if repair.wrong_versions:
        return RepairState.DEFERRED
    if not (repair.stop_reason or repair.is_claimed):
        return RepairState.MENDED
    return RepairState.DEFERRED if decision.most_drastic(after.steps) else RepairState.NOT_MENDED


def _repair(host: Host, store: ClaimStore, account: Account, latest: Callable[[], Diagnosis]) -> RepairState:
    """Do one round of the repair inside the node's claim. `latest` gives the diagnosis to start from."""

    def work(claim: Claim) -> tuple[RepairState, str]:
        repair = NodeRepair(host, claim, latest(), account.archive)
        repair.done = account.done
        try:
            repair.run()
        finally:
            account.archive = repair.archive
        account.bad_chips = [fault.data(account.node) for fault in repair.diagnosis.faults]
        account.lines, account.holds = repair_summary.result_lines(repair), repair.diagnosis.holds
        return _state_of_repair(repair), repair_summary.service_status(repair)

    try:
        # A node with a failed chip is out of service in part already, so the limit does not hold its repair back.
        with claimed(host, store, without_limit(host, Purpose.REPAIR)) as claim:
            state, status = user_tasks.around(host, claim, lambda: work(claim))
    except Paused:
        ACCOUNT.put(host.store, account)
        raise
    host.changed = True
    account.lines.append(status)
    return RepairState.NOT_MENDED if state == NodeState.FAILED else RepairState(state)


def _claim_store(host: Host) -> ClaimStore:
    """Return the store of the node's claim. Raise if the cluster's state rules a repair out."""
    target = TARGET_NODE.require(host.store).cluster_facts
    if target.node is None and not target.is_standalone:
        gather = commands.playbook("evidence", ascend_node=host.name)
        raise AscendError(f"A repair needs the API server. {target.api_error}".strip(), f"{gather} works without it.")
    # Before the node is asked, since a query would make that reset fail.
    if target.view.is_resetting and does_plugin_reset(target.pods or []):
        raise AscendError("The device plugin is resetting chips of this node.", "Run again when that is over.")
    return claim_store.for_host(host, target.name)


def _first_diagnosis(host: Host, store: ClaimStore) -> Diagnosis:
    """Diagnose the node, unless another playbook has claimed it. A killed repair may have left it in its reboot."""
    try:
        node = store.read() or {}
        if claim_record.is_claimed_for_other_than(node, Purpose.REPAIR):
            raise claim_record.refusal(node, host.name)
        owed = user_tasks.error_if_owed(claim_record.record_of(node), bool(host.settings.ascend_after_tasks))
        if owed and opt_ins.given(host):
            raise owed
        if claim_record.phase_of(node) == Phase.REBOOTING:
            host.say(f"waiting up to {READY_SECONDS} s for the node to come back from its reboot")
            wait_with_progress(host.say, "the node", lambda: node_query.ask(host).facts, READY_SECONDS)
            host.run(await_chips, host.settings.npu_driver_chip_wait, False)
        return diagnose(host, store)
    except NodeUnreachable as error:
        fix = "Look at its console."
        if store.cluster:
            fix += f" {commands.playbook('evidence', ascend_node=store.name)} keeps what the cluster knows."
        raise AscendError(f"The node cannot be reached: {error}", fix) from error
