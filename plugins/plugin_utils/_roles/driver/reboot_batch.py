"""Hold `site` to npu_driver_reboot_batch where that is more than Ansible's forks.

Up to that many, the task's `throttle` does it. Beyond it, a node gives up its fork while it reboots, and so must be counted.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._core import long_steps
from ..._core.host import Host
from ..._core.long_steps import Paused
from ..._core.store import Slot

# Each round is an include inside the last, and Ansible cannot nest them without end. Later reboots keep their fork.
MOST_ROUNDS = 30
# The hosts that have a place in the batch. Lasts until the process ends.
PLACES = Slot("reboot-places", list)
# By host. Lasts until it has had its place.
ROUNDS = Slot("reboot-rounds", int)


def _take_place(host: Host) -> bool:
    with PLACES.held(host.store):
        others = [name for name in PLACES.get(host.store) or [] if name != host.name]
        has_room = len(others) < host.settings.npu_driver_reboot_batch
        if has_room:
            PLACES.put(host.store, [*others, host.name])
    return has_room


def _leave_place(host: Host) -> None:
    ROUNDS.forget(host.store, host.name)
    with PLACES.held(host.store):
        PLACES.put(host.store, [name for name in PLACES.get(host.store) or [] if name != host.name])


@contextlib.contextmanager
def place(host: Host) -> Iterator[None]:
    """Give the host a place in the batch until the block ends without a pause. Raise Paused if the batch is full."""
    wanted = min(host.settings.npu_driver_reboot_batch, len(host.reached_hosts()))
    if host.check_mode or not long_steps.are_forks_short(host, wanted):
        yield
        return
    rounds, is_paused = ROUNDS.get(host.store, host.name) or 0, False
    ROUNDS.put(host.store, rounds + 1, host.name)
    if not _take_place(host):
        raise Paused
    host.may_pause = rounds < MOST_ROUNDS
    try:
        yield
    except Paused:
        is_paused = True
        raise
    finally:
        if not is_paused:
            _leave_place(host)
