"""The checks that need the API server: the RuntimeClass, and each Node's state, resources and probe Pod."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from dataclasses import replace

from ....module_utils._base import commands, wire
from ....module_utils._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN, Check
from ....module_utils._base.commands import RUN_SITE
from ....module_utils._base.errors import AscendError, short_list
from ....module_utils._node.verification import Verification
from ..._chips.health.plugin_view import PluginViews
from ..._chips.health.scheduler_holds import Holds
from ..._chips.usage import activity
from ..._claims import claim_record, service_record
from ..._claims.service_record import Closed
from ..._core.host import Host
from ..._data import Json, dig
from ..._kube import daemon_set, resources, volcano
from ..._kube import nodes as kube_nodes
from ..._kube.client import NODE, RUNTIME_CLASS, Cluster, is_ours
from ..._kube.node_list import Nodes
from ..._kube.nodes import PROBE_ANNOTATION
from ..._kube.volcano import Volcano
from ..._settings.settings import Settings
from ..._text.times import utc
from ..cluster import runtime_class
from ..shared.cluster_view import ClusterView
from ..shared.members import Member, await_offers, serves_handler
from . import offers, volcano_checks, volcano_probe
from .probe import ProbeResult, Probes, ProbeTarget, RetryReason, probe_result, target_on


def runtime_class_check(cluster: Cluster, name: str) -> Check:
    found = cluster.get(RUNTIME_CLASS, name)
    if found is None:
        return Check("cluster.runtime_class", FAIL, f"There is no RuntimeClass {name}.", RUN_SITE)
    if error := runtime_class.mismatch(found, name):
        return Check("cluster.runtime_class", FAIL, error.detail, error.fix)
    whose = "schedules onto verified nodes only" if is_ours(found) else "is someone else's, and has the right handler"
    return Check("cluster.runtime_class", PASS, f"RuntimeClass {name} {whose}.")


def _readiness_check(member: Member, nodes: Nodes) -> Check:
    if member.node is None:
        error = nodes.why_not_found(member.machine)
        return Check("node.ready", FAIL, error.detail, error.fix)
    if not kube_nodes.is_ready(member.node):
        return Check("node.ready", FAIL, "The Node is not Ready.", "See the kubelet's log on the node.")
    if not member.has_runtime:
        return Check("node.ready", PASS, f"Node {kube_nodes.name_of(member.node)} is Ready.")
    if not kube_nodes.is_labelled(member.node):
        return Check(
            "node.ready",
            FAIL,
            f"The Node lacks the label {kube_nodes.READY_LABEL}=ready, so NPU Pods avoid it.",
            f"Fix any other failed check. {RUN_SITE}",
        )
    return Check("node.ready", PASS, f"Node {kube_nodes.name_of(member.node)} is Ready and labelled.")


def claim_check(node: Json, host: str) -> Check:
    """Return the check for a node that another run has claimed, which is not probed."""
    refusal, reason = claim_record.refusal(node, host), claim_record.reason_of(node)
    return Check("node.upgrade", UNKNOWN, f"{refusal.detail} {reason}".strip(), refusal.fix)


def closure_checks(node: Json, host: str, accept_required: bool | None) -> list[Check]:
    """Return a check if the node's service record cannot be read, or if its closure no longer keeps Pods away."""
    record = service_record.of(node)
    if record.state == Closed.UNKNOWN:
        return [Check("node.closed", UNKNOWN, service_record.UNREADABLE, service_record.UNREADABLE_FIX)]
    is_waived = record.state == Closed.NEW and accept_required is False
    if not (record.closed and service_record.must_not_serve(node) and claim_record.lacks_cordon(node)) or is_waived:
        return []
    fix = record.closed.how_to_open(host)
    if record.state == Closed.QUARANTINED:
        fix = f"{commands.playbook('quarantine', ascend_node=host)} cordons it again, and {fix}"
    return [Check("node.closed", FAIL, f"{record.closed} Someone has lifted its cordon, so it takes work.", fix)]


def _driver_label_checks(member: Member, node: Json) -> list[Check]:
    """Return a warning if the Node's label names another driver than the node has, as after a change by hand."""
    label, driver = kube_nodes.labels(node).get(kube_nodes.DRIVER_LABEL), member.verified.versions.driver
    if label is None or not driver or label == kube_nodes.as_label_value(driver):
        return []
    detail = f"The label {kube_nodes.DRIVER_LABEL} says {label}, and the driver is {driver}."
    return [Check("node.driver_label", WARN, detail, RUN_SITE)]


def _fingerprint(verified: Verification, pods: list[Json]) -> Json:
    """Return all that a probe's pass depends on. The pass is stored on the Node, and holds while this is unchanged."""
    node, plugins = verified.node, [pod for pod in pods if activity.is_daemon(pod) and daemon_set.is_plugin(pod)]
    # A DaemonSet's revision changes with its template, and not when a Pod of it restarts.
    revisions = {
        f"{pod['spec']['containers'][0]['image']} {dig(pod, 'metadata', 'labels', resources.REVISION)}"
        for pod in plugins
    }
    return {
        "boot_id": node.boot_id,
        "handler": node.handler,
        "mount_list": node.mount_list,
        "runtime_files": node.runtime_files,
        "handler_settings": node.handler_settings,
        "plugin": sorted(revisions),
        "versions": wire.dump(verified.versions),
    }


def _for_scheduler(
    target: ProbeTarget, node: Json, pods: list[Json], free: int, holds: Holds | None
) -> ProbeTarget | ProbeResult:
    if holds and (holds.closes_node or (len(holds.chips) >= free and not resources.slices({target.key: 1}))):
        return probe_result(SKIPPED, "Volcano would give the probe Pod no chip, because of ClusterD or NodeD.")
    if holds:
        return volcano_probe.for_part_of_node(target, node, free - len(holds.chips))
    if not volcano_probe.has_plugin_for_volcano(pods) or resources.slices({target.key: 1}):
        return target
    # With no Volcano, such a plugin serves only a request for all its devices.
    if free < sum(resources.offered(node, "capacity").values()):
        return probe_result(SKIPPED, "The device plugin runs for Huawei's Volcano, which the cluster does not have.")
    return replace(target, chips=free, is_one_die=False)


def probe_or_result(
    member: Member,
    node: Json,
    pods: list[Json],
    settings: Settings,
    has_class: bool,
    check_mode: bool,
    holds: Holds | None = None,
) -> ProbeTarget | ProbeResult:
    """Return the probe to run or, if none is needed or can run, its result. `holds` is None unless Volcano places it."""
    verified, offered = member.verified, resources.offered(node)
    remembered = kube_nodes.annotation(node, PROBE_ANNOTATION)
    used = sum((Counter(resources.requested(pod)) for pod in pods), Counter[str]())
    kinds = sorted(key for key, number in resources.slices(offered).items() if number)
    others = resources.whole_chips(offered) or {key: offered[key] for key in offered.keys() - resources.slices(offered)}
    free = [key for key, number in sorted(others.items()) if number > used[key]][:1]
    free += [key for key in kinds if offered[key] > used[key]]
    if not (
        serves_handler(verified)
        and (has_class or not kube_nodes.takes_class(node))
        and kube_nodes.is_labelled(node)
        and kube_nodes.is_ready(node)
    ):
        return probe_result(SKIPPED, "A Pod could not start while other checks fail.")
    if not any(offered.values()):
        return probe_result(SKIPPED, "No device plugin offers this node's chips.")
    has_passed = _fingerprint(verified, pods).items() <= remembered.items()
    # A new probe could not prove a kind that is all in use.
    provable = set(kinds) & set(free) if free else set(kinds)
    has_passed &= provable <= set(remembered.get("slices", [])) and (not holds or remembered.get("volcano", False))
    if has_passed and not (settings.npu_verify_probe_again and free and not check_mode):
        return probe_result(
            PASS, f"A Pod passed at {remembered.get('at')}, and nothing that it proved has changed since."
        )
    if not settings.npu_verify_probe_image:
        return probe_result(
            SKIPPED, "No probe image is set, so no Pod has proved the node.", "Set npu_verify_probe_image."
        )
    if not free:
        return probe_result(
            SKIPPED,
            "No chip is free for the probe Pod.",
            f"Run {commands.VERIFY} when one is.",
            RetryReason.NO_FREE_CHIP,
        )
    if check_mode:
        return probe_result(SKIPPED, "No Pod is started in check mode.")
    key = free[0]
    target = target_on(
        kube_nodes.name_of(node), key, verified.node.family, offered[key] - used[key], len(verified.chips)
    )
    owner = tuple(verified.node.device_owner)
    target = replace(target, takes_class=kube_nodes.takes_class(node), owner=owner, further_keys=tuple(free[1:]))
    is_own_scheduler = settings.npu_verify_probe_scheduler not in ("default-scheduler", volcano.SCHEDULER)
    return target if is_own_scheduler else _for_scheduler(target, node, pods, offered[key] - used[key], holds)


class NodeChecks:
    """Checks the members' Nodes. What it has found stays readable if the API server fails half-way."""

    def __init__(self, host: Host, view: ClusterView, members: list[Member], is_claim_holder: bool = False) -> None:
        self.host = host
        self.view = view
        self.members = members
        # The caller is the run that has claimed these nodes.
        self.is_claim_holder = is_claim_holder
        # By host.
        self.checks: dict[str, list[Check]] = defaultdict(list)
        self.retry_reasons: dict[str, RetryReason | None] = {}

    def _is_claimed_by_another_run(self, node: Json) -> bool:
        return kube_nodes.is_claimed(node) and not self.is_claim_holder

    @functools.cached_property
    def volcano(self) -> Volcano | None:
        return volcano.installed(self.view.cluster)

    def _is_under_volcano(self, node: Json) -> bool:
        return volcano_probe.is_under_volcano(self.volcano, self.view.pods_on(node), self.host.settings)

    def of_volcano(self) -> list[Check]:
        """Return the checks of the cluster's Volcano."""
        pods = [pod for member in self.members if member.node for pod in self.view.pods_on(member.node)]
        return volcano_checks.of_cluster(self.view.cluster, self.volcano, volcano_probe.has_plugin_for_volcano(pods))

    def _add_probe(self, member: Member, result: ProbeResult) -> None:
        self.checks[member.machine.host].append(result.check)
        self.retry_reasons[member.machine.host] = result.retry_reason

    def _remember(self, name: str, member: Member, result: ProbeResult) -> None:
        """Store a pass in the Node's annotation, or delete the stored one after a failure."""
        fingerprint = _fingerprint(member.verified, self.view.pods_on(member.node or {}))
        passed, earlier = fingerprint | {"at": utc()}, kube_nodes.annotation(member.node or {}, PROBE_ANNOTATION)
        if self._is_under_volcano(member.node or {}):
            passed["volcano"] = True
        proved = earlier.get("slices", []) if fingerprint.items() <= earlier.items() else []
        if proved or result.slices:
            passed["slices"] = sorted({*proved, *result.slices})
        annotations = kube_nodes.annotation_patch(PROBE_ANNOTATION, passed if result.check.status == PASS else None)
        self.view.cluster.merge(NODE, name, {"metadata": {"annotations": annotations}})

    def run(self, has_class: bool) -> None:
        """Check each member's Node, and run the probe Pods that are due."""
        host, cluster = self.host, self.view.cluster
        await_offers(host, self.view.nodes, self.members)
        by_node = {kube_nodes.name_of(member.node): member for member in self.members if member.node}
        nodes = [member.node for member in self.members if member.node]
        probes = Probes(cluster, host.settings)
        if nodes and not host.check_mode:
            # Another run's probe Pod is left alone.
            probes.clean_up([kube_nodes.name_of(node) for node in nodes if not self._is_claimed_by_another_run(node)])
        has_plugin = not all(map(resources.offered, nodes)) and bool(daemon_set.existing(cluster))
        targets, plugin_views = [], PluginViews(cluster, is_for_fleet=len(nodes) > 1)
        for member in self.members:
            checks, node = self.checks[member.machine.host], member.node
            checks.append(_readiness_check(member, self.view.nodes))
            if node and not self.is_claim_holder:
                checks += closure_checks(node, member.machine.host, member.accept_required)
            if node and not kube_nodes.is_claimed(node):
                checks += _driver_label_checks(member, node)
            if node and self._is_claimed_by_another_run(node):
                checks.append(claim_check(node, member.machine.host))
            elif node and not member.has_runtime:
                if resources.offered(node):
                    checks += offers.checks(member.split, node, True, plugin_views.of(node))
            elif node:
                plugin_view, pods = plugin_views.of(node), self.view.pods_on(node)
                holds = plugin_view.holds if self._is_under_volcano(node) else None
                checks += offers.checks(member.split, node, has_plugin, plugin_view)
                checks += volcano_checks.of_node(self.volcano, node, member.verified.node.family, plugin_view.holds)
                checks += volcano_checks.of_holds(plugin_view.holds, is_expected=holds is not None)
                probe = probe_or_result(member, node, pods, host.settings, has_class, host.check_mode, holds)
                if isinstance(probe, ProbeTarget):
                    targets.append(probe)
                else:
                    self._add_probe(member, probe)
        if not targets:
            return
        # The holder of a claim repeats the whole check, and so needs no second try here.
        changed = {name for name, member in by_node.items() if member.just_changed and not self.is_claim_holder}
        for name, result in probes.run_on_each_key(targets, changed).items():
            self._add_probe(by_node[name], result)
            if result.check.status in (PASS, FAIL):
                self._remember(name, by_node[name], result)


def refuse_other_cluster(members: list[Member], nodes: Nodes) -> None:
    """Raise if no host is a Node of this cluster, as when the default kubeconfig is another cluster's."""
    if members and not any(nodes.find(member.machine) for member in members):
        if misnamed := [member.machine for member in members if member.machine.node_name in nodes.by_name]:
            error = nodes.why_not_found(misnamed[0])
            raise AscendError(f"{misnamed[0].host}: {error.detail}", error.fix)
        raise AscendError(
            f"None of {short_list([member.machine.host for member in members], 3)} is a Node of the cluster at {nodes.cluster.server}.",
            "Check ascend_kubeconfig and ascend_context, or join the nodes first.",
        )
