"""Give the chips their slices and their switch again. A node runs this at each boot, before the kubelet and Docker start."""

from __future__ import annotations

import sys

from .._base.errors import AscendError, as_ascend_error
from .._vendor import chip_start, driver_tree
from . import held_sharing
from .sharing_state import RECORD, is_driver_an_operators


def main() -> str | None:
    """Wait for the chips for up to the seconds in the first argument. Return the error message for the exit status, or None."""
    if not driver_tree.find() or is_driver_an_operators():
        return None
    try:
        chip_start.wait(int(sys.argv[1]))
        _left, done = held_sharing.restore(RECORD.load().kept, None)
    except (AscendError, OSError) as error:
        return as_ascend_error(error).detail
    return " ".join(done.problems) or None
