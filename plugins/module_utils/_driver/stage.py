"""The precompiled mode: keep bundles on disk, with a unit that stages the running kernel's at each boot."""

from __future__ import annotations

import os
import sys
import time

from .._base import commands, versions
from .._base.errors import AscendError
from .._base.operation import changes, reads
from .._chips.in_use import Question, is_idle, require_idle
from .._system import accounts, files, kept_packages, older_formats, process, procfs, records, systemd
from .._system.kept_packages import PackageRef
from .._vendor import chip_start, driver_tree, hccn, hccn_recovery
from .._vendor.smi import NpuSmi
from . import (
    bundle,
    copies,
    driver_state,
    installer,
    stage_boot,
    stage_modules,
    stage_mounts,
    stage_system,
    staged_bundles,
)
from .driver_state import STAGE_PROGRAM, STAGE_UNIT, AtStartOnly, DriverRecord, InstallPhase, Mode, WaitsForBoot
from .request import DriverRequest, DriverResult

# For all that staging does besides waiting for the chips.
STAGING_SECONDS = 600
UNIT = """\
# Written by npuops.ascend.
[Unit]
Description=Stage and load the precompiled Ascend driver
RequiresMountsFor={folder}
Before={users}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart="{python}" -I {program}
TimeoutStartSec={seconds}

[Install]
WantedBy=multi-user.target
"""


def _install_program(content: bytes, chip_wait: int) -> None:
    files.write(STAGE_PROGRAM, content)
    unit = {"users": f"{systemd.ENGINES} {systemd.KUBELETS}", "folder": records.FOLDER, "python": sys.executable}
    systemd.install(STAGE_UNIT, UNIT.format(**unit, program=STAGE_PROGRAM, seconds=chip_wait + STAGING_SECONDS))
    with driver_state.RECORD.edited() as record:
        record.program, record.chip_wait = files.digest_of(content), chip_wait
    older_formats.link_old_stage_program(STAGE_PROGRAM)


def _record_what_waits_for_boot(record: DriverRecord, is_tuned_now: bool) -> None:
    """Record what a running driver lacks and can take only when it starts."""
    what = set(copies.waiting_for_boot())
    if not os.path.isfile(STAGE_PROGRAM) and not is_tuned_now:
        what.add(AtStartOnly.TUNING)
    bundled = f"{stage_boot.running_bundle(record)}{driver_tree.SEVERITY_TABLE}"
    had_table = os.path.isfile(driver_tree.SEVERITY_TABLE) or record.severities_loaded_in == procfs.boot_id()
    if os.path.isfile(bundled) and not had_table:
        what.add(AtStartOnly.SEVERITIES)
    with driver_state.RECORD.edited() as saved:
        saved.waits_for_boot = WaitsForBoot(procfs.boot_id(), sorted(what))


def _start(version: str, chip_wait: int) -> None:
    """Start the driver through its unit, as at boot."""
    since = time.time()
    if process.run(["systemctl", "restart", STAGE_UNIT], chip_wait + STAGING_SECONDS + 60).status:
        lines = systemd.journal(STAGE_UNIT, since)
        messages = [
            line for line in lines if STAGE_UNIT not in line and not line.startswith(("Starting", "Waiting", "dev:"))
        ]
        raise AscendError(
            f"Staging driver {version} failed: {' '.join(messages[-6:])}",
            f"See dmesg and journalctl -u {STAGE_UNIT}. npu_driver_chip_wait is the time that chips get to start.",
            "The bundle stays on the node.",
        )


def _needs_start(found: driver_state.DriverState, question: Question) -> bool:
    """Return True if the driver must be loaded now. Missing modules are loaded only on an idle node."""
    if not (found.complete and found.loaded and found.root):
        return True
    return bool(stage_modules.missing(found.root)) and is_idle(question)


@changes()
def stage(wanted: DriverRequest, bundles: list[PackageRef], program: bytes, question: Question) -> DriverResult:
    """Unpack the bundles and start the driver. One that replaces another starts at the next boot."""
    found, version, account = driver_state.read(), wanted.version, wanted.account
    is_same_driver = found.mode == Mode.PRECOMPILED and versions.same(found.version, version)
    if not wanted.replace and not is_same_driver and found.mode != Mode.NONE:
        raise AscendError(f"Driver {found.version} appeared on the node during this run.", "Run again.")
    for package in bundles:
        staged_bundles.unpack(kept_packages.keep(package))
        kept_packages.drop(package.sha256)
    accounts.ensure(account)
    if wanted.replace:
        require_idle(question)
    if found.mode not in (Mode.NONE, Mode.PRECOMPILED):
        addresses = hccn.read_config()
        installer.uninstall(driver_state.RECORD.load(), keep_loaded=True)
        hccn_recovery.restore(addresses)
    other_is_loaded = found.loaded and not is_same_driver and not versions.same(found.removed_version, version)
    # Even a driver that failed to start may have left some of its modules loaded.
    has_pending_change = found.reboot_pending if is_same_driver else found.mode != Mode.NONE
    needs_reboot = other_is_loaded or has_pending_change
    is_installed = is_same_driver and found.complete
    with driver_state.RECORD.edited() as record:
        record.mode, record.version = Mode.PRECOMPILED, version
        record.phase = InstallPhase.INSTALLED if is_installed else InstallPhase.INSTALLING
        record.user, record.group = account.user, account.group
        record.for_all, record.guest = wanted.for_all, wanted.guest
        record.firmware_owed = found.firmware_owed if is_installed else wanted.firmware
        record.reboot_after = procfs.boot_id() if needs_reboot else ""
        record.uninstall = []
    starts_now = not needs_reboot and _needs_start(found, question)
    if found.loaded and not needs_reboot:
        _record_what_waits_for_boot(record, is_tuned_now=starts_now)
    _install_program(program, wanted.chip_wait)
    copies.seal(driver_state.read())
    progress = None
    if starts_now:
        _start(version, wanted.chip_wait)
        progress = chip_start.progress()
        if progress.is_complete and wanted.await_links:
            hccn.await_links()
    elif not needs_reboot:
        stage_boot.put_in_place(record)
        stage_system.set_up_late_chips(record)
    with driver_state.RECORD.edited() as record:
        record.phase = InstallPhase.INSTALLED
    return DriverResult(needs_reboot, progress)


def take_down() -> None:
    """Unmount the tree and stop staging it. Its modules stay loaded: unloading them can wedge the chips."""
    systemd.uninstall(STAGE_UNIT)
    stage_mounts.unmount()
    stage_system.remove_files()
    files.remove(older_formats.OLD_STAGE_PROGRAM)
    files.remove(STAGE_PROGRAM)


@reads()
def pack(family: str, folder: str) -> str:
    """Write a bundle of the running driver to `folder`, and return its path."""
    found, kernel = driver_state.read(), procfs.kernel()
    if not found.root or not found.loaded or found.reboot_pending:
        raise AscendError("This node has no running driver to pack.", f"Choose a node that passes {commands.VERIFY}.")
    smi = NpuSmi()
    running = smi.info().driver_version or found.version
    if not versions.same(running, found.version):
        raise AscendError(f"Driver {found.version} is on disk but {running} is running.", "Reboot the node first.")
    staged = [f"{found.root}/host/{name}" for name in files.list_folder(f"{found.root}/host") if ".ko" in name]
    modules, table = staged or driver_tree.installed_modules(kernel), driver_tree.SEVERITY_TABLE
    # Only the vendor's installer shows that a driver comes without the table.
    uses_table = bool(staged) or os.path.isfile(table)
    described = bundle.Manifest(found.version, family, kernel, os.uname().machine, {}, uses_table)
    path = bundle.pack(bundle.contents_of(found.root, modules, smi.path, table), described, folder)
    # The user that Ansible logs in as fetches it.
    os.chown(path, os.stat(folder).st_uid, -1)
    return path
