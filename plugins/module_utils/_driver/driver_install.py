"""The os_managed mode: install, repair or replace the driver with the vendor's package, and flash firmware."""

from __future__ import annotations

import contextlib
import os
import time
from dataclasses import dataclass
from typing import Callable

from .._base import versions
from .._base.errors import AscendError, Impact
from .._base.operation import changes, reads
from .._chips.held_sharing import take_slices_off
from .._chips.in_use import Question, require_idle
from .._system import accounts, boot, files, kept_packages, os_packages, procfs, records, systemd
from .._system.accounts import Account
from .._system.kept_packages import PackageRef
from .._vendor import chip_start, driver_tree, hccn, hccn_recovery, revocations
from .._vendor.chip_start import BootProgress
from .._vendor.smi import NpuSmi
from . import copies, driver_state, installer, stage
from .driver_state import STAGE_UNIT, AtStartOnly, DriverRecord, DriverState, Flash, InstallPhase, Mode
from .request import DriverRequest, DriverResult


@changes()
def keep(packages: list[PackageRef]) -> None:
    """Store uploaded packages on the node, and check that they are intact."""
    for package in packages:
        installer.check_intact(kept_packages.keep(package))


@changes()
def repair_copies(packages: list[PackageRef]) -> None:
    """Replace the node's damaged packages with these uploads, and renew the seals."""
    keep(packages)
    copies.seal(driver_state.read())


@changes()
def prepare(names: list[str], os_files: list[PackageRef], kernel: str = "") -> None:
    """Install the OS packages that a build needs, by default for the running kernel."""
    paths = [kept_packages.keep(package) for package in os_files]
    os_packages.install(names, paths, kernel or procfs.kernel())
    for package in os_files:
        kept_packages.drop(package.sha256)


@reads()
def dry_run_prepare(names: list[str]) -> None:
    """Raise the error that installing these OS packages from the node's repositories would meet."""
    os_packages.install(names, [], procfs.kernel(), dry_run=True)


def _flags(found: DriverState, account: Account, wanted: DriverRequest) -> list[str]:
    """Return the options for the vendor's installer."""
    if found.mode != Mode.PRECOMPILED and driver_tree.version_in(found.root):
        # With --upgrade the installer keeps the account and the permissions, and refuses options for them.
        return ["--upgrade"]
    flags = ["--full", f"--install-username={account.user}", f"--install-usergroup={account.group}"]
    # A staged driver is never unloaded; --force leaves that to the reboot.
    optional = {
        "--install-for-all": wanted.for_all,
        "--vnpu_guest": wanted.guest,
        "--force": found.mode == Mode.PRECOMPILED and found.loaded,
    }
    return flags + [flag for flag, is_wanted in optional.items() if is_wanted]


@changes()
def install(wanted: DriverRequest, package: PackageRef, os_files: list[PackageRef], question: Question) -> DriverResult:
    """Install, repair or replace the driver with the vendor's package."""
    found, version, account = driver_state.read(), wanted.version, wanted.account
    is_same_driver = found.mode == Mode.OS_MANAGED and versions.same(found.version, version)
    if is_same_driver and found.runs_now_or_after_reboot and not wanted.again:
        # Another run has installed it since this one's plan.
        for unneeded in (package, *os_files):
            kept_packages.delete_uploads(unneeded)
        return DriverResult(found.reboot_pending)
    is_failed_install = found.mode == Mode.OS_MANAGED and not found.complete and not found.loaded
    if not wanted.replace and not is_same_driver and not is_failed_install and found.mode != Mode.NONE:
        raise AscendError(f"Driver {found.version} appeared on the node during this run.", "Run again.")
    keep([package])
    path = kept_packages.path_of(package)
    prepare(sorted({*os_packages.missing(procfs.kernel()), *wanted.extra_packages}), os_files)
    flags = _flags(found, account, wanted)
    if "--upgrade" not in flags:
        accounts.ensure(account)
    require_idle(question)
    if wanted.replace or wanted.again:
        # The installer resets the chips, which the driver refuses while they are split.
        take_slices_off(question)

    before, earlier_lists = driver_state.RECORD.find(), driver_state.RECORD.load().revocations
    addresses = hccn.read_config()
    if not hccn.has_settings():
        # An interrupted installer may have emptied the file, whose content the record then has.
        addresses = driver_state.RECORD.load().hccn or addresses
    if found.mode == Mode.PRECOMPILED:
        stage.take_down()
    with driver_state.RECORD.edited() as record:
        record.mode, record.version, record.phase = Mode.OS_MANAGED, version, InstallPhase.INSTALLING
        record.replaces = found.version
        record.package = PackageRef(package.name, package.sha256)
        record.uninstall = installer.uninstall_command(path)
        record.hccn = addresses
        record.firmware_owed = wanted.firmware
        record.revocations = revocations.lists() if earlier_lists is None else earlier_lists
    if "--upgrade" not in flags:
        files.remove(driver_tree.DKMS_STATE)
    try:
        reboot = _run_installer(path, flags, earlier_lists)
    except AscendError:
        # Only an installer that was interrupted can have damaged the lists.
        with driver_state.RECORD.edited() as record:
            record.revocations = None
        if _is_intact(found):
            driver_state.RECORD.save(before)
        raise
    finally:
        hccn_recovery.restore(addresses)
    on_disk = driver_tree.version_in(driver_tree.find())
    if not versions.same(on_disk, version):
        raise AscendError(
            f"{package.name} reported success but left {on_disk or 'no driver'} on the node.",
            "Check the package.",
            Impact.UNKNOWN,
        )
    reboot = reboot or not driver_tree.is_loaded() or not _is_running(version, wanted.chip_wait)
    with driver_state.RECORD.edited() as record:
        record.phase, record.replaces, record.hccn, record.revocations = InstallPhase.INSTALLED, "", "", None
        if reboot:
            record.reboot_after = procfs.boot_id()
    if not reboot and wanted.await_links:
        hccn.await_links()
    return DriverResult(driver_state.read().reboot_pending)


def _run_installer(path: str, flags: list[str], earlier_lists: dict[str, str] | None) -> bool:
    """Run the installer, and return True if a reboot is needed.

    `earlier_lists` are the revocation lists from before an interrupted install. If that has damaged the lists, they are
    restored and the installer runs again.
    """
    impact = "The driver is not usable; the next run repairs what is left."
    revocations.drop_temporary_files()
    try:
        return installer.install(path, flags, impact)
    except installer.RevocationCheckFailed:
        if earlier_lists is None:
            raise
    revocations.put_back(earlier_lists)
    return installer.install(path, flags, impact)


def _is_intact(old: DriverState) -> bool:
    """Return True if the old driver is still complete and loaded, as it is after an installer that refused to start."""
    is_complete = driver_tree.install_info().get("Driver_Install_Status") == "complete"
    is_there = driver_tree.version_in(old.root) == old.version and driver_tree.is_loaded()
    return old.complete and old.mode != Mode.PRECOMPILED and is_complete and is_there


def _is_running(version: str, seconds: int) -> bool:
    """Wait for the chips, and return True unless npu-smi fails or shows another version."""
    chip_start.wait(seconds)
    with contextlib.suppress(AscendError):
        return versions.same(NpuSmi().info().driver_version or version, version)
    return False


@dataclass(frozen=True)
class ChipWait:
    chips: BootProgress
    # Waiting longer is of no use: all chips are ready, or there is no driver to start them.
    is_settled: bool


@reads()
def await_chips(seconds: int, await_links: bool) -> ChipWait:
    """Wait for the driver to load and the chips to start, for at most `seconds`."""
    deadline = time.monotonic() + seconds

    def wait_while(condition: Callable[[], bool]) -> bool:
        while condition() and time.monotonic() < deadline:
            time.sleep(0.3)
        return condition()

    is_staging = wait_while(lambda: systemd.show(STAGE_UNIT, "ActiveState")["ActiveState"] == "activating")
    may_yet_load = wait_while(lambda: not driver_tree.is_loaded() and boot.is_starting())
    loaded = driver_tree.is_loaded()
    progress = chip_start.wait(deadline - time.monotonic() if loaded else 0)
    settled = not is_staging and not may_yet_load and (progress.is_complete or not loaded)
    if settled and loaded and await_links:
        hccn.await_links()
    return ChipWait(progress, settled)


@changes()
def flash(package: PackageRef, version: str, question: Question) -> None:
    """Flash the firmware package. The new firmware runs after the next reboot."""
    keep([package])
    require_idle(question)
    before = driver_state.read().firmware
    if not versions.same(before, version):
        with driver_state.RECORD.edited() as record:
            record.flashing = Flash(procfs.boot_id(), version)
    flags = ["--upgrade" if before else "--full"]
    installer.install(kept_packages.path_of(package), flags, "The chips still run their old firmware.")
    on_disk = driver_state.read().firmware
    if not versions.same(on_disk, version):
        raise AscendError(
            f"{package.name} reported success, but the installed firmware is {on_disk or 'not known'} and not {version}.",
            f"See {installer.INSTALL_LOG}.",
            Impact.UNKNOWN,
        )
    with driver_state.RECORD.edited() as record:
        record.firmware_owed, record.flashing, record.reboot_after = "", None, procfs.boot_id()


@changes()
def remove(question: Question) -> bool:
    """Take our driver off. Return True if its modules are still loaded."""
    require_idle(question)
    found, record = driver_state.read(), driver_state.RECORD.load()
    has_severities = (
        os.path.isfile(driver_tree.SEVERITY_TABLE) and AtStartOnly.SEVERITIES not in copies.waiting_for_boot()
    )
    if found.mode == Mode.OS_MANAGED:
        addresses = hccn.read_config()
        installer.uninstall(record, keep_loaded=False)
        hccn_recovery.restore(addresses)
        files.remove(driver_tree.DKMS_STATE)
    elif found.mode == Mode.PRECOMPILED:
        stage.take_down()
    files.remove(driver_state.BUNDLES)
    files.remove(records.PACKAGES)
    if found.mode.is_ours and driver_tree.is_loaded():
        boot_id = procfs.boot_id()
        removed = DriverRecord(version=found.version, phase=InstallPhase.REMOVED, reboot_after=boot_id)
        removed.severities_loaded_in = boot_id if has_severities else ""
        driver_state.RECORD.save(removed)
    elif not found.removed_version:
        driver_state.RECORD.save(None)
    records.remove_empty_folders()
    return bool(driver_state.read().removed_version)
