"""Check the files that we copied to the node for its driver, and whether a staged driver is completely in place."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from .._chips.ids import QUICK_SECONDS
from .._chips.in_use import Question, is_idle
from .._system import boot, kept_packages, procfs
from .._vendor import hccn
from .._vendor.driver_tree import SEVERITY_TABLE
from . import stage_modules, stage_system, staged_bundles
from .driver_state import RECORD, AtStartOnly, DriverState, Mode, bundle_folder


@dataclass(frozen=True)
class Copies:
    """The state of our copies of the driver's package and bundles, and of what staging puts in place."""

    is_installer_damaged: bool = False
    needs_sealing: bool = False
    is_record_lost: bool = False
    # By kernel, the files that do not match their checksums.
    damaged_bundles: dict[str, list[str]] = field(default_factory=dict)
    # By kernel, the files that its bundle was made without.
    bundle_gaps: dict[str, list[str]] = field(default_factory=dict)
    # Empty for the program of release 0.1.0, which recorded none.
    program_checksum: str = ""
    missing_modules: list[str] = field(default_factory=list)
    # True if the node is busy. Modules are loaded only on an idle node.
    modules_must_wait: bool = False
    # The files in /dev that appeared after staging had set their owners.
    late_nodes: list[str] = field(default_factory=list)
    # The files outside the driver's tree that are missing or differ.
    outdated_files: list[str] = field(default_factory=list)
    loses_addresses_on_reset: bool = False
    waits_for_boot: list[AtStartOnly] = field(default_factory=list)

    def rates_faults(self, kernel: str) -> bool:
        """Return True if the running driver has read its severity table.

        Without it, every fault is rated as a Warning.
        """
        return (
            os.path.basename(SEVERITY_TABLE) not in self.bundle_gaps.get(kernel, [])
            and AtStartOnly.SEVERITIES not in self.waits_for_boot
        )


def waiting_for_boot() -> list[AtStartOnly]:
    """Return the settings that the running driver gets only at the next boot."""
    waiting = RECORD.load().waits_for_boot
    return waiting.what if waiting and waiting.boot_id == procfs.boot_id() else []


def read(driver: DriverState) -> Copies:
    if driver.mode != Mode.PRECOMPILED:
        kept = kept_packages.integrity(driver.installer.sha256) if driver.installer else None
        return Copies(is_installer_damaged=bool(kept and kept.damaged), needs_sealing=bool(kept and kept.is_stale))
    record = RECORD.load()
    bootable = {procfs.kernel(), *boot.installed_kernels()}
    folders = {kernel: bundle_folder(driver.version, kernel) for kernel in driver.kernels if kernel in bootable}
    integrities = {kernel: staged_bundles.integrity(folder) for kernel, folder in folders.items()}
    running = folders.get(procfs.kernel(), "") if driver.loaded and not driver.reboot_pending else ""
    missing = stage_modules.missing(f"{running}/driver") if running else []
    gaps = {kernel: staged_bundles.gaps(folder) for kernel, folder in folders.items()}
    return Copies(
        is_record_lost=record.phase is None,
        needs_sealing=any(found.is_stale for found in integrities.values()),
        damaged_bundles={kernel: found.damaged for kernel, found in integrities.items() if found.damaged},
        bundle_gaps={kernel: names for kernel, names in gaps.items() if names},
        program_checksum=record.program,
        missing_modules=missing,
        modules_must_wait=bool(missing) and not is_idle(Question(timeout=QUICK_SECONDS)),
        late_nodes=stage_system.late_device_nodes() if running else [],
        outdated_files=sorted(stage_system.outdated(running, record)) if running and record.phase else [],
        loses_addresses_on_reset=bool(running and hccn.configured()) and not os.path.isfile(stage_system.BOOT_HOOK),
        waits_for_boot=waiting_for_boot(),
    )


def seal(driver: DriverState) -> None:
    """Renew the seals of the intact copies whose stamps have changed, so that later runs need not hash them."""
    if driver.installer and kept_packages.integrity(driver.installer.sha256).is_stale:
        kept_packages.reseal(driver.installer.sha256)
    if driver.mode != Mode.PRECOMPILED:
        return
    for kernel in driver.kernels:
        folder = bundle_folder(driver.version, kernel)
        if staged_bundles.integrity(folder).is_stale:
            staged_bundles.reseal(folder)
