"""Build the driver's modules for a kernel that is not running. The vendor's installer cannot, so DKMS does."""

from __future__ import annotations

import os
import time
from dataclasses import dataclass

from .._base.errors import AscendError
from .._base.operation import changes, reads
from .._system import files, os_packages, process
from .._vendor import driver_tree
from . import build_log
from .installer import TIMEOUT


@dataclass(frozen=True)
class Needs:
    # Only an installer that finds DKMS registers the driver with it.
    is_registered: bool
    has_dkms: bool
    missing_packages: list[str]


@reads()
def needs(kernel: str) -> Needs:
    has_dkms = bool(process.which("dkms"))
    return Needs(has_dkms and os.path.isdir(driver_tree.DKMS_STATE), has_dkms, os_packages.missing(kernel))


@changes()
def build(kernel: str) -> None:
    started = time.time()
    done = process.run(["dkms", "install", "davinci_ascend/1.0", "-k", kernel], TIMEOUT)
    if done.status or not driver_tree.has_module(kernel):
        log = f"{driver_tree.DKMS_STATE}/1.0/build/make.log"
        text = files.read_text(log)
        fix = build_log.advice(text, started) or f"See {log}."
        raise AscendError(
            f"DKMS cannot build the driver for kernel {kernel}: {process.tail(done.output, 2)} "
            f"From {log}: {build_log.telling_lines(text, started)}",
            f"{fix} Or make the running kernel the default again.",
            "The node was not rebooted.",
        )
