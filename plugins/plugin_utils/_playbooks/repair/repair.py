"""The task of the repair playbook: diagnose, take evidence, do what is allowed, and say how the node stands."""

from __future__ import annotations

from ....module_utils._base import commands
from ....module_utils._base.errors import AscendError, Code, NodeUnreachable
from ....module_utils._base.str_enum import StrEnum
from ....module_utils._driver.install import await_chips
from ..._chips.lookup import answer_lines, device_pods, node_query
from ..._chips.lookup.node_query import NodeReply
from ..._claims import claim_record, claim_store
from ..._claims.claim_record import Phase, Purpose
from ..._claims.claim_store import ClaimStore
from ..._claims.ownership import claimed, without_limit
from ..._claims.reboot import READY_SECONDS
from ..._core.host import Host
from ..._core.waiting import wait_aloud
from ..._data import Json, dig
from ..._kube import nodes as kube_nodes
from ..._results import outcome, publishing
from ..._roles.shared import npu_inspection
from . import dead_cards, decision, evidence, opt_ins, step_plans
from .decision import HOPELESS, Step
from .diagnosis import Diagnosis, does_plugin_reset, examine
from .execution import NodeRepair
from .target_node import TARGET_NODE


class State(StrEnum):
    NOTHING_TO_DO = "nothing to do"
    PLANNED = "planned"
    MENDED = "mended"
    # The playbook fails on these two.
    DEFERRED = "deferred"
    NOT_MENDED = "not mended"


def _diagnosis(case: Diagnosis) -> list[str]:
    found = device_pods.answer(case.evidence, NodeReply(case.facts), "")
    lines = [
        line
        for step in case.steps
        for line in [*answer_lines.about(found, step.fault), *[f"  Before - {step.why}"] * bool(step.why)]
    ]
    if left := [entry.name for entry in (step.fault for step in case.all_steps if step not in case.steps)]:
        lines.append(f"Left alone, since ascend_device names another chip - {', '.join(left)}")
    return lines + [f"Note - {case.unexplained_shortfall}"] * bool(case.unexplained_shortfall)


def _verdict(host: Host, case: Diagnosis, step: Step) -> str:
    if step.remedy in HOPELESS:
        return dead_cards.verdict(host, case, step)
    return f"{step.fault.name} - {step.fault.suggested_fix(case.name)}"


def _verdicts(host: Host, case: Diagnosis) -> list[str]:
    return [_verdict(host, case, step) for step in case.all_steps if step.remedy not in decision.ACTIONS]


def _is_exposed(case: Diagnosis) -> bool:
    return any(step.remedy in HOPELESS for step in case.exposed)


def _only_planned(
    host: Host, case: Diagnosis, plans: list[step_plans.Plan], is_resumed: bool
) -> tuple[State, list[str]]:
    lines = [*_verdicts(host, case), *(line for planned in plans for line in planned.lines)]
    if any(planned.reset for planned in plans):
        lines.append("If a reset does not cure it, a reboot follows, which needs ascend_allow_reboot.")
    if lacks := list(dict.fromkeys(name for planned in plans for name in planned.lacks)):
        lead = "When nothing is in the way" if plans[0].is_blocked else "To go ahead"
        lines.append(f"{lead}: {opt_ins.command(host, case.name, *lacks)}")
    if _is_exposed(case) and not dig(case.node, "spec", "unschedulable"):
        lines.append(f"The node is not cordoned. {opt_ins.command(host, case.name, opt_ins.ALL[0])} cordons it.")
    if not plans and (is_resumed or case.facts.new_cards) and not _is_exposed(case):
        lines.append(f"Next - verify the node and put it in service: {opt_ins.after_swap(case.name)}")
    if any(step.remedy in HOPELESS for step in case.steps):
        return State.NOT_MENDED, lines
    if plans and opt_ins.given(host) and not plans[0].can_go:
        return State.DEFERRED, lines
    return State.PLANNED if plans or is_resumed or case.facts.new_cards else State.NOTHING_TO_DO, lines


def _service(work: NodeRepair) -> str:
    if work.is_lost:
        return "The node is no longer this run's."
    if work.is_held:
        abandon = commands.on(work.host.name, "upgrade", ascend_upgrade_abandon=True)
        return f"The node stays {'cordoned, and ' * bool(work.cluster)}claimed by repair. {abandon} gives the claim up."
    if dig(work.claim.store.read(), "spec", "unschedulable"):
        return f"The node's cordon is not ours, and is yours to lift: {commands.kubectl('uncordon', work.name)}"
    return "The node is in service."


def _act(host: Host, store: ClaimStore, case: Diagnosis) -> tuple[State, list[str], Diagnosis]:
    npu_inspection.refuse_unfinished_rollout(host, npu_inspection.inspect(host))
    # A node with a failed chip is out of service in part already, so the limit does not hold its repair back.
    with claimed(host, store, without_limit(host, Purpose.REPAIR)) as claim:
        work = NodeRepair(host, claim, case)
        work.run()
    case = work.case
    lines = [f"Done - {said}" for said in work.done]
    lines += [*_verdicts(host, case), *[f"Stopped - {work.obstacle}"] * bool(work.obstacle), _service(work)]
    if any(step.remedy in HOPELESS for step in case.steps):
        return State.NOT_MENDED, lines, case
    if work.obstacle or work.is_held:
        return State.DEFERRED if decision.first(case.steps) else State.NOT_MENDED, lines, case
    return State.MENDED, lines, case


def _first_look(host: Host, store: ClaimStore) -> Diagnosis:
    """Refuse a node that another playbook holds. A killed repair may have left the node in its reboot."""
    try:
        node = store.read() or {}
        if claim_record.is_claimed_for_other_than(node, Purpose.REPAIR) and (
            store.cluster or claim_store.holds_host(node)
        ):
            raise claim_record.refusal(node, host.name)
        if claim_record.phase_of(node) == Phase.REBOOTING:
            host.say(f"waiting up to {READY_SECONDS} s for the node to come back from its reboot")
            wait_aloud(host.say, "the node", lambda: node_query.ask(host).facts, READY_SECONDS)
            host.run(await_chips, host.settings.npu_driver_chip_wait, False)
        return examine(host, store)
    except NodeUnreachable as error:
        gather = f" {commands.playbook('evidence', ascend_node=store.name)} keeps what the cluster knows."
        raise AscendError(
            f"The node cannot be reached: {error}", f"Look at its console.{gather * bool(store.cluster)}"
        ) from error


def run(host: Host) -> Json:
    host.refuse_misspellings()
    subject = TARGET_NODE.require(host.store).evidence
    if subject.node is None and not subject.is_standalone:
        gather = commands.playbook("evidence", ascend_node=host.name)
        raise AscendError(f"A repair needs the API server. {subject.api_error}".strip(), f"{gather} works without it.")
    # Before the node is asked, since a query would make that reset fail.
    if subject.view.is_resetting and does_plugin_reset(subject.pods or []):
        raise AscendError("The device plugin is resetting chips of this node.", "Run again when that is over.")
    store, name = claim_store.for_host(host, subject.name), subject.name
    case = found = _first_look(host, store)
    is_resumed = kube_nodes.is_claimed(case.node) and claim_record.purpose_of(case.node) == Purpose.REPAIR
    lines = _diagnosis(case) or [
        f"{name} - {'that chip is not' if host.settings.ascend_device else 'no chip is'} unwell or withheld."
    ]
    taken = evidence.take(host, case.evidence, NodeReply(case.facts)) if case.steps else None
    lines += evidence.lines(taken) if taken else []
    plans = step_plans.of_all(host, case)
    has_work = plans[0].can_go if plans else bool(case.facts.new_cards)
    has_work = has_work or dead_cards.is_eviction_due(host, case)
    is_due = bool(opt_ins.given(host)) and (has_work or is_resumed or _is_exposed(case))
    if is_due and plans and plans[0].can_go and taken and evidence.is_lost(taken):
        state = State.DEFERRED
        said = [
            *_verdicts(host, case),
            f"Stopped - a repair would erase evidence that is not saved. {taken['trouble']}",
        ]
    elif is_due and not host.check_mode:
        state, said, case = _act(host, store, case)
    else:
        state, said = _only_planned(host, case, plans, is_resumed)
        host.changed = is_due
        if opt_ins.given(host) and not host.check_mode:
            dead_cards.record(host, case)
    if state == State.NOTHING_TO_DO and case.unexplained_shortfall:
        state = State.NOT_MENDED
    data = {
        "node": name,
        "state": state.value,
        "found": [entry.data(name) for entry in found.faults],
        "bad_chips": [entry.data(name) for entry in case.faults],
        "evidence": taken and taken["path"],
        "detail": " ".join(said),
        "is_failure": state in (State.DEFERRED, State.NOT_MENDED),
    }
    code = Code.DEFERRED if state == State.DEFERRED else Code.NOT_DONE
    reason = outcome.failure(code, f"{name} - {state}. {data['detail']}".strip())
    outcome.set_verdict(host, host.name, reason if data["is_failure"] else None)
    return publishing.published(host, "repair", data, [*lines, *said, f"{name} - {state}"])
