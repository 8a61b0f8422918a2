"""Plan and check a node for all its domains together, in one round trip each."""

from __future__ import annotations

import contextlib
import os

from ...module_utils._node.inspection import inspect
from .._core.calls import Call
from .._core.host import Host
from .._core.problems import Problems
from .._data import Json
from .._kube.credentials import NoKubeconfig
from .._packages import delivery
from .._results import cluster_outcome, outcome
from .._results.outcome import CHECK_FAILED, PLAN_REFUSED
from . import guard
from .shared import inspection as npu_inspection
from .shared import registry, twins
from .shared.interface import Domain, Planning
from .shared.registry import every_domain

# Loaded once, before Ansible forks for each host.
every_domain()


def check_variables(host: Host, domains: list[Domain]) -> None:
    host.refuse_misspellings()
    problems = Problems()
    problems.errors += host.settings.problems(domain.role for domain in domains)
    for domain in domains:
        with problems.gathered():
            domain.check_variables(host, problems)
    problems.refuse_if_any()


def _chosen(host: Host, roles: list[str]) -> tuple[list[Domain], list[Domain]]:
    """Return the domains to converge, and those to check. With no roles, the host's groups and the run's tags decide."""
    if roles:
        return registry.of_roles(roles), registry.of_roles(roles)
    tagged = [domain for domain in every_domain() if host.runs_tag(domain.name)]
    of_host = registry.of_groups(host) if tagged else []
    converged = [domain for domain in of_host if domain in tagged]
    return converged, of_host if host.runs_tag("verify") else converged


def _check_reads(host: Host, domains: list[Domain]) -> list[Call]:
    return [read for domain in domains for read in domain.check_reads(host)]


def _warn_of_unused_files(host: Host) -> None:
    catalog = delivery.catalog(host)
    if os.path.isdir(catalog.folder) and (passed_over := catalog.passed_over()):
        host.warn(f"In {catalog.folder}: {passed_over}")


def plan(host: Host, roles: list[str]) -> Json:
    """Find every problem before any role changes anything. If nothing is to change, also check the node."""
    with outcome.recording(host, PLAN_REFUSED):
        converged, checked = _chosen(host, roles)
        # What other roles have found out about the same hardware may not hold after this one.
        groups = {domain.group for domain in converged}
        outdated = [domain.name for domain in every_domain() if domain.group in groups]
        outcome.begin(host, [domain.name for domain in checked], outdated)
        check_variables(host, converged)
        reads = [read for domain in converged for read in domain.plan_reads(host)]
        planning = Planning(host.ask(reads + _check_reads(host, checked)), Problems())
        for domain in converged:
            with planning.problems.gathered():
                if todo := domain.plan(host, planning):
                    planning.todo[domain.name] = todo
        if planning.todo and not roles and host.is_in("ascend_nodes") and inspect not in planning.answers.replies:
            # The tags have left out the domains that would have seen it.
            npu_inspection.refuse_mid_upgrade(host, npu_inspection.inspect(host))
        if planning.todo:
            _warn_of_unused_files(host)
        planning.problems.refuse_if_any()
        guard.arm(host, is_site=not roles)
        outcome.note_plan(host, [domain.name for domain in converged], list(planning.todo))
    with outcome.recording(host, CHECK_FAILED):
        for domain in [] if planning.todo else checked:
            domain.check(host, planning.answers)
    return {"changes": bool(planning.todo), **planning.todo}


def check(host: Host, roles: list[str], after_changes: bool) -> Json | None:
    if after_changes and outcome.of(host, host.name).errors:
        return {"skipped": True, "msg": "An earlier task stopped this node."}
    with outcome.recording(host, CHECK_FAILED):
        if after_changes:
            _converged, checked = _chosen(host, roles)
        else:
            host.warn_of_misspellings()
            checked = registry.of_roles(roles) if roles else registry.of_groups(host)
        outcome.begin(host, [domain.name for domain in checked])
        answers = host.ask(_check_reads(host, checked))
        for domain in checked:
            domain.check(host, answers)
    return None


def converge_cluster_objects(host: Host, roles: list[str], kubeconfig_optional: bool) -> None:
    domains = registry.of_roles(roles) if roles else [domain for domain in every_domain() if host.runs_tag(domain.name)]
    twins.stop_them(host)
    with cluster_outcome.recording(host):
        host.refuse_misspellings()
    for domain in domains:
        with (
            cluster_outcome.recording(host),
            contextlib.suppress(NoKubeconfig) if kubeconfig_optional else contextlib.nullcontext(),
        ):
            domain.converge_cluster(host)
