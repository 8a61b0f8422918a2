"""The one name of a chip in all output: "chip 5", by its physical id, the N of /dev/davinciN and of Ascend910-N.

npu-smi numbers cards, and the chips on each card, in its own way. Those numbers never follow the word "chip",
so that nobody takes them for a physical id and pulls the wrong card.
"""

from __future__ import annotations

from collections.abc import Iterable

SHORTEST_RANGE = 3


def one(physical_id: int) -> str:
    return f"chip {physical_id}"


def ranges(physical_ids: Iterable[int]) -> str:
    """Write ids as "0-3, 6"."""
    runs: list[list[int]] = []
    for number in sorted(set(physical_ids)):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    parts = []
    for run in runs:
        if len(run) >= SHORTEST_RANGE:
            parts.append(f"{run[0]}-{run[-1]}")
        else:
            parts += [str(number) for number in run]
    return ", ".join(parts)


def several(physical_ids: Iterable[int], singular: str = "", plural: str = "") -> str:
    """Return "chip 5" or "chips 0-3, 6", followed by the words that agree with it, such as "has" or "have"."""
    numbers = set(physical_ids)
    if not numbers:
        return f"no chip {singular}".rstrip()
    if len(numbers) == 1:
        return f"chip {ranges(numbers)} {singular}".rstrip()
    return f"chips {ranges(numbers)} {plural}".rstrip()


def best_known(physical_id: int | None, npu_id: int, chip_id: int) -> str:
    """Name a chip by its physical id. If that is not known, use npu-smi's numbers, as ascend_device accepts them."""
    if physical_id is None:
        return f"npu-smi's NPU {npu_id}:{chip_id}"
    return one(physical_id)


def inferred(name: str, is_certain: bool) -> str:
    """Mark a name as a guess if its physical ids were only inferred from the chips' order."""
    return name if is_certain else f"what is probably {name}"


def on_card(physical_ids: list[int | None], npu_id: int) -> str:
    """Name a card's chips. If one of their physical ids is not known, use npu-smi's number for the card."""
    known = [number for number in physical_ids if number is not None]
    if not known or len(known) < len(physical_ids):
        return f"npu-smi's NPU {npu_id}"
    return several(known)


def card_of(physical_ids: list[int | None], npu_id: int) -> str:
    return f"the card of {on_card(physical_ids, npu_id)}"


def card_details(serial: str | None, bus_id: str | None) -> str:
    """Return what finds a card in the machine."""
    return f"serial number {serial or 'not known'}, PCI address {bus_id or 'not known'}"


def with_card(name: str, serial: str | None, bus_id: str | None) -> str:
    """Add the card's serial number and PCI address to a chip's name. Use it wherever someone may pull the card."""
    return f"{name} ({card_details(serial, bus_id)})"


def capitalized(text: str) -> str:
    """Prepare a name for the start of a sentence. The program npu-smi keeps its spelling."""
    if text.startswith("npu-smi"):
        return text
    return text[:1].upper() + text[1:]
