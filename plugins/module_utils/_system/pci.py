"""Find Ascend chips by their PCI ids, which needs no driver."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from . import files

DEVICES = "/sys/bus/pci/devices"
HUAWEI = "19e5"
FAMILIES = {
    "d100": "310",
    "d105": "310b",
    "d107": "310b",
    "d500": "310p",
    "d501": "310p",
    "d801": "910",
    "d802": "910b",
    "d803": "a3",
    "d804": "910b",
    "d805": "910b",
    "d806": "950",
    "d807": "950",
    "d808": "950",
}
# Partners sell these chips under their own vendor ids.
PARTNERS = ("20c6", "203f", "20e9")
PARTNERS_DEVICES = ("d500", "d802")
# A virtual function of a 910B, as a guest sees it.
SLICE = "d805"
FAMILIES_WITH_NETWORK = ("910", "910b", "a3")
# The PCI subsystem of the Atlas 300I A2, a 910B card with no port.
CARD_WITHOUT_PORT = "4000"


@dataclass(frozen=True)
class PciFunction:
    address: str
    family: str
    chips: int
    is_slice: bool = False


@dataclass(frozen=True)
class PcieLink:
    """A link's lanes, and its speed in GT/s: as it runs, and the most that its two ends offer. 0 is not known."""

    width: int
    speed: float
    own_width: int
    own_speed: float
    port_width: int
    port_speed: float

    @property
    def best_width(self) -> int:
        return min(self.own_width, self.port_width)

    @property
    def best_speed(self) -> float:
        return min(self.own_speed, self.port_speed)


def full_address(text: str) -> str:
    """Spell a PCI address as sysfs does. Return the empty string if the text is none."""
    found = re.fullmatch(r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([01]?[0-9a-f])\.([0-7])", text.strip().lower())
    if not found:
        return ""
    domain, bus, device, function = (int(part or "0", 16) for part in found.groups())
    return f"{domain:04x}:{bus:02x}:{device:02x}.{function}"


def attribute(address: str, name: str, devices: str = DEVICES) -> str:
    """Return a PCI function's sysfs attribute, in lower case and without its 0x."""
    return files.read_text(f"{devices}/{address}/{name}").strip().lower().replace("0x", "", 1)


def link(address: str) -> PcieLink | None:
    """Return the function's link, or None if sysfs does not tell. A virtual machine may hide the port above it."""

    def number(name: str) -> float:
        found = re.match(r"[0-9]+(\.[0-9]+)?", attribute(address, name))
        # The kernel gives 255 for a width that it cannot read.
        return float(found.group()) if found and found.group() != "255" else 0

    values = [number(f"{end}_link_{what}") for end in ("current", "max", "../max") for what in ("width", "speed")]
    if not (values[0] and values[1]):
        return None
    return PcieLink(int(values[0]), values[1], int(values[2]), values[3], int(values[4]), values[5])


def has_port(function: PciFunction) -> bool:
    """Return True if the chip has a RoCE port that we can manage."""
    if function.family == "910b" and attribute(function.address, "subsystem_device") == CARD_WITHOUT_PORT:
        return False
    return function.family in FAMILIES_WITH_NETWORK


def scan(devices: str = DEVICES) -> list[PciFunction]:
    """Return the Ascend chips' PCI functions. A host's virtual functions are left out."""
    found = []
    for address in files.list_folder(devices):
        vendor = attribute(address, "vendor", devices)
        if vendor not in (HUAWEI, *PARTNERS) or os.path.lexists(f"{devices}/{address}/physfn"):
            continue
        device = attribute(address, "device", devices)
        if device in (FAMILIES if vendor == HUAWEI else PARTNERS_DEVICES):
            family = FAMILIES[device]
            is_duo = family == "310p" and attribute(address, "subsystem_device", devices).startswith("011")
            found.append(PciFunction(address, family, 2 if is_duo else 1, device == SLICE))
    return found
