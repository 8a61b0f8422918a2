"""Run every check that can be made on the node itself."""

from __future__ import annotations

import contextlib
import json
import os
from dataclasses import dataclass, field, replace

from .._base import commands
from .._base.check import FAIL, UNKNOWN, WARN, Check, Status, overall
from .._base.errors import AscendError
from .._base.operation import reads, require_root
from .._chips import cann, condition, flaws, sharing_state
from .._chips import checks as chip_checks
from .._chips.cann import CannUser
from .._chips.ids import with_certain_ids
from .._chips.sharing_state import Slice
from .._chips.usage import Usage, survey
from .._driver import driver_checks, mounted_files
from .._driver.copies import Copies
from .._driver.driver_state import DriverState, Mode
from .._engine.choice import EnginePreference
from .._engine.interface import NO_ENGINE
from .._runtime import runtime_checks, runtime_state
from .._runtime.runtime_state import RuntimeState
from .._system import boot, files, lock, process, procfs
from .._system.identity import Identity, identity
from .._system.pci import PciFunction
from .._vendor import buses, chip_start, driver_tree, mcu_command
from .._vendor.buses import KNOWN_CHIPS
from .._vendor.smi import NpuSmi
from .._vendor.smi_table import Chip, SmiReading
from . import observed
from .observed import ObservedEngine
from .upgrade_record import DUE, UPGRADE, TargetVersions


@dataclass(frozen=True)
class Expected:
    handler: str
    driver_mode: str
    driver_version: str | None
    driver_min_version: str | None
    firmware_version: str | None
    runtime_version: str | None
    chips: int | None
    timeout: float
    network: bool
    # Its name in the inventory, for the commands that checks suggest. The module npu_verify is not told it.
    host: str = ""
    engine: str = "auto"
    has_cluster: bool = True
    # False after work that changes no version, and so cannot fix a mismatch.
    compatible_firmware: bool = True
    # Whether an old version only warns on a node that waits for its turn in an upgrade.
    may_wait_for_upgrade: bool = False
    mcu_version: str | None = None


@dataclass(frozen=True)
class NodeFacts:
    hostname: str
    boot_id: str
    machine_id: str
    family: str
    handler: str
    device_nodes: list[int]
    # A digest of the runtime's mount list.
    mount_list: str
    # Digests that change with any write to the runtime's programs, and with the handler that containerd serves.
    runtime_files: str
    handler_settings: str
    engine: str
    docker_version: str = ""
    # The uid and gid of the chips' device nodes.
    device_owner: list[int] = field(default_factory=list)
    # The sockets of the containerd that runs the Pods, also under Docker, and of the kubelet's CRI. Empty if not known.
    socket: str = ""
    cri_socket: str = ""
    # Work of ours has recorded the chips' sharing, and has not ended yet.
    has_held_sharing: bool = False

    @property
    def has_engine(self) -> bool:
        return self.engine != NO_ENGINE

    @property
    def identity(self) -> Identity:
        return Identity(self.hostname, self.boot_id, self.machine_id)


@dataclass(frozen=True)
class Versions:
    driver: str
    driver_mode: Mode
    firmware: str
    runtime: str
    containerd: str
    kernel: str


@dataclass(frozen=True)
class Card:
    """Each text is empty where npu-smi does not tell."""

    npu_id: int
    serial: str
    firmware: str


@dataclass(frozen=True)
class Verification:
    """The result of the npu_verify module, whose keys are public."""

    status: Status
    checks: list[Check]
    chips: list[Chip]
    usage: Usage
    node: NodeFacts
    versions: Versions
    cards: list[Card] = field(default_factory=list)
    cann: list[CannUser] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)


def _cards(boards: dict[int, dict[str, str]]) -> list[Card]:
    return [
        Card(number, board.get("Serial Number", ""), board.get("Firmware Version", ""))
        for number, board in boards.items()
    ]


def _check_chips(
    pci: list[PciFunction], expected: Expected, copies: Copies
) -> tuple[SmiReading | None, list[Card], list[Check]]:
    try:
        smi = NpuSmi(timeout=expected.timeout)
        reading = smi.read()
    except AscendError as error:
        return None, [], [Check("chips.visible", FAIL, error.detail, error.fix)]
    chips, boards = reading.chips, smi.boards(reading.chips)
    cards = _cards(boards)
    verdicts = {number: board.get("Compatibility", "") for number, board in boards.items()}
    conditions = condition.read(smi, chips, pci[0].family, boards)
    # Confirming the physical ids may cost a query for each chip, so it is done only if a check will name one.
    has_fault = "NOK" in verdicts.values() or any(chip.health != "OK" for chip in chips) or flaws.find(conditions)
    named = with_certain_ids(reading, smi) if has_fault else chips
    conditions = condition.renamed(conditions, named)
    codes = {chip: smi.error_code(chip) for chip in named if chip.health != "OK"}
    serials = {card.npu_id: card.serial for card in cards}
    checks = [
        chip_checks.visible(pci, chips, KNOWN_CHIPS.load()),
        chip_checks.health(named, codes, serials, copies.rates_faults(procfs.kernel())),
        *flaws.checks(conditions),
        chip_checks.device_nodes(pci[0].family, chips),
        chip_checks.network(pci[0].family, expected.network),
    ]
    if expected.compatible_firmware:
        checks.append(driver_checks.firmware_compatibility(verdicts, named))
    if expected.firmware_version:
        running = {card.npu_id: card.firmware for card in cards}
        checks.append(driver_checks.firmware(running, expected.firmware_version, boot.is_virtual_machine()))
    if expected.mcu_version:
        is_virtual = boot.is_virtual_machine()
        mcus = {} if is_virtual else mcu_command.versions(smi, [card.npu_id for card in cards])
        checks.append(driver_checks.mcu_version(mcus, expected.mcu_version, is_virtual))
    return reading, cards, checks


def _with_boot_advice(check: Check) -> Check:
    """Tell the user to wait if chips are not visible only because they are still starting."""
    if check.id == "chips.visible" and check.status == FAIL and chip_start.is_booting(chip_start.DEFAULT_SECONDS):
        return replace(check, fix=f"{chip_start.STILL_BOOTING} Run again.")
    return check


def _check_driver(driver: DriverState, running: str | None, expected: Expected) -> list[Check]:
    kernel = observed.next_kernel()
    rebuilds = (
        bool(process.which("dkms"))
        and os.path.isdir(driver_tree.DKMS_STATE)
        and os.path.isdir(f"/lib/modules/{kernel}/build")
    )
    version, minimum = expected.driver_version or "", expected.driver_min_version or ""
    return [
        driver_checks.version_check(driver, running, expected.driver_mode, version, minimum),
        driver_checks.next_boot(driver, kernel, rebuilds),
    ]


def _check_runtime(engine: ObservedEngine, runtime: RuntimeState, expected: Expected, family: str) -> list[Check]:
    if engine.choice.engine is None:
        return [runtime_checks.no_engine(engine.choice.why, expected.has_cluster)]
    checks = [runtime_checks.files(runtime, expected.runtime_version or "", family)]
    if runtime.version:
        checks += [runtime_checks.paths(runtime), runtime_checks.mounts(runtime)]
    if engine.reading:
        checks += engine.reading.checks(runtime.binary, expected.has_cluster)
    if engine.problem:
        checks.append(Check(engine.choice.engine.served_check, FAIL, engine.problem.detail, engine.problem.fix))
    return checks


def _waits_for_upgrade(expected: Expected, driver: DriverState, runtime: RuntimeState) -> bool:
    """Return whether a rollout to these very versions is under way, and the node is still as that has found it."""
    due = DUE.find()
    if not (due and due.is_recent):
        return False
    mode = "" if expected.driver_mode == "auto" else expected.driver_mode
    wanted = (expected.driver_version or "", expected.firmware_version or "", expected.runtime_version or "")
    installed = (due.previous.mode, due.previous.driver, due.previous.runtime)
    others = {"mcu": expected.mcu_version} if expected.mcu_version else {}
    return due.target == TargetVersions(mode, *wanted, others) and installed == (
        driver.mode,
        driver.version,
        runtime.version,
    )


def _with_old_versions_as_warnings(checks: list[Check], with_any_version: list[Check]) -> list[Check]:
    """Turn the failures into warnings that come only from an old version."""
    excused = {"firmware.version", "mcu.version", *(check.id for check in with_any_version if not check.is_bad)}
    fix = f"An upgrade is under way, and the node waits for its turn. {commands.UPGRADE} goes on with it."
    return [
        replace(check, status=WARN, fix=fix) if check.status == FAIL and check.id in excused else check
        for check in checks
    ]


def _device_owner() -> list[int]:
    with contextlib.suppress(OSError):
        status = os.stat("/dev/davinci_manager")
        return [status.st_uid, status.st_gid]
    return []


def _digest(text: str) -> str:
    return files.digest_of(text.encode())[:12]


@reads(waits_for_chips=True)
@lock.querying()
def verify(expected: Expected) -> Verification:
    require_root("Verifying a node")
    pci = buses.scan()
    driver, copies = observed.driver()
    family = pci[0].family if pci else ""
    checks = [
        chip_checks.on_bus(pci, KNOWN_CHIPS.load(), expected.chips),
        driver_checks.loaded(driver, procfs.kernel()),
    ]
    folders = mounted_files.folders_for_files()
    checks += driver_checks.paths(folders)
    reading = None
    cards: list[Card] = []
    if pci and driver.loaded and driver.root:
        reading, cards, chip_results = _check_chips(pci, expected, copies)
        checks += map(_with_boot_advice, chip_results)
        # npu-smi calls a whole install incomplete if it cannot read that file.
        if reading and driver_tree.INSTALL_INFO not in folders:
            checks += driver_checks.notices(driver, reading.notices)
    if driver.mode.is_ours:
        checks += driver_checks.files(driver, copies)
    if driver.mode == Mode.PRECOMPILED and driver.loaded and not driver.reboot_pending:
        checks.append(driver_checks.modules(copies))
    if driver.mode != Mode.NONE:
        checks += _check_driver(driver, reading.driver_version if reading else None, expected)

    preference = EnginePreference(expected.engine, expected.has_cluster)
    engine = observed.engine(expected.handler, preference)
    runtime = observed.runtime(expected.handler, preference, "", ())
    checks += _check_runtime(engine, runtime, expected, family)
    if runtime.chip_wait:
        chosen = engine.choice.engine
        is_needed = bool(chosen and chosen.boot_units()) and driver.mode != Mode.PRECOMPILED
        checks.append(runtime_checks.docker_boot(runtime.chip_wait, is_needed))
    if expected.may_wait_for_upgrade and _waits_for_upgrade(expected, driver, runtime):
        running = reading.driver_version if reading else None
        with_any_version = [
            driver_checks.version_check(driver, running, "auto", "", ""),
            runtime_checks.files(runtime, "", family),
        ]
        checks = _with_old_versions_as_warnings(checks, with_any_version)
    unfinished = UPGRADE.find()
    if unfinished:
        checks.append(
            Check("node.upgrade", UNKNOWN, f"The node is {unfinished.description}.", unfinished.advice(expected.host))
        )
    me = identity()
    settings = engine.reading.handler_settings() if engine.reading else None
    socket, cri_socket = engine.reading.sockets() if engine.reading else ("", "")
    usage = survey(reading)
    return Verification(
        overall(checks),
        checks,
        reading.chips if reading else [],
        usage,
        NodeFacts(
            me.hostname,
            me.boot_id,
            me.machine_id,
            family,
            expected.handler,
            driver_tree.chip_nodes(),
            mount_list=_digest(runtime.mount_list or ""),
            runtime_files=_digest(json.dumps(runtime_state.program_stamps(runtime.folder))),
            handler_settings=_digest(json.dumps(settings, sort_keys=True)),
            engine=engine.choice.name,
            docker_version=engine.versions.get("docker", ""),
            device_owner=_device_owner(),
            socket=socket,
            cri_socket=cri_socket,
            has_held_sharing=bool(sharing_state.RECORD.load().held),
        ),
        Versions(
            driver.version,
            driver.mode,
            driver.firmware,
            runtime.version,
            engine.versions.get("containerd", ""),
            procfs.kernel(),
        ),
        cards,
        cann.users(usage),
        sharing_state.current_slices(expected.timeout) if reading else [],
    )
