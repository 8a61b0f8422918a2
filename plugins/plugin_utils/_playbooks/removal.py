"""Take our changes off a node. What others put there, and what the cluster shares, stays."""

from __future__ import annotations

from ...module_utils._base.errors import AscendError, Code, short_list
from ...module_utils._node import standalone, upgrade_record
from ...module_utils._node.inspection import Inspection
from .._chips.usage import activity
from .._chips.usage.questions import usage_of
from .._claims import claim_record, closing, membership, service_record
from .._claims.claim_record import Phase, Purpose
from .._claims.claim_store import ClaimStore, HostClaimStore, NodeClaimStore
from .._claims.ownership import claimed, without_limit
from .._claims.service_record import Closed, ServiceRecord
from .._core.host import Host
from .._core.problems import Problems
from .._core.waiting import wait_until
from .._data import Json
from .._engine import kubelet
from .._kube import cordon, resources
from .._kube import nodes as kube_nodes
from .._kube.client import NODE, POD, PREFIX, Cluster
from .._kube.node_list import Machine, Nodes
from .._kube.objects import Objects, connect
from .._results import outcome
from .._roles.cluster import vendor_labels
from .._roles.shared import npu_inspection, registry
from .._roles.shared.interface import RemovalContext
from .._roles.shared.registry import every_role

GONE_SECONDS = 120
# A node that is to be removed no longer needs the reboot that site has left unfinished.
INHERITED = (Purpose.REMOVE, Purpose.REBOOT)
GO_LAST = (kube_nodes.CLAIM_LABEL, cordon.CORDON, service_record.CLOSED_LABEL, PREFIX + service_record.ANNOTATION)


def _our_keys(entries: dict[str, str]) -> list[str]:
    """Return the keys of our labels or annotations, except those of the claim and the service record, which go last."""
    return [key for key in entries if key.startswith(PREFIX) and key not in GO_LAST]


def _leave_cluster(objects: Objects, nodes: Nodes, member: Json, leaving: list[Json]) -> None:
    """Take our labels and annotations off the Node, and wait for the Pods that needed them to end."""
    host = objects.host
    our_labels = dict.fromkeys(_our_keys(kube_nodes.labels(member)))
    nodes.label(objects, member, our_labels | vendor_labels.to_restore(member))
    if host.check_mode:
        return
    if notes := _our_keys(member["metadata"].get("annotations", {})):
        objects.cluster.merge(NODE, kube_nodes.name_of(member), {"metadata": {"annotations": dict.fromkeys(notes)}})
    for pod in leaving:
        objects.cluster.delete(POD, pod)
    uids = {pod["metadata"]["uid"] for pod in leaving}
    if uids and not wait_until(lambda: not uids & {box.uid for box in usage_of(host).sandboxes}, GONE_SECONDS):
        raise AscendError(
            f"{short_list([resources.title(pod) for pod in leaving])} did not end.",
            "Run again.",
            "Only the label was removed.",
        )


def _ends_with_the_label(pod: Json, runtime_class: str) -> bool:
    """Return whether this is a DaemonSet's Pod that runs here only because of our label."""
    return (
        activity.is_daemon(pod)
        and (
            pod["spec"].get("runtimeClassName") == runtime_class
            or kube_nodes.BY_DEFAULT.items() <= pod["spec"].get("nodeSelector", {}).items()
        )
        and not resources.wants_chips(pod)
    )


def _removal_context(host: Host, node: Inspection, pods: list[Json] | None, problems: Problems) -> RemovalContext:
    """Return what the roles need for the removal. Raise all that forbids it."""
    if node.upgrade:
        problems.add(f"The node is {node.upgrade.description}.", node.upgrade.advice(host.name))
    leaving = [pod for pod in pods or [] if _ends_with_the_label(pod, host.settings.ascend_runtime_class)]
    context = RemovalContext(node, pods, leaving if host.is_in("ascend_nodes") else [])
    for role in every_role():
        with problems.collecting():
            role.check_removal(host, context, problems)
    problems.refuse_if_any()
    return context


def _remove_roles(host: Host, context: RemovalContext) -> None:
    try:
        for role in reversed(every_role()):
            role.remove(host, context)
    except AscendError as error:
        if error.code == Code.CHIPS_BUSY:
            raise AscendError(
                error.detail, f"{error.fix} Then run again.", "The removal is half done.", error.code
            ) from error
        raise
    kubelet.unlink(host, context.node.records)
    if upgrade_record.DUE.name in context.node.records and not host.check_mode:
        host.run(upgrade_record.forget_due)


def _leave_cluster_if_member(host: Host, cluster: Cluster, name: str, context: RemovalContext) -> None:
    nodes = Nodes(cluster, only=name)
    for member in nodes.by_name.values():
        _leave_cluster(Objects(host, cluster), nodes, member, context.leaving)


def _remove_claimed(host: Host, store: ClaimStore) -> None:
    with claimed(host, store, without_limit(host, *INHERITED, phase=Phase.REMOVING)) as claim:
        claim.enter(Phase.REMOVING)
        # Until the claim, a Pod could arrive and an upgrade could run.
        context = _removal_context(host, npu_inspection.inspect(host), store.orchestrator.pods(), Problems())
        if claim.cluster:
            _leave_cluster_if_member(host, claim.cluster, claim.name, context)
        else:
            host.run(standalone.keep_probe, None)
        _remove_roles(host, context)
        # The fault of a quarantined node may also concern Pods with no chips, so its cordon is left to the user.
        is_quarantined = service_record.is_quarantined(store.read() or {})
        closing.update(store, lambda _record: ServiceRecord(), keeps_cordon=is_quarantined)
        claim.release(None)
    if store.cluster:
        cordon.lift_reboot_cordon(Objects(host, store.cluster), store.read() or {})


def _claim_store(host: Host, node: Inspection) -> ClaimStore:
    """Return where the claim is kept: on the Node if there is one, and else on the host."""
    if not host.settings.ascend_kubernetes:
        return HostClaimStore(host)
    with membership.asking_cluster(host, needs_kubeconfig=True, needs_cluster=True):
        cluster = connect(host)
        nodes, machine = Nodes(cluster), Machine.of(host, node.identity)
        if member := nodes.find(machine):
            return NodeClaimStore(cluster, kube_nodes.name_of(member))
        if machine.node_name in nodes.by_name or membership.has_joined(host):
            raise nodes.why_not_found(machine)
    if membership.is_skipped(host):
        host.warn(f"If {host.name} has a Node, the label {kube_nodes.READY_LABEL} stays on it: remove it yourself.")
    return HostClaimStore(host)


def remove(host: Host) -> None:
    _remove(host)
    if not host.changed:
        outcome.set_state(host, "unchanged")
    else:
        outcome.set_state(host, "to remove" if host.check_mode else "removed")


def _remove(host: Host) -> None:
    host.refuse_misspellings()
    registry.roles_of_host(host)
    if not host.variable("ansible_limit"):
        raise AscendError("remove was run without --limit, and so against every node.", "Name the nodes with --limit.")
    node, problems = npu_inspection.inspect(host), Problems()
    store = _claim_store(host, node)
    member = store.read() or {}
    if claim_record.is_claimed_for_other_than(member, *INHERITED) and not node.upgrade:
        problems.errors.append(claim_record.refusal(member, host.name))
    if service_record.of(member).state == Closed.UNKNOWN:
        problems.add(service_record.UNREADABLE, service_record.UNREADABLE_FIX)
    # A node that is refused is not cordoned, even for a moment.
    context = _removal_context(host, node, store.orchestrator.pods(), problems)
    if not host.check_mode:
        _remove_claimed(host, store)
        return
    if store.cluster:
        _leave_cluster_if_member(host, store.cluster, store.name, context)
    _remove_roles(host, context)
