"""The one store of a run's outcomes and errors. It has an `Outcome` for each host, and one for the cluster.

An error reaches the user in four steps:

1. Code raises an `AscendError`, inside `recording(host, kind)`. That stores it here, as a check with the id of `kind`.
   A failure that our code cannot catch, such as a task's timeout, is stored by `record_rescued`.
2. The error also fails its task. `Action.run` returns `failed_result`, which has the whole cause.
3. The report lists the stored errors among the checks. In a playbook with no report their kind is `RUN_STOPPED`,
   and `final_summary.show` lists them.
4. The step that writes the report or the answer calls `set_verdict` for each host, and the task `_node_verdict` then
   fails the hosts that did not pass. It is needed because `site` and `verify` rescue errors, to reach the report.
   `remove`, `bundle` and `collect` have no such task, because nothing rescues their failures.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._base.check import FAIL, UNKNOWN, Check
from ...module_utils._base.errors import (
    AscendError,
    Code,
    Impact,
    NodeUnreachable,
    NodeUnusable,
    Problem,
    as_ascend_error,
)
from .._core.host import Host
from .._core.problems import Refused
from .._core.store import Slot
from .._data import Json, printable
from .._kube.node_list import Machine
from . import failed_task

# The kinds of error. Each is the template of the check that such an error becomes: it gives the id and the status.
# A problem was found before any change.
PLAN_REFUSED = Check("node.preflight", FAIL, "")
# A change has failed.
CHANGE_FAILED = Check("node.run", FAIL, "")
# The checks could not be run, so the node's state is unknown.
CHECK_FAILED = Check("node.run", UNKNOWN, "")
# The only kind that is stored for the cluster, and not for the task's host.
CLUSTER_FAILED = Check("cluster.setup", FAIL, "")
# Any error in a playbook that has no report.
RUN_STOPPED = replace(CHANGE_FAILED, id="stopped")
# It takes the place of the others when SSH or sudo has failed.
NODE_UNUSABLE = Check("node.reachable", UNKNOWN, "", "Check SSH and sudo.")

# The key of the cluster's outcome. No host has this name.
CLUSTER = ""


@dataclass
class Part:
    """One role's findings."""

    checks: list[Check] = field(default_factory=list)
    cluster_checks: list[Check] = field(default_factory=list)
    # Not checked, because the run is in check mode and has only planned its changes.
    is_planned: bool = False
    chips: list[Json] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)


@dataclass
class Outcome:
    """What the run has found out about one host, or about the cluster."""

    errors: list[Check] = field(default_factory=list)
    # Whether `set_verdict` has been called, and why the host must fail if it must.
    is_judged: bool = False
    failure: Problem | None = None

    # The name of the play that last planned or checked the host.
    play: str = ""
    machine: Machine | None = None
    is_standalone: bool = False
    # By the role's name.
    parts: dict[str, Part] = field(default_factory=dict)
    # The roles whose last plan had something to do.
    to_change: list[str] = field(default_factory=list)

    # What `bundle`, `collect` or `remove` did with the host, such as "removed", and a remark on that.
    state: str = ""
    remark: str = ""

    # Only for the cluster: in check mode, it cannot be checked before its planned changes are made.
    is_planned: bool = False


# A host's part lasts until its role is planned or checked again; the rest, until any role is.
# The cluster's outcome lasts until the cluster is planned again, or until the report takes it.
OUTCOME = Slot("outcome", Outcome)


# Reading and writing


def of(host: Host, name: str) -> Outcome:
    """Return the outcome of the host with that name, or of CLUSTER."""
    return OUTCOME.get(host.store, name) or Outcome()


@contextlib.contextmanager
def edited(host: Host, name: str) -> Iterator[Outcome]:
    """Yield an outcome, and store it again afterwards."""
    found = of(host, name)
    yield found
    OUTCOME.put(host.store, found, name)


def forget_cluster(host: Host) -> None:
    OUTCOME.forget(host.store, CLUSTER)


def take_cluster(host: Host) -> Outcome:
    """Return the cluster's outcome, and forget it."""
    found = of(host, CLUSTER)
    forget_cluster(host)
    return found


def mark_cluster_planned(host: Host) -> None:
    with edited(host, CLUSTER) as found:
        found.is_planned = True


def begin(host: Host, roles: list[str], outdated: Sequence[str] = ()) -> None:
    """Start these roles afresh, and forget what the `outdated` ones have found."""
    with edited(host, host.name) as found:
        found.play, found.errors = host.play_name, []
        found.is_judged, found.failure = False, None
        found.is_standalone = not host.settings.ascend_kubernetes
        found.parts = {role: part for role, part in found.parts.items() if role not in outdated}
        found.parts |= {role: Part() for role in roles}


def note_plan(host: Host, planned: list[str], to_change: list[str]) -> None:
    """Store which of the `planned` roles have something to do."""
    with edited(host, host.name) as found:
        found.to_change = [role for role in found.to_change if role not in planned] + to_change


def record(host: Host, role: str, machine: Machine, part: Part) -> None:
    """Store a role's findings about the task's host."""
    with edited(host, host.name) as found:
        found.machine, found.parts[role] = machine, part


def set_state(host: Host, state: str, remark: str = "") -> None:
    """Store what a playbook with no report did with the task's host."""
    with edited(host, host.name) as found:
        found.state, found.remark = state, remark


def batch(host: Host) -> dict[str, Outcome]:
    """Return the outcomes of the hosts that the play is working on now.

    Once a run_once task has failed and been rescued, Ansible's own list lacks all hosts but one, though they go on.
    So a host after that one also counts, if this play has begun with it and no report has judged it yet.
    """
    listed = set(host.batch())
    from_first_listed = itertools.dropwhile(lambda name: name not in listed, host.reached_hosts())
    found = {name: of(host, name) for name in from_first_listed}
    return {
        name: entry
        for name, entry in found.items()
        if name in listed or (entry.play == host.play_name and not entry.is_judged)
    }


def hosts_with(host: Host, role: str) -> dict[str, Outcome]:
    """Return the hosts of the batch that the role has been run for."""
    return {name: found for name, found in batch(host).items() if role in found.parts}


def in_cluster(host: Host, role: str) -> dict[str, Outcome]:
    """Return the hosts of the batch that the role has been run for, and that belong to a cluster."""
    return {name: found for name, found in hosts_with(host, role).items() if not found.is_standalone}


# Errors


def as_checks(kind: Check, caught: AscendError | OSError | NodeUnusable) -> list[Check]:
    """Turn an error into one check of that kind for each of its problems."""
    if isinstance(caught, NodeUnusable):
        what = "cannot be reached" if isinstance(caught, NodeUnreachable) else "cannot be used"
        check_id = kind.id if kind is RUN_STOPPED else NODE_UNUSABLE.id
        return [replace(NODE_UNUSABLE, id=check_id, detail=f"The node {what}: {caught}")]
    error = as_ascend_error(caught)
    problems = error.errors if isinstance(error, Refused) else [error]
    checks = [replace(kind, detail=problem.detail_with_impact, fix=problem.fix) for problem in problems]
    # In the report, the check's id tells whether anything was changed. A summary without ids must say so.
    if kind is RUN_STOPPED and error.impact_message not in checks[-1].detail:
        checks[-1] = replace(checks[-1], detail=f"{checks[-1].detail} {error.impact_message}")
    return checks


@contextlib.contextmanager
def recording(host: Host, kind: Check) -> Iterator[None]:
    """Store an error of the block as a check like `kind`, and raise it again."""
    try:
        yield
    except (AscendError, OSError, NodeUnusable) as error:
        if kind is CLUSTER_FAILED:
            # The cluster's set-up goes on after some errors, so it can have several.
            with edited(host, CLUSTER) as found:
                found.errors += as_checks(kind, error)
        else:
            with edited(host, host.name) as found:
                found.errors = as_checks(kind, error)
        raise
    finally:
        if kind is CLUSTER_FAILED and host.check_mode and host.changed:
            mark_cluster_planned(host)


@contextlib.contextmanager
def deferring_cluster_error(host: Host) -> Iterator[None]:
    """Store an error of the block, and let the cluster's set-up go on. `raise_cluster_errors` raises it afterwards."""
    try:
        with recording(host, CLUSTER_FAILED):
            yield
    except (AscendError, OSError) as error:
        # A later task may end the play first, and must not hide this.
        host.warn(f"{as_ascend_error(error).detail_with_impact} The rest of the cluster's set-up goes on.")


def raise_cluster_errors(host: Host) -> None:
    if errors := [AscendError(check.detail, check.fix) for check in of(host, CLUSTER).errors]:
        raise Refused(errors, "The rest of the cluster's set-up was applied.")


def record_rescued(host: Host, is_of_cluster: bool) -> None:
    """Store the failure that a `rescue` section is handling, unless its task has done so."""
    problems = failed_task.problems(host)
    if not is_of_cluster:
        with edited(host, host.name) as found:
            found.errors = found.errors or as_checks(CHANGE_FAILED, problems[0])
            found.is_judged, found.failure = False, None
        return
    with edited(host, CLUSTER) as found:
        for problem in problems:
            stored = [host.add_cli_options(printable(check.detail)) for check in found.errors]
            is_list_of_stored = problem.code is Code.SEVERAL and stored
            if problem.detail not in stored and not is_list_of_stored:
                found.errors += as_checks(CLUSTER_FAILED, problem)


def failed_result(error: AscendError) -> Json:
    """Return the result of a task that has failed with this error."""
    return {
        "failed": True,
        "msg": printable(str(error)),
        "code": error.code.value,
        "detail": printable(error.detail_with_impact),
        "fix": printable(error.fix),
    }


# Verdicts


def failure(code: Code, detail: str, fix: str = "") -> Problem:
    """Return a reason to fail a host. It makes no claim about what the run has changed."""
    return Problem(detail, fix, Impact.UNKNOWN, code=code)


def failure_of_checks(checks: list[Check]) -> Problem | None:
    """Return these bad checks as a reason to fail a host, or None if there are none."""
    if not checks:
        return None
    detail = " ".join(f"{check.id}: {check.detail}" for check in checks)
    fixes = dict.fromkeys(check.fix for check in checks if check.fix)
    return failure(Code.CHECKS_FAILED, detail, " ".join(fixes))


def set_verdict(host: Host, name: str, reason: Problem | None) -> None:
    """Store why the host with that name must fail at the end of the run. With None it passes."""
    with edited(host, name) as found:
        found.is_judged, found.failure = True, reason


def verdict(host: Host) -> Json | None:
    """Return a failed result if the task's host must fail. Where --tags left the report out, the stored errors decide."""
    found = of(host, host.name)
    reason = found.failure if found.is_judged else failure_of_checks(found.errors + of(host, CLUSTER).errors)
    return failed_result(reason.as_error()) if reason else None
