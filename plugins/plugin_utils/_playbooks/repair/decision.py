"""The least that is left to try for each bad chip, given what has been tried. It makes no request itself."""

from __future__ import annotations

import time
from dataclasses import dataclass

from ....module_utils._chips.repair_record import Attempt
from ..._chips.health.chip_faults import ChipFault
from ..._chips.health.fault_levels import Remedy

# A chip that has needed so many cures is not mended by one more, whatever its codes.
MOST_CURES = 3
MOST_FREEINGS = 2
DAY = 86400
ACTIONS = (Remedy.FREE, Remedy.RESET, Remedy.REBOOT)
HOPELESS = (Remedy.ASK, Remedy.REPLACE)


@dataclass(frozen=True)
class Step:
    fault: ChipFault
    remedy: Remedy
    # Why it is not what the fault itself asks for.
    why: str = ""

    def as_attempt(self) -> Attempt:
        return Attempt(self.fault.number, self.fault.serial, self.fault.codes, self.remedy.value)


def _is_about(attempt: Attempt, fault: ChipFault) -> bool:
    """A new card in the same slot has no past."""
    is_same_card = not (attempt.serial and fault.serial) or attempt.serial == fault.serial
    return attempt.chip == fault.number and is_same_card


def _relapse(fault: ChipFault, cures: list[Attempt]) -> str:
    # The plugin isolates a chip only for repeats, whose codes may have passed by now.
    alike = [
        cure
        for cure in cures
        if fault.is_isolated or set(cure.codes) & set(fault.codes) or not (cure.codes or fault.codes)
    ]
    if alike:
        return f"The fault is back after a {alike[-1].step.replace('free', 'freeing')} on {_date(alike[-1])}."
    count = sum(cure.step != Remedy.FREE for cure in cures)
    return f"It has been reset or rebooted {count} times of late." if count >= MOST_CURES else ""


def _date(attempt: Attempt) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(attempt.time))


def earlier_replacement(fault: ChipFault, attempts: list[Attempt]) -> Step | None:
    """A card that must be returned stays so when its code passes. Only a serial number can tell that it was swapped."""
    for attempt in attempts:
        if attempt.step == Remedy.REPLACE and not attempt.has_cured and attempt.serial and _is_about(attempt, fault):
            return Step(fault, Remedy.REPLACE, f"This very card was found on {_date(attempt)} to need replacing.")
    return None


def _is_same_fault(attempt: Attempt, fault: ChipFault) -> bool:
    """A reset can turn one code into another, so all within a day is one fault."""
    return bool(set(attempt.codes) & set(fault.codes)) or not fault.codes or time.time() - attempt.time < DAY


def next_step(
    fault: ChipFault, attempts: list[Attempt], boot_id: str, insists: bool, plugin_gave_up: bool = False
) -> Step:
    """If the user `insists`, a reset is tried even where the code or an earlier finding speaks against it."""
    remedy = Remedy.RESET if insists and fault.remedy in (Remedy.RERUN, Remedy.ASK) else fault.remedy
    if not insists and remedy != Remedy.REPLACE and (earlier := earlier_replacement(fault, attempts)):
        return earlier
    if remedy not in ACTIONS:
        return Step(fault, remedy)
    past = [attempt for attempt in attempts if _is_about(attempt, fault) and attempt.step != Remedy.REPLACE]
    tried = [attempt for attempt in past if not attempt.has_cured and _is_same_fault(attempt, fault)]
    # A reset that has failed, or that may not have happened, has cured nothing.
    cures = [attempt for attempt in past if attempt not in tried and not (attempt.error or attempt.is_unconfirmed)]
    if not insists and (relapse := _relapse(fault, cures)):
        return Step(fault, Remedy.REPLACE, relapse)
    if remedy == Remedy.FREE:
        is_stuck = sum(attempt.step == Remedy.FREE for attempt in tried) >= MOST_FREEINGS
        return Step(fault, Remedy.ASK, "The device plugin isolates it again.") if is_stuck else Step(fault, remedy)
    if any(attempt.step == Remedy.REBOOT and attempt.boot_id != boot_id for attempt in tried):
        return Step(fault, Remedy.REPLACE, "A reboot has not cured it.")
    if remedy == Remedy.REBOOT:
        return Step(fault, remedy)
    if why := _why_no_reset(fault, tried, plugin_gave_up):
        return Step(fault, Remedy.REBOOT, why)
    if any(attempt.is_unconfirmed for attempt in tried):
        return Step(fault, Remedy.REBOOT if insists else remedy, "Its last reset could not be confirmed.")
    return Step(fault, remedy)


def _why_no_reset(fault: ChipFault, tried: list[Attempt], plugin_gave_up: bool) -> str:
    if resets := [attempt for attempt in tried if attempt.step == Remedy.RESET and not attempt.is_unconfirmed]:
        return f"Its reset failed: {resets[-1].error}" if resets[-1].error else "A reset has not cured it."
    if fault.number is None:
        return "Its physical id is not known, so neither is whose work a reset would stop."
    return "The device plugin has given up resetting it." if plugin_gave_up else ""


def first(steps: list[Step]) -> Step | None:
    """The gravest, since a reboot does the resets' work too, and a chip is freed only when it is well."""
    return max(
        (step for step in steps if step.remedy in ACTIONS), key=lambda step: ACTIONS.index(step.remedy), default=None
    )
