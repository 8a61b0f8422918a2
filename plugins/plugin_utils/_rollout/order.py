"""The order in which nodes take their turns."""

from __future__ import annotations

from ...module_utils._base import host_patterns
from .._core.host import Host
from .._data import Json
from . import job_groups, reservations
from .rollout_state import Entry, NodeState, entries, rollout, takes_busy_nodes


def _stages(found: dict[str, Entry], with_busy: bool) -> list[list[str]]:
    """Return the hosts in groups that share no batch. Reserved nodes come early, since they use up the limit."""
    idle = [name for name, entry in found.items() if entry.state == NodeState.IDLE]
    stages = [
        [name for name, entry in found.items() if entry.state == NodeState.RESUMED],
        [name for name in idle if found[name].reserved_by],
        [name for name in idle if not found[name].reserved_by],
    ]
    if not with_busy:
        return [
            *stages,
            [name for name, entry in found.items() if entry.state == NodeState.BUSY and entry.tries_before_tasks],
        ]
    by_job = [name for group in job_groups.of(found) for name in group.hosts]
    busy = list(dict.fromkeys([*by_job, *(name for name, entry in found.items() if entry.state == NodeState.BUSY)]))
    whole_jobs = dict.fromkeys(tuple(found[name].closed_with) for name in busy if found[name].closed_with)
    waiting = [[name for name in hosts if found[name].state == NodeState.BUSY] for hosts in whole_jobs]
    return [*stages, *waiting, [name for name in busy if not found[name].closed_with]]


def batches(found: dict[str, Entry], size: int, with_busy: bool) -> list[list[str]]:
    """Return the batches: resumed nodes, then idle ones, then busy ones by job. The first node of each kind goes alone."""
    result: list[list[str]] = []
    kinds: set[str] = set()
    for names in _stages(found, with_busy):
        # By kind, its first node.
        canaries: dict[str, str] = {}
        for name in names:
            if found[name].state != NodeState.RESUMED and found[name].kind not in kinds:
                canaries.setdefault(found[name].kind, name)
        rest = [name for name in names if name not in canaries.values()]
        result += [[name] for name in names if name in canaries.values()]
        result += [rest[start : start + size] for start in range(0, len(rest), size)]
        kinds |= set(canaries)
    return result


def playbook_batches(host: Host) -> Json:
    """Return the batches as the `hosts` and the `serial` of the next play."""
    reservations.before_turns(host)
    found = batches(entries(host), rollout(host).batch_size, takes_busy_nodes(host))
    patterns = [host_patterns.only(name) for batch in found for name in batch]
    return {"hosts": patterns or ["!all"], "sizes": list(map(len, found)) or [1]}
