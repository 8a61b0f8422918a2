"""Split and share a node's chips as the inventory says. The change of a card that is in use is deferred."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from ....module_utils._base import chip_names, commands, wire
from ....module_utils._base.errors import AscendError
from ....module_utils._chips import held_sharing, sharing
from ....module_utils._chips.in_use import Question
from ....module_utils._chips.sharing import UNIT_NAME, SharingState, read_sharing
from ....module_utils._chips.sharing_state import ChipSharing, Setting
from ..._chips.health.slice_offers import Split, obstacle_to_restart, restart_plugin
from ..._chips.usage import activity
from ..._chips.usage.questions import question, usage_of
from ..._claims import claim_record, membership, occupancy
from ..._claims.claim_store import HostClaimStore
from ..._core import change_plan
from ..._core.calls import Call, call
from ..._core.change_plan import Service
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._kube import nodes as kube_nodes
from ..._kube.node_list import Machine
from ..._kube.objects import connect
from ..._results import outcome
from ..shared import boot_programs, npu_verification
from . import sharing_plan
from .sharing_plan import SharingConfig, describe_slices

PROGRAM = boot_programs.build("_chips.sharing_boot", "main")
LATER = f"Run {commands.MAINTAIN}, which drains the node first, or {commands.SITE} when the chips are idle."
# By host. It says that a run in check mode would have changed the sharing. Lasts until the process ends.
PLANNED = Slot("sharing-planned", bool)


@dataclass(frozen=True)
class Deferrals:
    # By chip, the workloads on its card.
    users: dict[int, str] = field(default_factory=dict)
    # What the node asks again just before it changes one of the others.
    question: Question = field(default_factory=Question)
    # Why the device plugin may not restart. No chip is changed then, since the Node would go on offering the old slices.
    obstacle: str = ""

    def __str__(self) -> str:
        if self.obstacle:
            return f"the device plugin may not restart: {self.obstacle}"
        by_users = defaultdict(list)
        for chip, users in self.users.items():
            by_users[users].append(chip)
        return "; ".join(
            f"the card of {chip_names.several(chips)} is in use by {users}" for users, chips in by_users.items()
        )


def request(host: Host, config: SharingConfig) -> Call:
    settings = host.settings
    with_vnpus, with_switch = config.templates is not None, config.device_share is not None
    return call(read_sharing, with_vnpus, with_switch, settings.npu_driver_chip_wait, settings.npu_verify_timeout)


def read(host: Host, config: SharingConfig) -> SharingState:
    return host.ask([request(host, config)]).of(read_sharing)


def lost(state: SharingState) -> list[int]:
    """Return the chips that answer, and lack what work of ours has taken from them."""
    owed = {setting.physical_id: setting for setting in state.owed}
    readable = [chip for chip in state.chips if not chip.problem and chip.physical_id in owed]
    return [chip.physical_id for chip in readable if chip.lacks_any(owed[chip.physical_id])]


def is_unit_wrong(state: SharingState, is_needed: bool) -> bool:
    if is_needed:
        return state.boot_program != PROGRAM.digest or not state.is_unit_current
    return bool(state.boot_program)


def _node(host: Host, state: SharingState) -> Json | None:
    return membership.node_of(host, Machine.of(host, state.identity))


def find_deferrals(host: Host, state: SharingState, due: list[ChipSharing]) -> Deferrals:
    """Find the cards in use among those of these chips. The chips of a card change together, or not at all."""
    if not due:
        return Deferrals(question=question(host))
    node = _node(host, state)
    pods = activity.pods_on(connect(host), kube_nodes.name_of(node)) if node else None
    usage, asked = usage_of(host), question(host)
    users: dict[int, str] = {}
    for card in {chip.chip.npu_id for chip in due}:
        own = [chip for chip in state.chips if chip.chip.npu_id == card]
        found = occupancy.of(question(host, [chip.physical_id for chip in own]), usage, pods, node)
        is_in_a_container = any(vnpu.in_use for chip in own for vnpu in chip.vnpus)
        if found.is_busy or is_in_a_container:
            users |= {chip.physical_id: found.jobs or "a container" for chip in own if chip in due}
        asked = found.question
    return Deferrals(dict(sorted(users.items())), asked)


def deferrals_of(host: Host, state: SharingState, settings: dict[int, Setting]) -> Deferrals:
    """Find the chips that differ from their settings, and may not be changed now."""
    due = sharing_plan.differing(settings, state)
    deferred = find_deferrals(host, state, due)
    free = [chip for chip in due if chip.physical_id not in deferred.users]
    node = _node(host, state) if any(chip.has_other_slices(settings[chip.physical_id]) for chip in free) else None
    if node and (obstacle := obstacle_to_restart(connect(host), node)):
        return replace(deferred, users={chip.physical_id: "" for chip in due}, obstacle=obstacle)
    return deferred


def _text(chip: ChipSharing, setting: Setting, is_after: bool) -> str:
    """Describe those parts of the chip that the setting names."""
    parts = []
    if setting.vnpus is not None:
        parts.append(describe_slices(setting.vnpus if is_after else chip.vnpus))
    if setting.is_shared is not None:
        parts.append(f"device sharing {'on' if (setting.is_shared if is_after else chip.is_shared) else 'off'}")
    return ", ".join(parts)


def _show(host: Host, due: list[ChipSharing], settings: dict[int, Setting]) -> None:
    alike = defaultdict(list)
    for chip in due:
        before, after = (_text(chip, settings[chip.physical_id], is_after) for is_after in (False, True))
        host.show_change(f"chip {chip.physical_id}", before, after)
        alike[change_plan.from_to(before, after)].append(chip.physical_id)
    for change, chips in alike.items():
        change_plan.change(host, f"Change {chip_names.several(chips)}: {change}")


def _converge_unit(host: Host, state: SharingState, is_needed: bool) -> None:
    if not is_unit_wrong(state, is_needed):
        return
    text = "restores the slices and the switch at each boot"
    host.show_change(UNIT_NAME, "" if is_needed else text, text if is_needed else "")
    change_plan.change(host, f"{'Install' if is_needed else 'Remove'} {UNIT_NAME}, which {text}")
    if is_needed and not host.check_mode:
        host.run(sharing.install_boot_unit, PROGRAM.content, host.settings.npu_driver_chip_wait)
    elif not host.check_mode:
        host.run(sharing.remove_boot_unit)


def _put_back(host: Host, config: SharingConfig, state: SharingState) -> SharingState:
    """Put back what an interrupted run has left off."""
    if chips := lost(state):
        host.show_change(chip_names.several(chips), "as an interrupted run has left it", "shared as before")
        change_plan.change(host, f"Put back the sharing of {chip_names.several(chips)}")
    if host.check_mode or not state.owed:
        return state
    for problem in host.run(held_sharing.put_sharing_back, question(host)).problems:
        host.warn(f"{host.name}: {problem}")
    return read(host, config)


def _readable(host: Host, config: SharingConfig, state: SharingState) -> SharingState | None:
    """Return the state, once the node tells all that the plan needs. None in check mode if only a change would make it."""
    is_for_vms = config.splits and state.is_for_virtual_machines
    if host.check_mode and (is_for_vms or (state.problem and "driver" in outcome.of(host, host.name).to_change)):
        host.show_change("the chips", "not known", "split and shared as the inventory says")
        change_plan.change(host, "Split and share the chips")
        change_plan.not_known(host, "Whether the slices fit is not known until npu-smi lists the chips' templates.")
        return None
    if state.problem:
        raise AscendError(f"The chips' sharing cannot be read. {state.problem}", commands.RUN_VERIFY)
    if is_for_vms:
        host.run(sharing.set_container_mode)
        host.show_change("vnpu-mode", "VM", "docker")
        return read(host, config)
    return state


def _tell_plugin(host: Host, config: SharingConfig, before: SharingState) -> None:
    node = _node(host, before)
    if node and host.check_mode:
        change_plan.restart(host, Service.DEVICE_PLUGIN, "The device plugin restarts here, if one runs.")
    elif node:
        npu_verification.mark_changed(host, host.name)
        now = read(host, config)
        split = Split.of(len(now.chips), now.slices)
        restart_plugin(host, connect(host), kube_nodes.name_of(node), split, is_changed=True)


def converge(host: Host, config: SharingConfig, is_claim_holder: bool = False) -> Deferrals:
    """Read the chips again, since the driver may have come only after the plan, and set those that differ."""
    first = read(host, config)
    if first.has_unused_hold and not (is_claim_holder or host.check_mode):
        host.run(held_sharing.drop_unused_hold)
    state = _readable(host, config, _put_back(host, config, first)) if config.is_set or first.owed else None
    deferred, has_new_slices = Deferrals(), bool(lost(first))
    if state and config.is_set:
        settings = sharing_plan.settings_for(config, state)
        differing = sharing_plan.differing(settings, state)
        deferred = deferrals_of(host, state, settings)
        due = [chip for chip in differing if chip.physical_id not in deferred.users]
        to_set = [settings[chip.physical_id] for chip in (*due, *sharing_plan.unrecorded(settings, state))]
        _show(host, due, settings)
        is_needed = bool(state.kept) or any(setting.vnpus or setting.is_shared for setting in to_set)
        # The unit comes first and goes last, so that a boot in between loses nothing.
        _converge_unit(host, state, is_needed)
        host.changed |= bool(to_set)
        if to_set and not host.check_mode:
            host.run(sharing.set_sharing, to_set, deferred.question)
            after = read(host, config)
            _converge_unit(host, after, bool(after.kept))
        has_new_slices |= any(chip.has_other_slices(settings[chip.physical_id]) for chip in due)
    if state and has_new_slices:
        _tell_plugin(host, config, state)
    if deferred.users:
        host.warn(f"{host.name}: the change of the sharing is deferred, since {deferred}. {LATER}")
        change_plan.defer(host, f"The change of the sharing, since {deferred}.")
    if host.check_mode and host.changed:
        PLANNED.put(host.store, True, host.name)
    return deferred


def _with_known_slices(state: SharingState) -> list[ChipSharing]:
    return [chip for chip in state.chips if chip.problem in ("", chip.switch_problem)]


def undoing(host: Host) -> tuple[list[Setting], Question]:
    """Return the settings that take our sharing off, and what the node must ask first. Raise if one of their chips is in use."""
    state = read(host, SharingConfig({}, False))
    chips = {chip.physical_id: chip for chip in _with_known_slices(state)}
    settings = [
        replace(own, vnpus=[] if own.vnpus else None, is_shared=False if own.is_shared else None)
        for own in state.kept
        if own.physical_id in chips
    ]
    due = [chips[own.physical_id] for own in settings if chips[own.physical_id].differs(own)]
    deferred = find_deferrals(host, state, due)
    if deferred.users:
        raise AscendError(f"Our sharing cannot be taken off, since {deferred}.", "Let that end, and run again.")
    return settings, deferred.question


def undo(host: Host) -> None:
    settings, asked = undoing(host)
    if not host.check_mode:
        if settings:
            host.run(sharing.set_sharing, settings, asked)
        host.run(sharing.remove_boot_unit)
        host.run(sharing.forget_held)
        if any(setting.vnpus is not None for setting in settings):
            _tell_plugin(host, SharingConfig({}), read(host, SharingConfig()))
    host.show_change("the chips' sharing", "our slices and switches", "")


def _refuse_claimed(host: Host) -> None:
    """Raise if another run works on the node. It may have taken the slices off for a flash or a load test."""
    if host.settings.ascend_kubernetes:
        claimed = _node(host, read(host, SharingConfig()))
    else:
        claimed = HostClaimStore(host).read()
    if claimed and claim_record.is_held(claimed):
        raise claim_record.refusal(claimed, host.name)


def as_module(host: Host, options: Json) -> Json:
    """Run the npu_sharing module."""
    config = SharingConfig.of(options["vnpus"], options["device_share"])
    _refuse_claimed(host)
    deferred = converge(host, config)
    state = read(host, replace(config, device_share=False))
    chips = [
        {"physical_id": chip.physical_id, "vnpus": wire.dump(chip.vnpus), "device_share": chip.is_shared}
        for chip in _with_known_slices(state)
    ]
    return {"chips": chips, "deferred": list(deferred.users)}
