"""Before any node is cordoned: inspect each, and sort them into the plan."""

from __future__ import annotations

import contextlib
import os

from ....module_utils._base import commands
from ....module_utils._base.check import Check
from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._node.inspection import Inspection
from ....module_utils._node.upgrade_record import Job, Maintenance
from ....module_utils._node.verification import verify
from ..._claims.claim_record import Purpose
from ..._claims.drain import Blocked
from ..._core.host import Host
from ..._data import Json
from ..._roles.all_roles import check_variables
from ..._roles.shared import duplicate_hosts, npu_inspection, registry
from ..._roles.shared.registry import every_role
from ..._rollout import order, rollout_plan
from ..._rollout.health_check import NOT_JUDGED, expect_any_versions
from ..._rollout.node_errors import NODE_ERRORS, describe
from ..._rollout.progress import progress_by_location
from ..._rollout.rollout_state import Entry, NodeState, entries, entry_of, save_entry
from . import kernels
from .job import read_job, warn_of_unset_variables

NAME_A_JOB = "Set ascend_maintain_tasks, ascend_maintain_reboot or both."


def _failing_checks(host: Host, node: Inspection, entry: Entry) -> list[Check]:
    """A node that fails now could not be verified afterwards. A driver that is merely not loaded is ours to mend."""
    checks = [check for role in registry.roles_of_host(host) for check in role.check_before_maintenance(host)]
    if entry.has_npus and (node.driver.loaded or not node.driver.mode.is_ours):
        verified = host.run(verify, expect_any_versions(host))
        checks += [check for check in verified.checks if check.id not in NOT_JUDGED]
        entry.chips = len(verified.chips)
        rollout_plan.save_usage(host, entry, verified.usage)
    else:
        rollout_plan.save_usage(host, entry)
    return [check for check in checks if check.is_bad]


def _plan_for_next_kernel(host: Host, node: Inspection, job: Job, entry: Entry) -> None:
    try:
        if work := kernels.plan_modules(host, node):
            entry.change += f", before which {work}"
        elif job.tasks and kernels.may_register_early(node):
            entry.detail = "If DKMS does not know the driver yet, the driver is first installed again."
    except (Blocked, AscendError) as obstacle:
        # The tasks may yet choose another kernel, or build its modules.
        entry.state = entry.state if job.tasks else NodeState.BLOCKED
        entry.detail = f"{'Unless the tasks change that: ' * bool(job.tasks)}{describe(obstacle)}"


def _examine(host: Host, entry: Entry) -> None:
    entry.has_npus, entry.abandons = host.is_in("ascend_nodes"), host.settings.ascend_upgrade_abandon
    job = Job() if entry.abandons else read_job(host)
    warn_of_unset_variables(host, job)
    entry.maintenance, entry.change = Maintenance(job), str(job)
    roles = registry.roles_of_host(host)
    check_variables(host, roles)
    node = npu_inspection.inspect(host)
    rollout_plan.identify(host, entry, node)
    # Two names for one machine would maintain it twice, whichever groups they are in.
    duplicate_hosts.register(host, node.identity, ["maintained"])
    groups = sorted({role.group for role in roles})
    entry.kind = " ".join((node.family, node.platform, node.kernel, node.driver.mode, job.tasks, *groups))
    # Nothing is known of the user's tasks, so the node is emptied as for a reboot.
    entry.reboot, entry.pauses_daemons = True, entry.has_npus and node.driver.mode.is_ours
    if rollout_plan.is_settled_by_record(host, entry, node.upgrade):
        return
    failing = _failing_checks(host, node, entry)
    changes = [change for role in roles if (change := role.deferred_change(host))]
    subjects = [f"a change to {change.subject}" for change in changes if change.subject]
    entry.change = " and ".join(filter(None, [entry.change, *subjects]))
    obstacles = " ".join(change.obstacle for change in changes if change.obstacle)
    fixed = {check_id for change in changes for check_id in change.fixes_checks}
    failing = [check for check in failing if check.id not in fixed]
    if not entry.change and obstacles:
        entry.state, entry.detail = NodeState.BLOCKED, obstacles
    elif not entry.change:
        entry.state, entry.detail = NodeState.CURRENT, "No change is waiting for it."
    elif failing:
        entry.state = NodeState.BLOCKED
        entry.detail = " ".join(f"{check.id} fails already: {check.detail} {check.fix}".strip() for check in failing)
    elif entry.has_npus and job.reboot:
        _plan_for_next_kernel(host, node, job, entry)


def survey(host: Host) -> Json:
    registry.roles_of_host(host)
    return rollout_plan.survey(host, Purpose.MAINTAIN, _examine)


def change_of_resumed(entry: Entry) -> str:
    now, earlier = entry.maintenance, entry.earlier_maintenance
    if not now or not earlier or now.job.digest == earlier.job.digest:
        return str(now.job) if now else ""
    if now.job.tasks and str(earlier.job) == str(now.job):
        name = os.path.basename(now.job.tasks)
        return f"{now.job}. {name} or its variables have changed, so its tasks run again"
    return f"{now.job}, in place of the interrupted job ({str(earlier.job) or 'the deferred changes'})"


def jobs_of(found: dict[str, Entry]) -> dict[str, Job]:
    return {name: entry.maintenance.job for name, entry in found.items() if entry.maintenance and not entry.abandons}


def _skip_finished_hosts(host: Host, found: dict[str, Entry]) -> None:
    kept = progress_by_location(host, found.values())
    done = {
        name: time
        for name, job in jobs_of(found).items()
        if found[name].state != NodeState.RESUMED
        and str(job)
        and (time := kept[found[name].is_standalone].done_at(job, name))
    }
    for name in done:
        found[name].state, found[name].change = NodeState.CURRENT, ""
        found[name].detail = "This rollout has done it already."
        save_entry(host, name, found[name])
    if done:
        host.warn(
            f"This goes on with an unfinished rollout, which has done {short_list(list(done))} since {min(done.values())}. "
            "Set ascend_maintain_afresh to do every node."
        )


def _resume_advice(unfinished: dict[str, Job]) -> str:
    first = next(iter(unfinished.values()))
    hosts = [name for name, job in unfinished.items() if job == first]
    options = {"ascend_maintain_tasks": first.tasks, "ascend_maintain_reboot": first.reboot}
    finish = commands.on(hosts, "maintain", **{name: value for name, value in options.items() if value})
    abandon = commands.on(hosts, "maintain", ascend_upgrade_abandon=True)
    return f"Run {finish}, with any variables that the tasks need, to finish it, or {abandon} to give it up."


def _refuse_missing_job(host: Host) -> None:
    """With no tasks and no reboot there are only the deferred changes, which must not pass for an unfinished job."""
    bare = {
        name: entry
        for name, entry in entries(host).items()
        if entry.maintenance and not entry.abandons and not _is_named(entry.maintenance)
    }
    if unfinished := {
        name: earlier.job
        for name, entry in bare.items()
        if entry.state == NodeState.RESUMED and (earlier := entry.earlier_maintenance) and _is_named(earlier)
    }:
        raise AscendError(
            f"The maintenance of {short_list(list(unfinished))} is unfinished, and this run names no job.",
            _resume_advice(unfinished),
        )
    is_all_current = len(bare) == len(host.play_hosts()) and all(
        entry.state == NodeState.CURRENT for entry in bare.values()
    )
    if is_all_current and not any(role.has_work_for_maintenance(host) for role in every_role()):
        raise AscendError("There is nothing to do.", NAME_A_JOB)


def _is_named(maintenance: Maintenance | None) -> bool:
    return bool(maintenance and str(maintenance.job))


def plan(host: Host) -> Json:
    if errors := host.settings.problems(["maintain"]):
        raise errors[0]
    found = {name: entry_of(host, name) for name in host.play_hosts()}
    if not any(entry.maintenance for entry in found.values()):
        # It says why no host has a job.
        read_job(host)
    for role in every_role():
        role.check_before_change(host)
    jobs = jobs_of(found)
    if not host.settings.ascend_maintain_afresh:
        _skip_finished_hosts(host, found)
    result = rollout_plan.plan(host, change_of_resumed)
    _refuse_missing_job(host)
    return result | {"task_files": sorted({job.tasks for job in jobs.values() if job.tasks})}


def record_and_order(host: Host) -> Json:
    """Also put the nodes in order."""
    found = entries(host)
    due = {name: job for name, job in jobs_of(found).items() if found[name].state != NodeState.CURRENT}
    afresh = host.settings.ascend_maintain_afresh
    for is_standalone, progress in progress_by_location(host, found.values()).items():
        own = {name: job for name, job in due.items() if found[name].is_standalone == is_standalone}
        progress.mark_due({name: job for name, job in own.items() if afresh or not progress.done_at(job, name)})
    return order.playbook_batches(host)


def tidy(host: Host) -> Json:
    # The next run takes off a record that has to stay now.
    with contextlib.suppress(*NODE_ERRORS):
        rollout_plan.drop_needless_record(host, entry_of(host, host.name))
    return {}
