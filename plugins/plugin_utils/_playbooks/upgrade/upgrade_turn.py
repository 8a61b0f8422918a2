"""One node's turn in an upgrade."""

from __future__ import annotations

from ..._claims import claim_store
from ..._claims.claim import Overtaken
from ..._claims.claim_record import Phase
from ..._claims.ownership import claimed
from ..._core.host import Host
from ..._core.problems import Problems
from ..._data import Json
from ..._packages import delivery
from ..._roles.shared import npu_inspection
from ..._rollout import turn
from ..._rollout.abandon import abandon
from ..._rollout.node_errors import describe
from ..._rollout.rollout_state import Entry, NodeState, entry_of
from .node_upgrade import NodeUpgrade
from .planner import UpgradePlanner


def _after_another_run(host: Host, overtaken: Overtaken) -> tuple[NodeState, str]:
    if overtaken.phase != Phase.DONE:
        return NodeState.FAILED, describe(overtaken)
    problems = Problems()
    moves = UpgradePlanner(npu_inspection.inspect(host), host.settings, delivery.catalog(host)).forward(problems)
    return (
        (NodeState.DEFERRED, "Another run has worked on it since the plan was made. Run again.")
        if moves or problems.errors
        else (NodeState.CURRENT, "Another run has upgraded it.")
    )


def _attempt(host: Host, entry: Entry) -> tuple[NodeState, str]:
    try:
        with claimed(
            host, claim_store.for_host(host, entry.node), lambda claim: turn.acquire(host, entry, claim)
        ) as claim:
            return abandon(host, claim) if entry.gives_up else NodeUpgrade(host, claim).run()
    except Overtaken as overtaken:
        return _after_another_run(host, overtaken)


def upgrade(host: Host) -> Json:
    entry = entry_of(host, host.name)
    with turn.alone_unless_proved(host, entry):
        turn.conclude(host, entry, lambda: _attempt(host, entry))
    return {}
