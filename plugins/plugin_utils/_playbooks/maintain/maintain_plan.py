"""The tasks of `maintain` before any node is cordoned: `survey` each node, make the `plan`, and order the nodes.

Each node then takes its turn in maintain_turn.py.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace

from ....module_utils._base import commands
from ....module_utils._base.check import Check
from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._node.inspection import Inspection
from ....module_utils._node.upgrade_record import DUE, Job, Maintenance
from ....module_utils._node.verification import verify
from ..._chips.health.slice_offers import Split
from ..._claims.claim_record import Phase, Purpose
from ..._claims.drain import Blocked
from ..._core.host import Host
from ..._core.problems import Problems
from ..._data import Json
from ..._packages import delivery
from ..._roles.all_roles import check_variables
from ..._roles.shared import duplicate_hosts, npu_inspection, registry
from ..._roles.shared.registry import every_role
from ..._rollout import node_usage, order, rollout_plan, task_file
from ..._rollout.health_check import NOT_JUDGED, expect_any_versions
from ..._rollout.node_errors import NODE_ERRORS, describe
from ..._rollout.progress import progress_by_location
from ..._rollout.rollout_state import Entry, NodeState, entries, entry_of, save_entry
from ..._rollout.versions import preparation
from ..._rollout.versions.components.driver import with_planned_driver
from ..._rollout.versions.planner import NodeChanges, UpgradePlanner, target_of
from . import kernels
from .job import TASKS, read_job

NAME_A_JOB = "Set ascend_maintain_tasks, ascend_maintain_reboot or both."
NOT_DUE = (NodeState.CURRENT, NodeState.QUARANTINED)


def _failing_checks(host: Host, node: Inspection, entry: Entry) -> list[Check]:
    """Return the checks that fail already, and would fail the node afterwards. Our own unloaded driver will be fixed."""
    checks = [check for role in registry.roles_of_host(host) for check in role.check_before_maintenance(host)]
    if entry.has_npus and (node.driver.loaded or not node.driver.mode.is_ours):
        verified = host.run(verify, expect_any_versions(host))
        checks += [check for check in verified.checks if check.id not in NOT_JUDGED]
        entry.split = Split.of(len(verified.chips), verified.slices) if verified.chips else None
        node_usage.save_usage(host, entry, verified.usage)
    else:
        node_usage.save_usage(host, entry)
    return [check for check in checks if check.is_bad]


def _plan_for_next_kernel(host: Host, node: Inspection, job: Job, entry: Entry) -> None:
    try:
        if work := kernels.plan_modules(host, node):
            entry.change += f", before which {work}"
        elif job.tasks and kernels.may_register_early(node):
            entry.detail = "If DKMS does not know the driver yet, the driver is first installed again."
    except (Blocked, AscendError) as obstacle:
        # The tasks may yet choose another kernel, or build its modules.
        if job.tasks:
            entry.detail = f"Unless the tasks change that: {describe(obstacle)}"
        else:
            entry.block(describe(obstacle))


def _plan_versions(host: Host, node: Inspection, job: Job, entry: Entry) -> NodeChanges:
    """Plan the move to the inventory's versions, and add it to the entry. Raise all that prevents it."""
    planner, problems = UpgradePlanner(node, host.settings, delivery.catalog(host), job), Problems()
    changes = planner.plan(problems)
    preparation.check_and_keep(host, entry, planner, changes, problems)
    entry.kind = " ".join((entry.kind, *changes.targets))
    described = replace(changes, reboot=changes.reboot and not job.reboot).description
    entry.change = ", then ".join(filter(None, [described, entry.change]))
    entry.pauses_daemons |= changes.disturbs_chips
    entry.runs_installer = changes.runs_installer
    if problems.errors:
        raise AscendError(" ".join(map(describe, problems.errors)))
    return changes


def _examine(host: Host, entry: Entry) -> None:
    """Inspect the node, and fill its entry with what it will get and what prevents that."""
    entry.has_npus, entry.abandons = host.is_in("ascend_nodes"), host.settings.ascend_upgrade_abandon
    job = Job() if entry.abandons else read_job(host)
    if job.tasks:
        task_file.warn_of_unset_variables(host, TASKS)
    entry.maintenance, entry.change = Maintenance(job), str(job)
    roles = registry.roles_of_host(host)
    check_variables(host, roles)
    node = npu_inspection.inspect(host)
    rollout_plan.identify(host, entry, node)
    # Two names for one machine would maintain it twice, whichever groups they are in.
    duplicate_hosts.register(host, node.identity, ["maintained"])
    groups = sorted({role.group for role in roles})
    entry.kind = " ".join((node.family, node.platform, node.kernel, node.driver.mode, job.tasks, *groups))
    # Nothing is known of the user's tasks, so the node is drained as for a reboot.
    entry.reboot, entry.pauses_daemons = True, entry.has_npus and node.driver.mode.is_ours
    if job.upgrades:
        entry.target, entry.is_marked_due = target_of(host.settings), DUE.name in node.records
    if rollout_plan.is_settled_by_record(host, entry, node.upgrade):
        return
    new_versions = _plan_versions(host, node, job, entry).by_name if job.upgrades else {}
    failing = _failing_checks(host, node, entry)
    changes = [change for role in roles if (change := role.deferred_change(host))]
    subjects = [f"a change to {change.subject}" for change in changes if change.subject]
    entry.change = " and ".join(filter(None, [entry.change, *subjects]))
    obstacles = " ".join(change.obstacle for change in changes if change.obstacle)
    fixed = {check_id for change in changes for check_id in change.fixes_checks}
    failing = [check for check in failing if check.id not in fixed]
    if not entry.change and obstacles:
        entry.block(obstacles)
    elif not entry.change:
        entry.state, entry.detail = NodeState.CURRENT, "No change is waiting for it."
    elif failing:
        entry.state = NodeState.BLOCKED
        entry.detail = " ".join(f"{check.id} fails already: {check.detail} {check.fix}".strip() for check in failing)
    elif entry.has_npus and job.reboot:
        _plan_for_next_kernel(host, with_planned_driver(node, new_versions), job, entry)


def survey(host: Host) -> Json:
    # This refuses a host that is in none of our groups.
    registry.roles_of_host(host)
    return rollout_plan.survey(host, Purpose.MAINTAIN, _examine)


def change_of_resumed(entry: Entry) -> str:
    """Describe what a resumed node will get, and say if the interrupted run had another job."""
    now, earlier = entry.maintenance, entry.earlier_maintenance
    if not now:
        return ""
    if entry.phase == Phase.ROLLING_BACK:
        return f"back to {entry.previous.mode} driver {entry.previous.driver}"
    if not earlier or now.job.digest == earlier.job.digest:
        return str(now.job)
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
        and job.has_steps
        and (time := kept[found[name].is_standalone].done_at(job, name))
    }
    for name in done:
        found[name].state, found[name].change = NodeState.CURRENT, ""
        found[name].detail = "This rollout has done it already."
        save_entry(host, name, found[name])
    if done:
        host.warn(
            f"This run resumes an unfinished rollout, which has done {short_list(list(done))} since {min(done.values())}. "
            "Set ascend_maintain_afresh to do every node."
        )


def _resume_advice(unfinished: dict[str, Job]) -> str:
    first = next(iter(unfinished.values()))
    hosts = [name for name, job in unfinished.items() if job == first]
    options = {
        "ascend_maintain_tasks": first.tasks,
        "ascend_maintain_reboot": first.reboot,
        "ascend_maintain_upgrade": first.upgrades,
    }
    finish = commands.on(hosts, "maintain", **{name: value for name, value in options.items() if value})
    abandon = commands.on(hosts, "maintain", ascend_upgrade_abandon=True)
    return f"Run {finish}, with any variables that the tasks need, to finish it, or {abandon} to give it up."


def _is_left_out(earlier: Job, entry: Entry) -> bool:
    """Return whether the interrupted job had more to do than the entry's, which has no steps."""
    upgrades_now = bool(entry.maintenance and entry.maintenance.job.upgrades)
    return earlier.has_steps or (earlier.upgrades and not upgrades_now)


def _refuse_missing_job(host: Host) -> None:
    """Raise if the run names no job, and either a node's job is unfinished or no deferred change is waiting."""
    without_steps = {
        name: entry
        for name, entry in entries(host).items()
        if entry.maintenance and not entry.abandons and not entry.maintenance.job.has_steps
    }
    if unfinished := {
        name: earlier.job
        for name, entry in without_steps.items()
        if entry.state == NodeState.RESUMED
        and (earlier := entry.earlier_maintenance)
        and _is_left_out(earlier.job, entry)
    }:
        raise AscendError(
            f"The maintenance of {short_list(list(unfinished))} is unfinished, and this run names no job.",
            _resume_advice(unfinished),
        )
    is_all_current = len(without_steps) == len(host.play_hosts()) and all(
        entry.state in NOT_DUE for entry in without_steps.values()
    )
    if (
        is_all_current
        and not host.settings.ascend_maintain_upgrade
        and not any(role.has_work_for_maintenance(host) for role in every_role())
    ):
        raise AscendError("There is nothing to do.", NAME_A_JOB)


def plan(host: Host) -> Json:
    if errors := host.settings.problems(["maintain"]):
        raise errors[0]
    found = {name: entry_of(host, name) for name in host.play_hosts()}
    if not any(entry.maintenance for entry in found.values()):
        # This raises the error that has left every host without a job.
        read_job(host)
    for role in every_role():
        role.check_before_change(host)
    jobs = jobs_of(found)
    if not host.settings.ascend_maintain_afresh:
        _skip_finished_hosts(host, found)
    result = rollout_plan.plan(host, change_of_resumed)
    _refuse_missing_job(host)
    return result | {"task_files": sorted({*result["task_files"], *(job.tasks for job in jobs.values() if job.tasks)})}


def record_and_order(host: Host) -> Json:
    """Record which hosts are due, and return the batches."""
    found = entries(host)
    due = {name: job for name, job in jobs_of(found).items() if found[name].state not in NOT_DUE}
    afresh = host.settings.ascend_maintain_afresh
    for is_standalone, progress in progress_by_location(host, found.values()).items():
        own = {name: job for name, job in due.items() if found[name].is_standalone == is_standalone}
        progress.mark_due({name: job for name, job in own.items() if afresh or not progress.done_at(job, name)})
    return order.playbook_batches(host)


def prepare(host: Host) -> Json:
    """Delete the node's record of a run that changed nothing, and stage the packages of a job that upgrades."""
    entry = entry_of(host, host.name)
    if entry.maintenance and entry.maintenance.job.upgrades:
        return preparation.stage(host)
    # The next run takes off a record that has to stay now.
    with contextlib.suppress(*NODE_ERRORS):
        rollout_plan.drop_needless_record(host, entry)
    return {}
