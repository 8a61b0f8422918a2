"""Chips that no step cures: record the verdict on them, find the work that is still on them, and say what to do."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base import commands
from ....module_utils._chips import repairs
from ....module_utils._chips.in_use import Use
from ..._chips.health.chip_faults import ChipFault
from ..._chips.health.fault_levels import Remedy
from ..._chips.usage import holdings
from ..._claims.occupancy import Occupancy
from ..._core.host import Host
from . import decision, opt_ins
from .decision import Step
from .diagnosis import Diagnosis


def record(host: Host, case: Diagnosis) -> None:
    """Record each card that must be replaced, since a reset or a reboot may erase its code without curing it."""
    new = [
        step.as_attempt()
        for step in case.all_steps
        if step.remedy == Remedy.REPLACE
        and step.fault.serial
        and not decision.earlier_replacement(step.fault, case.attempts)
    ]
    if new:
        host.run(repairs.note, new)
        host.changed = True


def _chips_of(found: list[Step]) -> list[int]:
    return [step.fault.number for step in found if step.fault.number is not None]


def _surely_on(case: Diagnosis, chips: list[int]) -> Occupancy:
    """Return the work on these chips, less the Pods that only may be there. No reset follows that could harm those."""
    if not chips:
        return Occupancy()
    found, usage = case.on_chips(chips), case.facts.usage
    uids = {holder.pod_uid for holder in usage.holders if set(holder.chips) & set(chips)}
    for entry in holdings.holdings(found.work, usage, case.node):
        if any(entry.is_sure_of(device) for device in entry.devices if device.number in chips):
            uids.add(entry.pod["metadata"]["uid"])
    work = [pod for pod in found.work if pod["metadata"]["uid"] in uids]
    return replace(found, work=work, daemons=[pod for pod in found.daemons if pod in work])


def work_on_them(case: Diagnosis) -> Occupancy:
    """Return the work on the chips that must be replaced. A fault that we do not know is no reason to stop a job."""
    return _surely_on(case, _chips_of([step for step in case.steps if step.remedy == Remedy.REPLACE]))


def is_eviction_due(host: Host, case: Diagnosis) -> bool:
    found = work_on_them(case)
    return bool(found.work) and found.outside.use == Use.IDLE and not opt_ins.lacking_to_evict(host, found)


def _guard(case: Diagnosis, fault: ChipFault) -> str:
    if not fault.has_plugin:
        return "Nothing keeps containers off it."
    if case.keeps_work_off(fault):
        return "The device plugin keeps new work off it."
    if fault.is_withheld is None:
        return "The device plugin is not known to keep work off it."
    return "The device plugin does not keep work off it."


def _users(host: Host, case: Diagnosis, step: Step) -> str:
    found = _surely_on(case, _chips_of([step]))
    if not found.is_busy:
        return ""
    said = f"It is still in use by {found.jobs}."
    if found.outside.use != Use.IDLE:
        return f"{said} {found.outside.fix}"
    if step.remedy == Remedy.REPLACE and step in case.steps:
        evict = opt_ins.command(host, case.name, *opt_ins.lacking_to_evict(host, found))
        return " ".join(filter(None, (said, found.losses, f"{evict} evicts that.")))
    return said


def _possible_users(case: Diagnosis, step: Step) -> str:
    chips = _chips_of([step])
    sure = _surely_on(case, chips).work
    unsure = [pod for pod in case.on_chips(chips).work if pod not in sure] if chips else []
    if not unsure:
        return ""
    ask = commands.playbook("find_pods", ascend_node=case.name)
    return f"It is not known whether it is used by {Occupancy(unsure).jobs}, which we therefore do not evict. {ask} says why."


def verdict(host: Host, case: Diagnosis, step: Step) -> str:
    fault, is_broken = step.fault, step.remedy == Remedy.REPLACE
    what = "have the card replaced" if is_broken and fault.number is not None else "ask what to do"
    sentences = [
        f"{fault.name} is not mended ({fault.part}).",
        step.why or ("No reset cures this fault." if is_broken else "We know of no cure for this fault."),
        _guard(case, fault),
        _users(host, case, step),
        _possible_users(case, step),
        f"Send the evidence to the vendor's support, and {what}.",
    ]
    if fault.remedy != Remedy.REPLACE and not host.settings.ascend_repair_insist:
        insist = commands.playbook("repair", ascend_node=case.name, ascend_repair_insist=True)
        sentences.append(f"{insist} tries what is left all the same.")
    sentences.append(f"Afterwards {opt_ins.after_swap(case.name)} puts the node back in service.")
    return " ".join(filter(None, sentences))
