"""Tell which of a node's cases are still open. A fault's code may pass, so only a new card or the user's word ends one."""

from __future__ import annotations

from collections.abc import Collection

from ....module_utils._chips.repair_record import Attempt
from ....module_utils._node.device_facts import DeviceFacts
from ..._chips.health.chip_faults import ChipFault
from ..._chips.health.fault_levels import Remedy
from ..._claims.service_record import Case
from .decision import Step


def is_about(case: Case, fault: ChipFault) -> bool:
    """Tell whether the chip is on the case's card. A chip that does not answer may have no serial number."""
    if case.serial and fault.serial:
        return case.serial == fault.serial
    return fault.number in case.physical_ids or (fault.number is None and not case.physical_ids)


def has_step(case: Case, steps: list[Step]) -> bool:
    return any(is_about(case, step.fault) for step in steps if step.remedy != Remedy.NOTHING)


def as_attempts(cases: list[Case]) -> list[Attempt]:
    """Return the cases as attempts. A case stays open for longer than the node remembers its attempts."""
    return [
        Attempt(chip, case.serial, [], Remedy.REPLACE.value, case.since) for case in cases for chip in case.physical_ids
    ]


def _is_swapped(case: Case, facts: DeviceFacts) -> bool:
    if case.serial and case.serial in facts.serials.values():
        return False
    cards = {
        chip.npu_id for chip in facts.usage.chips if chip.physical_id in case.physical_ids or not case.physical_ids
    }
    has_other_serial = bool(case.serial and cards) and all(facts.serials.get(str(card)) for card in cards)
    return has_other_serial or bool(cards & set(facts.new_cards))


def still_open(
    cases: list[Case], facts: DeviceFacts, steps: list[Step], insisted_on: Collection[int | None]
) -> list[Case]:
    """Return the cases that have not ended. `insisted_on` has the chips that the user accepts, and None for unknown ones."""

    def has_ended(case: Case) -> bool:
        is_accepted = (
            any(chip in insisted_on for chip in case.physical_ids) if case.physical_ids else None in insisted_on
        )
        return not has_step(case, steps) and (is_accepted or _is_swapped(case, facts))

    return [case for case in cases if not has_ended(case)]
