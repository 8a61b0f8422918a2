"""Stage the precompiled driver for the running kernel and start it. A node runs this at each boot; it can be repeated."""

from __future__ import annotations

import os
import sys

from .._base.errors import AscendError, Impact, as_ascend_error, short_list
from .._system import files, procfs
from .._vendor import chip_start, hccn_recovery
from .._vendor.driver_tree import STAGED
from . import stage_modules, stage_mounts, stage_system, staged_bundles
from .driver_state import RECORD, DriverRecord, Mode, bundle_folder


def running_bundle(record: DriverRecord) -> str:
    """Return the folder of the bundle for the running kernel."""
    return bundle_folder(record.version, procfs.kernel())


def _seconds(record: DriverRecord) -> int:
    return chip_start.DEFAULT_SECONDS if record.chip_wait is None else record.chip_wait


def put_in_place(record: DriverRecord) -> None:
    """Mount the tree and write its files, which is safe under running jobs."""
    bundle = running_bundle(record)
    staged_bundles.label(bundle)
    stage_mounts.mount(bundle)
    stage_system.put_files(bundle, record)


def _log(line: str) -> None:
    """Write to the journal of the boot program's unit."""
    sys.stderr.write(f"{line}\n")
    sys.stderr.flush()


def _start(record: DriverRecord) -> None:
    if record.mode != Mode.PRECOMPILED:
        raise AscendError(f"{RECORD.path} names no precompiled driver.", impact=Impact.UNKNOWN)
    bundle = running_bundle(record)
    if not os.path.isdir(bundle):
        others = [name for name in files.list_folder(os.path.dirname(bundle)) if not name.startswith(".")]
        raise AscendError(
            f"There is no bundle of driver {record.version} for kernel {procfs.kernel()}. There are: {short_list(others) or 'none'}.",
            impact=Impact.UNKNOWN,
        )
    staged_bundles.verify_all_files(bundle)
    put_in_place(record)
    # The main module may not return before its chips have been given their images.
    unloaded = stage_modules.load(STAGED, max(_seconds(record), 120))
    # The chips that do start are set up, even if a module has failed or a card is dead.
    can_start = not unloaded or os.path.exists("/dev/davinci_manager")
    _log(f"Waiting up to {_seconds(record)} s for the chips to start.")
    progress = chip_start.wait(_seconds(record) if can_start else 0)
    stage_system.set_device_permissions(record, stage_system.device_nodes())
    stage_system.tune()
    _log(f"{progress}.")
    for fault in hccn_recovery.recover_all():
        _log(f"After the recovery of its network settings, {fault}.")
    if unloaded:
        raise AscendError(f"Of the driver's modules, {unloaded}.", impact=Impact.UNKNOWN)
    if not progress.started:
        raise chip_start.too_slow(progress, _seconds(record))


def main() -> str | None:
    """Return the error message for the exit status, or None."""
    os.umask(0o022)
    try:
        _start(RECORD.load())
    except (AscendError, OSError) as error:
        return as_ascend_error(error).detail
    except LookupError as error:
        return f"The driver's account is gone: {error}"
    return None
