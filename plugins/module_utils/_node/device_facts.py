"""All that find_pods and explain ask of a node. It answers even while npu-smi hangs, or a driver is being installed."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._base.errors import AscendError, Code
from .._base.operation import reads, require_root
from .._chips import cann
from .._chips.cann import CannUser
from .._chips.ids import QUICK_SECONDS
from .._chips.sharing_state import Slice, current_slices
from .._chips.usage import Usage, survey
from .._engine.choice import EnginePreference
from .._kae import kae_devices
from .._runtime.log import Refusal, recent_refusals
from .._system import lock
from .._system.identity import Identity, identity
from .._vendor import buses, chip_start, driver_tree
from .._vendor.buses import KNOWN_CHIPS
from .._vendor.smi import Fault, NpuSmi
from . import observed


@dataclass(frozen=True)
class DeviceFacts:
    identity: Identity
    usage: Usage
    faults: list[Fault] = field(default_factory=list)
    # Why npu-smi gave no answer, or none to go by.
    smi_error: str = ""
    kae_functions: list[str] = field(default_factory=list)
    # The handlers that run the vendor's runtime. The empty name stands for the default one.
    ascend_handlers: list[str] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    # By the card's number. For a card that does not answer, it is the one that site recorded.
    serials: dict[str, str] = field(default_factory=dict)
    # The cards whose serial number is not the recorded one.
    new_cards: list[int] = field(default_factory=list)
    # npu-smi hangs, or fails though the driver is loaded and no chip is still booting.
    is_stuck: bool = False
    # No chip can be judged yet, and `smi_error` says so.
    is_booting: bool = False
    # By the card's number, what site or repair has last recorded.
    recorded_serials: dict[str, str] = field(default_factory=dict)
    # The installed driver, and the CANN of the containers that use it.
    driver_version: str = ""
    cann: list[CannUser] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)


def _from_smi(timeout: int) -> tuple[Usage, list[Fault], dict[str, str]]:
    smi = NpuSmi(timeout=timeout)
    found = survey(smi.read(), smi)
    answering = [chip for chip in found.chips if chip.health != "Missing"]
    return found, [smi.fault(chip) for chip in answering if chip.health != "OK"], smi.serials(answering)


def _ascend_handlers() -> list[str]:
    reading = observed.engine("ascend", EnginePreference()).reading
    return reading.ascend_handlers() if reading else ["ascend"]


@reads(urgent=True)
@lock.querying()
def device_facts(timeout: int = QUICK_SECONDS, boot_seconds: int = chip_start.DEFAULT_SECONDS) -> DeviceFacts:
    """Return who uses the chips and what is wrong with them.

    For `boot_seconds` after the last sign of progress, a chip that does not answer counts as still booting.
    """
    require_root("Reading who holds a device")
    smi_error, is_stuck = "", False
    # Asked first, or the chips could finish between npu-smi's answer and this one.
    is_booting = chip_start.is_booting(boot_seconds)
    try:
        found, faults, serials = _from_smi(timeout)
    except AscendError as error:
        found, faults, serials = survey(None), [], {}
        if buses.scan() or KNOWN_CHIPS.find():
            has_failed = error.code == Code.SMI_FAILED and driver_tree.is_loaded()
            smi_error, is_stuck = error.detail, has_failed or error.code == Code.TIMED_OUT
    if is_booting:
        smi_error, is_stuck = chip_start.STILL_BOOTING, False
    functions = [function.address for function in kae_devices.scan()]
    recorded = KNOWN_CHIPS.load().serials
    reported = {card: serial for card, serial in serials.items() if serial}
    new_cards = [int(card) for card, serial in reported.items() if recorded.get(card) not in (None, "", serial)]
    return DeviceFacts(
        identity(),
        found,
        faults,
        smi_error,
        functions,
        _ascend_handlers(),
        recent_refusals(),
        {**recorded, **reported},
        new_cards,
        is_stuck,
        is_booting,
        recorded_serials=recorded,
        driver_version=driver_tree.version_in(driver_tree.find()),
        cann=cann.users(found),
        slices=[] if smi_error else current_slices(timeout),
    )
