"""Wait for a node's chips to start, and say so. A Node is Ready long before they are."""

from __future__ import annotations

import math
import time

from ....module_utils._driver import driver_install
from ....module_utils._vendor.chip_start import too_slow
from ..._core.host import Host

REPORT_EVERY_SECONDS = 30


def announce(host: Host) -> None:
    host.say(f"waiting up to {host.settings.npu_driver_chip_wait} s for the chips to start")


def await_chips(host: Host) -> None:
    """Wait for the chips, and show the progress.

    It returns at once if the driver did not load. The next step then finds that.
    """
    seconds = host.settings.npu_driver_chip_wait
    deadline = time.monotonic() + seconds
    announce(host)
    while True:
        share = min(REPORT_EVERY_SECONDS, max(0, math.ceil(deadline - time.monotonic())))
        answer = host.run(driver_install.await_chips, share, host.settings.npu_verify_network)
        progress = answer.chips
        if answer.is_settled or (progress.is_complete and time.monotonic() >= deadline):
            return
        if time.monotonic() >= deadline:
            raise too_slow(progress, seconds)
        host.say(str(progress))
