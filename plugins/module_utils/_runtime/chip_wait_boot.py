"""Wait until the chips have started. A host with Docker runs this at each boot, before Docker starts."""

from __future__ import annotations

import sys

from .._base.errors import AscendError, as_ascend_error
from .._vendor import chip_start, driver_tree


def main() -> str | None:
    """Wait for up to the seconds in the first argument. Return the error message for the exit status, or None."""
    # The unit that stages a precompiled driver has waited already, and an operator's driver needs Docker to load.
    if driver_tree.find() in ("", *driver_tree.OPERATOR_TREES):
        return None
    seconds = int(sys.argv[1])
    try:
        progress = chip_start.wait(seconds)
    except (AscendError, OSError) as error:
        return as_ascend_error(error).detail
    if not progress.is_complete:
        return f"{progress} after {seconds} s. Docker now starts without the others."
    return None
