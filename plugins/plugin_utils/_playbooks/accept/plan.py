"""Inspect every node, decide which can be tested now, and split those into batches."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils._base import commands, host_patterns
from ....module_utils._node.acceptance import inspect_chips
from ..._chips.usage import activity
from ..._chips.usage.questions import question, usage_of
from ..._claims import claim_record, claim_store, occupancy, service_record
from ..._claims.claim_record import Purpose
from ..._claims.limit import Limit
from ..._claims.occupancy import Occupancy
from ..._claims.service_record import Closed
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._kube import nodes as kube_nodes
from ..._kube import resources
from ..._kube.node_list import Machine, Nodes
from ..._kube.objects import connect
from ..._report import report_files
from ..._report_folder.folder import ReportFolder
from ..._roles.network.settings import NetworkSettings
from ..._roles.shared import duplicate_hosts, registry
from ..._rollout.node_errors import NODE_ERRORS, describe
from ..._rollout.node_usage import USAGE, NodeUsage, saved_occupancy, saved_usage
from . import ports, summary, trial
from .peers import PassMarks
from .settings import SET_UP, UNITS, WITH_LINK_TOLERANCE, AcceptSettings, Level
from .trial import Finding, State, Trial


class LimitWithoutReboots(Limit):
    """`accept` reboots nothing, so control-plane nodes need not go singly."""

    def obstacle_to_reboot(self, name: str) -> str:
        return ""


@dataclass
class Room:
    """What the limit leaves for the nodes in service of one kind: those in a cluster, or those in none."""

    most: int
    # How many can be tested at once.
    at_once: int
    # Those that the run has quarantined.
    closed: list[str] = field(default_factory=list)


# By `kind_of`. Lasts until the next plan.
ROOM = Slot("accept-room", Room)


def kind_of(found: Trial) -> str:
    return "hosts" if found.is_standalone else "nodes"


def _new_trial(host: Host) -> Trial:
    settings = AcceptSettings(host.variable)
    tolerances = {
        test: settings.ascend_accept_link_tolerance if test in WITH_LINK_TOLERANCE else settings.ascend_accept_tolerance
        for test in (*UNITS, *(own.name for own in settings.user_tests))
    }
    return Trial(
        level=settings.level,
        skipped=settings.ascend_accept_skip,
        marks=PassMarks(tolerances, settings.floors),
        pool=NetworkSettings(host.variable).npu_network_pool,
        is_standalone=not host.settings.ascend_kubernetes,
    )


def _inspect(host: Host, found: Trial) -> None:
    if found.is_standalone:
        claim_store.remember(host, None)
        claim_store.HostClaimStore(host).read()
    found.inspection = host.run(inspect_chips, host.settings.npu_verify_timeout)
    found.machine, found.pool = Machine.of(host, found.inspection.identity), found.pool or found.inspection.family
    duplicate_hosts.register(host, found.inspection.identity, ["ascend_nodes"])
    USAGE.put(host.store, NodeUsage(usage_of(host), question(host)), host.name)


def give_up(found: Trial, detail: str, fix: str = "") -> None:
    """End the trial of a node that cannot be tested."""
    found.doubt(Finding(SET_UP, detail, fix))
    found.end(State.UNKNOWN, "")


def survey(host: Host) -> Json:
    """Inspect the node. Bad variables fail the run, and an error of the node only makes it unknown."""
    registry.require_group(host, "ascend_nodes")
    host.refuse_misspellings()
    AcceptSettings(host.variable).check()
    found = _new_trial(host)
    try:
        _inspect(host, found)
    except NODE_ERRORS as error:
        give_up(found, describe(error, with_impact=False))
    ports.read(host, is_reached=found.state == State.DUE)
    trial.save(host, {host.name: found})
    return {}


def is_in_service(node: Json) -> bool:
    """Return whether testing the node takes it from its users."""
    return not service_record.of(node).closed or claim_record.lacks_cordon(node)


def why_busy(found: Occupancy) -> str:
    return f"It runs {found.jobs}. {found.outside.fix if not found.work else 'Run again when that has ended.'}"


def _settle(name: str, found: Trial, node: Json, in_use: Occupancy, limit: Limit) -> None:
    """Defer the node, or give it up, if it cannot be tested now."""
    found.node, found.service = kube_nodes.name_of(node), service_record.of(node)
    found.is_in_service = is_in_service(node)
    found.resume(node)
    problem = found.inspection.problem if found.inspection else None
    if found.service.state == Closed.UNKNOWN:
        give_up(found, service_record.UNREADABLE, service_record.UNREADABLE_FIX)
    elif claim_record.is_claimed_for_other_than(node, Purpose.ACCEPT):
        found.end(State.DEFERRED, describe(claim_record.refusal(node, name), with_impact=False))
    elif found.is_resumed:
        found.detail = "An earlier run has begun its tests."
    elif problem:
        give_up(found, problem.detail, problem.fix)
    elif not kube_nodes.is_ready(node):
        give_up(found, "Its Node is not Ready.", "See the kubelet's log on the node.")
    elif in_use.is_busy:
        found.end(State.DEFERRED, why_busy(in_use))
    elif not (found.is_standalone or kube_nodes.is_labelled(node) or resources.offered(node) or found.service):
        give_up(found, "It has not been through site, or its Node has joined again.", commands.RUN_SITE)
    elif found.is_in_service and (obstacle := limit.obstacle(found.node)):
        found.end(State.DEFERRED, obstacle)


def _settle_nodes(host: Host, trials: dict[str, Trial]) -> Limit:
    cluster = connect(host)
    cluster.refuse_if_old()
    nodes = Nodes(cluster)
    limit = LimitWithoutReboots(nodes.by_name, host.settings.ascend_upgrade_max_unavailable)
    matched = {name: nodes.find(found.machine) for name, found in trials.items() if found.machine}
    pods = activity.pods_by_node(
        cluster, {kube_nodes.name_of(node) for node in matched.values() if node}, lambda _pod: True
    )
    for name, found in trials.items():
        if node := matched.get(name):
            _settle(name, found, node, saved_occupancy(host, name, pods[kube_nodes.name_of(node)]), limit)
        elif found.machine:
            error = nodes.why_not_found(found.machine)
            give_up(found, error.detail, error.fix)
    return limit


def _settle_hosts(host: Host, trials: dict[str, Trial], every: list[str]) -> Limit:
    claim_store.begin_rollout(host, every, report_files.stored_service(host) if len(every) > len(trials) else {})
    hosts = claim_store.seen_hosts(host)
    limit = LimitWithoutReboots(hosts, host.settings.ascend_upgrade_max_unavailable)
    for name, found in trials.items():
        seen = saved_usage(host, name)
        _settle(name, found, hosts[name], occupancy.of(seen.question, seen.usage, None), limit)
    return limit


def _room(limit: Limit, trials: dict[str, Trial]) -> Room:
    # A node that an earlier run has left is back in service after the first batch.
    resumed = [found.node for found in trials.values() if found.is_resumed]
    return Room(limit.most, at_once=max(1, limit.most - len(limit.after_return_of(resumed).unavailable)))


def plan(host: Host) -> Json:
    """Settle which nodes can be tested, and return the plan."""
    if errors := host.settings.problems(["upgrade"]):
        raise errors[0]
    # A damaged file ends the run here, before any node is closed for it.
    report_files.stored_figures(ReportFolder.of(host))
    trials = trial.all_of(host, host.play_hosts())
    for name, found in trials.items():
        if duplicate := duplicate_hosts.error_for(host, name):
            give_up(found, duplicate.detail, duplicate.fix)
    due = {name: found for name, found in trials.items() if found.state == State.DUE}
    if members := {name: found for name, found in due.items() if not found.is_standalone}:
        ROOM.put(host.store, _room(_settle_nodes(host, members), members), "nodes")
    if standalone := {name: found for name, found in due.items() if found.is_standalone}:
        every = [name for name, found in trials.items() if found.is_standalone]
        ROOM.put(host.store, _room(_settle_hosts(host, standalone, every), standalone), "hosts")
    trial.save(host, trials)
    to_ping = any(found.state == State.DUE and found.level != Level.INSPECT for found in trials.values())
    return {"summary": summary.plan_lines(host, trials), "pings": to_ping and not host.check_mode}


def batches(host: Host) -> Json:
    """Return the `hosts` and the `serial` of the next play.

    The closed nodes are all in its last batch, so that none is opened before the other nodes' figures are in.
    """
    due = trial.all_of(host, host.play_hosts(), State.DUE)
    found = [[name for name, one in due.items() if one.is_resumed]]
    for kind in ("nodes", "hosts"):
        own = {name: one for name, one in due.items() if kind_of(one) == kind and one.is_in_service}
        if waiting := [name for name, one in own.items() if not one.is_resumed]:
            size = ROOM.require(host.store, kind).at_once
            first = max(0, size - (len(own) - len(waiting)))
            found[0] += waiting[:first]
            found += [waiting[start : start + size] for start in range(first, len(waiting), size)]
    found[-1] += [name for name, one in due.items() if not (one.is_resumed or one.is_in_service)]
    sizes = [len(batch) for batch in found if batch]
    return {"hosts": [host_patterns.only(name) for batch in found for name in batch] or ["!all"], "sizes": sizes or [1]}
