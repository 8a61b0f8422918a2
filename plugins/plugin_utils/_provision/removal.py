"""Take our changes off a node. What others put there, and what the cluster shares, stays."""

from __future__ import annotations

import contextlib

from ...module_utils._base.errors import AscendError, NodeUnusable, short_list
from ...module_utils._node.inspection import Inspection
from .._cluster import vendor_labels
from .._core import last_words
from .._core.data import Json
from .._core.host import Host
from .._core.problems import Problems
from .._core.waiting import wait_until
from .._domains import registry
from .._domains.interface import Departure
from .._domains.registry import every_domain
from .._engine import kubelet
from .._kube import cordon, resources
from .._kube import nodes as kube_nodes
from .._kube.client import NODE, POD, PREFIX
from .._kube.credentials import NoKubeconfig
from .._kube.node_list import Machine, Nodes
from .._kube.objects import Objects, connect
from .._maintenance import claim_record
from .._maintenance.claim import Claim
from .._maintenance.claim_record import ClaimRecord, Phase, Purpose
from .._maintenance.ledger import HostLedger, NodeLedger
from .._npu import inspection as npu_inspection
from .._usage import activity
from .._usage import activity as usage_activity

GONE_SECONDS = 120
# A node that is to be removed no longer needs the reboot that site has left unfinished.
INHERITED = (Purpose.REMOVE, Purpose.REBOOT)


def _unclaimed(entries: dict[str, str]) -> list[str]:
    """Our labels or annotations, but for the claim's, which go last."""
    return [key for key in entries if key.startswith(PREFIX) and key not in (kube_nodes.UPGRADE_LABEL, cordon.CORDON)]


def _leave_cluster(objects: Objects, nodes: Nodes, member: Json, leaving: list[Json]) -> None:
    host = objects.host
    our_labels = dict.fromkeys(_unclaimed(kube_nodes.labels(member)))
    nodes.label(objects, member, our_labels | vendor_labels.to_give_back(member))
    if host.check_mode:
        return
    if notes := _unclaimed(member["metadata"].get("annotations", {})):
        objects.cluster.merge(NODE, kube_nodes.name_of(member), {"metadata": {"annotations": dict.fromkeys(notes)}})
    for pod in leaving:
        objects.cluster.delete(POD, pod)
    uids = {pod["metadata"]["uid"] for pod in leaving}
    if uids and not wait_until(lambda: not uids & {box.uid for box in usage_activity.of(host).sandboxes}, GONE_SECONDS):
        raise AscendError(
            f"{short_list([resources.title(pod) for pod in leaving])} did not end.",
            "Run again.",
            "Only the label was removed.",
        )


def _ends_with_the_label(pod: Json, runtime_class: str) -> bool:
    return (
        activity.is_daemon(pod)
        and (
            pod["spec"].get("runtimeClassName") == runtime_class
            or kube_nodes.BY_DEFAULT.items() <= pod["spec"].get("nodeSelector", {}).items()
        )
        and not resources.wants_chips(pod)
    )


def _departure(host: Host, node: Inspection, pods: list[Json], problems: Problems) -> Departure:
    """Raise all that forbids the removal."""
    if node.upgrade:
        problems.add(f"The node is {node.upgrade.standing}.", node.upgrade.advice(host.name))
    leaving = [pod for pod in pods if _ends_with_the_label(pod, host.settings.ascend_runtime_class)]
    departure = Departure(node, pods, leaving if host.is_in("ascend_nodes") else [])
    for domain in every_domain():
        with problems.gathered():
            domain.check_removal(host, departure, problems)
    problems.refuse_if_any()
    return departure


def _take_off(host: Host, departure: Departure) -> None:
    for domain in reversed(every_domain()):
        domain.remove(host, departure)
    kubelet.unlink(host, departure.node.records)


def _remove_claimed(objects: Objects, name: str) -> None:
    host, cluster, claim = objects.host, objects.cluster, Claim(NodeLedger(objects.cluster, name))
    claim.acquire_without_limit(ClaimRecord(host.name, purpose=Purpose.REMOVE), Phase.REMOVING, *INHERITED)
    claim.enter(Phase.REMOVING)
    try:
        with claim.kept_alive():
            # Until the claim, a Pod could arrive and an upgrade could run.
            departure = _departure(host, npu_inspection.inspect(host), activity.pods_on(cluster, name), Problems())
            nodes = Nodes(cluster, only=name)
            for member in nodes.by_name.values():
                _leave_cluster(objects, nodes, member, departure.leaving)
            _take_off(host, departure)
    except Exception as error:
        with contextlib.suppress(AscendError):
            claim.release(None, f"It has failed: {error}")
        raise
    claim.release(None)
    cordon.lift_reboot_cordon(objects, cluster.get(NODE, name) or {})


def _remove_standalone(host: Host, node: Inspection) -> None:
    ledger, problems = HostLedger(host), Problems()
    if claim_record.is_claimed_for_other_than(claimed := ledger.read(), *INHERITED) and not node.upgrade:
        problems.errors.append(claim_record.refusal(claimed))
    departure = _departure(host, node, [], problems)
    if host.check_mode:
        _take_off(host, departure)
        return
    claim = Claim(ledger)
    claim.acquire_without_limit(ClaimRecord(host.name, purpose=Purpose.REMOVE), Phase.REMOVING, *INHERITED)
    try:
        with claim.kept_alive():
            departure = _departure(host, npu_inspection.inspect(host), [], Problems())
            claim.touch()
            _take_off(host, departure)
    finally:
        with contextlib.suppress(NodeUnusable):
            claim.release(None)


def remove(host: Host) -> None:
    _remove(host)
    last_words.note(host, "unchanged" if not host.changed else "to remove" if host.check_mode else "removed")


def _remove(host: Host) -> None:
    host.refuse_misspellings()
    registry.of_groups(host)
    if not host.variable("ansible_limit"):
        raise AscendError("remove was run without --limit, and so against every node.", "Name the nodes with --limit.")
    node, problems = npu_inspection.inspect(host), Problems()
    if not host.settings.ascend_kubernetes:
        _remove_standalone(host, node)
        return
    try:
        objects = Objects(host, connect(host))
    except NoKubeconfig:
        host.warn(
            f"Without a kubeconfig, the label {kube_nodes.READY_LABEL} stays on the Node of {host.name}: remove it yourself."
        )
        _take_off(host, _departure(host, node, [], problems))
        return
    nodes, machine = Nodes(objects.cluster), Machine.of(host, node.identity)
    member = nodes.find(machine)
    if member is None and machine.node_name in nodes.by_name:
        problems.errors.append(nodes.why_not_found(machine))
    if member and claim_record.is_claimed_for_other_than(member, *INHERITED) and not node.upgrade:
        problems.errors.append(claim_record.refusal(member))
    pods = activity.pods_on(objects.cluster, kube_nodes.name_of(member)) if member else []
    # A node that is refused is not cordoned, even for a moment.
    departure = _departure(host, node, pods, problems)
    if member and not host.check_mode:
        _remove_claimed(objects, kube_nodes.name_of(member))
        return
    if member:
        _leave_cluster(objects, nodes, member, departure.leaving)
    _take_off(host, departure)
