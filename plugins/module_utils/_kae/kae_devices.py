"""Kunpeng's accelerator engines, as sysfs shows them."""

from __future__ import annotations

import os
from dataclasses import dataclass

from .._system import files, pci, procfs

MODULES = "/sys/module"
# Each driver with the PCI ids of its physical and its virtual functions.
ENGINES = {"hisi_hpre": ("a258", "a259"), "hisi_sec2": ("a255", "a256"), "hisi_zip": ("a250", "a251")}


@dataclass(frozen=True)
class KaeFunction:
    address: str
    engine: str
    # The address of its physical function (PF), which is its own unless it is a virtual one (VF).
    pf: str
    revision: int
    # Empty if it is unbound.
    driver: str
    # The name of its node in /dev, without which no container can use it.
    uacce: str

    @property
    def is_vf(self) -> bool:
        return self.pf != self.address

    @property
    def is_host_vf(self) -> bool:
        """Return True for a VF that is bound to its engine's driver, and so is not given to a virtual machine."""
        return self.is_vf and self.driver == self.engine


def _linked(address: str, name: str) -> str:
    return os.path.basename(procfs.link(f"{pci.DEVICES}/{address}/{name}").rstrip("/"))


def describe(address: str) -> KaeFunction | None:
    """Read a PCI function from sysfs. Return None if it is no KAE function."""
    if pci.attribute(address, "vendor") != pci.HUAWEI:
        return None
    device = pci.attribute(address, "device")
    engine = next((name for name, ids in ENGINES.items() if device in ids), None)
    if engine is None:
        return None
    pf = _linked(address, "physfn") or address
    uacce = files.list_folder(f"{pci.DEVICES}/{address}/uacce")
    return KaeFunction(
        address,
        engine,
        pf,
        int(pci.attribute(pf, "revision") or "0", 16),
        _linked(address, "driver"),
        uacce[0] if uacce else "",
    )


def scan() -> list[KaeFunction]:
    return list(filter(None, map(describe, files.list_folder(pci.DEVICES))))


def count(pf: KaeFunction, name: str) -> int:
    """Return a numeric sysfs attribute of the PF, such as sriov_numvfs."""
    return int(pci.attribute(pf.address, name) or 0)


def parameters(engine: str) -> dict[str, str] | None:
    """Return the loaded module's parameters, or None if it is not loaded."""
    folder = f"{MODULES}/{engine}"
    if not os.path.isdir(folder):
        return None
    return {
        name: files.read_text(f"{folder}/parameters/{name}").strip()
        for name in files.list_folder(f"{folder}/parameters")
    }


def users(functions: list[KaeFunction]) -> dict[str, str]:
    """Return the process that has each function open, or the other driver that it is bound to, by PCI address."""
    found = {
        function.address: function.driver for function in functions if function.driver not in ("", function.engine)
    }
    by_node = {f"/dev/{function.uacce}": function.address for function in functions if function.uacce}
    if not by_node:
        return found
    for pid in procfs.pids():
        targets = procfs.open_files(pid).values()
        found.update({by_node[target]: f"{procfs.name(pid)} (pid {pid})" for target in targets if target in by_node})
    return found
