"""Read and migrate what earlier releases left on a node. No other code on the node knows their formats.

A field that an earlier release did not store needs no code here: its default in the record's dataclass covers that.
"""

from __future__ import annotations

import os
import re

from . import files, records
from .exchange import exchange

# Release 0.1.0 kept the driver's boot program under this name.
OLD_STAGE_PROGRAM = f"{records.FOLDER}/stage_driver.py"
# By chip family, the kernel modules that release 0.1.0 did not put in its bundles.
MODULES_LEFT_OUT = {
    "910b": ("debug_switch", "ts_debug"),
    "a3": ("debug_switch", "ts_debug", "tc_pcidev"),
    "950": ("debug_switch", "ts_debug", "ubdevshm"),
}


def modules_missing_from_bundle(family: str, packed_modules: set[str]) -> list[str]:
    """Return the module files that a bundle of release 0.1.0 lacks."""
    return [f"{name}.ko" for name in MODULES_LEFT_OUT.get(family, ()) if name not in packed_modules]


def link_old_stage_program(program: str) -> None:
    """Replace the driver's boot program of release 0.1.0 with a link to today's.

    We never reload systemd, so until the next boot the unit runs the old path. `site` restarts that unit on an idle
    node to load the modules that the old program left out, and the restart must run today's program.
    """
    if os.path.isfile(OLD_STAGE_PROGRAM) and not os.path.islink(OLD_STAGE_PROGRAM):
        os.unlink(OLD_STAGE_PROGRAM)
        os.symlink(os.path.basename(program), OLD_STAGE_PROGRAM)


def files_with_wrong_size(folder: str, sizes: dict[str, int]) -> list[str]:
    """Return the runtime's files that are missing or have another size. Release 0.1.0 recorded no checksums."""
    wrong = []
    for name, size in sizes.items():
        path = f"{folder}/{name}"
        if not os.path.isfile(path) or os.path.getsize(path) != size:
            wrong.append(name)
    return wrong


def has_old_start_order(mount_unit: str, before_line: str) -> bool:
    """Return True if the driver's mount unit is ours, and does not yet start before every engine and kubelet."""
    return mount_unit.startswith("# Written by npuops.ascend") and before_line not in mount_unit


def with_start_order(mount_unit: str, before_line: str) -> str:
    """Return the mount unit's text with today's Before= line."""
    return re.sub(r"(?m)^Before=.*", before_line, mount_unit)


def is_kae_program_folder(path: str) -> bool:
    """Return True if KAE's boot program is a folder, as release 0.1.0 wrote it. Today it is one zip file."""
    return os.path.isfile(f"{path}/__main__.py")


def replace_kae_program_folder(path: str, content: bytes) -> None:
    """Put today's program in the folder's place, in one step where the system can."""
    new = f"{path}.new"
    files.write(new, content)
    if not exchange(new, path):
        files.remove(path)
        os.rename(new, path)
    files.sync(os.path.dirname(path))
    files.remove(new)
