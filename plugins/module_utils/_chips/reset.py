"""Reset a chip with those that go down with it, wait for them, and give them their network back."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass, replace

from .._base import chip_names
from .._base.errors import AscendError, Code, Impact, short_list
from .._base.operation import changes, reads, require_root
from .._system import lock
from .._vendor import buses, hccn_recovery, reset_command
from .._vendor.reset_command import ResetScope
from .._vendor.reset_trace import ResetTrace
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip
from . import held_sharing
from .ids import all_chips, confirmed_chips
from .in_use import Question, require_idle

# The driver refuses a reset while it answers any query, and the device plugin and the exporter ask every few seconds.
TRIES = 5


@dataclass(frozen=True)
class ResetPlan:
    # Physical ids: of the chip that is named, and of all that may go down.
    chip: int
    chips: list[int]
    scope: ResetScope
    why: str


def _family() -> str:
    return next((function.family for function in buses.scan()), "")


def _chips_in_scope(scope: ResetScope, chip: Chip, chips: list[Chip]) -> list[Chip]:
    return {
        ResetScope.CHIP: [chip],
        ResetScope.CARD: [other for other in chips if other.npu_id == chip.npu_id],
        ResetScope.NODE: chips,
    }[scope]


def _numbers(chips: list[Chip]) -> list[int]:
    return sorted(chip.physical_id for chip in chips if chip.physical_id is not None)


def _plan(number: int) -> tuple[ResetPlan, Chip]:
    smi = NpuSmi()
    chips, are_ids_certain = confirmed_chips(smi.read(), smi)
    chip = next((chip for chip in chips if chip.physical_id == number), None)
    if chip is None:
        known = chip_names.ranges(_numbers(chips)) or "not known"
        raise AscendError(f"This node has no chip {number}: its physical ids are {known}.", "Correct it.")
    if chip.health == "Missing":
        raise AscendError(f"Chip {number} does not answer, so npu-smi cannot reset it.", "Reboot the node.")
    reach = reset_command.expected_scope(smi, _family(), chip, chips)
    if are_ids_certain or reach.scope == ResetScope.NODE:
        return ResetPlan(number, _numbers(_chips_in_scope(reach.scope, chip, chips)), reach.scope, reach.why), chip
    why = f"{reach.why}, but this node does not tell its physical ids, so any of them may be among those"
    return ResetPlan(number, _numbers(chips), reach.scope, why), chip


@reads()
def plan_reset(chip: int) -> ResetPlan:
    """Find out which chips would go down with this one. Nothing is changed."""
    require_root("Resetting a chip")
    return _plan(chip)[0]


def _await_chips(smi: NpuSmi, chips: list[Chip], seconds: int) -> None:
    deadline, silent = time.monotonic() + seconds, chips
    while silent:
        if time.monotonic() > deadline:
            chips_do = chip_names.several(_numbers(silent), "does", "do")
            raise AscendError(
                f"{chip_names.capitalized(chips_do)} not answer {seconds} s after the reset.",
                "Look at dmesg. If it is only slow, raise npu_driver_chip_wait; otherwise reboot the node.",
                impact=Impact.UNKNOWN,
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


def require_planned_scope(planned: ResetPlan) -> Chip:
    """Raise if the reset would now take down more chips than planned. Return the chip to name to npu-smi."""
    plan, chip = _plan(planned.chip)
    if not set(plan.chips) <= set(planned.chips):
        raise AscendError(
            f"The reset would now reach further than planned: {plan.why}.", "Run again.", code=Code.CHIPS_BUSY
        )
    return chip


@dataclass(frozen=True)
class TryResult:
    """The result of one try. With no chips down and no refusal, it is not known whether the reset has happened."""

    # The chips that npu-smi has taken on, and those that sysfs or the logs show to have gone down.
    addressed: list[Chip]
    down: list[Chip]
    refusal: str = ""


def _try(smi: NpuSmi, planned: ResetPlan, chip: Chip, answering: list[Chip]) -> TryResult:
    trace = ResetTrace()
    answer = reset_command.send(smi, _family(), chip, planned.scope)
    addressed, functions = _chips_in_scope(answer.scope, chip, answering), trace.functions_reset()
    down = [other for other in answering if (other.bus_id or "").lower() in functions]
    if (chip.bus_id or "").lower() in functions:
        return TryResult(addressed, down)
    if trace.is_logged_as_done():
        return TryResult(addressed, addressed)
    refusal = trace.logged_failure() or answer.failure
    return TryResult(addressed, down, refusal or ("its PCI function was not made anew" if down else ""))


def _try_until_taken(
    smi: NpuSmi, planned: ResetPlan, chip: Chip, answering: list[Chip], question: Question
) -> TryResult:
    """Send the reset until the driver accepts it. Each try checks again that the chips are idle."""
    for earlier_tries in range(TRIES):
        # The pauses differ, so that the tries do not keep step with a daemon's queries.
        time.sleep(earlier_tries)
        require_idle(replace(question, chips=planned.chips))
        result = _try(smi, planned, chip, answering)
        if result.down or not result.refusal:
            return result
    raise AscendError(
        f"The reset was refused {TRIES} times ({result.refusal}).",
        "Stop any program that queries the driver all the time, and run again. A reboot also resets every chip.",
        "No chip has gone down.",
        Code.RESET_REFUSED,
    )


def carry_out(planned: ResetPlan, chip: Chip, seconds: int, question: Question) -> ResetDone:
    """Reset the chip, wait for all that went down, and restore their network and sharing. Raise unless the reset is confirmed."""
    with held_sharing.slices_off(replace(question, chips=planned.chips)):
        return _reset_whole_chips(planned, chip, seconds, question)


def _reset_whole_chips(planned: ResetPlan, chip: Chip, seconds: int, question: Question) -> ResetDone:
    smi = NpuSmi()
    answering = [other for other in all_chips(smi.read())[0] if other.health != "Missing"]
    try:
        with lock.resetting():
            result = _try_until_taken(smi, planned, chip, answering, question)
    except AscendError as error:
        # A reset that fails half-way may have cost chips their addresses.
        if not error.changed_nothing:
            hccn_recovery.recover(_numbers(_chips_in_scope(planned.scope, chip, answering)))
        raise
    affected = [other for other in answering if other in result.addressed or other in result.down]
    try:
        _await_chips(smi, affected, seconds)
    finally:
        # Also if one chip stays away.
        network_faults = hccn_recovery.recover(_numbers(affected))
    left = f"The chips answer, but {short_list(network_faults)}." if network_faults else "The chips answer."
    if result.refusal:
        raise AscendError(
            f"The reset took down {chip_names.several(_numbers(result.down))}, and not chip {planned.chip} ({result.refusal}).",
            "Look at dmesg. A reboot resets every chip.",
            left,
            Code.RESET_REFUSED,
        )
    if not result.down:
        raise AscendError(
            "npu-smi reports a reset, but neither sysfs nor its logs show that one has happened.",
            "Look at dmesg and at the chip's health.",
            left,
            Code.RESET_UNCONFIRMED,
        )
    return ResetDone(_numbers(result.down), network_faults)


@changes()
def reset(planned: ResetPlan, seconds: int, question: Question) -> ResetDone:
    return carry_out(planned, require_planned_scope(planned), seconds, question)
