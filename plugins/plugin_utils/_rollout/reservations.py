"""Reserve all the nodes of a job together, so that the next job cannot take them when it ends.

A reservation stops nothing. It ends when the node's turn begins to change it, and the claim then takes its cordon over.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

from ...module_utils._base.errors import AscendError
from .._chips.usage import activity, jobs
from .._claims import claim_record, closing, service_record
from .._claims.claim_store import NodeClaimStore
from .._claims.limit import Limit
from .._claims.service_record import Closed, Closure, ServiceRecord
from .._core.host import Host
from .._data import Json
from .._kube import lease
from .._kube import nodes as kube_nodes
from .._kube.node_list import Nodes
from .._kube.objects import connect
from . import job_groups
from .job_groups import JobGroup
from .node_errors import describe
from .node_usage import saved_occupancy
from .rollout_state import Entry, NodeState, entries, entry_of, rollout, save_entry, stop_reason

# A node in one of these states needs its reservation no longer.
FINISHED = (NodeState.CURRENT, NodeState.UPGRADED, NodeState.MAINTAINED, NodeState.ROLLED_BACK)


def _store(host: Host, entry: Entry) -> NodeClaimStore:
    return NodeClaimStore(connect(host), entry.node)


def _close(store: NodeClaimStore, host_name: str, closure: Closure) -> bool:
    """Reserve one node. One that is closed already stays as it is, unless only a wait has reserved it."""

    def reserved(record: ServiceRecord) -> ServiceRecord:
        return record if record.closed and not record.closed.run else replace(record, host=host_name, closed=closure)

    return closing.update(store, reserved)


def _still_free(group: JobGroup, nodes: dict[str, Json]) -> JobGroup:
    """Leave out the nodes that have been claimed, quarantined or deleted since the plan was made."""

    def is_free(node: Json | None) -> bool:
        return bool(node and not kube_nodes.is_claimed(node) and not service_record.is_quarantined(node))

    return replace(group, to_close={name: node for name, node in group.to_close.items() if is_free(nodes.get(node))})


def _reserve(host: Host, groups: list[JobGroup], playbook: str, run: str = "") -> list[str]:
    """Close the nodes of as many of these groups as the limit allows. Return their hosts."""
    cluster, reserved = connect(host), []
    with lease.locked(cluster) as still_has_lock:
        nodes = Nodes(cluster).by_name
        limit = Limit(nodes, host.settings.ascend_upgrade_max_unavailable, rollout(host).other_nodes)
        for group in job_groups.to_reserve([_still_free(group, nodes) for group in groups], limit):
            closure = Closure(Closed.RESERVED, f"{playbook} waits for {group.name}", int(time.time()), playbook, run)
            for host_name, node_name in group.to_close.items():
                if not still_has_lock():
                    raise AscendError("Another run has taken the Lease over while nodes were reserved.", "Run again.")
                host.changed |= _close(NodeClaimStore(cluster, node_name), host_name, closure)
                reserved.append(host_name)
    return reserved


def _end(host: Host, name: str, entry: Entry, is_meant: Callable[[Closure], bool]) -> bool:
    """End the host's reservation if it is the one that is meant. Return True if it was."""
    has_ended = closing.end_reservation(_store(host, entry), is_meant)
    if has_ended:
        host.changed, entry.reserved_by = True, ""
        save_entry(host, name, entry)
    return has_ended


def before_turns(host: Host) -> None:
    """End the reservations that the user has cancelled, and those of nodes that need no change. That makes room."""
    for name, entry in entries(host).items():
        # A claimed node is given up in its own turn, which may have to leave it cordoned.
        is_given_up = entry.abandons and entry.state != NodeState.RESUMED
        is_needless = entry.reserved_by == entry.purpose and entry.state == NodeState.CURRENT
        is_over = entry.reserved_by and (is_given_up or is_needless or entry.was_uncordoned)
        if is_over and _end(host, name, entry, lambda _closure: True) and is_given_up:
            status = closing.service_status(_store(host, entry), name)
            save_entry(
                host, name, replace(entry, state=NodeState.ABANDONED, detail=f"Its reservation is cancelled. {status}")
            )


def has_job_outlasted_wait(host: Host, entry: Entry) -> bool:
    """Return whether another node of this job has been deferred, and so is open again. Waiting for this one is then of no use."""
    return any(entry_of(host, name).state == NodeState.DEFERRED for name in entry.closed_with)


def close_job_for_wait(host: Host, entry: Entry) -> None:
    """Before this node is waited for, reserve the nodes of its job until their own turns end."""
    waiting = {
        name: found.node for name in entry.closed_with if (found := entry_of(host, name)).state == NodeState.BUSY
    }
    if len(waiting) < 2:
        return
    closed = service_record.of(_store(host, entry).read() or {}).closed
    if not (closed and closed.run == host.store.run_id):
        group = JobGroup(entry.workloads[0].name, ends=True, started="", to_close=waiting)
        _reserve(host, [group], entry.purpose, host.store.run_id)


def after_turn(host: Host, name: str, entry: Entry) -> None:
    """End the reservation that the node's turn has made needless, or that this run has made only to wait for it."""
    is_done = entry.state in FINISHED

    def is_over(closure: Closure) -> bool:
        return closure.run == host.store.run_id or (is_done and closure.playbook == entry.purpose)

    if entry.closed_with or (entry.reserved_by and is_done):
        _end(host, name, entry, is_over)


def _end_killed_waits(host: Host, found: dict[str, Entry]) -> None:
    """End the reservations of a wait that was killed. A run that still waits has an active claim on one of its nodes."""
    left = {name: entry for name, entry in found.items() if entry.reserved_for_run}
    runs = {entry.reserved_for_run for entry in left.values()}
    claimed = Nodes(connect(host), labelled=kube_nodes.CLAIMED).by_name.values() if left else []
    if not any(claim_record.owner_of(node).active for node in claimed):
        for name, entry in left.items():
            _end(host, name, entry, lambda closure: closure.run in runs)


def _reserve_next_jobs(host: Host, found: dict[str, Entry]) -> None:
    """Reserve by what runs now, since the plan may be hours old."""
    cluster = connect(host)
    waiting = {name: entry for name, entry in found.items() if entry.is_waiting and not entry.is_standalone}
    pods = activity.pods_by_node(cluster, {entry.node for entry in waiting.values()}, keep=lambda _pod: True)
    now = {
        name: replace(
            entry, state=NodeState.BUSY, workloads=jobs.of_pods(saved_occupancy(host, name, pods[entry.node]).work)
        )
        for name, entry in waiting.items()
    }
    if groups := job_groups.of(now):
        playbook = next(iter(now.values())).purpose
        for name in _reserve(host, groups, playbook):
            save_entry(host, name, replace(found[name], reserved_by=found[name].reserved_by or playbook))


def settle(host: Host) -> str:
    """End the reservations that are over, and make the next ones if asked. Return why that failed, or the empty string."""
    try:
        found = entries(host)
        # Not every node has had a turn, and a turn may have lost the API server.
        for name, entry in found.items():
            after_turn(host, name, entry)
        _end_killed_waits(host, found)
        is_any_waiting = any(entry.is_waiting and not entry.is_standalone for entry in found.values())
        if host.settings.ascend_upgrade_reserve and is_any_waiting and not stop_reason(host):
            _reserve_next_jobs(host, found)
    except AscendError as error:
        return f"Not all reservations could be made or ended. {describe(error, with_impact=False)}"
    return ""
