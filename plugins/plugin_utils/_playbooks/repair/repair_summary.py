"""The lines that the repair playbook prints."""

from __future__ import annotations

from ....module_utils._base import chip_names, commands
from ..._chips.lookup import answer_lines, device_pods
from ..._chips.lookup.node_query import NodeReply
from ..._claims import closing, service_record
from ..._core.host import Host
from ..._data import dig
from ..._rollout import user_tasks
from . import cases, dead_cards, new_cards, opt_ins, verify_after_repair
from .decision import ACTIONS, NEEDS_VENDOR
from .diagnosis import Diagnosis
from .execution import NodeRepair
from .step_plans import StepPlan


def diagnosis_lines(host: Host, diagnosis: Diagnosis) -> list[str]:
    """Describe each bad chip, with its card and its Pods, and each new card."""
    users = device_pods.answer(diagnosis.cluster_facts, NodeReply(diagnosis.facts), "")
    lines = []
    for step in diagnosis.steps:
        lines += answer_lines.about(users, step.fault)
        if step.why:
            lines.append(f"  Before - {step.why}")
    if others := [step.fault.name for step in diagnosis.all_steps if step not in diagnosis.steps]:
        lines.append(f"Left alone, since ascend_device names another chip - {', '.join(others)}")
    if diagnosis.unexplained_shortfall:
        lines.append(f"Note - {diagnosis.unexplained_shortfall}")
    lines += answer_lines.of_holds(diagnosis.name, diagnosis.holds)
    if diagnosis.view.holds.doubt:
        lines.append(f"Note - {diagnosis.view.holds.doubt}")
    if not lines:
        subject = "that chip is not" if host.settings.ascend_device else "no chip is"
        lines.append(f"{diagnosis.name} - {subject} unhealthy or withheld.")
    return lines + [f"{diagnosis.name} - {card}" for card in new_cards.find(diagnosis.facts)]


def advice_lines(host: Host, diagnosis: Diagnosis) -> list[str]:
    """Say what to do about each bad chip for which repair has no step of its own."""
    lines = []
    for step in diagnosis.all_steps:
        if step.remedy in NEEDS_VENDOR:
            lines.append(dead_cards.advice(host, diagnosis, step))
        elif step.remedy not in ACTIONS:
            lines.append(f"{chip_names.capitalized(step.fault.name)} - {step.fault.suggested_fix(diagnosis.name)}")
    for case in diagnosis.cases_without_step:
        accept = commands.playbook(
            "repair", ascend_node=diagnosis.name, ascend_allow_reset=True, ascend_repair_insist=True
        )
        lines.append(f"{case} Nothing shows that the card has been swapped. If it has, {accept} ends the case.")
    return lines


def plan_lines(host: Host, diagnosis: Diagnosis, plans: list[StepPlan]) -> list[str]:
    """Describe what a repair would do, and give the command that goes ahead."""
    name, lines = diagnosis.name, advice_lines(host, diagnosis)
    for plan in plans:
        lines += plan.lines
    if any(plan.reset for plan in plans):
        lines.append("If a reset does not cure it, a reboot follows, which needs ascend_allow_reboot.")
    if missing := [opt_in for plan in plans for opt_in in plan.missing_opt_ins]:
        lead = "When nothing is in the way" if plans[0].is_blocked and not plans[0].has_before_tasks else "To go ahead"
        lines.append(f"{lead}: {opt_ins.command(host, name, *missing)}")
    if diagnosis.needs_cordon and not dig(diagnosis.node, "spec", "unschedulable"):
        lines.append(f"The node is not cordoned. {opt_ins.command(host, name, opt_ins.RESET)} cordons it.")
    if closed := diagnosis.service.closed:
        lines.append(str(closed))
    is_to_verify = diagnosis.awaits_final_check or cases.is_anything_to_end(diagnosis)
    if not plans and is_to_verify and not (diagnosis.needs_cordon or diagnosis.needs_quarantine):
        lines.append(f"Next - verify the node and put it in service: {opt_ins.after_swap(name)}")
    return lines


def result_lines(repair: NodeRepair) -> list[str]:
    """Describe what a repair has done, and why it has stopped."""
    lines = [f"Done - {sentence}" for sentence in repair.done]
    lines += advice_lines(repair.host, repair.diagnosis)
    if repair.stop_reason:
        lines.append(f"Stopped - {user_tasks.with_cause(repair.host, repair.stop_reason)}")
    return lines


def service_status(repair: NodeRepair) -> str:
    """Say how the repair leaves the node."""
    if repair.has_lost_claim:
        return "The node is no longer this run's."
    if repair.is_claimed:
        abandon = commands.on(repair.host.name, "upgrade", ascend_upgrade_abandon=True)
        status = "cordoned, and claimed" if repair.cluster else "claimed"
        return f"The node stays {status} by repair. {abandon} gives the claim up."
    if repair.wrong_versions:
        closed = service_record.of(repair.claim.store.read() or {}).closed
        upgrade, opening = (
            verify_after_repair.catch_up(repair.host),
            closed.how_to_open(repair.host.name) if closed else "",
        )
        return f"The node stays quarantined. {repair.wrong_versions} Run {upgrade}, and then {opening}"
    if repair.diagnosis.needs_quarantine and repair.is_quarantined:
        return "The node is quarantined until then, and rollouts skip it."
    return closing.service_status(repair.claim.store, repair.host.name)
