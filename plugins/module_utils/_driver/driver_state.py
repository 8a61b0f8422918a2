"""What driver a node has, whose it is, and whether it runs. Reading changes nothing."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from .._base import versions, wire
from .._base.str_enum import StrEnum
from .._system import boot, files, procfs, records, systemd
from .._system.kept_packages import PackageRef
from .._system.records import Record
from .._vendor import compatibility, driver_tree

BUNDLES = f"{records.FOLDER}/bundles"
STAGE_PROGRAM = f"{records.FOLDER}/stage_driver"
STAGE_UNIT = systemd.STAGE_UNIT
OPERATOR_STATE = "/var/lib/ascend"


class Mode(StrEnum):
    """How the driver got onto the node."""

    NONE = "none"
    PREINSTALLED = "preinstalled"
    OS_MANAGED = "os_managed"
    PRECOMPILED = "precompiled"

    @property
    def is_ours(self) -> bool:
        return self in (Mode.OS_MANAGED, Mode.PRECOMPILED)


class InstallPhase(StrEnum):
    INSTALLING = "installing"
    INSTALLED = "installed"
    # Its files are gone, but its modules stay loaded until the next boot.
    REMOVED = "removed"


class AtStartOnly(StrEnum):
    """Settings that a driver reads only when it starts."""

    SEVERITIES = "severities"
    TUNING = "tuning"


@dataclass(frozen=True)
class WaitsForBoot:
    """What a running driver could not be given in this boot."""

    boot_id: str
    what: list[AtStartOnly]


@dataclass(frozen=True)
class Flash:
    """A flash that has begun. Once its version is on disk, that boot needs a reboot, even if the run was killed."""

    boot_id: str
    version: str


@dataclass
class DriverRecord:
    mode: Mode = Mode.NONE
    version: str = ""
    phase: InstallPhase | None = None
    # The version that an unfinished install was replacing.
    replaces: str = ""
    # The firmware version that this install has yet to flash.
    firmware_owed: str = ""
    flashing: Flash | None = None
    # The id of the boot in which a reboot became necessary.
    reboot_after: str = ""
    # For os_managed: its package, and the command that takes a .deb or .rpm off again.
    package: PackageRef = field(default_factory=PackageRef)
    uninstall: list[str] = field(default_factory=list)
    # What an interrupted installer may destroy: hccn.conf, and the revocation lists.
    hccn: str = ""
    revocations: dict[str, str] | None = None
    # For precompiled: what the boot program needs to know, and that program's checksum.
    user: str = ""
    group: str = ""
    for_all: bool = False
    guest: bool = False
    chip_wait: int | None = None
    program: str = ""
    waits_for_boot: WaitsForBoot | None = None
    # After `remove`, the modules stay loaded. If they had read their severity table, this is that boot's id.
    severities_loaded_in: str = ""
    # By NPU id, when the last flash of that card's MCU ended. None stands for one that has not.
    mcu_flashes: dict[str, float | None] = field(default_factory=dict, metadata=wire.OMIT_IF_EMPTY)


RECORD = Record("driver", DriverRecord)


@dataclass(frozen=True)
class DriverState:
    mode: Mode
    version: str
    root: str
    # False from the start of our install until its successful end.
    complete: bool
    loaded: bool
    has_chips: bool
    # The kernels for which there is a module or a bundle of this version.
    kernels: list[str]
    reboot_pending: bool
    owned_by_operator: bool
    # The account that the vendor's installer has recorded, as user:group.
    recorded_account: str
    firmware: str
    firmware_owed: str
    # The digest of the program that stages a bundle at boot; empty unless its unit is enabled.
    stage_program: str
    # How long that program waits for the chips.
    chip_wait: int | None
    # The version that we took off in this boot, whose modules may still be loaded.
    removed_version: str
    # The name and checksum of the package that we installed it from, which the node keeps.
    installer: PackageRef
    # The driver's list of the firmware that it suits, and the firmware's of the drivers. Each is empty if not known.
    suited_firmware: str = ""
    suited_drivers: str = ""

    @property
    def runs_now_or_after_reboot(self) -> bool:
        return self.complete and (self.loaded or self.reboot_pending)


def bundle_folder(version: str, kernel: str) -> str:
    return f"{BUNDLES}/{version.lower()}/{kernel}"


def mode_of(record: DriverRecord, on_disk: str, is_finished: bool) -> Mode:
    """Return how the driver got onto the node, and so whether it is ours.

    `on_disk` is its version on disk. `is_finished` is True if the vendor's install info says that the install is
    complete.
    """
    if record.phase in (None, InstallPhase.REMOVED):
        return Mode.PREINSTALLED if on_disk else Mode.NONE
    if record.mode == Mode.PRECOMPILED:
        return Mode.PRECOMPILED
    is_installed = record.phase == InstallPhase.INSTALLED
    our_versions = [record.version] if is_installed else [record.version, record.replaces]
    if on_disk and is_finished and not any(versions.same(on_disk, version) for version in our_versions):
        return Mode.PREINSTALLED
    return Mode.OS_MANAGED if on_disk or not is_installed else Mode.NONE


def _record_from_bundles(on_disk: str) -> DriverRecord:
    """Rebuild the record of a node that has lost it.

    Only we install the staging unit, so a driver that it stages is ours.
    """
    kept = [name for name in files.list_folder(BUNDLES) if not on_disk or versions.same(name, on_disk)]
    if len(kept) == 1 and systemd.is_installed(STAGE_UNIT):
        return DriverRecord(Mode.PRECOMPILED, on_disk or kept[0], InstallPhase.INSTALLED)
    return DriverRecord()


def _is_operators(root: str) -> bool:
    """Return True if the NPU Operator manages the driver: the tree is its own, or it has yet to stage one."""
    if root:
        return root in driver_tree.OPERATOR_TREES
    return bool(files.list_folder(OPERATOR_STATE))


def read() -> DriverState:
    root = driver_tree.find()
    info = driver_tree.install_info()
    driver_info = driver_tree.version_info(root) if root else {}
    on_disk = driver_info.get("Version", "")
    record = RECORD.find() or _record_from_bundles(on_disk)
    found_version = "unknown" if root and not on_disk else on_disk
    mode = mode_of(record, found_version, info.get("Driver_Install_Status") == "complete")
    is_ours = mode.is_ours
    version = record.version if is_ours else on_disk
    if mode == Mode.PRECOMPILED:
        kernels = [name for name in files.list_folder(bundle_folder(version, "")) if not name.startswith(".")]
    else:
        candidates = {procfs.kernel(), *boot.installed_kernels()}
        kernels = sorted(kernel for kernel in candidates if driver_tree.has_module(kernel))
    this_boot = record.reboot_after == procfs.boot_id()
    has_unit = systemd.is_installed(STAGE_UNIT)
    firmware_tree = os.path.join(info.get("Firmware_Install_Path_Param", "/usr/local/Ascend"), "firmware")
    firmware_info = driver_tree.version_info(firmware_tree)
    firmware = firmware_info.get("Version", "")
    flash = record.flashing
    is_flashed = flash is not None and flash.boot_id == procfs.boot_id() and versions.same(flash.version, firmware)
    return DriverState(
        mode=mode,
        version=version,
        root=root,
        complete=record.phase == InstallPhase.INSTALLED if is_ours else mode == Mode.PREINSTALLED,
        loaded=driver_tree.is_loaded(),
        has_chips=bool(driver_tree.chip_nodes()),
        kernels=kernels,
        reboot_pending=is_ours and (this_boot or is_flashed),
        owned_by_operator=not is_ours and _is_operators(root),
        recorded_account=f"{info['UserName']}:{info.get('UserGroup', '')}" if "UserName" in info else "",
        firmware=firmware,
        firmware_owed=record.firmware_owed if is_ours else "",
        stage_program=files.digest_of(files.read_bytes(STAGE_PROGRAM)) if has_unit else "",
        chip_wait=record.chip_wait,
        removed_version=record.version if record.phase == InstallPhase.REMOVED and this_boot else "",
        installer=record.package if mode == Mode.OS_MANAGED else PackageRef(),
        suited_firmware=driver_info.get(compatibility.FIRMWARE_OF_DRIVER, ""),
        suited_drivers=firmware_info.get(compatibility.DRIVERS_OF_FIRMWARE, ""),
    )
