"""Show a rollout's plan to the user."""

from __future__ import annotations

from dataclasses import replace

from .._claims.limit import Limit
from .._core.host import Host
from .._data import Json
from .._results import publishing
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


def _with_limit_applied(found: dict[str, Entry], limits: dict[bool, Limit]) -> dict[str, Entry]:
    """Show a node that the limit would hold back as deferred. The run still tries it, since room may come meanwhile."""
    resumed = [entry.node for entry in found.values() if entry.state == NodeState.RESUMED]
    later = {kind: limit.after_return_of(resumed) for kind, limit in limits.items()}
    shown = dict(found)
    for name, entry in found.items():
        if entry.state == NodeState.IDLE and (obstacle := later[entry.is_standalone].obstacle(entry.node)):
            shown[name] = replace(entry, state=NodeState.DEFERRED, detail=obstacle)
    return shown


def plan_result(host: Host, found: dict[str, Entry], limits: dict[bool, Limit], due: list[Entry]) -> Json:
    """Return the plan as data and as text.

    `limits` are by whether their hosts are outside a cluster. `due` are the hosts that have something to change.
    """
    shown = _with_limit_applied(found, limits)
    has_cluster = any(not entry.is_standalone for entry in found.values())
    data, lines = overview("Plan", shown, ORDER, "With --limit, the plan says more of each.")
    states = {entry.state for entry in shown.values()}
    if NodeState.BUSY in states and not takes_busy_nodes(host):
        switches = "ascend_upgrade_wait or ascend_upgrade_evict" if has_cluster else "ascend_upgrade_wait"
        lines.append(f"Busy nodes are deferred, unless {switches} is set.")
    if NodeState.QUARANTINED in states:
        lines.append("Quarantined nodes are skipped, unless ascend_upgrade_quarantined is set.")
    if due := [entry for entry in due if entry.node]:
        lines += map(str, limits.values())
    if any(entry.has_npus for entry in due) and not host.settings.npu_verify_probe_image:
        lines.append(
            f"npu_verify_probe_image is not set, so no {'Pod' if has_cluster else 'container'} will test the nodes."
        )
    has_no_room = NodeState.DEFERRED in states and not states & {NodeState.RESUMED, NodeState.IDLE}
    would_change = (
        host.check_mode and not has_no_room and bool(states & {NodeState.RESUMED, NodeState.IDLE, NodeState.BUSY})
    )
    if would_change:
        lines.append(publishing.WITHOUT_CHECK)
    elif has_no_room:
        lines.append(NO_ROOM)
    return data | {"summary": lines, "changed": would_change}
