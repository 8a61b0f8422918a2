"""Load a staged driver's kernel modules, which modprobe cannot find."""

from __future__ import annotations

import os
import re

from .._base.errors import short_list
from .._system import files, process
from .._vendor import driver_tree

# The vendor's installer lets only the first five fail. It skips the last where the kernel has those functions itself.
OPTIONAL = ("drv_vascend", "host_notify", "tc_pcidev", "ascend_dms_mng", "npu_peermem", "drv_seclib_host")
# A virtual machine's counterparts of a host's modules. A package has both kinds, and they cannot be loaded together.
GUEST_ONLY = ("asdrv_vvpc", "asdrv_vvmng", "asdrv_vtrs", "ts_agent_vm", "vdrv_dvpp_cmdlist")


def _is_loaded(name: str) -> bool:
    return os.path.isdir(f"/sys/module/{name}")


def _unloaded_modules(tree: str) -> dict[str, str]:
    """Return the file of each module that is not loaded yet, by the module's name."""
    paths = {
        driver_tree.module_name(name): f"{tree}/host/{name}"
        for name in files.list_folder(f"{tree}/host")
        if ".ko" in name
    }
    skipped = GUEST_ONLY if "ts_agent" in paths else ()
    return {name: path for name, path in paths.items() if name not in skipped and not _is_loaded(name)}


def missing(tree: str) -> list[str]:
    """Return the required modules that are not loaded."""
    return [name for name in _unloaded_modules(tree) if name not in OPTIONAL]


def _dependencies(paths: list[str]) -> dict[str, list[str]]:
    """Return the modules that each one needs first. Soft dependencies count, since the driver relies on them."""
    needs: dict[str, list[str]] = {}
    for block in re.split(r"(?m)^filename:\s*", process.run(["modinfo", *paths]).stdout)[1:]:
        lists = re.findall(r"(?m)^(?:depends:|softdep:[ \t]*pre:)[ \t]*(.*?)(?:post:.*)?$", block)
        names = " ".join(lists).replace(",", " ").split()
        needs[driver_tree.module_name(block.splitlines()[0])] = list(map(driver_tree.module_name, names))
    return needs


def load(tree: str, seconds_each: int) -> str:
    """Load the tree's modules in the order of their dependencies. Return why required ones did not load, or ""."""
    waiting = _unloaded_modules(tree)
    needs = _dependencies(list(waiting.values())) if waiting else {}
    # First load the kernel's own modules that the driver needs, such as vfio and mdev, but not InfiniBand's for npu_peermem.
    # If one fails, the error shows in the module that needs it.
    dependencies = {name for user, names in needs.items() if user != "npu_peermem" for name in names}
    for name in sorted(dependencies - set(waiting)):
        if not _is_loaded(name):
            process.run(["modprobe", name], 120)
    errors: dict[str, str] = {}

    def insert(name: str) -> None:
        if name in waiting and name not in errors:
            errors[name] = ""
            for needed in needs.get(name, []):
                insert(needed)
            errors[name] = process.run(["insmod", waiting[name]], seconds_each).output

    # A module may not state all that it needs, so those that fail are tried again for as long as others succeed.
    while True:
        errors.clear()
        for name in waiting:
            insert(name)
        before, waiting = waiting, _unloaded_modules(tree)
        if not waiting or waiting == before:
            break
    failed = {name: errors[name].rpartition(": ")[2] for name in missing(tree)}
    # A module that only lacks another's symbols is not the cause.
    causes = {name: why for name, why in failed.items() if "Unknown symbol" not in why} or failed
    return short_list([f"{name} does not load: {why}" for name, why in causes.items()], 3)
