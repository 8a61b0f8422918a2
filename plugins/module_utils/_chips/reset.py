"""Reset a chip with those that go down with it, wait for them, and give them their network back."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass, replace

from .._base.errors import AscendError, Code, short_list
from .._base.operation import changes, reads, require_root
from .._vendor import buses, hccn_recovery, reset_command
from .._vendor.reset_command import Scope
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip
from .ids import all_chips
from .in_use import Question, require_idle
from .usage import Usage, survey


@dataclass(frozen=True)
class ResetPlan:
    # Physical ids: of the chip that is named, and of all that may go down.
    chip: int
    chips: list[int]
    scope: Scope
    why: str


def _family() -> str:
    return next((function.family for function in buses.scan()), "")


def _within(scope: Scope, chip: Chip, chips: list[Chip]) -> list[Chip]:
    return {
        Scope.CHIP: [chip],
        Scope.CARD: [other for other in chips if other.npu_id == chip.npu_id],
        Scope.NODE: chips,
    }[scope]


def _numbers(chips: list[Chip]) -> list[int]:
    return sorted(chip.physical_id for chip in chips if chip.physical_id is not None)


def _plan(smi: NpuSmi, usage: Usage, number: int) -> tuple[ResetPlan, Chip]:
    chip = next((chip for chip in usage.chips if chip.physical_id == number), None)
    if chip is None:
        known = short_list(_numbers(usage.chips), 16) or "not known"
        raise AscendError(f"This node has no chip {number}: its physical ids are {known}.", "Correct it.")
    if chip.health == "Missing":
        raise AscendError(f"Chip {number} does not answer, so npu-smi cannot reset it.", "Reboot the node.")
    reach = reset_command.reach(smi, _family(), chip, usage.chips)
    if usage.ids_certain or reach.scope == Scope.NODE:
        return ResetPlan(number, _numbers(_within(reach.scope, chip, usage.chips)), reach.scope, reach.why), chip
    why = f"{reach.why}, but this node does not tell its physical ids, so any of them may be among those"
    return ResetPlan(number, _numbers(usage.chips), reach.scope, why), chip


@reads()
def plan_reset(chip: int) -> ResetPlan:
    require_root("Resetting a chip")
    smi = NpuSmi()
    return _plan(smi, survey(smi.read(), smi), chip)[0]


def _await(smi: NpuSmi, chips: list[Chip], seconds: int) -> None:
    deadline, silent = time.monotonic() + seconds, chips
    while silent:
        if time.monotonic() > deadline:
            raise AscendError(
                f"Chip {short_list(_numbers(silent), 16)} does not answer {seconds} s after its reset.",
                "Look at dmesg. If it is only slow, raise npu_driver_chip_wait; otherwise reboot the node.",
                left="",
            )
        time.sleep(0.5)
        with contextlib.suppress(AscendError):
            # A card's number may shift while others are away, and its address does not.
            answering = {
                (chip.bus_id or chip.npu_id, chip.chip_id) for chip in smi.info().chips if chip.health != "UNKNOWN"
            }
            silent = [chip for chip in chips if (chip.bus_id or chip.npu_id, chip.chip_id) not in answering]


@dataclass(frozen=True)
class ResetDone:
    chips: list[int]
    # The chips that did not take their network settings back, and what each lacks.
    network_faults: list[str]


def check(planned: ResetPlan) -> Chip:
    """Return the chip to name, and raise unless the hardware is as planned."""
    smi = NpuSmi()
    usage = survey(smi.read(), smi)
    plan, chip = _plan(smi, usage, planned.chip)
    if not set(plan.chips) <= set(planned.chips):
        raise AscendError(
            f"The reset would now reach further than planned: {plan.why}.", "Run again.", code=Code.CHIPS_BUSY
        )
    return chip


def carry_out(planned: ResetPlan, chip: Chip, seconds: int, question: Question) -> ResetDone:
    smi = NpuSmi()
    answering = [other for other in all_chips(smi.read())[0] if other.health != "Missing"]
    require_idle(replace(question, chips=planned.chips))
    try:
        down = _within(reset_command.send(smi, _family(), chip, planned.scope), chip, answering)
    except AscendError as error:
        # A reset that fails half-way may have cost chips their addresses.
        if not error.untouched:
            hccn_recovery.recover(_numbers(_within(planned.scope, chip, answering)))
        raise
    try:
        _await(smi, down, seconds)
    finally:
        # Also if one chip stays away.
        network_faults = hccn_recovery.recover(_numbers(down))
    return ResetDone(_numbers(down), network_faults)


@changes()
def reset(planned: ResetPlan, seconds: int, question: Question) -> ResetDone:
    return carry_out(planned, check(planned), seconds, question)
