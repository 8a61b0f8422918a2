"""find_pods for a whole fleet: every chip that is unhealthy or withheld, with its Pods."""

from __future__ import annotations

from collections import defaultdict

from ....module_utils._base.errors import AscendError, short_list
from ..._chips.health.plugin_view import PluginViews, shortfall
from ..._chips.lookup import answer_lines, device_pods, node_query
from ..._chips.lookup.device_pods import ClusterFacts, DeviceUsers
from ..._chips.lookup.node_query import NODE_REPLIES, NodeReply
from ..._chips.usage import activity
from ..._core.host import Host
from ..._data import Json
from ..._kube import nodes as kube_nodes
from ..._kube import resources
from ..._kube.node_list import Machine, Nodes
from ..._kube.objects import connect
from ..._results import publishing


def hosts(host: Host) -> list[str]:
    with_npus = set(host.group("ascend_nodes"))
    return [name for name in host.play_hosts() if name in with_npus]


def _has_unhealthy_chip(reply: NodeReply) -> bool:
    return bool(reply.facts and any(chip.health != "OK" for chip in reply.facts.usage.chips))


def _node_of(host: Host, name: str, reply: NodeReply, nodes: Nodes) -> Json | None:
    if reply.facts:
        named = host.inventory_values(name, ["ascend_node_name"])["ascend_node_name"] or ""
        return nodes.find(Machine(name, reply.facts.identity, named))
    aliases = {alias.lower() for alias in (name, *host.aliases_of(name))}
    return next((node for node in nodes.by_name.values() if aliases & set(node_query.names_of(node))), None)


def _from_cluster(host: Host, by_host: dict[str, NodeReply]) -> list[tuple[ClusterFacts, NodeReply]]:
    """Pair each node's reply with the cluster's facts. Pods are read only for the nodes on which something is wrong."""
    cluster = connect(host)
    nodes, views = Nodes(cluster), PluginViews(cluster, is_for_fleet=True)
    members = [(name, _node_of(host, name, reply, nodes), reply) for name, reply in by_host.items()]
    if not host.variable("ansible_limit"):
        matched = {kube_nodes.name_of(node) for _name, node, _reply in members if node}
        members += [
            (name, node, NodeReply(error="no host of the inventory is this node"))
            for name, node in nodes.by_name.items()
            if name not in matched and resources.offered(node, "capacity")
        ]
    view_by_name = {kube_nodes.name_of(node): views.of(node) for _name, node, _reply in members if node}
    suspect = {
        kube_nodes.name_of(node)
        for _name, node, reply in members
        if node and (shortfall(node) or _has_unhealthy_chip(reply))
    }
    suspect |= {name for name, view in view_by_name.items() if view.isolated or view.holds.entries}
    pods = activity.pods_by_node(cluster, suspect, keep=lambda _pod: True)

    def facts_of(name: str, node: Json | None) -> ClusterFacts:
        if node is None:
            return ClusterFacts(name, None, None, "It is no Node of this cluster.")
        name = kube_nodes.name_of(node)
        return ClusterFacts(name, node, pods.get(name, []), "", view_by_name[name])

    return [(facts_of(name, node), reply) for name, node, reply in members]


def _gather(host: Host) -> tuple[list[tuple[ClusterFacts, NodeReply]], list[str]]:
    """Return the facts and the reply for each node, and a note if the API server did not answer."""
    by_host = {name: NODE_REPLIES.get(host.store, name) or NodeReply(error="it was not asked") for name in hosts(host)}
    standalone = [
        (ClusterFacts.of_standalone(name), by_host.pop(name)) for name in list(by_host) if host.is_standalone(name)
    ]
    if standalone and not by_host:
        return standalone, []
    try:
        return _from_cluster(host, by_host) + standalone, []
    except AscendError as error:
        if not by_host:
            raise
        error_text = f"{error.detail} {error.fix}"
        note = f"Only the nodes were asked, so owners and the device plugin's view are not known. {error_text}"
        return [(ClusterFacts(name, None, None, ""), reply) for name, reply in by_host.items()] + standalone, [note]


def answer(host: Host) -> Json:
    members, notes = _gather(host)
    answers: list[DeviceUsers] = []
    silent: dict[str, str] = {}
    for cluster_facts, reply in members:
        error_text = reply.facts.smi_error if reply.facts else reply.error
        if error_text:
            silent[cluster_facts.name] = error_text
        try:
            answers.append(device_pods.answer(cluster_facts, reply, "unhealthy"))
        except AscendError as error:
            silent.setdefault(cluster_facts.name, error.detail)
        if cluster_facts.node and shortfall(cluster_facts.node) and cluster_facts.view.doubt:
            notes.append(
                f"{cluster_facts.name} offers {shortfall(cluster_facts.node)} fewer than it has. {cluster_facts.view.doubt}"
            )
    bad = [found for found in answers if found.faults or found.holds]
    held = [
        {hold.physical_id for hold in found.holds} - {None, *(fault.number for fault in found.faults)} for found in bad
    ]
    count = sum(len(found.faults) for found in bad) + sum(map(len, held))
    lines = [
        f"{count or 'No'} bad {'chips' if count > 1 else 'chip'} found. npu-smi answered on {len(members) - len(silent)} of {len(members)} nodes."
    ]
    lines += [line for found in bad for fault in found.faults for line in answer_lines.of_fault(found, fault)]
    lines += [line for found in bad for line in answer_lines.of_holds(found.node, found.holds)]
    notes += {facts.view.holds.doubt for facts, _reply in members} - {""}
    by_cause = defaultdict(list)
    for name, cause in silent.items():
        by_cause[cause].append(name)
    notes += [f"npu-smi's word on {short_list(names, 5)} is not known: {cause}" for cause, names in by_cause.items()]
    data = [found.data() for found in bad]
    merged: Json = {
        key: [item | {"node": entry["node"]} for entry in data for item in entry[key]]
        for key in ("pods", "containers", "chips", "bad_chips", "scheduler_holds")
    }
    merged |= {
        "node": "",
        "device": "unhealthy",
        "unidentified": [title for found in bad for title in found.unidentified],
        "notes": notes,
        "not_known": silent,
        "refusal": "",
    }
    return publishing.publish(host, "find_pods", merged, [*lines, *(f"Note - {note}" for note in notes)])
