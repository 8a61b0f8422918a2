"""Find the cards that were swapped since the node's serial numbers were last recorded."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base import chip_names
from ....module_utils._node.device_facts import DeviceFacts


@dataclass(frozen=True)
class NewCard:
    """An entry of `new_cards` in repair.json, whose keys are public."""

    # An id that is not known for certain is None.
    physical_ids: list[int | None]
    npu_id: int
    bus_id: str | None
    serial: str
    old_serial: str

    def __str__(self) -> str:
        name = chip_names.capitalized(chip_names.card_of(self.physical_ids, self.npu_id))
        return f"{name} is new ({chip_names.card_details(self.serial, self.bus_id)}). It replaces {self.old_serial}."


def find(facts: DeviceFacts) -> list[NewCard]:
    cards = []
    for npu_id in facts.new_cards:
        chips = [chip for chip in facts.usage.chips if chip.npu_id == npu_id]
        cards.append(
            NewCard(
                physical_ids=[chip.physical_id if facts.usage.ids_certain else None for chip in chips],
                npu_id=npu_id,
                bus_id=chips[0].bus_id,
                serial=facts.serials[str(npu_id)],
                old_serial=facts.recorded_serials[str(npu_id)],
            )
        )
    return cards
