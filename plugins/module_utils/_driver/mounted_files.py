"""The driver's files that containers mount, and that a mount turns into folders if they are missing."""

from __future__ import annotations

import os

from .._vendor import driver_tree, hccn

# The vendor's documents tell users to mount these into containers.
FILES = (
    *driver_tree.NPU_SMI_PATHS,
    driver_tree.INSTALL_INFO,
    f"{driver_tree.USUAL}/version.info",
    "/usr/local/Ascend/firmware/version.info",
    f"{driver_tree.USUAL}/tools/hccn_tool",
    "/usr/bin/hccn_tool",
    hccn.CONFIG,
    "/etc/hdcBasic.cfg",
    "/etc/vnpu.cfg",
)


def folders_for_files() -> list[str]:
    return [path for path in FILES if os.path.isdir(path)]
