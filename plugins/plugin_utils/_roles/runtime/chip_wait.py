"""Make Docker wait for the chips at boot, on any host that has Docker."""

from __future__ import annotations

from ....module_utils._node.inspection import Inspection
from ....module_utils._runtime import chip_wait
from ....module_utils._system.systemd import CHIP_WAIT_UNIT
from ..._core import change_plan
from ..._core.host import Host
from ..shared import boot_programs
from ..shared.npu_inspection import planned_from

PROGRAM = boot_programs.build("_runtime.chip_wait_boot", "main")


def is_due(node: Inspection, seconds: int) -> bool:
    """Return True if the host has Docker, and its unit is missing, damaged or outdated."""
    found = node.runtime.chip_wait
    return found is not None and (found.program, found.seconds) != (PROGRAM.digest, seconds)


def install(host: Host) -> None:
    found, seconds = planned_from(host).runtime.chip_wait, host.settings.npu_driver_chip_wait
    if not host.check_mode:
        host.run(chip_wait.install, PROGRAM.content, seconds)
    before = ""
    if found and found.seconds is not None:
        before = _diff_text(found.seconds, found.program)
    host.show_change(CHIP_WAIT_UNIT, before, _diff_text(seconds, PROGRAM.digest))
    change_plan.change(host, f"Install {CHIP_WAIT_UNIT}, so that at boot Docker waits up to {seconds} s for the chips")


def _diff_text(seconds: int, program: str) -> str:
    return f"at boot, Docker waits up to {seconds} s for the chips (program {program[:12]})"


def remove(host: Host, records: list[str]) -> None:
    if chip_wait.RECORD.name in records:
        if not host.check_mode:
            host.run(chip_wait.remove)
        host.show_change(CHIP_WAIT_UNIT, "at boot, Docker waits for the chips", "")
