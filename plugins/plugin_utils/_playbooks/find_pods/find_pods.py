"""The tasks of the find_pods playbook, and the eviction that it may be asked for."""

from __future__ import annotations

from ....module_utils._base import commands, host_patterns
from ....module_utils._base.errors import AscendError
from ..._chips.lookup import answer_lines, device_pods, device_query, node_query
from ..._chips.lookup.device_pods import ClusterFacts, DeviceUsers, LocatedNode
from ..._chips.lookup.node_query import NODE_REPLIES, NodeReply
from ..._chips.usage import activity
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json, dig, printable
from ..._kube import eviction, nodes, resources
from ..._kube.objects import connect
from ..._results import outcome, publishing
from ..._text.screen import wrapped
from . import whole_fleet

NONE_EVICTED = "Nothing was evicted."


# Lasts until the playbook runs again.
LOCATED = Slot("find-pods", LocatedNode)


def _is_for_the_fleet(host: Host) -> bool:
    return not host.settings.ascend_node and device_query.means_unhealthy(host.settings.ascend_device)


def locate(host: Host) -> Json:
    """Check the variables, find the node, and return the hosts that the next plays must ask."""
    if host.settings.ascend_evict:
        host.refuse_misspellings()
    else:
        host.warn_of_misspellings()
    device = host.settings.ascend_device
    if _is_for_the_fleet(host):
        if host.settings.ascend_evict:
            raise AscendError("ascend_evict needs a named node.", "Give one with -e ascend_node=NAME.", NONE_EVICTED)
        return {"hosts": [], "fleet": list(map(host_patterns.only, whole_fleet.hosts(host))) or ["!all"]}
    if not host.settings.ascend_node:
        raise AscendError(
            "ascend_node is not set.",
            f"Give the node's name or address with -e ascend_node=NAME. {commands.FIND_UNHEALTHY} needs none.",
        )
    if device:
        device_query.check_form(device)
    if host.settings.ascend_evict and not device:
        raise AscendError(
            "ascend_evict needs a named device.", "Give one with -e ascend_device=Ascend910-3.", NONE_EVICTED
        )
    located = device_pods.locate(host, host.settings.ascend_node)
    LOCATED.put(host.store, located)
    return {"hosts": [located.host] if located.host else [], "fleet": ["!all"]}


def describe_rescheduling(found: DeviceUsers, node: Json) -> str:
    """Say whether anything keeps an evicted Pod's replacement off the chips that were meant."""
    name = nodes.name_of(node)
    if dig(node, "spec", "unschedulable"):
        return f"{name} is cordoned, which keeps a replacement off it."
    meant = {device.number for device in found.query.devices} if found.query else set()
    if meant and meant <= {entry.number for entry in found.faults if entry.is_withheld}:
        return "The device plugin withholds the unhealthy chip, which keeps a replacement off it."
    return (
        f"Nothing that we can see keeps a replacement off this chip. To be certain: {commands.kubectl('cordon', name)}"
    )


def _evict(host: Host, cluster_facts: ClusterFacts, found: DeviceUsers) -> list[str]:
    """Evict the Pods that surely hold the device, or raise before the first. Return lines for the summary."""
    if cluster_facts.is_standalone:
        raise AscendError(
            "The host belongs to no cluster, and we never stop a container.", "Stop it yourself.", NONE_EVICTED
        )
    if cluster_facts.node is None or cluster_facts.pods is None:
        raise AscendError("Evicting needs the API server.", "Run again when it answers.", NONE_EVICTED)
    # A monitor or the device plugin may have every chip open, and is needed most when one fails.
    monitors = {
        pod["metadata"]["uid"]
        for pod in cluster_facts.pods
        if activity.is_daemon(pod) and not (resources.extended_requests(pod) or resources.claimed(pod))
    }
    holders = [pod for pod in found.pods if pod.uid not in monitors]
    if not all(pod.sure for pod in holders) or (found.unidentified and not holders):
        raise AscendError(
            "The answer is not sure; see its notes.", "Check those Pods, and evict them yourself.", NONE_EVICTED
        )
    uids = {pod.uid for pod in holders}
    pods, cluster = [pod for pod in cluster_facts.pods if pod["metadata"]["uid"] in uids], connect(host)
    if (losses := eviction.describe_data_loss(pods)) and not host.settings.ascend_allow_data_loss:
        raise AscendError(losses, eviction.ALLOW_DATA_LOSS, NONE_EVICTED)
    if blockers := eviction.describe_blockers(cluster, pods):
        raise AscendError(
            f"The eviction is blocked for {blockers}.", "Wait for that budget, or change it.", NONE_EVICTED
        )
    if not pods:
        return [NONE_EVICTED]
    lines: list[str] = []
    for pod in pods:
        if not host.check_mode and (blocker := eviction.evict(cluster, pod)):
            raise AscendError(
                f"The eviction is blocked for {blocker}.",
                "Run again when that budget allows.",
                " ".join(lines) or NONE_EVICTED,
            )
        host.changed = True
        lines.append(f"{'Would evict' if host.check_mode else 'Evicted'} {resources.title(pod)}.")
    if losses:
        lines.append(losses)
    return [*lines, describe_rescheduling(found, cluster_facts.node)]


def conclude(host: Host) -> Json:
    """Combine what the cluster and the node have said, evict if asked to, and publish the answer."""
    outcome.set_verdict(host, host.name, None)
    if _is_for_the_fleet(host):
        return whole_fleet.answer(host)
    located = LOCATED.require(host.store)
    cluster_facts = located.cluster_facts
    reply = NODE_REPLIES.get(host.store, located.host) or NodeReply(error="no host of the inventory is this node")
    found = device_pods.answer(cluster_facts, reply, host.settings.ascend_device)
    lines, refusal = answer_lines.of_node(found), ""
    if host.settings.ascend_evict:
        try:
            lines += _evict(host, cluster_facts, found)
        except AscendError as error:
            outcome.set_verdict(host, host.name, error.as_problem())
            refusal = printable(str(error))
            lines += wrapped(f"Not evicted - {refusal}", "", 20)
    return publishing.publish(host, "find_pods", found.data() | {"refusal": refusal}, lines)


def _is_tasks_host(host: Host, node_names: list[str]) -> bool:
    """Tell whether the task runs on the node that has these names."""
    if host.target not in host.group("all"):
        return False
    host_names = {name.lower() for name in (host.target, *host.aliases_of(host.target))}
    return any(name.lower() in host_names for name in node_names)


def for_module(host: Host, options: Json) -> Json:
    """Answer for the module device_pods_info, in one task."""
    name, device = options["node"].strip(), (options["device"] or "").strip()
    if not name:
        raise AscendError("node is empty.", "Give the Node's name or address.")
    if device:
        device_query.check_form(device)
    is_standalone = name == host.name and not host.settings.ascend_kubernetes
    cluster_facts = (
        ClusterFacts.of_standalone(name) if is_standalone else device_pods.gather(lambda: connect(host, options), name)
    )
    node_names = [name]
    if cluster_facts.node:
        node_names += node_query.names_of(cluster_facts.node)
    is_here = _is_tasks_host(host, node_names)
    reply = node_query.ask(host) if is_here else NodeReply(error="the task's host is not that node")
    return device_pods.answer(cluster_facts, reply, device).data()
