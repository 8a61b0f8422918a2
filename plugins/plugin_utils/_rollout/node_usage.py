"""Keep what uses each node from the survey, so that the plan need not ask the nodes again."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._chips.in_use import Question
from ...module_utils._chips.usage import Usage
from .._chips.usage.questions import usage_of
from .._claims import occupancy
from .._claims.drain import DrainPolicy
from .._claims.occupancy import Occupancy
from .._core.host import Host
from .._core.store import Slot
from .._data import Json
from .rollout_state import BUSY_FIX, Entry, drain_policy


@dataclass(frozen=True)
class NodeUsage:
    """What uses a node, what its change would take away, and what may be done about that."""

    usage: Usage = field(default_factory=Usage)
    question: Question = field(default_factory=Question)
    policy: DrainPolicy = field(default_factory=lambda: DrainPolicy(evict=False, wait_seconds=0, fix=BUSY_FIX))


# By host. Lasts until the next rollout's plan.
USAGE = Slot("rollout-usage", NodeUsage)


def save_usage(host: Host, entry: Entry, usage: Usage | None = None) -> None:
    """Keep the node's usage for the plan. A verification's will do, unless it may have caught a monitor's query."""
    if usage is None or not all(holder.pod_uid for holder in usage.holders):
        usage = usage_of(host)
    USAGE.put(host.store, NodeUsage(usage, entry.question(host), drain_policy(host)), host.name)


def saved_usage(host: Host, name: str) -> NodeUsage:
    """Return the usage that the survey saved. It saves none for a node that is current or blocked."""
    return USAGE.get(host.store, name) or NodeUsage()


def saved_occupancy(host: Host, name: str, pods: list[Json]) -> Occupancy:
    """Return what the host's change would disturb, by these Pods and the usage that the survey saved."""
    seen = saved_usage(host, name)
    return occupancy.of(seen.question, seen.usage, pods)
