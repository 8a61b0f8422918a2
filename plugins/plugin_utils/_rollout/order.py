"""The order in which nodes take their turns."""

from __future__ import annotations

from ...module_utils._base import host_patterns
from .._core.host import Host
from .._data import Json
from .rollout_state import Entry, NodeState, entries, rollout, takes_busy_nodes


def batches(found: dict[str, Entry], size: int, with_busy: bool) -> list[list[str]]:
    """Return the batches: resumed nodes, then idle ones, then busy ones. The first node of each kind goes alone."""
    result: list[list[str]] = []
    kinds: set[str] = set()
    states = [NodeState.RESUMED, NodeState.IDLE]
    if with_busy:
        states.append(NodeState.BUSY)
    for state in states:
        names = [name for name, entry in found.items() if entry.state == state]
        # By kind, its first node.
        canaries: dict[str, str] = {}
        for name in names:
            if state != NodeState.RESUMED and found[name].kind not in kinds:
                canaries.setdefault(found[name].kind, name)
        rest = [name for name in names if name not in canaries.values()]
        result += [[name] for name in names if name in canaries.values()]
        result += [rest[start : start + size] for start in range(0, len(rest), size)]
        kinds |= set(canaries)
    return result


def playbook_batches(host: Host) -> Json:
    """Return the batches as the `hosts` and the `serial` of the next play."""
    found = batches(entries(host), rollout(host).batch_size, takes_busy_nodes(host))
    patterns = [host_patterns.only(name) for batch in found for name in batch]
    return {"hosts": patterns or ["!all"], "sizes": list(map(len, found)) or [1]}
