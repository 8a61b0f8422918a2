"""Show a rollout's plan to the user."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ...module_utils._chips.cann import CannUser
from .._chips.health import cann_support
from .._claims.limit import Limit
from .._core.host import Host
from .._data import Json
from .._results import publishing
from .._text.ranges import as_ranges
from .._text.screen import wrapped
from . import job_groups
from .job_groups import JobGroup
from .rollout_state import Entry, NodeState, takes_busy_nodes
from .rollout_summary import overview

ORDER = (
    NodeState.RESUMED,
    NodeState.BLOCKED,
    NodeState.DEFERRED,
    NodeState.IDLE,
    NodeState.BUSY,
    NodeState.QUARANTINED,
    NodeState.CURRENT,
)
NO_ROOM = "Next - nothing can start until more nodes are in service, or ascend_upgrade_max_unavailable is raised."
JOBS_SHOWN = 4
NO_WAY_BACK = "If a Pod of such a job fails meanwhile, its replacement cannot return to a closed node."


def _after_earlier_turns(found: dict[str, Entry], limit: Limit) -> Limit:
    """Return the limit as it will be when the resumed nodes, and the reserved ones that need no wait, are back."""
    return limit.after_return_of(
        [
            entry.node
            for entry in found.values()
            if entry.state == NodeState.RESUMED
            or (entry.reserved_by and entry.state in (NodeState.IDLE, NodeState.CURRENT))
        ]
    )


def _with_limit_applied(found: dict[str, Entry], limits: dict[bool, Limit]) -> dict[str, Entry]:
    """Show a node that the limit would hold back as deferred. The run still tries it, since room may come meanwhile."""
    resumed = [entry.node for entry in found.values() if entry.state == NodeState.RESUMED]
    first = {kind: limit.after_return_of(resumed) for kind, limit in limits.items()}
    later = {kind: _after_earlier_turns(found, limit) for kind, limit in limits.items()}
    shown = dict(found)
    for name, entry in found.items():
        limit = (first if entry.reserved_by else later)[entry.is_standalone]
        if entry.state == NodeState.IDLE and (obstacle := limit.obstacle(entry.node)):
            shown[name] = replace(entry, state=NodeState.DEFERRED, detail=obstacle)
    return shown


def _job_status(group: JobGroup, limit: Limit, is_chosen: bool) -> str:
    if not group.ends:
        return "It does not end, so no node is reserved for it."
    if not group.to_close:
        return "Its nodes have other work that is not known to end, so none is reserved."
    if (needed := limit.needed_for(group.nodes)) > limit.most:
        return f"To close its nodes together, ascend_upgrade_max_unavailable must be {needed}."
    if obstacle := next(filter(None, map(limit.obstacle_to_reboot, group.nodes)), ""):
        return obstacle
    if is_chosen and len(group.to_close) < len(group.hosts):
        return (
            f"Reserved: only {as_ranges(list(group.to_close), 6)}, since the others have work that is not known to end."
        )
    if is_chosen:
        return "Its nodes are reserved."
    return "It has reserved nodes." if group.has_reserved_node else ""


def _jobs(groups: list[JobGroup], limit: Limit, chosen: list[JobGroup]) -> tuple[list[Json], list[str]]:
    """Return the busy nodes by job, as data and as lines of text."""
    statuses = [_job_status(group, limit, group in chosen) for group in groups]
    data = [
        {
            "name": group.name,
            "nodes": group.hosts,
            "ends": group.ends,
            "needed_limit": limit.needed_for(group.nodes),
            "reserves": group in chosen,
        }
        for group in groups
    ]
    # The jobs of which there is something to say come first.
    ranked = sorted(
        zip(groups, statuses, strict=True), key=lambda pair: (pair[0] not in chosen, not pair[1], not pair[0].ends)
    )
    lines = ["JOBS"]
    for group, status in ranked[:JOBS_SHOWN]:
        lines += wrapped(f"{group.name} - {as_ranges(group.hosts, 6)}. {status}".strip(), "  ")
    if len(groups) > JOBS_SHOWN:
        lines.append(f"  And {len(groups) - JOBS_SHOWN} more.")
    return data, lines


def _cann_warnings(found: dict[str, Entry]) -> tuple[list[Json], list[str]]:
    """Return the running jobs whose CANN is not known to work with their new driver, as data and as lines of text."""
    data: list[Json] = []
    by_driver: dict[str, list[CannUser]] = defaultdict(list)
    for name, entry in found.items():
        for user in entry.cann_outside_table:
            data.append({"node": name, "workload": user.name, "cann": user.version, "driver": entry.new_driver})
            by_driver[entry.new_driver].append(user)
    texts = [cann_support.describe(users, driver) for driver, users in by_driver.items()]
    lines = [line for text in (*texts, cann_support.FIX) for line in wrapped(text, "  ")]
    return data, ["CANN", *lines] if data else []


def plan_result(
    host: Host, found: dict[str, Entry], limits: dict[bool, Limit], due: list[Entry], groups: list[JobGroup]
) -> Json:
    """Return the plan as data and as text.

    `limits` are by whether their hosts are outside a cluster. `due` are the hosts that have something to change.
    """
    shown = _with_limit_applied(found, limits)
    has_cluster = any(not entry.is_standalone for entry in found.values())
    data, lines = overview("Plan", shown, ORDER, "With --limit, the plan says more of each.")
    states = {entry.state for entry in shown.values()}
    reserves, chosen, data["jobs"] = host.settings.ascend_upgrade_reserve, [], []
    if groups:
        limit = _after_earlier_turns(found, limits[False])
        chosen = job_groups.to_reserve(groups, limit) if reserves else []
        data["jobs"], job_lines = _jobs(groups, limit, chosen)
        lines += job_lines
    data["cann"], cann_lines = _cann_warnings(found)
    lines += cann_lines
    if chosen or any(entry.closed_with for entry in found.values()):
        lines.append(NO_WAY_BACK)
    if reserves and any(entry.state == NodeState.BUSY and entry.has_outside_work for entry in found.values()):
        lines.append("No node is reserved that runs a container or a process outside Kubernetes.")
    busy = [entry for entry in shown.values() if entry.state == NodeState.BUSY]
    if any(entry.tries_before_tasks for entry in busy):
        lines.append("Your before tasks run on busy nodes too, each in its turn, since they may free them.")
    if not all(entry.tries_before_tasks for entry in busy) and not (takes_busy_nodes(host) or reserves):
        switches = (
            "ascend_upgrade_reserve, ascend_upgrade_wait or ascend_upgrade_evict"
            if has_cluster
            else "ascend_upgrade_wait"
        )
        lines.append(f"Busy nodes are deferred, unless {switches} is set.")
    if NodeState.QUARANTINED in states:
        lines.append("Quarantined nodes are skipped, unless ascend_upgrade_quarantined is set.")
    if due := [entry for entry in due if entry.node]:
        lines += map(str, limits.values())
    if any(entry.has_npus for entry in due) and not host.settings.npu_verify_probe_image:
        lines.append(
            f"npu_verify_probe_image is not set, so no {'Pod' if has_cluster else 'container'} will test the nodes."
        )
    has_no_room = NodeState.DEFERRED in states and not states & {NodeState.RESUMED, NodeState.IDLE} and not chosen
    would_change = (
        host.check_mode and not has_no_room and bool(states & {NodeState.RESUMED, NodeState.IDLE, NodeState.BUSY})
    )
    if would_change:
        lines.append(publishing.WITHOUT_CHECK)
    elif has_no_room:
        lines.append(NO_ROOM)
    return data | {"summary": lines, "changed": would_change}
