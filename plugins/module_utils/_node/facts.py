"""A node's chips and versions, for users' own plays."""

from __future__ import annotations

from dataclasses import dataclass

from .._base.errors import AscendError
from .._base.operation import require_root
from .._driver import state as driver_state
from .._driver.state import Mode
from .._engine.choice import EnginePreference
from .._system import lock
from .._vendor import buses
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip
from . import observed
from .inspection import with_running_firmware


@dataclass(frozen=True)
class NpuFacts:
    """The result of the npu_facts module, whose keys are public."""

    family: str | None
    chip_count: int
    chips: list[Chip]
    smi_error: str | None
    driver_mode: Mode
    driver_version: str | None
    driver_loaded: bool
    firmware_version: str | None
    runtime_version: str | None
    containerd_version: str | None


@lock.querying()
def gather(timeout: float) -> NpuFacts:
    require_root("Reading a node's facts")
    pci, driver = buses.scan(), driver_state.read()
    chips, smi_error = [], None
    if pci:
        try:
            chips = NpuSmi(timeout=timeout).read().chips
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
