"""Reserve all the nodes of a job together, so that the next job cannot take them when it ends.

A reservation stops nothing. It ends when the node's turn begins to change it, and the claim then takes its cordon over.
"""

from __future__ import annotations

import time
from dataclasses import replace

from ...module_utils._base.errors import AscendError
from .._chips.usage import activity, jobs
from .._claims import claim_record, closing, service_record
from .._claims.claim_store import NodeClaimStore
from .._claims.limit import Limit
from .._claims.service_record import Closed, Closure, ServiceRecord
from .._core.host import Host
from .._kube import lease
from .._kube import nodes as kube_nodes
from .._kube.client import Cluster
from .._kube.node_list import Nodes
from .._kube.objects import connect
from . import job_groups
from .job_groups import JobGroup
from .node_errors import describe
from .rollout_plan import saved_occupancy
from .rollout_state import Entry, NodeState, entries, entry_of, rollout, save_entry, stop_reason

# A node in one of these states needs its reservation no longer.
FINISHED = (NodeState.CURRENT, NodeState.UPGRADED, NodeState.MAINTAINED, NodeState.ROLLED_BACK)


def _close(cluster: Cluster, name: str, node: str, closure: Closure) -> bool:
    """Reserve one node. One that is closed already stays as it is, unless only a wait has reserved it."""

    def reserved(record: ServiceRecord) -> ServiceRecord:
        return record if record.closed and not record.closed.run else replace(record, host=name, closed=closure)

    return closing.update(NodeClaimStore(cluster, node), reserved)


def _reserve(host: Host, cluster: Cluster, groups: list[JobGroup], playbook: str, run: str = "") -> list[str]:
    """Close the nodes of as many of these groups as the limit allows. Return their hosts."""
    reserved = []
    with lease.locked(cluster) as still_has_lock:
        nodes = Nodes(cluster).by_name
        for group in groups:
            # Another run may have taken a node, or closed it for good, since this one made its plan.
            group.to_close = {
                name: node
                for name, node in group.to_close.items()
                if node in nodes
                and not kube_nodes.is_claimed(nodes[node])
                and not service_record.is_quarantined(nodes[node])
            }
        limit = Limit(nodes, host.settings.ascend_upgrade_max_unavailable, rollout(host).other_nodes)
        for group in job_groups.to_reserve(groups, limit):
            closure = Closure(Closed.RESERVED, f"{playbook} waits for {group.name}", int(time.time()), playbook, run)
            for name, node in group.to_close.items():
                if not still_has_lock():
                    raise AscendError("Another run has taken the Lease over while nodes were reserved.", "Run again.")
                host.changed |= _close(cluster, name, node, closure)
                reserved.append(name)
    return reserved


def close_job_for_wait(host: Host, entry: Entry) -> None:
    """Before this node is waited for, reserve the other nodes of its job until their own turns end."""
    waiting = {name: found for name in entry.closed_with if (found := entry_of(host, name)).state == NodeState.BUSY}
    if len(waiting) > 1:
        group = JobGroup(
            entry.workloads[0].name, True, "", to_close={name: found.node for name, found in waiting.items()}
        )
        _reserve(host, connect(host), [group], entry.purpose, host.store.run_id)


def _end_wait(host: Host, name: str, entry: Entry, run: str) -> None:
    """End the reservation that this run, or the one with that id, has made only to wait for the node."""

    def ended(record: ServiceRecord) -> ServiceRecord:
        return replace(record, closed=None) if record.closed and record.closed.run == run else record

    if closing.update(NodeClaimStore(connect(host), entry.node), ended):
        entry.reserved_by = ""
        save_entry(host, name, entry)


def end_own_wait(host: Host, name: str, entry: Entry) -> None:
    if entry.closed_with:
        _end_wait(host, name, entry, host.store.run_id)


def _end_orphaned_waits(host: Host, found: dict[str, Entry]) -> None:
    """End the reservations of a wait that was killed. A run that still waits has an active claim on one of its nodes."""
    left = {name: entry for name, entry in found.items() if entry.reserved_for_run}
    claimed = Nodes(connect(host), labelled=kube_nodes.CLAIMED).by_name.values() if left else []
    if not any(claim_record.owner_of(node).active for node in claimed):
        for name, entry in left.items():
            _end_wait(host, name, entry, entry.reserved_for_run)


def end_needless(host: Host) -> None:
    """Cancel the reservations that are given up, and those of nodes that need no change any more."""
    for name, entry in entries(host).items():
        is_given_up = entry.abandons and entry.state != NodeState.RESUMED
        is_done = entry.reserved_by == entry.purpose and entry.state in FINISHED
        if entry.reserved_by and (is_given_up or is_done):
            store = NodeClaimStore(connect(host), entry.node)
            host.changed |= closing.end_reservation(store, entry.reserved_by)
            entry.reserved_by = ""
            if is_given_up:
                entry.state = NodeState.ABANDONED
                entry.detail = f"Its reservation is cancelled. {closing.service_status(store, name)}"
            save_entry(host, name, entry)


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
        for name in _reserve(host, cluster, groups, playbook):
            save_entry(host, name, replace(found[name], reserved_by=found[name].reserved_by or playbook))


def settle(host: Host) -> str:
    """End the reservations that are over, and make the next ones if asked. Return why that failed, or the empty string."""
    try:
        end_needless(host)
        found = entries(host)
        for name, entry in found.items():
            end_own_wait(host, name, entry)
        _end_orphaned_waits(host, found)
        is_any_waiting = any(entry.is_waiting and not entry.is_standalone for entry in found.values())
        if host.settings.ascend_upgrade_reserve and is_any_waiting and not stop_reason(host):
            _reserve_next_jobs(host, found)
    except AscendError as error:
        return f"Not all reservations could be made or ended. {describe(error, with_impact=False)}"
    return ""
