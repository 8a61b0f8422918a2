"""Find Ascend chips by their PCI ids, which needs no driver."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from . import _files

DEVICES = "/sys/bus/pci/devices"
HUAWEI = "19e5"
FAMILIES = {
    "d100": "310",
    "d105": "310b",
    "d107": "310b",
    "d500": "310p",
    "d801": "910",
    "d802": "910b",
    "d803": "a3",
    "d806": "950",
}
FAMILIES_WITH_NETWORK = ("910", "910b", "a3")
DUO_CARD = ("d500", "0110")


@dataclass(frozen=True)
class Function:
    address: str
    family: str
    chips: int


def full_address(text: str) -> str:
    """As sysfs spells it; empty for what is no PCI address."""
    found = re.fullmatch(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([01]?[0-9a-f])\.([0-7])", text.strip().lower())
    return "{:04x}:{:02x}:{:02x}.{}".format(*(int(part or "0", 16) for part in found.groups())) if found else ""


def attribute(address: str, name: str, devices: str = DEVICES) -> str:
    return _files.read_text(f"{devices}/{address}/{name}").strip().lower().replace("0x", "", 1)


def scan(devices: str = DEVICES) -> list[Function]:
    found = []
    for address in _files.list_folder(devices):
        if attribute(address, "vendor", devices) != HUAWEI or os.path.lexists(f"{devices}/{address}/physfn"):
            continue
        device = attribute(address, "device", devices)
        if device in FAMILIES:
            is_duo = (device, attribute(address, "subsystem_device", devices)) == DUO_CARD
            found.append(Function(address, FAMILIES[device], 2 if is_duo else 1))
    return found
