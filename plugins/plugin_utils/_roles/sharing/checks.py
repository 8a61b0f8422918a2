"""The checks of a node's sharing."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._base import chip_names, commands
from ....module_utils._base.check import FAIL, PASS, UNKNOWN, WARN, Check
from ....module_utils._base.errors import AscendError
from ....module_utils._chips.sharing import UNIT_NAME, SharingState
from ..._core.host import Host
from . import sharing_plan, tasks
from .sharing_plan import SharingConfig, describe_slices

SETTINGS_CHECK = "sharing.settings"
KEPT_CHECK = "sharing.kept"


def _summary(state: SharingState) -> str:
    split = describe_slices([vnpu for chip in state.chips for vnpu in chip.vnpus]).replace("whole", "no slices")
    shared = [chip.physical_id for chip in state.chips if chip.is_shared]
    return f"As the inventory says: {f'device sharing on {chip_names.several(shared)}' if shared else split}."


def _settings(host: Host, config: SharingConfig, state: SharingState) -> list[Check]:
    if state.problem:
        return [Check(SETTINGS_CHECK, UNKNOWN, f"The chips' sharing cannot be read. {state.problem}")]
    if config.splits and state.is_for_virtual_machines:
        return [Check(SETTINGS_CHECK, FAIL, "The node's vNPUs are for virtual machines.", commands.RUN_SITE)]
    try:
        settings = sharing_plan.settings_for(config, state)
    except AscendError as error:
        return [Check(SETTINGS_CHECK, FAIL, error.detail, error.fix)]
    differing = sharing_plan.differing(settings, state)
    deferred = tasks.deferrals_of(host, state, settings)
    # A chip that is missing is for chips.visible to report.
    unread = [chip for chip in state.chips if chip.problem and chip.chip.health != "Missing"]
    if wrong := [chip.physical_id for chip in differing if chip.physical_id not in deferred.users]:
        detail = f"The sharing of {chip_names.several(wrong)} is not as the inventory says."
        found = Check(SETTINGS_CHECK, FAIL, detail, commands.RUN_SITE)
    elif unread:
        found = Check(SETTINGS_CHECK, UNKNOWN, f"Chip {unread[0].physical_id}: {unread[0].problem}")
    elif deferred.users:
        found = Check(SETTINGS_CHECK, WARN, f"A change of the sharing is deferred, since {deferred}.", tasks.LATER)
    else:
        found = Check(SETTINGS_CHECK, PASS, _summary(state))
    if sharing_plan.unrecorded(settings, state) or (state.kept and not state.boot_program):
        detail = f"The next boot would not restore the sharing: {UNIT_NAME} or its record is missing or outdated."
        return [found, Check("sharing.boot", WARN, detail, commands.RUN_SITE)]
    if state.kept and state.is_driver_an_operators:
        detail = "The next boot would not restore the sharing: an operator loads the driver, after the kubelet."
        return [found, Check("sharing.boot", WARN, detail, f"Run {commands.SITE} after each boot.")]
    return [found]


def _why_owed_is_unread(state: SharingState) -> str:
    """A chip that is sick is for chips.health to report."""
    owed = {setting.physical_id for setting in state.owed}
    problems = [
        state.problem,
        *(chip.problem for chip in state.chips if chip.chip.is_sound and chip.physical_id in owed),
    ]
    return next(filter(None, problems), "") if owed else ""


def of_node(host: Host, config: SharingConfig, state: SharingState) -> list[Check]:
    found = _settings(host, config, state) if config.is_set else []
    if chips := tasks.lost(state):
        detail = (
            f"The slices or the switch of {chip_names.several(chips)} were off for work of ours, and are not back yet."
        )
        found.append(Check(KEPT_CHECK, FAIL, detail, f"Let that work end. If it has stopped: {commands.RUN_SITE}"))
    elif problem := _why_owed_is_unread(state):
        found.append(
            Check(KEPT_CHECK, UNKNOWN, f"Whether the sharing is back after work of ours is not known. {problem}")
        )
    return found


def for_service(found: list[Check], state: SharingState) -> list[Check]:
    """A change that the inventory wants and that is not made yet keeps no node out of service."""
    if not sharing_plan.is_as_kept(state):
        return found
    return [replace(one, status=WARN) if one.id == SETTINGS_CHECK and one.is_bad else one for one in found]
