"""Check the cluster, put every role's findings together in the report, and decide which hosts fail."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._base import wire
from ...module_utils._base.check import FAIL, PASS, SKIPPED, UNKNOWN, Check, overall
from ...module_utils._base.errors import AscendError, Code, Problem
from .._claims import service_record
from .._claims.claim_store import NodeClaimStore
from .._core import change_plan
from .._core.host import Host
from .._core.store import Slot
from .._data import Json
from .._kube.node_list import Nodes
from .._kube.nodes import name_of
from .._kube.objects import connect
from .._report_folder.folder import ReportFolder
from .._results import outcome
from .._results.outcome import Outcome
from .._results.publishing import WITHOUT_CHECK, not_read, not_saved, stamp
from .._roles.shared import duplicate_hosts, gate
from .._roles.shared.cluster_view import ClusterView
from .._roles.shared.npu_verification import VERIFIED
from .._roles.shared.registry import every_role
from . import report_files, service, summary
from .model import CLUSTER_PLANNED, NODE_PLANNED, ClusterEntry, NodeEntry, Report
from .plan_summary import PlanSummary

NOT_REACHED = Check("node.run", UNKNOWN, "The run did not get as far as verifying this node.", "See the errors above.")
NO_CLUSTER = Check("cluster.api", SKIPPED, "No host of this run belongs to a cluster.")
# For npu_verify_result. A node's entry lasts until its host takes it; both last at most until the next report.
NODE_RESULT = Slot("node-result", NodeEntry)
CLUSTER_RESULT = Slot("cluster-result", ClusterEntry)


def _list_nodes(host: Host) -> Nodes | None:
    """Return the cluster's Nodes, or None if no host of the batch belongs to a cluster."""
    if all(entry.is_standalone for entry in outcome.batch(host).values()):
        return None
    cluster = connect(host)
    cluster.refuse_if_old()
    return Nodes(cluster)


def _ask_cluster(host: Host, nodes: Nodes | None, is_planned: bool) -> list[Check]:
    """Return the cluster's checks, and add to each node those that need the API server."""
    if nodes is None:
        return [NO_CLUSTER]
    if is_planned:
        return [CLUSTER_PLANNED]
    found, cluster = [entry for entry in outcome.batch(host).values() if not entry.is_standalone], nodes.cluster
    view = ClusterView(cluster, nodes, [entry.machine for entry in found if entry.machine])
    checks = [Check("cluster.api", PASS, f"{cluster.server} has {len(nodes.by_name)} Nodes.")]
    for role in every_role():
        if any(role.name in entry.parts for entry in found):
            checks += role.check_in_cluster(host, view)
    return checks


def _mark_cluster_checks_unknown(host: Host) -> None:
    """Add as unknown each node check that needed the API server, which could not be asked."""
    for name in outcome.batch(host):
        with outcome.edited(host, name) as found:
            for role in every_role():
                if (part := found.parts.get(role.name)) and part.checks and not found.is_standalone:
                    made = {check.id for check in part.cluster_checks}
                    lacking = [check_id for check_id in role.cluster_check_ids if check_id not in made]
                    part.cluster_checks += [
                        Check(check_id, UNKNOWN, "The cluster could not be asked.") for check_id in lacking
                    ]


def _with_cli_options(host: Host, checks: list[Check]) -> list[Check]:
    return [
        replace(check, detail=host.add_cli_options(check.detail), fix=host.add_cli_options(check.fix))
        for check in checks
    ]


def _node_entry(host: Host, found: Outcome, has_planned_changes: bool) -> NodeEntry:
    parts = [found.parts[role.name] for role in every_role() if role.name in found.parts]
    checks = [
        *found.errors,
        *(check for part in parts for check in part.checks),
        *(check for part in parts for check in part.cluster_checks),
    ]
    if has_planned_changes or any(part.is_planned for part in parts):
        checks.append(NODE_PLANNED)
    checks = _with_cli_options(host, checks or [NOT_REACHED])
    versions = {name: version for part in parts for name, version in part.versions.items()}
    return NodeEntry(overall(checks), checks, [chip for part in parts for chip in part.chips], versions)


def _faults(checks: list[Check], excused: Sequence[str] = ()) -> list[Check]:
    """Return the checks that fail the run. An excused check may be unknown, but not fail."""
    return [check for check in checks if check.status == FAIL or (check.is_bad and check.id not in excused)]


def _open_new_nodes(host: Host, members: Nodes, nodes: dict[str, NodeEntry], cluster_checks: list[Check]) -> None:
    """Let the gate settle each new node of the batch. A failure to do so becomes a check in its entry."""
    new = []
    for name in outcome.in_cluster(host, "verify"):
        verified = VERIFIED.get(host.store, name)
        if verified and (node := members.find(verified.machine)) and service_record.is_new(node):
            new.append((name, verified, node))
    for name, verified, node in new:
        entry, store = nodes[name], NodeClaimStore(members.cluster, name_of(node))
        has_passed = entry.status == PASS and not _faults(cluster_checks)
        try:
            gate.after_verification(host, store, service_record.of(node), verified, has_passed)
        except AscendError as error:
            checks = [*entry.checks, Check("node.closed", UNKNOWN, f"It stays closed. {error.detail}", error.fix)]
            nodes[name] = replace(entry, status=overall(checks), checks=checks)
    if new:
        with contextlib.suppress(AscendError):
            members.refresh()


def _save(host: Host, report: Report, records: service.Records) -> tuple[Report, list[str], Problem | None]:
    """Return the report with what has changed, the summary's lines about its files, and any error.

    The error fails the run, since alerts and scripts would otherwise go on from older results.
    """
    target = ReportFolder.of(host)
    report = report_files.save(host, target, report, records)
    lines = not_read(target)
    if target.errors:
        error = target.errors[0]
        failure = outcome.failure(error.code, f"A file of the report folder is not saved. {error.detail}", error.fix)
        return report, lines + not_saved(target), failure
    if not host.group("all"):
        return report, [*lines, f"Report: {target.path_of('report.json')}"], None
    return report, [*lines, f"Report: {target.path_of('report.html')} and report.json"], None


def write(host: Host, kubeconfig_optional: bool) -> Json:
    """Make the report, save it unless in check mode, and give each host of the batch its verdict."""
    CLUSTER_RESULT.forget(host.store)
    duplicate_hosts.fail_all(host)
    for role in every_role():
        role.compare(host)
    setup, excused = outcome.take_cluster(host), []
    members = None
    try:
        members = _list_nodes(host)
        checks = setup.errors + _ask_cluster(host, members, setup.is_planned and host.check_mode)
    except AscendError as error:
        checks = [*setup.errors, Check("cluster.api", UNKNOWN, error.detail, error.fix)]
        _mark_cluster_checks_unknown(host)
        # site may be asked to do the nodes' side alone. verify passes nothing that it has not seen.
        if kubeconfig_optional and error.code is Code.NO_KUBECONFIG:
            excused = ["cluster.api", *(check_id for role in every_role() for check_id in role.cluster_check_ids)]
    outcomes = {name: outcome.of(host, name) for name in host.reached_hosts()}
    plan_entries = change_plan.entries(host)
    plan = None if plan_entries is None else PlanSummary(plan_entries, outcomes, setup.errors)
    to_change = plan.changed_nodes if plan else set()
    nodes = {name: _node_entry(host, found, name in to_change) for name, found in outcomes.items()}
    if members:
        _open_new_nodes(host, members, nodes, checks)
    records = service.known(host, members)
    report = Report(
        **stamp(),
        nodes=nodes,
        cluster=ClusterEntry(SKIPPED if checks == [NO_CLUSTER] else overall(checks), _with_cli_options(host, checks)),
        service=service.without_empty(records),
    )
    report, where, unsaved = (report, [], None) if host.check_mode else _save(host, report, records)
    next_step = summary.next_step(report)
    if not next_step and plan and plan.has_changes:
        next_step = [WITHOUT_CHECK]
    lines = summary.lines(report) + (plan.lines() if plan else []) + where + next_step
    any_failed = False
    for name, found in outcome.batch(host).items():
        faults = _faults(nodes[name].checks, excused)
        if not faults and not found.is_standalone:
            # A cluster that fails fails every host, so that a rollout with `serial` stops at once.
            faults = _faults(checks, excused)
        reason = outcome.failure_of_checks(faults) or unsaved
        outcome.set_verdict(host, name, reason)
        NODE_RESULT.put(host.store, nodes[name], name)
        any_failed = any_failed or reason is not None
    CLUSTER_RESULT.put(host.store, report.cluster)
    return {"summary": lines, "any_failed": any_failed}


def take_result(host: Host) -> Json:
    """Return the host's entry of the report, with the cluster's. Both are unknown if the report was not finished."""
    node, cluster = NODE_RESULT.get(host.store, host.name), CLUSTER_RESULT.get(host.store)
    NODE_RESULT.forget(host.store, host.name)
    if node is None or cluster is None:
        node, cluster = NodeEntry(UNKNOWN, [NOT_REACHED], [], {}), ClusterEntry(UNKNOWN, [])
    return {**wire.dump(node), "cluster": wire.dump(cluster)}
