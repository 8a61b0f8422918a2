"""Make a rollout's plan: `survey` inspects each host, and `plan` then adds what only the cluster knows."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils._base import commands
from ...module_utils._base.check import FAIL
from ...module_utils._base.commands import RUN_SITE
from ...module_utils._base.errors import AscendError
from ...module_utils._chips.in_use import Use
from ...module_utils._node import upgrade_record
from ...module_utils._node.inspection import Inspection
from ...module_utils._node.standalone import HostState
from ...module_utils._node.upgrade_record import UpgradeRecord
from .._chips.health.plugin_view import PluginView, PluginViews
from .._chips.usage import activity, jobs
from .._claims import claim_record, claim_store, daemon_pause, occupancy, service_record
from .._claims.claim_record import Phase, Purpose
from .._claims.limit import Limit
from .._claims.pause_dry_run import PauseDryRun
from .._claims.service_record import Closed
from .._core.host import Host
from .._data import Json
from .._kube import daemon_set, eviction, resources
from .._kube import nodes as kube_nodes
from .._kube.client import NODE, RUNTIME_CLASS, ApiError, Cluster
from .._kube.node_list import Machine, Nodes
from .._kube.objects import connect
from .._report import report_files
from .._roles.shared import duplicate_hosts
from .._roles.verify import offers
from .._roles.verify.probe import Probes, ProbeTarget
from . import job_groups, preview, user_tasks
from .node_errors import NODE_ERRORS, describe
from .node_usage import NodeUsage, saved_usage
from .rollout_state import Entry, NodeState, begin_rollout, entry_of, save_entry

# All of site would refuse a node whose driver is not the inventory's, and advise an upgrade.
RESTORE_LABELS = f"Run {commands.playbook('site', '--tags', 'cluster')}, which gives it our labels."


def _resume(entry: Entry, node: Json) -> None:
    """Mark the entry as resumed, with what the earlier run's claim recorded."""
    record = claim_record.record_of(node) if kube_nodes.is_claimed(node) else None
    if record:
        # An untouched node is as the survey has just found it, and the earlier run may have recorded no versions.
        if record.touched or not entry.previous.driver:
            entry.previous = record.previous
        entry.earlier_target = record.target or entry.earlier_target
        entry.earlier_maintenance = record.maintenance or entry.earlier_maintenance
    error = user_tasks.error_if_owed(record, entry.has_after_tasks)
    if error and not entry.abandons:
        # If the survey could not read the file, it has said why.
        entry.block(entry.detail if entry.state == NodeState.BLOCKED else describe(error))
        return
    entry.state, entry.phase = NodeState.RESUMED, claim_record.phase_of(node) or Phase.CORDONED
    phase = claim_record.shown_phase(entry.phase, entry.is_standalone)
    entry.detail = (
        f"It is in the phase {phase}, which is to be given up." if entry.abandons else f"It is in the phase {phase}."
    )


def identify(host: Host, entry: Entry, node: Inspection) -> None:
    """Record in the entry what is needed to find the host's Node."""
    entry.machine, entry.has_runtime = Machine.of(host, node.identity), node.has_engine


def _refine_by_usage(
    entry: Entry, node: Json, pods: list[Json] | None, dry_run: PauseDryRun | None, seen: NodeUsage
) -> None:
    """Mark an otherwise idle entry as busy or blocked, by what runs on the node."""
    found = occupancy.of(seen.question, seen.usage, pods)
    entry.workloads, entry.has_outside_work = jobs.of_pods(found.work), found.outside.use != Use.IDLE
    # The before tasks may stop what is in the way.
    obstacle = "" if entry.tries_before_tasks else found.blocker
    if not obstacle and dry_run and entry.pauses_daemons:
        obstacle = dry_run.obstacle(node, pods or [], found.daemons)
    if not obstacle and not found.is_busy:
        obstacle = seen.policy.obstacle(found)
    if obstacle:
        entry.block(obstacle)
    elif found.blocker:
        entry.state, entry.detail = NodeState.BUSY, found.blocker
    elif not found.is_busy:
        entry.detail = f"{entry.detail} {found.losses}".strip()
    elif found.losses and seen.policy.evict:
        then = "" if seen.policy.allows_data_loss else eviction.ALLOW_DATA_LOSS
        entry.state, entry.detail = NodeState.BUSY, f"It runs {found.jobs}. {found.losses} {then}".strip()
    else:
        entry.state, entry.detail = NodeState.BUSY, f"It runs {found.jobs}."
        entry.busy_fix = seen.policy.obstacle(found)


def refine_state(
    entry: Entry,
    node: Json | None,
    pods: list[Json] | None,
    has_plugin: bool,
    why_no_node: str,
    dry_run: PauseDryRun | None,
    view: PluginView,
    seen: NodeUsage,
) -> None:
    """Correct the entry's state with what only the cluster knows."""
    closed = service_record.of(node or {}).closed
    if closed and closed.state == Closed.RESERVED:
        entry.reserved_by, entry.reserved_for_run = closed.playbook, closed.run
        entry.was_uncordoned = claim_record.lacks_cordon(node or {})
    if closed and closed.state == Closed.QUARANTINED and not (entry.abandons or entry.takes_quarantined):
        entry.state, entry.change, entry.detail = NodeState.QUARANTINED, "", str(closed)
        return
    if closed and closed.state == Closed.UNKNOWN and not entry.abandons:
        entry.block(f"{service_record.UNREADABLE} {service_record.UNREADABLE_FIX}")
        return
    if node and entry.is_standalone and kube_nodes.is_ready(node) and not claim_record.is_held(node):
        # What is left of a claim that needs no finishing must not look like a run to resume.
        node = claim_store.as_node(entry.node, HostState())
    takes_over = claim_record.KNOWN_PURPOSES if entry.abandons else [entry.purpose]
    if node and claim_record.is_claimed_for_other_than(node, *takes_over):
        refusal = claim_record.refusal(node, entry.machine.host if entry.machine else claim_record.recorded_host(node))
        entry.block(describe(refusal, with_impact=False))
    elif node and (kube_nodes.is_claimed(node) or entry.state == NodeState.RESUMED):
        _resume(entry, node)
    elif entry.state in (NodeState.BLOCKED, NodeState.CURRENT):
        return
    elif node is None:
        entry.state = NodeState.BLOCKED
        entry.detail = f"Only the node's own record is given up. {why_no_node}" if entry.abandons else why_no_node
    elif not kube_nodes.is_ready(node):
        entry.block("Its Node is not Ready. See the kubelet's log.")
    elif entry.needs_label and not kube_nodes.is_labelled(node):
        entry.block(f"It has not been through site, or its Node has joined again. {RESTORE_LABELS}")
    elif (
        entry.split
        and entry.needs_label
        and (offer := offers.resource_check(entry.split, node, has_plugin, view)).status == FAIL
    ):
        entry.block(f"{offer.id} fails already: {offer.detail} {offer.fix}")
    else:
        _refine_by_usage(entry, node, pods, dry_run, seen)


def _check_probe_can_run(host: Host, cluster: Cluster, node: Json) -> None:
    """Raise if no probe Pod could be created. That would fail the new driver, and then the old one too."""
    takes_class = kube_nodes.takes_class(node) or not kube_nodes.is_labelled(node)
    if takes_class and cluster.get(RUNTIME_CLASS, host.settings.ascend_runtime_class) is None:
        raise AscendError(
            f"There is no RuntimeClass {host.settings.ascend_runtime_class}, so no Pod could test a node.", RUN_SITE
        )
    keys = list(resources.whole_chips(resources.offered(node)))
    if keys and host.settings.npu_verify_probe_image:
        try:
            Probes(cluster, host.settings).dry_run(
                ProbeTarget(kube_nodes.name_of(node), keys[0], takes_class=takes_class)
            )
        except ApiError as error:
            raise AscendError(f"The probe Pod could not be created. {error.detail}", error.fix) from error


def _refine_cluster_nodes(host: Host, found: dict[str, Entry]) -> tuple[Limit, list[str]]:
    """Refine the entries of the hosts in the cluster. Return the limit, and the Nodes that have no NPU."""
    cluster = connect(host)
    cluster.refuse_if_old()
    nodes = Nodes(cluster)
    # A host that is in its reboot, or is switched off, cannot say which Node it is.
    by_record = {
        claim_record.recorded_host(node): node
        for node in nodes.by_name.values()
        if kube_nodes.is_claimed(node) or service_record.of(node).closed
    }
    matched = {
        name: nodes.find(entry.machine) if entry.machine else by_record.get(name) for name, entry in found.items()
    }
    due = {kube_nodes.name_of(node) for name, node in matched.items() if node and found[name].state == NodeState.IDLE}
    others = [kube_nodes.name_of(node) for name, node in matched.items() if node and not found[name].needs_label]
    if to_probe := due - set(others):
        _check_probe_can_run(host, cluster, nodes.by_name[min(to_probe)])
    pods = activity.pods_by_node(cluster, due, keep=lambda _pod: True)
    dry_run = PauseDryRun(cluster, host.settings.npu_verify_probe_image)
    views = PluginViews(cluster, is_for_fleet=len(found) > 1)
    has_plugin = bool(due) and any(map(daemon_set.is_plugin, dry_run.daemon_sets.values()))
    for name, entry in found.items():
        why_no_node = ""
        if node := matched[name]:
            entry.node, entry.owner = kube_nodes.name_of(node), claim_record.owner_of(node)
        elif entry.machine:
            why_no_node = describe(nodes.why_not_found(entry.machine), with_impact=False)
        view = views.of(node) if node and entry.node in due else PluginView()
        refine_state(
            entry, node, pods.get(entry.node, []), has_plugin, why_no_node, dry_run, view, saved_usage(host, name)
        )
    return Limit(nodes.by_name, host.settings.ascend_upgrade_max_unavailable, others), others


def _refine_standalone_hosts(host: Host, found: dict[str, Entry]) -> Limit:
    """Refine the entries of the hosts with no cluster. Return their limit."""
    has_silent_host = any(entry.machine is None for entry in found.values())
    claim_store.begin_rollout(host, list(found), report_files.stored_service(host) if has_silent_host else {})
    hosts = claim_store.seen_hosts(host)
    for name, entry in found.items():
        entry.node, entry.owner = name, claim_record.owner_of(hosts[name])
        refine_state(entry, hosts[name], None, False, "", None, PluginView(), saved_usage(host, name))
    return Limit(hosts, host.settings.ascend_upgrade_max_unavailable)


def plan(host: Host, change_of_resumed: Callable[[Entry], str]) -> Json:
    """Settle each host's state, and return the plan. `change_of_resumed` describes a node that an earlier run has left."""
    if errors := host.settings.problems(["upgrade"]):
        raise errors[0]
    if host.settings.ascend_upgrade_abandon and not host.variable("ansible_limit"):
        raise AscendError(
            "ascend_upgrade_abandon is set without --limit, and so for every node.", "Name the nodes with --limit."
        )
    # One error is then enough for a file that all hosts share.
    user_tasks.checked_files(host)
    found = {name: entry_of(host, name) for name in host.play_hosts()}
    due = [entry for entry in found.values() if entry.state == NodeState.IDLE]
    # By whether their hosts are outside a cluster.
    limits: dict[bool, Limit] = {}
    others: list[str] = []
    if members := {name: entry for name, entry in found.items() if not entry.is_standalone}:
        limits[False], others = _refine_cluster_nodes(host, members)
    if standalone := {name: entry for name, entry in found.items() if entry.is_standalone}:
        limits[True] = _refine_standalone_hosts(host, standalone)
    for name, entry in found.items():
        if duplicate := duplicate_hosts.error_for(host, name):
            entry.block(describe(duplicate))
    groups = job_groups.of(found)
    together = job_groups.closed_together(groups, limits[False]) if groups and host.settings.ascend_upgrade_wait else {}
    for name, entry in found.items():
        entry.closed_with = together.get(name, [])
        if entry.state == NodeState.RESUMED and not entry.abandons:
            entry.change = change_of_resumed(entry)
        save_entry(host, name, entry)
    begin_rollout(host, min(limit.most for limit in limits.values()), others)
    task_files = sorted({path for entry in found.values() for path in entry.task_files})
    return preview.plan_result(host, found, limits, due, groups) | {"task_files": task_files}


def survey(host: Host, purpose: Purpose, examine: Callable[[Host, Entry], None]) -> Json:
    """Let `examine` fill this host's entry, and store it. An error blocks the host, and does not fail it."""
    entry = Entry(purpose=purpose)
    try:
        entry.is_standalone = not host.settings.ascend_kubernetes
        entry.takes_quarantined = host.settings.ascend_upgrade_quarantined
        entry.task_files, entry.has_after_tasks = user_tasks.checked_files(host), bool(host.settings.ascend_after_tasks)
        entry.tries_before_tasks = bool(host.settings.ascend_before_tasks) and not host.settings.ascend_upgrade_reserve
        if entry.is_standalone:
            claim_store.remember(host, None)
            claim_store.HostClaimStore(host).read()
        examine(host, entry)
    except NODE_ERRORS as error:
        entry.block(describe(error))
    save_entry(host, host.name, entry)
    return {}


def is_settled_by_record(host: Host, entry: Entry, record: UpgradeRecord | None) -> bool:
    """Take in the node's own record of an unfinished run. Return True if there is no more to examine."""
    entry.has_stale_record = record is not None and not record.touched
    if entry.abandons and record:
        entry.state, entry.has_record_to_abandon = NodeState.RESUMED, True
    elif entry.abandons:
        entry.state, entry.detail = NodeState.CURRENT, "It has nothing to give up."
    elif record and record.touched and bool(record.maintenance) != (entry.purpose == Purpose.MAINTAIN):
        entry.block(f"The node is {record.description}. {record.advice(host.name)}")
    elif record and record.touched:
        entry.state, entry.previous, entry.earlier_target = NodeState.RESUMED, record.previous, record.target
        entry.earlier_maintenance = record.maintenance
    return entry.state != NodeState.IDLE


def drop_needless_record(host: Host, entry: Entry) -> None:
    """Delete the node's own record if its run changed nothing, or if it is given up and has no Node."""
    if entry.has_record_to_abandon and not entry.node:
        host.run(upgrade_record.end)
    elif entry.has_stale_record and entry.state != NodeState.RESUMED:
        # Its Node may have been deleted, and the claim with it, just before that run paused the DaemonSets.
        if entry.node and not entry.is_standalone:
            cluster = connect(host)
            if not kube_nodes.is_claimed(cluster.get(NODE, entry.node) or {}):
                daemon_pause.resume(cluster, entry.node)
        host.run(upgrade_record.end_if_untouched)
