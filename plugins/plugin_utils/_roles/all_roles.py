"""Plan and check a node for all of its roles together, in one round trip each."""

from __future__ import annotations

import contextlib
import os

from ...module_utils._node.inspection import inspect
from .._core import change_plan
from .._core.calls import Call
from .._core.host import Host
from .._core.problems import Problems
from .._data import Json
from .._kube.credentials import NoKubeconfig
from .._packages import delivery
from .._results import outcome
from .._results.outcome import CHECK_FAILED, PLAN_REFUSED
from . import preflight
from .shared import duplicate_hosts, npu_inspection, registry
from .shared.interface import Planning, Role
from .shared.registry import every_role

# Import the roles now, before Ansible forks, so that each host's worker does not import them again.
every_role()


def check_variables(host: Host, roles: list[Role]) -> None:
    """Raise all problems with these roles' variables at once."""
    host.refuse_misspellings()
    problems = Problems()
    problems.errors += host.settings.problems(role.ansible_name for role in roles)
    for role in roles:
        with problems.collecting():
            role.check_variables(host, problems)
    problems.refuse_if_any()


def _chosen(host: Host, role_names: list[str]) -> tuple[list[Role], list[Role]]:
    """Return the roles to converge, and those to check.

    Without role names, as in `site`, the host's groups and the run's tags decide.
    """
    if role_names:
        return registry.by_names(role_names), registry.by_names(role_names)
    tagged = [role for role in every_role() if host.runs_tag(role.name)]
    of_host = registry.roles_of_host(host) if tagged else []
    converged = [role for role in of_host if role in tagged]
    return converged, of_host if host.runs_tag("verify") else converged


def _check_reads(host: Host, roles: list[Role]) -> list[Call]:
    return [read for role in roles for read in role.check_reads(host)]


def _warn_of_unused_files(host: Host) -> None:
    catalog = delivery.catalog(host)
    if os.path.isdir(catalog.folder) and (passed_over := catalog.describe_unused_files()):
        host.warn(f"In {catalog.folder}: {passed_over}")


def plan(host: Host, role_names: list[str]) -> Json:
    """Plan the node's changes, and raise every problem before any role changes anything.

    If nothing is to change, also check the node, from the same round trip.
    """
    change_plan.begin(host)
    with outcome.recording(host, PLAN_REFUSED):
        converged, checked = _chosen(host, role_names)
        # What other roles have found out about the same hardware may not hold after this one.
        groups = {role.group for role in converged}
        outdated = [role.name for role in every_role() if role.group in groups]
        outcome.begin(host, [role.name for role in checked], outdated)
        check_variables(host, converged)
        reads = [read for role in converged for read in role.plan_reads(host)]
        planning = Planning(host.ask(reads + _check_reads(host, checked)), Problems())
        for role in converged:
            with planning.problems.collecting():
                if todo := role.plan(host, planning):
                    planning.todo[role.name] = todo
        if planning.todo and not role_names and host.is_in("ascend_nodes") and inspect not in planning.answers.replies:
            # The tags have left out the roles that inspect the node, and so would have seen an unfinished upgrade.
            npu_inspection.refuse_unfinished_rollout(host, npu_inspection.inspect(host))
        if planning.todo:
            _warn_of_unused_files(host)
        planning.problems.refuse_if_any()
        preflight.arm(host, is_site=not role_names)
        outcome.note_plan(host, [role.name for role in converged], list(planning.todo))
    with outcome.recording(host, CHECK_FAILED):
        if not planning.todo:
            for role in checked:
                role.check(host, planning.answers)
    return {"changes": bool(planning.todo), **planning.todo}


def check(host: Host, role_names: list[str], after_changes: bool) -> Json | None:
    """Run the roles' checks on the node, and record them for the report."""
    if after_changes and outcome.of(host, host.name).errors:
        return {"skipped": True, "msg": "An earlier task stopped this node."}
    with outcome.recording(host, CHECK_FAILED):
        if after_changes:
            _converged, checked = _chosen(host, role_names)
        else:
            host.warn_of_misspellings()
            checked = registry.by_names(role_names) if role_names else registry.roles_of_host(host)
        outcome.begin(host, [role.name for role in checked])
        answers = host.ask(_check_reads(host, checked))
        for role in checked:
            role.check(host, answers)
    return None


def converge_cluster_objects(host: Host, role_names: list[str], kubeconfig_optional: bool) -> None:
    """Let each role apply its own objects to the cluster, such as KAE's device plugin."""
    roles = registry.by_names(role_names) if role_names else [role for role in every_role() if host.runs_tag(role.name)]
    duplicate_hosts.fail_all(host)
    with outcome.recording(host, outcome.CLUSTER_FAILED):
        host.refuse_misspellings()
    for role in roles:
        with (
            outcome.recording(host, outcome.CLUSTER_FAILED),
            contextlib.suppress(NoKubeconfig) if kubeconfig_optional else contextlib.nullcontext(),
        ):
            role.converge_cluster(host)
