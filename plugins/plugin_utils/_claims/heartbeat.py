"""Show other runs that a claim's holder is alive, and tell the holder's later tasks whether it still has the claim."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...module_utils._base.errors import AscendError, NodeUnreachable, NodeUnusable
from ...module_utils._base.str_enum import StrEnum
from .._core.host import Host
from .._core.store import RunStore, Slot
from .._core.waiting import wait_until
from .._kube import lease
from .claim import Claim, ClaimLost

SECONDS = 5
# No other run takes a claim over until its heartbeat has been silent for longer than this.
SAFE_SECONDS = lease.SILENT_SECONDS - SECONDS
# A task may have rebooted the node that has the API server.
PATIENCE_SECONDS = 900


class BeatOutcome(StrEnum):
    HELD = "held"
    LOST = "lost"
    # A host with no cluster keeps its claim itself, so no other run can take it while it is down either.
    HOST_DOWN = "host down"
    NO_ANSWER = "no answer"


@dataclass(frozen=True)
class Beat:
    outcome: BeatOutcome
    # When it was begun, by the wall clock, which unlike the monotonic one goes on while the bastion sleeps.
    time: float


# Both are by host, and last until its next claim.
LAST_BEAT = Slot("claim-beat", Beat)
UNCONFIRMED = Slot("claim-unconfirmed", bool)


def _beat(claim: Claim) -> Beat:
    begun = time.time()
    try:
        claim.beat()
    except ClaimLost:
        return Beat(BeatOutcome.LOST, begun)
    except NodeUnreachable:
        return Beat(BeatOutcome.HOST_DOWN, begun)
    except (AscendError, NodeUnusable):
        return Beat(BeatOutcome.NO_ANSWER, begun)
    return Beat(BeatOutcome.HELD, begun)


def start_in_background(
    host: Host, make_claim: Callable[[], Claim], holder: str, is_wanted: Callable[[], bool]
) -> None:
    """Beat between a run's tasks, until the process `holder` ends or the claim is gone or no longer wanted."""

    def keep_beating() -> None:
        claim = make_claim()
        while not lease.has_ended(holder) and is_wanted():
            beat = _beat(claim)
            LAST_BEAT.put(host.store, beat, host.name)
            if beat.outcome == BeatOutcome.LOST:
                return
            time.sleep(SECONDS)

    LAST_BEAT.forget(host.store, host.name)
    UNCONFIRMED.forget(host.store, host.name)
    host.in_background(keep_beating)


def start_for_many(host: Host, make_claims: Callable[[], list[Claim] | None], holder: str) -> None:
    """Beat for many claims from one process, until `holder` ends or `make_claims` returns None."""

    def keep_beating() -> None:
        while not lease.has_ended(holder) and (claims := make_claims()) is not None:
            due = time.monotonic() + SECONDS
            for claim in claims:
                _beat(claim)
            time.sleep(max(0, due - time.monotonic()))

    host.in_background(keep_beating)


def in_process(host: Host, claim: Claim) -> None:
    """Beat from a process of its own, until this task ends or the claim is gone."""
    holder = lease.own_identity()

    def keep_beating() -> None:
        while not lease.has_ended(holder) and _beat(claim).outcome != BeatOutcome.LOST:
            time.sleep(SECONDS)

    host.in_background(keep_beating)


@contextlib.contextmanager
def in_thread(claim: Claim) -> Iterator[None]:
    """Beat from a thread while the block runs."""
    done = threading.Event()

    def keep_beating() -> None:
        while not done.wait(SECONDS):
            _beat(claim)

    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def is_claim_held(store: RunStore, name: str) -> bool:
    """Return whether this run still has the host's claim, by the background heartbeat. After one no, it is always no."""
    asked = time.time()

    def conclusive_beat() -> Beat | None:
        beat = LAST_BEAT.get(store, name)
        if beat is None or beat.outcome == BeatOutcome.NO_ANSWER:
            return None
        if beat.outcome == BeatOutcome.HOST_DOWN and beat.time < asked:
            return None
        if beat.outcome == BeatOutcome.HELD and not 0 <= time.time() - beat.time < SAFE_SECONDS:
            return None
        return beat

    if UNCONFIRMED.get(store, name):
        return False
    found = wait_until(conclusive_beat, PATIENCE_SECONDS, longest_pause=1)
    if found is None or found.outcome == BeatOutcome.LOST:
        UNCONFIRMED.put(store, True, name)
        return False
    return True
