"""Decide the next step for one bad chip: lift its isolation, reset it, reboot the node, or turn to the vendor.

The fault's own remedy (`ChipFault.remedy`) is the starting point. What has been tried on the chip can make it more drastic:

    reset -> reboot     if a reset has failed or has not cured it, or cannot be made safely
    reboot -> replace   if a reboot has not cured it
    either -> replace   if a cured fault is back, or the card was found earlier to need replacing

This file makes no request and changes nothing. `step_plans.py` adds the opt-ins and the workloads in the way.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

from ....module_utils._chips.repair_record import Attempt
from ..._chips.health.chip_faults import ChipFault
from ..._chips.health.fault_levels import Remedy

# A chip that has needed so many cures is not fixed by one more, whatever its codes.
MOST_CURES = 3
MOST_ISOLATIONS_LIFTED = 2
DAY = 86400
# The remedies that repair carries out itself, the mildest first.
ACTIONS = (Remedy.FREE, Remedy.RESET, Remedy.REBOOT)
NEEDS_VENDOR = (Remedy.ASK, Remedy.REPLACE)


@dataclass(frozen=True)
class Step:
    """What is to be done next about one bad chip."""

    fault: ChipFault
    remedy: Remedy
    # Why the remedy is not the fault's own. Empty if it is.
    why: str = ""

    def as_attempt(self) -> Attempt:
        return Attempt(self.fault.number, self.fault.serial, self.fault.codes, self.remedy.value)


def next_step(
    fault: ChipFault, attempts: list[Attempt], boot_id: str, insists: bool, plugin_gave_up: bool = False
) -> Step:
    """Choose the mildest remedy that has not yet failed. `attempts` is the node's repair history.

    `insists` is ascend_repair_insist. It turns "rerun the job" and "ask the vendor" into a reset, and ignores relapses and
    earlier findings. A code whose level demands a new card is never reset.
    """
    remedy = fault.remedy
    if insists and remedy in (Remedy.RERUN, Remedy.ASK):
        remedy = Remedy.RESET
    if not insists and remedy != Remedy.REPLACE and (step := earlier_replacement(fault, attempts)):
        return step
    if remedy not in ACTIONS:
        return Step(fault, remedy)

    tried, cures = _history(fault, attempts)
    if not insists and (relapse := _describe_relapse(fault, cures)):
        return Step(fault, Remedy.REPLACE, relapse)
    if remedy == Remedy.FREE:
        if sum(attempt.step == Remedy.FREE for attempt in tried) >= MOST_ISOLATIONS_LIFTED:
            return Step(fault, Remedy.ASK, "The device plugin isolates it again.")
        return Step(fault, Remedy.FREE)
    if any(attempt.step == Remedy.REBOOT and attempt.boot_id != boot_id for attempt in tried):
        return Step(fault, Remedy.REPLACE, "A reboot has not cured it.")
    if remedy == Remedy.REBOOT:
        return Step(fault, Remedy.REBOOT)
    return _reset_or_reboot(fault, tried, insists, plugin_gave_up)


def _reset_or_reboot(fault: ChipFault, tried: list[Attempt], insists: bool, plugin_gave_up: bool) -> Step:
    """Choose the step for a fault that asks for a reset."""
    resets = [attempt for attempt in tried if attempt.step == Remedy.RESET and not attempt.is_unconfirmed]
    if resets and resets[-1].error:
        return Step(fault, Remedy.REBOOT, f"Its reset failed: {resets[-1].error}")
    if resets:
        return Step(fault, Remedy.REBOOT, "A reset has not cured it.")
    if fault.number is None:
        return Step(fault, Remedy.REBOOT, "Its physical id is not known, so neither is whose work a reset would stop.")
    if plugin_gave_up:
        return Step(fault, Remedy.REBOOT, "The device plugin has given up resetting it.")
    if any(attempt.is_unconfirmed for attempt in tried):
        # That reset may not have happened, so only the user's word leads on to a reboot.
        return Step(fault, Remedy.REBOOT if insists else Remedy.RESET, "Its last reset could not be confirmed.")
    return Step(fault, Remedy.RESET)


def earlier_replacement(fault: ChipFault, attempts: list[Attempt]) -> Step | None:
    """Return a REPLACE step if an earlier run found that this card must be replaced.

    That holds even when the fault's code has passed. Only a new serial number shows that the card was swapped.
    """
    for attempt in attempts:
        if attempt.step == Remedy.REPLACE and not attempt.has_cured and attempt.serial and _is_about(attempt, fault):
            return Step(fault, Remedy.REPLACE, f"This card was already found on {_date(attempt)} to need replacing.")
    return None


def most_drastic(steps: list[Step]) -> Step | None:
    """Return the step to run first. A reboot does the resets' work too, and an isolation is lifted only from a healthy chip."""
    actions = [step for step in steps if step.remedy in ACTIONS]
    return max(actions, key=lambda step: ACTIONS.index(step.remedy), default=None)


def _history(fault: ChipFault, attempts: list[Attempt]) -> tuple[list[Attempt], list[Attempt]]:
    """Return what has been tried against the present fault, and what has cured the chip's earlier faults."""
    past = [attempt for attempt in attempts if _is_about(attempt, fault) and attempt.step != Remedy.REPLACE]
    tried = [attempt for attempt in past if not attempt.has_cured and _is_same_fault(attempt, fault)]
    # A reset that has failed, or that may not have happened, has cured nothing.
    cures = [attempt for attempt in past if attempt not in tried and not (attempt.error or attempt.is_unconfirmed)]
    return tried, cures


def _is_about(attempt: Attempt, fault: ChipFault) -> bool:
    """Tell whether the attempt was on this chip. Replacing a card clears its chips' history."""
    is_other_card = attempt.serial and fault.serial and attempt.serial != fault.serial
    return attempt.chip == fault.number and not is_other_card


def _is_same_fault(attempt: Attempt, fault: ChipFault) -> bool:
    """Tell whether the attempt was against this fault. A reset can change the code, so all within a day counts."""
    return bool(set(attempt.codes) & set(fault.codes)) or not fault.codes or time.time() - attempt.time < DAY


def _describe_relapse(fault: ChipFault, cures: list[Attempt]) -> str:
    """Say how the fault is a relapse. Return the empty string if it is none."""
    # The plugin isolates a chip only for repeats, whose codes may have passed by now.
    alike = [
        cure
        for cure in cures
        if fault.is_isolated or set(cure.codes) & set(fault.codes) or not (cure.codes or fault.codes)
    ]
    if alike:
        last = alike[-1]
        cure = "its isolation was lifted" if last.step == Remedy.FREE else f"a {last.step}"
        return f"The fault is back after {cure} on {_date(last)}."
    count = sum(cure.step != Remedy.FREE for cure in cures)
    return f"It has been reset or rebooted {count} times recently." if count >= MOST_CURES else ""


def _date(attempt: Attempt) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(attempt.time))
