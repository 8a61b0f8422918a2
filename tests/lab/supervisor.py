"""Run one node through its reboots until it powers off: python -m lab.supervisor NODE_FOLDER

It is started in a mount namespace of its own, so the node's overlay goes when it does.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

from . import cgroups
from .host import run

REBOOT_STATUS = 133


def main(folder: Path) -> None:
    plan = json.loads((folder / "boot.json").read_text())
    layers = f"lowerdir={':'.join(plan['layers'])},upperdir={folder}/upper,workdir={folder}/work"
    run("mount", "-t", "overlay", "overlay", "-o", layers, folder / "root")
    groups = cgroups.locations(plan["machine"])
    (folder / "cgroups").write_text("\n".join(map(str, groups)))
    environment = {
        "PATH": os.environ["PATH"],
        "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": str(int(cgroups.is_unified())),
        "SYSTEMD_NSPAWN_API_VFS_WRITABLE": "network",
        "SYSTEMD_NSPAWN_LOCK": "0",
        "SYSTEMD_SECCOMP": "0",
    }
    command = [
        "systemd-nspawn",
        "--quiet",
        "--boot",
        "--register=no",
        "--keep-unit",
        "--capability=all",
        "--console=passive",
        "--resolv-conf=off",
        "--link-journal=no",
        f"--directory={folder}/root",
        f"--machine={plan['machine']}",
        f"--network-namespace-path=/run/netns/{plan['machine']}",
        *plan["binds"],
    ]
    status = REBOOT_STATUS
    while status == REBOOT_STATUS:
        cgroups.remove(groups)
        cgroups.create(groups)
        status = subprocess.call(command, env=environment, preexec_fn=lambda: cgroups.join(groups))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
