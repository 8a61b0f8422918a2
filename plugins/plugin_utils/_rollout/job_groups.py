"""Group a rollout's busy nodes by the job that holds them, and choose the jobs to reserve for. Nothing here makes a request."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._claims.limit import Limit
from .rollout_state import Entry, NodeState


@dataclass
class JobGroup:
    """One workload, with the hosts of this rollout that it keeps busy."""

    name: str
    ends: bool
    started: str
    hosts: list[str] = field(default_factory=list)
    # By host: the Nodes of those that can fall idle, since all their work ends.
    to_close: dict[str, str] = field(default_factory=dict)
    has_reserved_node: bool = False

    @property
    def nodes(self) -> list[str]:
        return list(self.to_close.values())


def of(found: dict[str, Entry]) -> list[JobGroup]:
    """Return the groups in the order of their turns: those that have a reserved node, and then the oldest."""
    groups: dict[str, JobGroup] = {}
    for name, entry in found.items():
        if entry.state != NodeState.BUSY:
            continue
        for work in entry.workloads:
            group = groups.setdefault(work.key, JobGroup(work.name, work.ends, work.started))
            group.hosts.append(name)
            group.ends, group.started = group.ends and work.ends, min(group.started, work.started)
            if entry.falls_idle:
                group.to_close[name] = entry.node
                group.has_reserved_node |= bool(entry.reserved_by)
    return sorted(groups.values(), key=lambda group: (not group.has_reserved_node, group.started))


def to_reserve(groups: list[JobGroup], limit: Limit) -> list[JobGroup]:
    """Return the groups whose nodes can all be closed now. A job's nodes are closed together or not at all."""
    chosen: list[JobGroup] = []
    closed: set[str] = set()
    for group in groups:
        can_take_turns = not any(map(limit.obstacle_to_reboot, group.nodes))
        if group.to_close and can_take_turns and limit.has_room_for({*closed, *group.nodes}):
            chosen.append(group)
            closed.update(group.nodes)
    return chosen


def closed_together(groups: list[JobGroup], limit: Limit) -> dict[str, list[str]]:
    """Return, by host, the hosts that a wait closes with it. A job that needs a higher limit has none."""
    together: dict[str, list[str]] = {}
    for group in groups:
        hosts = [name for name in group.to_close if name not in together]
        if len(hosts) > 1 and limit.needed_for(group.nodes) <= limit.most:
            together |= dict.fromkeys(hosts, hosts)
    return together
