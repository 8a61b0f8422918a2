"""The order in which nodes take their turns."""

from __future__ import annotations

from ...module_utils._base import host_patterns
from .._core.host import Host
from .._data import Json
from .rollout_state import Entry, NodeState, entries, rollout, takes_busy_nodes


def batches(found: dict[str, Entry], size: int, with_busy: bool) -> list[list[str]]:
    """Those that an earlier run left; then the idle, then the busy, each after a canary for every new kind."""
    result: list[list[str]] = []
    kinds: set[str] = set()
    for state in (
        (NodeState.RESUMED, NodeState.IDLE, NodeState.BUSY) if with_busy else (NodeState.RESUMED, NodeState.IDLE)
    ):
        names = [name for name, entry in found.items() if entry.state == state]
        canaries = {
            found[name].kind: name
            for name in reversed(names)
            if state != NodeState.RESUMED and found[name].kind not in kinds
        }
        rest = [name for name in names if name not in canaries.values()]
        result += [[name] for name in names if name in canaries.values()]
        result += [rest[start : start + size] for start in range(0, len(rest), size)]
        kinds |= set(canaries)
    return result


def playbook_batches(host: Host) -> Json:
    found = batches(entries(host), rollout(host).batch_size, takes_busy_nodes(host))
    patterns = [host_patterns.only(name) for batch in found for name in batch]
    return {"hosts": patterns or ["!all"], "sizes": list(map(len, found)) or [1]}
