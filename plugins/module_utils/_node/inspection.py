"""The one inspection of a node, from which the driver and the runtime are planned."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, field, replace

from .._base import wire
from .._base.errors import AscendError
from .._base.operation import reads, require_root
from .._driver import readiness
from .._driver.copies import Copies
from .._driver.driver_state import DriverState
from .._driver.readiness import Readiness
from .._engine import images as engine_images
from .._engine import pod_resources
from .._engine.choice import EnginePreference
from .._engine.interface import NO_ENGINE, EngineState
from .._engine.pins import Owner, Pins
from .._runtime.runtime_state import RuntimeState
from .._system import boot, kept_packages, os_packages, procfs, records
from .._system.accounts import Account
from .._system.identity import Identity, identity
from .._system.pci import PciFunction
from .._vendor import buses, mcu_command
from .._vendor.buses import KNOWN_CHIPS
from .._vendor.smi import NpuSmi
from . import observed
from .upgrade_record import UPGRADE, UpgradeRecord


@dataclass(frozen=True)
class Inspection:
    identity: Identity
    arch: str
    platform: str
    kernel: str
    installed_kernels: list[str]
    next_kernel: str
    pci: list[PciFunction]
    on_unified_bus: bool
    # The chips' PCI addresses as site has recorded them, so that a card that leaves the bus is noticed.
    known_addresses: list[str]
    knows_chip_ids: bool
    driver: DriverState
    copies: Copies
    readiness: Readiness
    runtime: RuntimeState
    engine: EngineState
    # The id of each image that was asked about, or the empty string.
    images: dict[str, str]
    kept_packages: list[str]
    records: list[str]
    upgrade: UpgradeRecord | None
    unlinked_pod_resources: str = ""
    pins: Pins = field(default_factory=Pins)
    # By NPU id, the version of each card's MCU, if that was asked for. One that is not known is empty.
    mcu: dict[str, str] = field(default_factory=dict)

    @property
    def has_engine(self) -> bool:
        return self.engine.name != NO_ENGINE

    @property
    def family(self) -> str:
        if self.pci:
            return self.pci[0].family
        return buses.UNIFIED_FAMILY if self.on_unified_bus else ""


def with_running_firmware(driver: DriverState) -> DriverState:
    """Fill in the firmware version from npu-smi if no file has it, as with the factory's firmware."""
    if driver.has_chips and not driver.firmware:
        with contextlib.suppress(AscendError):
            smi = NpuSmi()
            running = {
                smi.board(card).get("Firmware Version", "") for card in {chip.npu_id for chip in smi.info().chips}
            }
            return replace(driver, firmware=running.pop()) if len(running) == 1 else driver
    return driver


def _mcu_versions() -> dict[str, str]:
    with contextlib.suppress(AscendError):
        smi = NpuSmi()
        return mcu_command.versions(smi, [chip.npu_id for chip in smi.info().chips])
    return {}


def _engine_state(found: observed.ObservedEngine) -> EngineState:
    engine = found.choice.engine
    details = wire.dump(found.reading.state) if found.reading else None
    sockets = list(found.reading.sockets()) if found.reading else None
    is_unfinished = bool(engine and engine.has_unfinished_change())
    return EngineState(found.choice.name, details, found.problem, is_unfinished, sockets)


@reads(waits_for_chips=True)
def inspect(
    handler: str,
    account: Account,
    runtime_folder: str,
    extra_mounts: list[str],
    images: list[str],
    with_firmware: bool,
    preference: EnginePreference,
    with_mcu: bool = False,
) -> Inspection:
    require_root("Inspecting a node")
    engine = observed.engine(handler, preference)
    driver, copies = observed.driver()
    known = KNOWN_CHIPS.load()
    return Inspection(
        identity=identity(),
        arch=os.uname().machine,
        platform=os_packages.platform(),
        kernel=procfs.kernel(),
        installed_kernels=boot.installed_kernels(),
        next_kernel=observed.next_kernel(),
        pci=buses.scan(),
        on_unified_bus=buses.is_unified(),
        known_addresses=known.addresses,
        knows_chip_ids=known.chips is not None,
        driver=with_running_firmware(driver) if with_firmware else driver,
        copies=copies,
        readiness=readiness.read(account),
        runtime=observed.runtime(handler, preference, runtime_folder, tuple(extra_mounts)),
        engine=_engine_state(engine),
        images={} if engine.problem else engine_images.ids(engine.choice.engine, images),
        kept_packages=kept_packages.intact_checksums(),
        records=records.names(),
        upgrade=UPGRADE.find(),
        unlinked_pod_resources=pod_resources.folder_to_link(),
        pins=Pins() if engine.problem else engine_images.pins(engine.choice.engine, Owner.RUNTIME, images),
        mcu=_mcu_versions() if with_mcu and driver.has_chips else {},
    )
