"""One node's turn in `maintain`. NodeMaintenance does its work."""

from __future__ import annotations

from ....module_utils._base.errors import AscendError
from ....module_utils._node.upgrade_record import Job
from ..._claims.claim import Claim, Overtaken
from ..._claims.claim_record import Owner, Phase
from ..._core.host import Host
from ..._data import Json
from ..._rollout import rollout_summary, rounds
from ..._rollout.node_errors import describe
from ..._rollout.progress import MaintainProgress, progress_by_location
from ..._rollout.rollout_state import Entry, NodeState, entries
from ..._rollout.rounds import Ending
from ..._rollout.versions.node_upgrade import drop_rollback_packages
from .maintain_plan import jobs_of
from .node_maintenance import NodeMaintenance


class AlreadyDone(Exception):
    """Another run has done the same job on the node meanwhile."""


def _acquire(host: Host, entry: Entry, claim: Claim, job: Job) -> None:
    """Claim the node. Raise AlreadyDone if another run has done this job."""
    while True:
        if entry.state != NodeState.RESUMED and job.has_steps and MaintainProgress.of(host).done_at(job, host.name):
            raise AlreadyDone
        try:
            rounds.acquire(host, entry, claim)
        except Overtaken as overtaken:
            theirs = overtaken.record.maintenance
            if overtaken.phase not in (Phase.DONE, Phase.ROLLED_BACK):
                raise
            if theirs and theirs.job.digest == job.digest and overtaken.phase == Phase.ROLLED_BACK:
                raise
            if theirs and theirs.job.digest == job.digest:
                raise AlreadyDone from overtaken
            entry.state, entry.earlier_maintenance = NodeState.IDLE, None
            entry.owner = Owner(overtaken.record.run, overtaken.record.active)
        else:
            return


def _claim_and_maintain(host: Host, entry: Entry) -> Ending:
    job = entry.maintenance.job if entry.maintenance else Job()
    try:
        state, detail = rounds.in_claim(
            host,
            entry,
            lambda claim: _acquire(host, entry, claim, job),
            lambda claim: NodeMaintenance(host, claim, job).run(),
        )
    except AlreadyDone:
        return NodeState.CURRENT, "Another run has done it."
    except Overtaken as overtaken:
        return NodeState.FAILED, describe(overtaken)
    if job.upgrades and state in (NodeState.MAINTAINED, NodeState.ROLLED_BACK):
        drop_rollback_packages(host)
    return state, detail


def take_round(host: Host) -> Json:
    return rounds.take_round(host, lambda entry: _claim_and_maintain(host, entry))


def summary(host: Host) -> Json:
    """Settle the hosts that got no turn, forget a finished rollout, and return the summary."""
    rounds.end_all(host)
    found = entries(host)
    jobs, inventory = list(jobs_of(found).values()), set(host.group("all"))
    try:
        records = progress_by_location(host, found.values()).values()
        awaited = inventory - {name for name, entry in found.items() if entry.state == NodeState.QUARANTINED}
        # A node is recorded as done before its after tasks, which may have failed since.
        has_failure = any(entry.state == NodeState.FAILED for entry in found.values())
        if not has_failure and all(progress.is_finished(jobs, awaited) for progress in records):
            for progress in records:
                progress.forget(jobs, inventory)
    except AscendError as error:
        host.warn(f"The rollout is not forgotten until the next run. {describe(error)}")
    return rollout_summary.summary(host, "maintain")
