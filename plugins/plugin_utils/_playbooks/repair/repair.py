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
from dataclasses import dataclass

from ....module_utils._base import commands, wire
from ....module_utils._base.errors import AscendError, Code, NodeUnreachable
from ....module_utils._base.str_enum import StrEnum
from ....module_utils._driver.driver_install import await_chips
from ..._chips.lookup import node_query
from ..._chips.lookup.node_query import NodeReply
from ..._claims import claim_record, claim_store, service_record
from ..._claims.claim_record import Phase, Purpose
from ..._claims.claim_store import ClaimStore
from ..._claims.orchestrator import READY_SECONDS
from ..._claims.ownership import claimed, without_limit
from ..._core.host import Host
from ..._core.waiting import wait_with_progress
from ..._data import Json
from ..._report import report_files
from ..._results import outcome, publishing
from ..._roles.shared import npu_inspection
from ..._rollout.node_errors import NODE_ERRORS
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


@dataclass(frozen=True)
class RepairResult:
    state: RepairState
    # What was done or is planned, for the summary.
    lines: list[str]
    # The node as the run leaves it.
    diagnosis: Diagnosis
    # The evidence, if the repair itself has had any. It takes it for a fault that comes during the run.
    archive: Json | None = None


def run(host: Host) -> Json:
    host.refuse_misspellings()
    store = _claim_store(host)
    diagnosis = _first_diagnosis(host, store)
    lines, archive = repair_summary.diagnosis_lines(host, diagnosis), None
    if diagnosis.steps:
        archive = evidence.take(host, diagnosis.cluster_facts, NodeReply(diagnosis.facts))
        lines += evidence.summary_lines(archive)
    result = _repair_or_plan(host, store, diagnosis, archive)
    state, name, archive = result.state, diagnosis.name, result.archive or archive
    if state == RepairState.NOTHING_TO_DO and diagnosis.unexplained_shortfall:
        state = RepairState.NOT_MENDED
    data = {
        "node": name,
        "state": state.value,
        "found": [fault.data(name) for fault in diagnosis.faults],
        "bad_chips": [fault.data(name) for fault in result.diagnosis.faults],
        "new_cards": wire.dump(new_cards.find(diagnosis.facts)),
        "evidence": archive["path"] if archive else None,
        "detail": " ".join(result.lines),
        "is_failure": state in (RepairState.DEFERRED, RepairState.NOT_MENDED),
    }
    code = Code.DEFERRED if state == RepairState.DEFERRED else Code.NOT_DONE
    reason = outcome.failure(code, f"{name} - {state}. {data['detail']}".strip())
    outcome.set_verdict(host, host.name, reason if data["is_failure"] else None)
    lines += result.lines
    if host.changed and not host.check_mode:
        with contextlib.suppress(*NODE_ERRORS):
            report_files.record_service(host, service_record.of(store.read() or {}))
    if state == RepairState.MENDED:
        lines.append(f"Next - {commands.on(host.name, 'verify')} updates the report, chips.csv and the alerts.")
    return publishing.publish(host, "repair", data, [*lines, f"{name} - {state}"])


def _repair_or_plan(host: Host, store: ClaimStore, diagnosis: Diagnosis, archive: Json | None) -> RepairResult:
    """Repair the node if there is something to do and the opt-ins allow it. Otherwise only describe the plan."""
    plans = step_plans.for_all_steps(host, diagnosis)
    if not opt_ins.given(host):
        return _only_plan(host, diagnosis, plans)
    if plans and plans[0].can_run and archive and evidence.is_lost(archive):
        stopped = f"Stopped - a repair would erase evidence that is not saved. {archive['trouble']}"
        return RepairResult(RepairState.DEFERRED, [*repair_summary.advice_lines(host, diagnosis), stopped], diagnosis)
    is_due = _has_something_to_do(host, diagnosis, plans)
    if is_due and not host.check_mode:
        return _repair(host, store, diagnosis, archive)
    result = _only_plan(host, diagnosis, plans)
    host.changed = is_due
    if not host.check_mode:
        dead_cards.record(host, store, diagnosis, archive)
    return result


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


def _only_plan(host: Host, diagnosis: Diagnosis, plans: list[StepPlan]) -> RepairResult:
    if diagnosis.needs_vendor or (diagnosis.needs_quarantine and not plans):
        state = RepairState.NOT_MENDED
    elif plans and opt_ins.given(host) and not plans[0].can_run:
        state = RepairState.DEFERRED
    elif plans or diagnosis.awaits_final_check or cases.is_anything_to_end(diagnosis):
        state = RepairState.PLANNED
    else:
        state = RepairState.NOTHING_TO_DO
    return RepairResult(state, repair_summary.plan_lines(host, diagnosis, plans), diagnosis)


def _repair(host: Host, store: ClaimStore, diagnosis: Diagnosis, archive: Json | None) -> RepairResult:
    npu_inspection.refuse_unfinished_rollout(host, npu_inspection.inspect(host))
    # A node with a failed chip is out of service in part already, so the limit does not hold its repair back.
    with claimed(host, store, without_limit(host, Purpose.REPAIR)) as claim:
        repair = NodeRepair(host, claim, diagnosis, archive)
        repair.run()
    after = repair.diagnosis
    if after.needs_vendor or after.cases_without_step:
        state = RepairState.NOT_MENDED
    elif repair.wrong_versions:
        state = RepairState.DEFERRED
    elif not (repair.stop_reason or repair.is_claimed):
        state = RepairState.MENDED
    elif decision.most_drastic(after.steps):
        state = RepairState.DEFERRED
    else:
        state = RepairState.NOT_MENDED
    return RepairResult(state, repair_summary.result_lines(repair), after, repair.archive)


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
