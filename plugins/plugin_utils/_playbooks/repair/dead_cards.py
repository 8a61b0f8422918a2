"""Handle the chips that no step cures: record them, find the Pods that are still on them, and say what to do."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base import chip_names, commands
from ....module_utils._chips import repairs
from ....module_utils._chips.in_use import Use
from ..._chips.health.chip_faults import ChipFault
from ..._chips.health.fault_levels import Remedy
from ..._chips.usage import holdings
from ..._claims.claim_store import ClaimStore
from ..._claims.occupancy import Occupancy
from ..._core.host import Host
from ..._data import Json
from . import cases, decision, opt_ins
from .decision import Step
from .diagnosis import Diagnosis


def record(host: Host, store: ClaimStore, diagnosis: Diagnosis, archive: Json | None) -> None:
    """Record each card that must be replaced, since a reset or a reboot may erase its code without curing it."""
    new = [
        step.as_attempt()
        for step in diagnosis.all_steps
        if step.remedy == Remedy.REPLACE
        and step.fault.serial
        and not decision.earlier_replacement(step.fault, diagnosis.attempts)
    ]
    if new:
        host.run(repairs.record_attempts, new)
        host.changed = True
    cases.open_new(host, store, diagnosis, (archive or {}).get("path") or "")


def _chips_of(found: list[Step]) -> list[int]:
    return [step.fault.number for step in found if step.fault.number is not None]


def _workloads_on(diagnosis: Diagnosis, chips: list[int]) -> tuple[Occupancy, list[Json]]:
    """Return the workloads that are surely on these chips, and the Pods that only may be.

    The latter are not evicted, since no reset follows that could harm them.
    """
    if not chips:
        return Occupancy(), []
    found, usage = diagnosis.workloads_on_chips(chips), diagnosis.facts.usage
    uids = {holder.pod_uid for holder in usage.holders if set(holder.chips) & set(chips)}
    for entry in holdings.holdings(found.work, usage, diagnosis.node):
        if any(entry.is_sure_of(device) for device in entry.devices if device.number in chips):
            uids.add(entry.pod["metadata"]["uid"])
    sure = [pod for pod in found.work if pod["metadata"]["uid"] in uids]
    unsure = [pod for pod in found.work if pod["metadata"]["uid"] not in uids]
    return replace(found, work=sure, daemons=[pod for pod in found.daemons if pod in sure]), unsure


def workloads_to_evict(diagnosis: Diagnosis) -> Occupancy:
    """Return the workloads on the chips that must be replaced. A fault that we do not know is no reason to stop a job."""
    chips = _chips_of([step for step in diagnosis.steps if step.remedy == Remedy.REPLACE])
    sure, _unsure = _workloads_on(diagnosis, chips)
    return sure


def can_evict(host: Host, found: Occupancy) -> bool:
    """Tell whether there are Pods to evict, the opt-ins allow it, and nothing else would stay on the chips."""
    return bool(found.work) and found.outside.use == Use.IDLE and not opt_ins.missing_to_evict(host, found)


def _describe_protection(diagnosis: Diagnosis, fault: ChipFault) -> str:
    if not fault.has_plugin:
        return "Nothing keeps containers off it."
    if diagnosis.is_kept_from_pods(fault):
        return "The device plugin keeps new work off it."
    if fault.is_withheld is None:
        return "The device plugin is not known to keep work off it."
    return "The device plugin does not keep work off it."


def _describe_users(host: Host, diagnosis: Diagnosis, step: Step) -> list[str]:
    """Return sentences on who still uses the step's chip."""
    found, unsure = _workloads_on(diagnosis, _chips_of([step]))
    sentences = []
    if found.is_busy:
        sentences.append(f"It is still in use by {found.jobs}.")
        if found.outside.use != Use.IDLE:
            sentences.append(found.outside.fix)
        elif step.remedy == Remedy.REPLACE and step in diagnosis.steps:
            evict = opt_ins.command(host, diagnosis.name, *opt_ins.missing_to_evict(host, found))
            sentences += [found.losses, f"{evict} evicts that."]
    if unsure:
        ask = commands.playbook("find_pods", ascend_node=diagnosis.name)
        sentences += [
            f"It is not known whether it is used by {Occupancy(unsure).jobs}, which we therefore do not evict.",
            f"{ask} says why.",
        ]
    return sentences


def advice(host: Host, diagnosis: Diagnosis, step: Step) -> str:
    """Say why the chip stays bad, who is affected, and what the user should do."""
    fault, is_broken = step.fault, step.remedy == Remedy.REPLACE
    what = "have the card replaced" if is_broken and fault.number is not None else "ask what to do"
    no_cure = "No reset cures this fault." if is_broken else "We know of no cure for this fault."
    sentences = [
        f"{chip_names.capitalized(fault.name)} is not repaired ({fault.card_details}).",
        step.why or no_cure,
        _describe_protection(diagnosis, fault),
        *_describe_users(host, diagnosis, step),
        f"Send the evidence to the vendor's support, and {what}.",
    ]
    if fault.remedy != Remedy.REPLACE and not host.settings.ascend_repair_insist:
        insist = commands.playbook("repair", ascend_node=diagnosis.name, ascend_repair_insist=True)
        sentences.append(f"{insist} tries what is left all the same.")
    sentences.append(f"Afterwards {opt_ins.after_swap(diagnosis.name)} puts the node back in service.")
    return " ".join(filter(None, sentences))
