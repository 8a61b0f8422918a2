"""Work out how each chip should be split or shared, and refuse a plan that does not fit. It takes values and no host."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from ....module_utils._base import chip_names
from ....module_utils._base.errors import AscendError
from ....module_utils._chips.sharing import SharingState
from ....module_utils._chips.sharing_state import ChipSharing, Setting
from ....module_utils._system.holders import VNPUS_PER_CHIP
from ....module_utils._vendor.smi_sharing import MEMORY, Vnpu
from ..._data import Json

VNPUS = "npu_sharing_vnpus"
CORRECT_IT = f"Correct {VNPUS}."
# A template's memory is its share of the chip's nominal memory, of which npu-smi leaves out up to an eighth.
USABLE_MEMORY = 7 / 8
Templates = dict[str, dict[str, float]]


@dataclass(frozen=True)
class SharingConfig:
    # The templates by physical id, with None for every other chip. It is None if the inventory says nothing of slices.
    templates: dict[int | None, list[str]] | None = None
    device_share: bool | None = None
    is_hami: bool = False

    @classmethod
    def of(cls, entries: list[Json] | None, device_share: bool | None, is_hami: bool = False) -> SharingConfig:
        """Raise if the values contradict each other."""
        templates: dict[int | None, list[str]] = {}
        for entry in entries or []:
            names = [name.strip() for name in entry["templates"]]
            if entry.get("chips") == []:
                raise AscendError(
                    f"An entry of {VNPUS} has an empty list of chips.", "Leave chips out for all of them."
                )
            if len(names) > VNPUS_PER_CHIP:
                raise AscendError(
                    f"{VNPUS} gives a chip {len(names)} slices, and {VNPUS_PER_CHIP} is the most.", CORRECT_IT
                )
            for chip in entry.get("chips") or [None]:
                if chip in templates:
                    twice = "two entries without chips" if chip is None else f"chip {chip} twice"
                    raise AscendError(f"{VNPUS} has {twice}.", "Put all of a chip's templates in one entry.")
                templates[chip] = names
        if any(templates.values()) and (is_hami or device_share):
            other = "HAMi makes its own slices" if is_hami else "npu_sharing_device_share is for whole chips"
            raise AscendError(f"{VNPUS} splits chips of this node, and {other}.", "Choose one of the two for the node.")
        is_shared = True if is_hami and device_share is None else device_share
        return cls(None if entries is None else templates, is_shared, is_hami)

    @property
    def is_set(self) -> bool:
        return self.templates is not None or self.device_share is not None

    @property
    def splits(self) -> bool:
        return any((self.templates or {}).values())


def describe_slices(vnpus: list[Vnpu]) -> str:
    counts = Counter(vnpu.template for vnpu in vnpus)
    return ", ".join(f"{count} x {template}" for template, count in sorted(counts.items())) or "whole"


def _excess(names: list[str], chip: ChipSharing, templates: Templates) -> list[str]:
    """Name each resource of which these slices need more than the chip has."""
    needs = {resource: sum(templates[name][resource] for name in names) for resource in chip.totals}
    return [
        f"{need:g} {resource} of {chip.totals[resource]}"
        for resource, need in needs.items()
        if need * (USABLE_MEMORY if resource == MEMORY else 1) > chip.totals[resource]
    ]


def _what_fits(names: list[str], chip: ChipSharing, templates: Templates) -> str:
    def most(name: str) -> int:
        return max(count for count in range(VNPUS_PER_CHIP + 1) if not _excess([name] * count, chip, templates))

    fitting: list[str] = []
    for name in names:
        fitting += [] if _excess([*fitting, name], chip, templates) else [name]
    further = [name for name in templates if not _excess([*fitting, name], chip, templates)]
    beside = f", with one of {', '.join(further)} beside that" if further else ""
    alone = ", ".join(f"{most(name)} x {name}" for name in templates)
    return f"{describe_slices(list(map(Vnpu, fitting)))} would fit{beside}. So would any one of {alone}."


def _require_fit(names: list[str], chip: ChipSharing, state: SharingState) -> None:
    templates, name = state.templates[str(chip.chip.npu_id)], chip_names.one(chip.physical_id)
    if unknown := sorted(set(names) - set(templates)):
        raise AscendError(
            f"{VNPUS} gives {name} the template {unknown[0]}, and it has only {', '.join(templates)}.", CORRECT_IT
        )
    if excess := _excess(names, chip, templates):
        raise AscendError(
            f"{describe_slices(list(map(Vnpu, names)))} do not fit on {name}: they need {', and '.join(excess)}.",
            _what_fits(names, chip, templates),
        )


def _require_like_halves(settings: dict[int, Setting], state: SharingState) -> None:
    """The two chips of a 310P Duo must be split alike."""
    splits: dict[int, dict[int, str]] = {}
    for chip in state.chips if state.family == "310p" else []:
        wanted = settings[chip.physical_id].vnpus
        split = describe_slices(chip.vnpus if wanted is None else wanted)
        if wanted is not None or not chip.problem:
            splits.setdefault(chip.chip.npu_id, {})[chip.physical_id] = split
    for card in splits.values():
        if len(set(card.values())) > 1 and any(settings[chip].vnpus is not None for chip in card):
            parts = "; ".join(f"{chip_names.one(chip)}: {split}" for chip, split in card.items())
            raise AscendError(
                f"The two chips of a Duo card must be split alike ({parts}).",
                f"Give them one entry of {VNPUS}, with chips: {sorted(card)}.",
            )


def _kept(chip: ChipSharing, state: SharingState) -> Setting:
    return next((own for own in state.kept if own.physical_id == chip.physical_id), Setting(chip.physical_id))


def _switch_of(chip: ChipSharing, config: SharingConfig, state: SharingState) -> bool | None:
    """A node that is to be split loses the switch that we have set."""
    return False if config.splits and _kept(chip, state).is_shared else config.device_share


def _slices_of(chip: ChipSharing, config: SharingConfig, state: SharingState) -> list[Vnpu] | None:
    """A chip that no entry names keeps its slices, unless we have made them."""
    if config.templates is None and not config.device_share:
        return None
    templates = config.templates or {}
    names = templates.get(chip.physical_id, templates.get(None))
    if names is None:
        return [] if _kept(chip, state).vnpus else None
    if names and not chip.problem:
        _require_fit(names, chip, state)
    return list(map(Vnpu, names))


def settings_for(config: SharingConfig, state: SharingState) -> dict[int, Setting]:
    """Return how each chip should be, by physical id. Raise if the node cannot be made so."""
    numbers = [chip.physical_id for chip in state.chips]
    if unknown := sorted(chip for chip in config.templates or {} if chip is not None and chip not in numbers):
        raise AscendError(
            f"{VNPUS} names {chip_names.several(unknown)}, and the node has {chip_names.several(numbers)}.",
            f"{CORRECT_IT} It takes physical ids.",
        )
    if config.splits and state.why_no_vnpus:
        raise AscendError(f"The node's chips cannot be split. {state.why_no_vnpus}", f"Or leave {VNPUS} out for it.")
    readable = [chip for chip in state.chips if not chip.problem]
    if config.device_share and any(chip.is_shared is None for chip in readable):
        raise AscendError(
            "The node's chips have no device-share switch.", "Set npu_sharing_device_share: false for it."
        )
    settings = {
        chip.physical_id: Setting(chip.physical_id, _slices_of(chip, config, state), _switch_of(chip, config, state))
        for chip in state.chips
    }
    _require_like_halves(settings, state)
    return settings


def differing(settings: dict[int, Setting], state: SharingState) -> list[ChipSharing]:
    return [chip for chip in state.chips if not chip.problem and chip.differs(settings[chip.physical_id])]


def unrecorded(settings: dict[int, Setting], state: SharingState) -> list[ChipSharing]:
    """Return the chips that are as they should be, and that the next boot or the next run would make otherwise."""
    found = []
    for chip in state.chips:
        wanted, own = settings[chip.physical_id], _kept(chip, state)
        has_other_slices = wanted.vnpus is not None and (own.vnpus or []) != [
            replace(vnpu, in_use=False) for vnpu in chip.vnpus
        ]
        has_other_switch = wanted.is_shared not in (None, bool(own.is_shared))
        is_overruled = any(
            chip.lacks_any(owed) and not chip.lacks_any(owed.without(wanted))
            for owed in state.owed
            if owed.physical_id == chip.physical_id
        )
        if not chip.problem and not chip.differs(wanted) and (has_other_slices or has_other_switch or is_overruled):
            found.append(chip)
    return found


def is_as_kept(state: SharingState) -> bool:
    """Return whether each sound chip is known to have what we have last set."""
    return not any(chip.problem or chip.lacks_any(_kept(chip, state)) for chip in state.chips if chip.chip.is_sound)
