"""Check that the chips are all there, and healthy."""

from __future__ import annotations

import os

from .._base import chip_names, commands
from .._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN, Check
from .._base.errors import short_list
from .._system import pci as system_pci
from .._system.pci import PciFunction
from .._vendor import buses, driver_tree, hccn
from .._vendor.buses import KnownChips
from .._vendor.smi_table import Chip

MANAGERS = ("davinci_manager", "devmm_svm", "hisi_hdc")
CHECK_THE_CARD = "Look at dmesg and the BMC's log; the card may need a cold boot or replacing."


def _cards_at(addresses: list[str], known: KnownChips) -> str:
    """Name the cards at these PCI addresses from the node's record, since they no longer answer themselves."""
    names = []
    for address in addresses:
        chips = [chip for chip in known.chips or [] if (chip.bus_id or "").lower() == address]
        if not chips:
            names.append(address)
            continue
        npu_id = chips[0].npu_id
        physical_ids = [chip.physical_id if known.ids_certain else None for chip in chips]
        name = chip_names.card_of(physical_ids, npu_id)
        names.append(chip_names.with_card(name, known.serials.get(str(npu_id)), address))
    return short_list(names)


def on_bus(pci: list[PciFunction], known: KnownChips, expected: int | None) -> Check:
    """Check that the PCI bus has the expected number of chips, or else all that the node was last seen with."""
    count = sum(function.chips for function in pci)
    gone = sorted(set(known.addresses) - {function.address for function in pci})
    where = f" Missing: {_cards_at(gone, known)}." if gone else ""
    if not pci and buses.is_unified():
        fix = "They show only under a running driver: see driver.loaded, and dmesg."
        return Check("chips.bus", FAIL, f"No Ascend NPU is on the PCI bus, and none shows on UnifiedBus.{where}", fix)
    if not pci:
        return Check(
            "chips.bus",
            FAIL,
            f"No Ascend NPU is on the PCI bus.{where}",
            "Check that this node belongs in ascend_nodes.",
        )
    if expected is not None and count != expected:
        return Check("chips.bus", FAIL, f"{count} chips are on the bus, not {expected}.{where}", CHECK_THE_CARD)
    if expected is None and len(pci) < len(known.addresses):
        fix = f"{CHECK_THE_CARD} If it was taken out on purpose, set npu_verify_chips."
        return Check("chips.bus", FAIL, f"{len(pci)} of {len(known.addresses)} devices are on the bus.{where}", fix)
    return Check("chips.bus", PASS, f"{count} x {pci[0].family}")


def visible(pci: list[PciFunction], chips: list[Chip], known: KnownChips) -> Check:
    """Check that npu-smi shows exactly the chips of the PCI bus."""
    addresses = [(chip.bus_id or "").lower() for chip in chips]
    expected = sum(function.chips for function in pci)
    silent = [function.address for function in pci if addresses.count(function.address) < function.chips]
    off_bus = sorted(set(addresses) - {function.address for function in pci} - {""})
    if len(chips) != expected or off_bus:
        where = f" Not answering: {_cards_at(silent, known)}." if silent and all(addresses) else ""
        where += f" Not on the bus: {_cards_at(off_bus, known)}." if off_bus else ""
        return Check(
            "chips.visible",
            FAIL,
            f"npu-smi shows {len(chips)} chips and the PCI bus has {expected}.{where}",
            CHECK_THE_CARD,
        )
    return Check("chips.visible", PASS, f"npu-smi shows all {expected} chips of the bus.")


def _describe(chip: Chip, code: str, serial: str) -> str:
    name = chip_names.best_known(chip.physical_id, chip.npu_id, chip.chip_id)
    state = f"{chip_names.with_card(name, serial, chip.bus_id)} is {chip.health}"
    return f"{state}, code {code}" if code else state


def health(chips: list[Chip], codes: dict[Chip, str], serials: dict[int, str], are_levels_true: bool) -> Check:
    """Check that npu-smi calls every chip OK. `serials` has each card's serial number, by its npu_id."""
    unhealthy = [chip for chip in chips if chip.health != "OK"]
    if not unhealthy:
        return Check("chips.health", PASS, "Every chip is OK.")
    faults = [_describe(chip, codes.get(chip, ""), serials.get(chip.npu_id, "")) for chip in unhealthy]
    detail = chip_names.capitalized("; ".join(faults))
    status = WARN if all(chip.health == "Warning" for chip in unhealthy) else FAIL
    if status == WARN and not are_levels_true:
        status, detail = UNKNOWN, f"{detail}. This driver runs without its severity table, so the fault may be worse"
    return Check("chips.health", status, f"{detail}.", f"{commands.FIND_UNHEALTHY} names its workloads and the cure.")


def device_nodes(family: str, chips: list[Chip]) -> Check:
    present = driver_tree.chip_nodes()
    missing = [
        name for name in MANAGERS if not os.path.exists(f"/dev/{name}") and (name, family) != ("devmm_svm", "950")
    ]
    missing += [f"davinci{chip.physical_id}" for chip in chips if chip.physical_id not in (None, *present)]
    fix = "Look at dmesg; a reboot makes the driver create them again."
    if missing:
        return Check("devices.nodes", FAIL, f"/dev lacks {short_list(missing)}.", fix)
    if len(present) < len(chips):
        return Check("devices.nodes", FAIL, f"There are {len(present)} /dev/davinciN for {len(chips)} chips.", fix)
    status = os.stat(f"/dev/davinci{present[0]}")
    access = f"uid {status.st_uid}, gid {status.st_gid}, mode {status.st_mode & 0o777:o}"
    return Check("devices.nodes", PASS, f"{len(present)} chips' device nodes and the managers exist ({access}).")


def network(family: str, is_wanted: bool) -> Check:
    if not is_wanted:
        return Check("chips.network", SKIPPED, "The check of the chips' network is turned off.")
    if family == "950":
        return Check("chips.network", SKIPPED, "The 950's network is not supported, and was not checked.")
    if family not in system_pci.FAMILIES_WITH_NETWORK:
        return Check("chips.network", SKIPPED, f"A {family} has no network of its own.")
    if not hccn.configured():
        return Check("chips.network", SKIPPED, f"{hccn.CONFIG} gives the chips no address.")
    faults = hccn.faults()
    if faults:
        fix = (
            f"Check {hccn.CONFIG} and the cables; {hccn.recovery_command(driver_tree.find())} applies the file. "
            "Where they have no cables, set npu_verify_network: false."
        )
        return Check("chips.network", FAIL, f"{short_list(faults)}.", fix)
    return Check("chips.network", PASS, f"{len(dict(hccn.configured()))} chips have their address and a link.")
