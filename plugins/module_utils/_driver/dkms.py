"""Build the driver's modules for a kernel that is not running. The vendor's installer cannot, so DKMS does."""

from __future__ import annotations

import os
import re
import time
from dataclasses import dataclass

from .._base.errors import AscendError
from .._base.operation import changes, reads
from .._system import files, os_packages, process, procfs
from .._vendor import driver_tree
from . import build_log
from .installer import TIMEOUT


@dataclass(frozen=True)
class DkmsNeeds:
    # Only an installer that finds DKMS registers the driver with it.
    is_registered: bool
    # What the installer still lacks, to register it.
    to_register: list[str]
    # What a build for the asked kernel lacks.
    missing_packages: list[str]


def _has_rpm_headers(kernel: str) -> bool:
    """Return True if the running kernel's kernel-headers package is installed.

    The installer tests for it before it registers with DKMS, though a build needs only kernel-devel.
    """
    return bool(re.search(f"kernel-.*headers-{re.escape(kernel)}", process.run(["rpm", "-qa"], 300).stdout))


@reads()
def needs(kernel: str) -> DkmsNeeds:
    """Return what is missing before DKMS can build the driver for this kernel."""
    has_dkms, running = bool(process.which("dkms")), procfs.kernel()
    to_register = [] if has_dkms else ["dkms"]
    if os_packages.manager() in ("dnf", "yum") and not _has_rpm_headers(running):
        to_register.append(f"kernel-headers-{running}")
    return DkmsNeeds(has_dkms and os.path.isdir(driver_tree.DKMS_STATE), to_register, os_packages.missing(kernel))


@changes()
def build(kernel: str) -> None:
    started = time.time()
    # The vendor's Makefiles choose a guest's or a host's modules by this variable, which its installer exports.
    mode = {"Driver_Install_Mode": driver_tree.install_info().get("Driver_Install_Mode", "")}
    done = process.run(["dkms", "install", "davinci_ascend/1.0", "-k", kernel], TIMEOUT, mode)
    if done.status or not driver_tree.has_module(kernel):
        log = f"{driver_tree.DKMS_STATE}/1.0/build/make.log"
        text = files.read_text(log)
        fix = build_log.advice(text, started) or f"See {log}."
        raise AscendError(
            f"DKMS cannot build the driver for kernel {kernel}: {process.tail(done.output, 2)} "
            f"From {log}: {build_log.relevant_lines(text, started)}",
            f"{fix} Or make the running kernel the default again.",
            "The node was not rebooted.",
        )
