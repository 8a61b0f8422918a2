"""The one way to disturb a node: `with claimed(...)`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator

from ...module_utils._base.errors import AscendError, NodeUnreachable, NodeUnusable
from .._core import long_steps
from .._core.host import Host
from .._core.long_steps import Paused
from .._core.store import Slot
from .._core.waiting import wait_with_progress
from .._kube import lease
from .._kube import nodes as kube_nodes
from .._kube.objects import connect
from . import heartbeat
from .claim import Claim
from .claim_record import ClaimRecord, Phase, Purpose
from .claim_store import ClaimStore, NodeClaimStore

RECONNECT_SECONDS = 120
# It claims the node, or raises why it cannot.
Take = Callable[[Claim], None]
# By host. Lasts from a pause inside its claim until a later task ends that claim.
KEPT = Slot("claim-kept", bool)
# By host, the Nodes whose kept claims share one heartbeat process. Lasts until `share_heartbeat` is called again.
SHARING: Slot[dict[str, str]] = Slot("claim-shared-heartbeat", dict)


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
    heartbeat.in_process(host, claim)
    return contextlib.nullcontext()


def is_kept(host: Host) -> bool:
    """Return whether the run keeps the host's claim for a later task."""
    return bool(KEPT.get(host.store, host.name))


def stop_keeping(host: Host, name: str) -> None:
    """End the heartbeat of a claim that was kept for the host with that name."""
    KEPT.forget(host.store, name)


def _keep(host: Host, claim: Claim) -> None:
    """Pass the claim from this task's process to the whole run, which sends its heartbeat from now on."""
    if is_kept(host):
        return
    run = lease.process_identity(host.run_pid)

    def make_claim() -> Claim:
        # The heartbeat's process needs its own connection to the API server.
        return Claim(NodeClaimStore(connect(host), claim.name) if claim.cluster else claim.store, run)

    claim.pass_to(run)
    KEPT.put(host.store, True, host.name)
    if host.name not in (SHARING.get(host.store) or {}):
        heartbeat.start_in_background(host, make_claim, run, is_wanted=lambda: is_kept(host))


def share_heartbeat(host: Host, nodes: dict[str, str]) -> None:
    """Let one process beat for the claims that these hosts keep on their Nodes, since a batch may have a thousand.

    That ends the process of the call before. The user's tasks cannot run under such a claim: they need its own heartbeat.
    """
    run, cluster = lease.process_identity(host.run_pid), functools.cache(lambda: connect(host))

    def kept_claims() -> list[Claim] | None:
        if SHARING.get(host.store) != nodes:
            return None
        return [
            Claim(NodeClaimStore(cluster(), node), run) for name, node in nodes.items() if KEPT.get(host.store, name)
        ]

    SHARING.put(host.store, nodes)
    if nodes:
        heartbeat.start_for_many(host, kept_claims, run)


def _adopt(host: Host, claim: Claim) -> None:
    """Go on with a kept claim. A host with no cluster stores its claim itself, and must be up to show it."""

    def is_adopted() -> bool:
        with contextlib.suppress(NodeUnreachable):
            claim.adopt()
        return claim.is_taken

    long_steps.await_reboot(host)
    if not wait_with_progress(host.say, "SSH", is_adopted, RECONNECT_SECONDS):
        claim.adopt()


def _take_or_adopt(host: Host, store: ClaimStore, take: Take) -> Claim:
    if is_kept(host):
        claim = Claim(store, lease.process_identity(host.run_pid))
        _adopt(host, claim)
    else:
        long_steps.forget(host)
        claim = Claim(store)
        take(claim)
    return claim


def _end_late_pause(store: ClaimStore) -> None:
    """A run that has stood still may create its placeholder after another has finished the node. No other run would delete it."""
    with contextlib.suppress(AscendError):
        if store.cluster and not kube_nodes.is_claimed(store.read() or {}):
            store.orchestrator.resume_daemons()


@contextlib.contextmanager
def claimed(host: Host, store: ClaimStore, take: Take) -> Iterator[Claim]:
    """Hold a node's claim for the block, which releases it when the work is done. An error withdraws it.

    Each change in the block, on the node or through `claim.cluster`, first confirms that the claim is still ours.
    If the block raises Paused, the run keeps the claim, and the host's next such block goes on with it.
    """
    claim, is_paused = None, False
    try:
        claim = _take_or_adopt(host, store, take)
        host.confirm_claim, host.keep_claim = claim.confirm, functools.partial(_keep, host, claim)
        with contextlib.nullcontext() if is_kept(host) else _kept_alive(host, claim):
            yield claim
    except Paused:
        is_paused = True
        raise
    except Exception as error:
        if claim and claim.is_taken:
            # The next run takes over a claim that cannot be written now.
            with contextlib.suppress(AscendError, NodeUnusable):
                withdraw(claim, f"It has failed: {error}")
                if claim.postponed_release:
                    claim.leave_cordoned(claim.phase, f"It has failed: {error}")
        raise
    finally:
        host.confirm_claim = host.keep_claim = None
        if claim and claim.is_lost:
            _end_late_pause(store)
        if not is_paused:
            stop_keeping(host, host.name)
