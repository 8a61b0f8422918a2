"""The labs of the molecule scenarios: python -m lab.scenarios create|destroy NAME FOLDER

FOLDER is molecule's own folder for the scenario. It gets the lab's inventory and the collection.
"""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

import yaml

from . import relay
from .fleet import Lab
from .host import LabError, write
from .spec import NodeSpec

INVENTORY = "inventory/lab.yml"
DRIVER = {"npu_driver_version": "25.2.0"}
FLEETS = {
    "precompiled": (
        NodeSpec("builder", preinstalled="25.2.0", kubelet=False),
        NodeSpec("node", containerd="2", immutable=True, variables={**DRIVER, "npu_driver_mode": "precompiled"}),
    ),
    "os_managed": (NodeSpec("node", package_manager="dnf", variables={**DRIVER, "npu_driver_mode": "os_managed"}),),
    "preinstalled": (
        NodeSpec("node", containerd="1.6", preinstalled="25.2.0", variables={"npu_driver_mode": "preinstalled"}),
    ),
}


def create(lab: Lab, scenario: str, folder: Path) -> None:
    lab.up(FLEETS[scenario])
    inventory = yaml.safe_load(lab.inventory.read_text())
    inventory["all"] = {
        "vars": {
            "ansible_ssh_common_args": f"-F {relay.ssh_config(lab)}",
            "ascend_kubeconfig": str(relay.kubeconfig(lab)),
            "ascend_report_dir": str(lab.folder / "report"),
            "scenario_kubectl": str(lab.cluster.programs / "kubectl"),
        }
    }
    write(folder / INVENTORY, yaml.safe_dump(inventory))
    (folder / "bytecode").mkdir(exist_ok=True)
    (folder / "collections").unlink(missing_ok=True)
    (folder / "collections").symlink_to(lab.folder / "collections")


def destroy(lab: Lab, folder: Path) -> None:
    lab.down()
    for name in (INVENTORY, "collections"):
        (folder / name).unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="lab.scenarios")
    parser.add_argument("action", choices=("create", "destroy"))
    parser.add_argument("scenario", choices=FLEETS)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if os.geteuid():
        raise LabError("The lab needs root. Run `tests/lab/as-root molecule test -s NAME`.")
    os.umask(0o022)
    lab = Lab("m" + arguments.scenario.replace("_", ""), keeps_bytecode=True)
    if arguments.action == "create":
        create(lab, arguments.scenario, arguments.folder)
    else:
        destroy(lab, arguments.folder)


if __name__ == "__main__":
    try:
        main()
    except LabError as error:
        sys.exit(f"lab: {error}")
