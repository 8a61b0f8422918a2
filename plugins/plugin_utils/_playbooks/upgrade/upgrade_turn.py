"""One node's turn in `upgrade`. NodeUpgrade does its work."""

from __future__ import annotations

from ..._claims.claim import Overtaken
from ..._claims.claim_record import Phase
from ..._core.host import Host
from ..._core.problems import Problems
from ..._data import Json
from ..._packages import delivery
from ..._roles.shared import npu_inspection
from ..._rollout import rollout_summary, rounds
from ..._rollout.node_errors import describe
from ..._rollout.rollout_state import Entry, NodeState
from ..._rollout.rounds import Ending
from ..._rollout.versions.node_upgrade import NodeUpgrade, drop_rollback_packages
from ..._rollout.versions.planner import UpgradePlanner


def take_round(host: Host) -> Json:
    return rounds.take_round(host, lambda entry: _claim_and_upgrade(host, entry))


def _claim_and_upgrade(host: Host, entry: Entry) -> Ending:
    try:
        state, detail = rounds.in_claim(
            host, entry, lambda claim: rounds.acquire(host, entry, claim), lambda claim: NodeUpgrade(host, claim).run()
        )
    except Overtaken as overtaken:
        return _state_after_another_run(host, overtaken)
    if state in (NodeState.UPGRADED, NodeState.ROLLED_BACK):
        drop_rollback_packages(host)
    return state, detail


def _state_after_another_run(host: Host, overtaken: Overtaken) -> Ending:
    if overtaken.phase != Phase.DONE:
        return NodeState.FAILED, describe(overtaken)
    problems = Problems()
    changes = UpgradePlanner(npu_inspection.inspect(host), host.settings, delivery.catalog(host)).plan(problems)
    if changes or problems.errors:
        return NodeState.DEFERRED, "Another run has worked on it since the plan was made. Run again."
    return NodeState.CURRENT, "Another run has upgraded it."


def summary(host: Host) -> Json:
    rounds.end_all(host)
    return rollout_summary.summary(host, "upgrade")
