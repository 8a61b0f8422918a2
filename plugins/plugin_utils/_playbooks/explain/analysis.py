"""Gather from the API server what explain needs, and choose the diagnosis that fits each Pod's state."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from ....module_utils._chips.usage import Usage
from ..._chips.health import cann_support, chip_faults
from ..._chips.health.fault_levels import Remedy
from ..._chips.health.plugin_view import PluginView, PluginViews
from ..._chips.lookup import node_query
from ..._chips.lookup.node_query import NODE_REPLIES, NodeReply
from ..._chips.usage import activity, holdings
from ..._claims import claim_record, service_record
from ..._core.host import Host
from ..._data import Json, dig
from ..._kube import daemon_set, resources, volcano
from ..._kube import nodes as kube_nodes
from ..._kube.client import EVENT, POD, QUOTA, RUNTIME_CLASS, Cluster
from ..._kube.node_list import Nodes
from . import gangs, placement, pod_failures, pod_status, queues, terminating
from .finding import Finding, unknown
from .placement import Fleet

# The report lists all of them.
MOST_CASES = 10
# The causes that a card which waits to be replaced may explain.
CARD_CAUSES = ("quarantined", "withheld", "cordon", "bad_chip")


def claimed_host(host: Host, node: Json) -> str:
    """The inventory's name for a Node that is claimed. The host may have been renamed since the claim was written."""
    recorded = claim_record.recorded_host(node)
    if recorded in host.group("all"):
        return recorded
    return node_query.inventory_host(host, node_query.names_of(node)) or recorded


@dataclass(frozen=True)
class LocatedPods:
    pods: list[Json]
    # By the Node's name: its object, and the inventory's host that it is.
    nodes: dict[str, Json]
    hosts: dict[str, str]


def _may_own(owner: str, name: str) -> bool:
    """Whether the name that the user gave, which may be empty, could mean this owner or one of its Pods."""
    return name.startswith(owner) or owner.startswith(name)


def _open_cases(nodes: list[Json]) -> list[Finding]:
    cases = [(kube_nodes.name_of(node), case) for node in nodes for case in service_record.of(node).cases]
    return [Finding("open_case", f"{name} has an open case. {case}", "") for name, case in cases[:MOST_CASES]]


class PodAnalysis:
    """Finds the causes for one namespace. `of_pod` is the entry point, and each list is read only when needed."""

    def __init__(self, host: Host, cluster: Cluster, namespace: str, located: LocatedPods) -> None:
        self.host = host
        self.cluster = cluster
        self.namespace = namespace
        self.located = located
        self.events: dict[str, list[Json]] = defaultdict(list)
        for event in sorted(cluster.each(EVENT, namespace, fields="type=Warning"), key=pod_status.event_time):
            self.events[event["involvedObject"].get("uid", "")].append(event)
        self._views: dict[str, PluginView] = {}
        self.views = PluginViews(cluster, is_for_fleet=True)
        self.runtime_class = host.settings.ascend_runtime_class

    @functools.cached_property
    def fleet(self) -> Fleet:
        used: dict[str, Counter[str]] = defaultdict(Counter)
        stuck: dict[str, list[Json]] = defaultdict(list)
        plugins = {}
        for pod in self.cluster.each(POD, fields=f"spec.nodeName!=,{resources.UNFINISHED_SELECTOR}"):
            used[pod["spec"]["nodeName"]].update(resources.extended_requests(pod))
            if terminating.is_stuck(pod) and resources.extended_requests(pod):
                stuck[pod["spec"]["nodeName"]].append(pod)
            if activity.is_daemon(pod) and daemon_set.is_plugin(pod):
                plugins[pod["spec"]["nodeName"]] = pod
        counts = {name: dict(counter) for name, counter in used.items()}
        nodes, host_of = list(Nodes(self.cluster).by_name.values()), functools.partial(claimed_host, self.host)
        return Fleet(nodes, counts, plugins, self._view, dict(stuck), host_of)

    @functools.cached_property
    def groups(self) -> dict[str, Json] | None:
        return volcano.by_name(self.cluster, volcano.POD_GROUP, self.namespace)

    @functools.cached_property
    def members(self) -> dict[str, list[Json]]:
        """The namespace's unfinished Pods, by the name of their PodGroup."""
        found = defaultdict(list)
        for pod in self.cluster.each(POD, self.namespace, fields=resources.UNFINISHED_SELECTOR):
            found[gangs.group_of(pod)].append(resources.slim(pod))
        return found

    @functools.cached_property
    def _queues(self) -> dict[str, Json] | None:
        return volcano.by_name(self.cluster, volcano.QUEUE)

    @functools.cached_property
    def _group_events(self) -> list[Json]:
        """Of every type, since the event that names the queue is a Normal one."""
        listed = self.cluster.each(EVENT, self.namespace, fields="involvedObject.kind=PodGroup")
        return sorted(listed, key=pod_status.event_time)

    def _queue_finding(self, group: Json) -> Finding:
        events = [
            event for event in self._group_events if event["involvedObject"].get("uid") == group["metadata"]["uid"]
        ]
        return queues.diagnose(group, self._queues, events)

    def jobs_without_pods(self, name: str) -> list[tuple[str, Finding]]:
        """Return the Volcano jobs that wait in their queue. Volcano creates a job's Pods only when the queue has admitted it."""
        if self.groups is None:
            return [(self.namespace, queues.NOT_LISTED)]
        found = []
        for group_name, group in self.groups.items():
            owner = queues.owner_of(group)
            is_meant = _may_own(owner["name"], name) if name else bool(queues.devices_of(group))
            if is_meant and queues.is_waiting(group) and not self.members[group_name]:
                found.append((f"{owner['kind']} {self.namespace}/{owner['name']}", self._queue_finding(group)))
        return found

    def _view(self, node: Json) -> PluginView:
        name = kube_nodes.name_of(node)
        if name not in self._views:
            self._views[name] = self.views.of(node)
        return self._views[name]

    def _reply_of(self, name: str) -> NodeReply:
        reply = NODE_REPLIES.get(self.host.store, self.located.hosts.get(name, ""))
        if reply and (not reply.facts or node_query.is_from(reply.facts, self.located.nodes[name])):
            return reply
        return NodeReply(error="the node was not asked, or is not in the inventory")

    def _unscheduled(self, pod: Json, events: list[Json]) -> list[Finding]:
        group_name = gangs.group_of(pod)
        group = (self.groups or {}).get(group_name) if group_name else None
        if group and queues.is_waiting(group) and (in_queue := self._queue_finding(group)).id == "queue":
            return [in_queue]
        if found := placement.diagnose(pod, self.fleet):
            return found + gangs.own_reason(group)
        if group_name:
            gang = gangs.gang_of(pod, self.members[group_name], group)
            causes = gangs.diagnose(pod, gang, self.fleet) + gangs.withheld_above_plugin(pod, gang, self.fleet)
            if found := causes + gangs.own_reason(group):
                return found
        conditions = dig(pod, "status", "conditions", default=[])
        messages = [entry.get("message", "") for entry in conditions if entry["type"] == "PodScheduled"]
        messages += [event.get("message", "") for event in events[-1:]]
        if any(messages):
            return [unknown("scheduler", *messages)]
        return [Finding("unknown", f"The scheduler {pod['spec'].get('schedulerName')} has not looked at it.", "")]

    def _on_bad_chips(self, pod: Json, reply: NodeReply) -> list[Finding]:
        name = pod["spec"]["nodeName"]
        if not (resources.wants_chips(pod) and (node := self.located.nodes.get(name))):
            return []
        facts = reply.facts if reply.facts and not reply.facts.smi_error else None
        held = holdings.chips_in_use(facts.usage if facts else Usage(), [pod], node)
        return [
            Finding(
                "bad_chip",
                f"It holds a bad chip of {name}: {entry.symptoms} {entry.plugin_status}",
                entry.suggested_fix(name),
            )
            for entry in chip_faults.find(facts, self._view(node))
            if entry.remedy != Remedy.NOTHING
            and entry.number is not None
            and resources.title(pod) in held.get(entry.number, [])
        ]

    def _with_other_cann(self, pod: Json, reply: NodeReply) -> list[Finding]:
        if not (reply.facts and reply.facts.driver_version):
            return []
        driver, table = reply.facts.driver_version, cann_support.table_of(self.host)
        own = [user for user in reply.facts.cann if user.pod_uid == pod["metadata"]["uid"]]
        return [
            Finding(
                "cann",
                f"Its CANN {user.version} is not known to work with its node's driver {driver}.",
                cann_support.FIX,
            )
            for user in cann_support.not_known_to_work(own, driver, table)
        ]

    def _without_device(self, pod: Json, reply: NodeReply) -> list[Finding]:
        node = pod["spec"]["nodeName"]
        neighbours = activity.pods_on(self.cluster, node) if not reply.facts and node in self.located.nodes else []
        plugins = list(filter(daemon_set.is_plugin, neighbours))
        found = pod_failures.without_device(pod, plugins, reply, self.runtime_class)
        return [found] if found else []

    def of_pod(self, pod: Json) -> list[Finding]:
        found, name = self._causes(pod), pod["spec"].get("nodeName")
        if not any(finding.id in CARD_CAUSES for finding in found):
            return found
        return found + _open_cases([self.located.nodes[name]] if name else self.fleet.nodes)

    def _causes(self, pod: Json) -> list[Finding]:
        node, events = pod["spec"].get("nodeName"), self.events.get(pod["metadata"]["uid"], [])
        if not node:
            return self._unscheduled(pod, events)
        if terminating.is_stuck(pod):
            return [terminating.of_pod(pod)]
        if pod["status"].get("phase") == "Succeeded":
            return []
        reply = self._reply_of(node)
        found = self._on_bad_chips(pod, reply) + self._with_other_cann(pod, reply)
        if pod_status.is_running(pod):
            return found + self._without_device(pod, reply)
        if cause := pod_failures.not_starting(pod, events, reply, self.runtime_class):
            return [*found, cause]
        if pod_status.has_crashed(pod):
            # A real job that finds no driver exits at once.
            found += self._without_device(pod, reply)
        return [*found, unknown("kubelet", *pod_status.summary(pod, events), pod_status.termination_message(pod))]

    def _is_over(self, event: Json) -> bool:
        """Tell whether the cause of a FailedCreate event has gone. The event stays for an hour after that."""
        owned = [
            pod
            for pod in self.located.pods
            if any(
                owner["uid"] == event["involvedObject"].get("uid")
                for owner in pod["metadata"].get("ownerReferences", [])
            )
        ]
        if any(
            pod_status.parse_time(pod["metadata"]["creationTimestamp"]) > pod_status.event_time(event) + 1
            for pod in owned
        ):
            return True
        wanted = re.search(r'RuntimeClass "([^"]+)"', event.get("message", ""))
        return bool(wanted and self.cluster.get(RUNTIME_CLASS, wanted[1]))

    def never_created(self, name: str) -> list[tuple[str, Finding]]:
        """Return the owners whose Pods are refused. A refused Pod leaves only an event on its owner."""
        quotas = list(self.cluster.each(QUOTA, self.namespace))
        found = []
        for *_earlier, event in self.events.values():
            about = event["involvedObject"]
            is_meant = event.get("reason") == "FailedCreate" and _may_own(about["name"], name)
            if (
                is_meant
                and (finding := pod_failures.not_created(event.get("message", ""), quotas, self.runtime_class))
                and not self._is_over(event)
            ):
                found.append((f"{about['kind']} {self.namespace}/{about['name']}", finding))
        has_quota = any(finding.id == "quota" for _subject, finding in found)
        return found + [(self.namespace, finding) for finding in pod_failures.full_quotas(quotas) if not has_quota]
