"""A node's chips and versions, for users' own plays."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace

from .._base.errors import AscendError
from .._base.operation import require_root
from .._chips.ids import with_certain_ids
from .._chips.sharing_state import read_chip
from .._driver import driver_state
from .._driver.driver_state import Mode
from .._engine.choice import EnginePreference
from .._system import lock
from .._vendor import buses
from .._vendor.smi import NpuSmi
from .._vendor.smi_sharing import Vnpu
from .._vendor.smi_table import Chip
from . import observed
from .inspection import with_running_firmware


@dataclass(frozen=True)
class ChipFacts(Chip):
    # The serial number of the chip's card.
    serial: str | None = None
    # Each is None if npu-smi does not tell it.
    vnpus: list[Vnpu] | None = None
    device_share: bool | None = None


@dataclass(frozen=True)
class NpuFacts:
    """The result of the npu_facts module, whose keys are public."""

    family: str | None
    chip_count: int
    chips: list[ChipFacts]
    smi_error: str | None
    driver_mode: Mode
    driver_version: str | None
    driver_loaded: bool
    firmware_version: str | None
    runtime_version: str | None
    containerd_version: str | None


def read_chips(smi: NpuSmi) -> list[ChipFacts]:
    """Return the chips that npu-smi lists, each with its card's serial number and, if that is certain, its physical id."""
    chips = with_certain_ids(smi.read(), smi)
    serials = smi.serials(chips)

    def of_chip(chip: Chip) -> ChipFacts:
        found = ChipFacts(**asdict(chip), serial=serials[str(chip.npu_id)] or None)
        if chip.physical_id is None:
            return found
        sharing = read_chip(smi, chip, chip.physical_id, with_totals=False, with_switch=True)
        return found if sharing.problem else replace(found, vnpus=sharing.vnpus, device_share=sharing.is_shared)

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(of_chip, chips))


@lock.querying()
def gather(timeout: float) -> NpuFacts:
    require_root("Reading a node's facts")
    pci, driver = buses.scan(), driver_state.read()
    chips, smi_error = [], None
    if pci:
        try:
            chips = read_chips(NpuSmi(timeout=timeout))
            driver = with_running_firmware(driver)
        except AscendError as error:
            smi_error = error.detail
    engine = observed.engine("ascend", EnginePreference())
    return NpuFacts(
        family=pci[0].family if pci else None,
        chip_count=sum(function.chips for function in pci),
        chips=chips,
        smi_error=smi_error,
        driver_mode=driver.mode,
        driver_version=driver.version or None,
        driver_loaded=driver.loaded,
        firmware_version=driver.firmware or None,
        runtime_version=observed.runtime("ascend", EnginePreference(), "", ()).version or None,
        containerd_version=engine.versions.get("containerd"),
    )
