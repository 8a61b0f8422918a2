"""The one way to disturb a node: `with claimed(...)`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from ...module_utils._base.errors import AscendError, NodeUnusable
from .._core.host import Host
from .._kube import lease
from . import heartbeat
from .claim import Claim
from .claim_record import ClaimRecord, Phase, Purpose
from .claim_store import ClaimStore

# It claims the node, or raises why it cannot.
Take = Callable[[Claim], None]


def without_limit(host: Host, purpose: Purpose, *inherits: Purpose, phase: Phase = Phase.CORDONED) -> Take:
    """Return a way to claim a node however many others are out of service.

    It also takes over an unfinished claim for this purpose, or for an inherited one.
    """
    return lambda claim: claim.acquire_without_limit(ClaimRecord(host.name, purpose=purpose), phase, purpose, *inherits)


def withdraw(claim: Claim, reason: str, phase: str = Phase.FAILED) -> None:
    """End a claim whose work is not done. An untouched node goes back into service, and any other stays cordoned."""
    claim.orchestrator.resume_daemons()
    if claim.record.touched:
        claim.leave_cordoned(phase, reason)
    else:
        claim.release(None, reason)


def _kept_alive(host: Host, claim: Claim) -> contextlib.AbstractContextManager[None]:
    """Send the claim's heartbeat while the block runs."""
    if claim.cluster:
        return heartbeat.in_thread(claim)
    # A task's connection to its node is not for two threads.
    heartbeat.start_in_background(host, lambda: claim, lease.own_identity(), is_wanted=lambda: True)
    return contextlib.nullcontext()


@contextlib.contextmanager
def claimed(host: Host, store: ClaimStore, take: Take, across_tasks: bool = False) -> Iterator[Claim]:
    """Hold a node's claim for the block, which releases it when the work is done. An error withdraws it.

    Each change in the block, on the node or through `claim.cluster`, first confirms that the claim is still ours.
    A claim `across_tasks` belongs to the whole run, which keeps it alive with `heartbeat.start_in_background`.
    """
    claim = Claim(store, lease.process_identity(host.run_pid) if across_tasks else "")
    take(claim)
    host.confirm_claim = claim.confirm
    try:
        with contextlib.nullcontext() if across_tasks else _kept_alive(host, claim):
            yield claim
    except Exception as error:
        if claim.is_taken:
            # The next run takes over a claim that cannot be written now.
            with contextlib.suppress(AscendError, NodeUnusable):
                withdraw(claim, f"It has failed: {error}")
        raise
    finally:
        host.confirm_claim = None
