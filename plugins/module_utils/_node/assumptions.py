"""Gather the texts that would confirm or refute each of our assumptions about Huawei's parts.

The manual lists them by these titles.
"""

from __future__ import annotations

import glob
import os
import re

from .._base.errors import AscendError
from .._driver.driver_state import STAGE_UNIT
from .._driver.installer import BUILD_LOGS, INSTALL_LOG
from .._kae import kae_devices
from .._runtime import log as runtime_log
from .._system import files, holders, pci, process, procfs, records, systemd
from .._vendor import buses, cann_tree, chip_start, dmi, driver_tree, reset_trace
from .._vendor.cann_tree import CannPart
from .._vendor.smi import NpuSmi


def _output(*argv: str) -> str:
    try:
        return process.run(list(argv), 20).output[: 1 << 16]
    except AscendError as error:
        return error.detail


def _tree(root: str) -> str:
    patterns = ("device/*", "lib64/*", "lib64/*/*", "tools/*", "host/*")
    return "\n".join(
        os.path.relpath(path, root) for pattern in patterns for path in sorted(glob.glob(f"{root}/{pattern}"))
    )


def _modules(root: str) -> str:
    paths = [*driver_tree.installed_modules(procfs.kernel()), *glob.glob(f"{root}/host/*.ko*")]
    lines = []
    for name in sorted(set(map(driver_tree.module_name, paths))):
        if os.path.isdir(f"/sys/module/{name}"):
            lines.append(f"{name} used {files.read_text(f'/sys/module/{name}/refcnt').strip() or '?'}")
        else:
            lines.append(f"{name} not loaded")
    return "\n".join(lines)


def _package_headers() -> str:
    lines = []
    for path in glob.glob(f"{records.PACKAGES}/*/*.run"):
        with open(path, "rb") as package:
            found = re.findall(rb"(?m)^(?:skip|filesizes|SHA|script)=.{0,80}", package.read(1 << 16))
        lines += [os.path.basename(path), *(line.decode(errors="replace") for line in found)]
    return "\n".join(lines)


def _kae() -> str:
    return "\n".join(
        f"{pf.address} driver={pf.driver} uacce={pf.uacce} "
        f"iommu={os.path.exists(f'{pci.DEVICES}/{pf.address}/iommu_group')} {kae_devices.parameters(pf.engine)}"
        for pf in kae_devices.scan()
        if not pf.is_vf
    )


def _cann() -> str:
    lines = [f"{path}: {files.read_text(path).strip()}" for path in cann_tree.PLACES.values()]
    for part in (CannPart.TOOLKIT, CannPart.TOOLBOX):
        folder = cann_tree.current(part)
        lines.append(f"{folder} -> {os.path.realpath(folder)}: {' '.join(files.list_folder(folder))}")
        for path in sorted(glob.glob(f"{folder}/*install.info") + glob.glob(f"{folder}/*-linux/*install.info")):
            lines.append(f"{path}:\n{files.read_text(path)[:2000]}")
    return "\n".join(lines)


def _sharing() -> str:
    """Return what npu-smi says of the first chip's slices and of its switch."""
    try:
        smi = NpuSmi(timeout=10)
        chip = smi.info().chips[0]
        card = ["-i", str(chip.npu_id)]
        queries = [["vnpu-mode"], ["template-info", *card]]
        queries += [[topic, *card, "-c", str(chip.chip_id)] for topic in ("info-vnpu", "device-share")]
        return "\n".join(f"$ {' '.join(query)}\n{smi.run('info', '-t', *query).output}" for query in queries)
    except AscendError as error:
        return error.detail


def runtime_refusals() -> str:
    """Return the runtime's last errors.

    Its log may quote a Pod's variables, so each line is cut at its first assignment.
    """
    return "\n".join(re.sub(r"=.*", "= [masked]", refusal.text) for refusal in runtime_log.recent_refusals()[-30:])


def evidence() -> dict[str, str]:
    root = driver_tree.find() or driver_tree.USUAL
    return {
        "boot status": chip_start.boot_report(),
        "driver tree": _tree(root),
        "modules": _modules(root),
        "holders": "\n".join(f"{holder} chips {holder.chips}" for holder in holders.find()),
        "staging log": "\n".join(systemd.journal(STAGE_UNIT, 0)[-40:]),
        "SELinux": f"{_output('getenforce')}\n{_output('ls', '-Zd', *(f'{root}/{name}' for name in ('host', 'lib64', 'tools')))}",
        "install log": process.tail(files.read_text(INSTALL_LOG), 60),
        "build log": "\n".join(process.tail(files.read_text(path), 60) for path in BUILD_LOGS),
        "reset log": process.tail(files.read_text(reset_trace.OPERATION_LOG), 40),
        "package header": _package_headers(),
        "UnifiedBus": " ".join(files.list_folder(f"{buses.UNIFIED_BUS}/devices")),
        "runtime log": runtime_refusals(),
        "KAE": _kae(),
        "CANN": _cann(),
        "sharing": _sharing(),
        "ascend-dmi": dmi.samples(),
        "PCIe links": "\n".join(f"{function.address} {pci.link(function.address)}" for function in pci.scan()),
    }
