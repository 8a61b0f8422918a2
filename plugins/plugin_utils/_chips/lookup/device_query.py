"""Work out which devices a user means by the text in ascend_device."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from ....module_utils._base import chip_names
from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._node.device_facts import DeviceFacts
from ....module_utils._system import pci
from ....module_utils._vendor.smi_table import Chip
from ..usage import device_ids
from ..usage.device_ids import Device

FORMS = "Ascend910-3, npu-0, nvidia0, a physical id, /dev/davinci3, a PCI address, CARD:CHIP, or unhealthy"
CARD = r"(?:card|npu) \d{1,6}(?:[ ,]+chip \d{1,2}|:\d{1,2})?|\d{1,6}[:/]\d{1,2}"


@dataclass(frozen=True)
class Query:
    devices: list[Device] = field(default_factory=list)
    kae_function: str = ""
    # Why the devices may not be the ones that were meant.
    doubt: str = ""


def _by_id(text: str) -> Device | None:
    """Read a physical id, alone or as "chip 5", or a name of the device plugin or of /dev."""
    if number := re.fullmatch(r"(?i)(?:chip )?([0-9]{1,4})", text):
        return Device(int(number[1]))
    return device_ids.parse(text.removeprefix("/dev/"))


def means_unhealthy(text: str) -> bool:
    return text.lower() == "unhealthy"


def check_form(text: str) -> None:
    """Raise unless the text has one of the accepted forms."""
    if not (_by_id(text) or means_unhealthy(text) or pci.full_address(text) or re.fullmatch(CARD, text, re.I | re.A)):
        raise AscendError(f"{text!r} is no device.", f"Give one of: {FORMS}.")


def resolve(text: str, facts: DeviceFacts | None, withheld: Collection[int] = ()) -> Query:
    """Return the devices that the text means.

    `facts` is None if the node was not reached. `withheld` has the chips that the device plugin keeps out of service.
    """
    if device := _by_id(text):
        return Query([device])
    if means_unhealthy(text) and withheld and (facts is None or facts.smi_error):
        return Query([Device(number) for number in sorted(withheld)])
    if facts is None:
        raise AscendError(
            f"Only the node itself knows which device is meant by {text!r}, and it was not reached.",
            "Give an id such as Ascend910-3.",
        )
    address = pci.full_address(text)
    if address in facts.kae_functions:
        return Query(kae_function=address)
    chips = _chips(text, address, facts)
    numbers = [chip.physical_id for chip in chips if chip.physical_id is not None]
    if len(numbers) < len(chips):
        raise AscendError(
            f"npu-smi does not tell the physical id of {text}.",
            "Give an id such as Ascend910-3, or none for the whole map.",
        )
    doubt = ""
    if not facts.usage.ids_certain:
        doubt = "npu-smi does not tell this node's physical ids, so they were inferred from their order."
    if means_unhealthy(text):
        numbers = sorted({*numbers, *withheld})
        warned = [chip.physical_id for chip in chips if chip.health == "Warning"]
        if mild := [number for number in warned if number is not None and number not in withheld]:
            doubt = f"{chip_names.capitalized(chip_names.several(mild, 'has', 'have'))} only a Warning."
    return Query([Device(number) for number in numbers], doubt=doubt)


def _chips(text: str, address: str, facts: DeviceFacts) -> list[Chip]:
    """Return the chips that `unhealthy`, a PCI address, or npu-smi's numbers mean."""
    smi_error = f" {facts.smi_error}" if facts.smi_error else ""
    if means_unhealthy(text):
        if smi_error:
            raise AscendError(
                f"The chips' health is not known.{smi_error}", "Leave the device out for the node's whole map."
            )
        return [chip for chip in facts.usage.chips if chip.health != "OK"]
    if address:
        found = [chip for chip in facts.usage.chips if (chip.bus_id or "").lower() == address]
    else:
        numbers = [int(number) for number in re.findall(r"[0-9]+", text)]
        found = [chip for chip in facts.usage.chips if [chip.npu_id, chip.chip_id][: len(numbers)] == numbers]
    if not found:
        known = [f"NPU {chip.npu_id}:{chip.chip_id} at {chip.bus_id}" for chip in facts.usage.chips]
        raise AscendError(
            f"The node has no device {text}. npu-smi lists {short_list(known, 16) or 'nothing'}.{smi_error}",
            "Correct the device.",
        )
    return found
