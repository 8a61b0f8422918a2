"""Bind a pre-installed driver that lies elsewhere at the usual path, the only one that the runtime gives to Pods."""

from __future__ import annotations

import os

from .._base.errors import AscendError, Impact
from .._system import files, older_formats, process, systemd
from .._vendor import driver_tree

UNIT_NAME = "usr-local-Ascend-driver.mount"
ORDER = f"Before={systemd.ENGINES} {systemd.KUBELETS}"
UNIT = f"""\
# Written by npuops.ascend: the runtime gives Pods a driver only from its usual path.
[Unit]
DefaultDependencies=no
After=local-fs.target
{ORDER}

[Mount]
What={{tree}}
Where={driver_tree.USUAL}
Type=none
Options=bind,ro

[Install]
WantedBy=multi-user.target
"""


def _installed_unit() -> str:
    return files.read_text(f"{systemd.UNITS}/{UNIT_NAME}")


def is_outdated() -> bool:
    return older_formats.has_old_start_order(_installed_unit(), ORDER)


def renew() -> None:
    """Update the start order in a mount unit that an older release wrote."""
    if is_outdated():
        systemd.install(UNIT_NAME, older_formats.with_start_order(_installed_unit(), ORDER))


def install(tree: str) -> None:
    """Write the mount unit for the next boot, and bind the driver now."""
    systemd.install(UNIT_NAME, UNIT.format(tree=tree.replace("%", "%%")))
    # A mount that works stays, since Pods may use it. Otherwise we mount it ourselves: systemd may know an older unit.
    if not os.path.isdir(f"{driver_tree.USUAL}/lib64"):
        process.run(["umount", driver_tree.USUAL])
        files.make_folder(driver_tree.USUAL)
        process.must_run(["mount", "-o", "bind,ro", tree, driver_tree.USUAL])
        if not os.path.isdir(f"{driver_tree.USUAL}/lib64"):
            raise AscendError(
                f"mount succeeded, but {driver_tree.USUAL} has no lib64.",
                f"See that {tree} has the driver.",
                Impact.UNKNOWN,
            )
