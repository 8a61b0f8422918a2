"""One node's turn in a rollout: claim it if it may go, and stop the rollout if it fails."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from ...module_utils._base.commands import RUN_SITE
from ...module_utils._base.errors import AscendError
from .._claims import occupancy, pending, service_record
from .._claims.claim import Claim, NoRoom, Overtaken
from .._claims.claim_record import KNOWN_PURPOSES, ClaimRecord, Phase, owner_of, shown_phase
from .._claims.drain import Blocked, CannotProceed, Deferred
from .._claims.limit import Limit
from .._core.host import Host
from .._core.store import Lock
from .._kube import nodes
from . import reservations
from .node_errors import NODE_ERRORS, describe
from .rollout_state import (
    Entry,
    NodeState,
    drain_policy,
    mark_canary_passed,
    rollout,
    save_entry,
    state_after,
    stop_reason,
    stop_rollout,
)

# By kind of node.
CANARY = Lock("rollout-canary")


class NothingToAbandon(Exception):
    """Another run has finished the node since the plan was made. Claiming it now would pass the limit."""


class Quarantined(Exception):
    """The node has been quarantined since the plan was made."""


def _refuse_late_obstacle(host: Host, claim: Claim, entry: Entry) -> None:
    """Raise if the node can no longer go, so that it is not cordoned in vain. The plan may be hours old by now."""
    node = claim.store.read()
    if node and service_record.is_quarantined(node) and not entry.takes_quarantined:
        raise Quarantined(service_record.of(node).closed)
    if node and entry.needs_label and not nodes.is_labelled(node):
        raise Blocked(f"Its Node has lost our label since the plan was made. {RUN_SITE}")
    if node is None or nodes.is_claimed(node) or owner_of(node) != entry.owner:
        return
    if obstacle := pending.obstacle(host, claim):
        raise Deferred(obstacle)
    if entry.tries_before_tasks:
        return
    found, allowed = occupancy.look(host, claim.orchestrator, entry.question(host)), drain_policy(host)
    if found.blocker:
        raise Blocked(found.blocker)
    waits = allowed.wait_seconds and not reservations.has_job_outlasted_wait(host, entry)
    if not waits and (obstacle := allowed.obstacle(found)):
        raise Deferred(f"It runs {found.jobs}. {obstacle}")


def acquire(host: Host, entry: Entry, claim: Claim, may_wait: Callable[[], bool] = lambda: True) -> None:
    """Claim the node for its turn. Raise CannotProceed, NoRoom or Overtaken if it cannot go now."""
    if entry.state != NodeState.RESUMED:
        if reason := stop_reason(host):
            raise Deferred(reason)
        _refuse_late_obstacle(host, claim, entry)
        reservations.close_job_for_wait(host, entry)
    # A record on the node alone means that someone has edited its Node, so nothing is known to be as it was.
    touched = entry.state == NodeState.RESUMED
    fresh = ClaimRecord(
        host.name,
        entry.previous,
        touched,
        entry.target,
        purpose=entry.purpose,
        maintenance=entry.earlier_maintenance or entry.maintenance,
    )
    if entry.abandons:
        try:
            claim.acquire_without_limit(fresh, Phase.CORDONED, *KNOWN_PURPOSES, planned_owner=entry.owner)
        except Overtaken as overtaken:
            raise NothingToAbandon from overtaken
        return
    most, others = host.settings.ascend_upgrade_max_unavailable, rollout(host).other_nodes
    claim.acquire(
        lambda found: Limit(found, most, others),
        entry.owner,
        fresh,
        lambda: not stop_reason(host),
        may_wait,
    )
    phase = shown_phase(claim.phase, entry.is_standalone)
    is_new = claim.phase == Phase.CORDONED and entry.state != NodeState.RESUMED
    host.say(phase if is_new else f"resuming from {phase}")


def run_and_record(host: Host, entry: Entry, attempt: Callable[[], tuple[NodeState, str]]) -> None:
    """Run the node's turn, and store its state. Stop the rollout if the node has failed.

    It never fails the host, since Ansible would then end the run without the summary.
    """
    try:
        entry.state, entry.detail = attempt()
    except NothingToAbandon:
        entry.state, entry.detail = NodeState.CURRENT, "It has nothing to give up: another run has finished it."
    except Quarantined as closed:
        entry.state, entry.change, entry.detail = NodeState.QUARANTINED, "", str(closed)
    except CannotProceed as stop:
        entry.state, entry.detail = state_after(stop), str(stop)
    except NoRoom as error:
        entry.state, entry.detail = NodeState.DEFERRED, describe(error)
    except NODE_ERRORS as error:
        entry.block(describe(error))
    if entry.state in (NodeState.FAILED, NodeState.ROLLED_BACK):
        stop_rollout(host)
    if entry.state in (NodeState.UPGRADED, NodeState.MAINTAINED):
        mark_canary_passed(host, entry.kind)
    save_entry(host, host.name, entry)
    # The summary's task tries again.
    with contextlib.suppress(AscendError):
        reservations.after_turn(host, host.name, entry)
    host.say(entry.state)


@contextlib.contextmanager
def alone_if_canary(host: Host, entry: Entry) -> Iterator[bool]:
    """Run the block alone if no node of this kind has passed yet, and give True in that case.

    So where the planned canary was deferred, the next node of its kind takes its place.
    """
    with CANARY.held(host.store, entry.kind):
        if entry.kind not in rollout(host).passed_kinds:
            yield True
            return
    yield False
