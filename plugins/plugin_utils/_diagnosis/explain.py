"""The tasks of the explain playbook."""

from __future__ import annotations

import functools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError, short_list
from .._core import publishing
from .._core.data import Json, dig
from .._core.host import Host
from .._core.store import Slot
from .._kube import daemon_set, resources
from .._kube.client import EVENT, NAMESPACE, NODE, POD, QUOTA, RUNTIME_CLASS, Cluster
from .._kube.node_list import Nodes
from .._kube.objects import connect
from .._usage import activity
from . import inquiry, placement, pod_trouble
from .inquiry import ASKED, Asked
from .placement import Finding

# For a namespace with a thousand failing Pods, the first few nodes' logs tell the story.
MOST_NODES_ASKED = 10


@dataclass(frozen=True)
class LocatedPods:
    pods: list[Json]
    # By the Node's name: its object, and the inventory's host that it is.
    nodes: dict[str, Json]
    hosts: dict[str, str]


# Lasts until the playbook runs again.
LOCATED = Slot("explain", LocatedPods)


def _subject(host: Host) -> tuple[str, str]:
    namespace, _slash, name = host.settings.ascend_pod.rpartition("/")
    namespace = namespace or host.settings.ascend_namespace
    if not namespace:
        raise AscendError(
            "No namespace is named.", "Give -e ascend_pod=NAMESPACE/NAME, or -e ascend_namespace=NAMESPACE."
        )
    return namespace, name


def _looks_well(pod: Json) -> bool:
    return pod_trouble.is_running(pod) and bool(pod["spec"].get("runtimeClassName"))


def _unknown(said: str) -> Finding:
    return Finding("unknown", f"The cause is not one that we know. {said[:600]}", "")


def locate(host: Host) -> Json:
    host.warn_of_misspellings()
    (namespace, name), cluster = _subject(host), connect(host)
    if cluster.get(NAMESPACE, namespace) is None:
        raise AscendError(f"The namespace {namespace} does not exist.", "Correct it.")
    if name:
        pods = list(filter(None, [cluster.get(POD, name, namespace)]))
    else:
        listed = cluster.each(POD, namespace, fields="status.phase!=Succeeded")
        pods = sorted(
            (pod for pod in listed if placement.extended(pod) or pod["spec"].get("runtimeClassName")), key=_looks_well
        )
    names = list(dict.fromkeys(filter(None, (pod["spec"].get("nodeName") for pod in pods))))[:MOST_NODES_ASKED]
    nodes = {name: node for name in names if (node := cluster.get(NODE, name))}
    hosts = {name: inquiry.inventory_host(host, inquiry.names_of(node)) for name, node in nodes.items()}
    LOCATED.put(host.store, LocatedPods(pods, nodes, hosts))
    return {"hosts": list(filter(None, hosts.values()))}


class Examination:
    def __init__(self, host: Host, cluster: Cluster, namespace: str, located: LocatedPods) -> None:
        self.host = host
        self.cluster = cluster
        self.namespace = namespace
        self.located = located
        self.events: dict[str, list[Json]] = defaultdict(list)
        for event in sorted(cluster.each(EVENT, namespace, fields="type=Warning"), key=pod_trouble.event_time):
            self.events[event["involvedObject"].get("uid", "")].append(event)

    @functools.cached_property
    def fleet(self) -> tuple[list[Json], dict[str, dict[str, int]]]:
        used: dict[str, Counter[str]] = defaultdict(Counter)
        for pod in self.cluster.each(POD, fields=f"spec.nodeName!=,{resources.UNFINISHED_SELECTOR}"):
            used[pod["spec"]["nodeName"]].update(placement.extended(pod))
        return list(Nodes(self.cluster).by_name.values()), {name: dict(counts) for name, counts in used.items()}

    def _asked(self, name: str) -> Asked:
        asked = ASKED.get(self.host.store, self.located.hosts.get(name, ""))
        if asked and (not asked.facts or inquiry.is_from(asked.facts, self.located.nodes[name])):
            return asked
        return Asked(trouble="the node was not asked, or is not in the inventory")

    def of_pod(self, pod: Json) -> list[Finding]:
        node, events = pod["spec"].get("nodeName"), self.events.get(pod["metadata"]["uid"], [])
        if not node:
            said = [
                entry.get("message")
                for entry in dig(pod, "status", "conditions", default=[])
                if entry["type"] == "PodScheduled"
            ]
            word = (
                f"The scheduler says: {said[0]}"
                if said
                else f"The scheduler {pod['spec'].get('schedulerName')} has not looked at it."
            )
            return placement.diagnose(pod, *self.fleet) or [_unknown(word)]
        if pod["status"].get("phase") == "Succeeded":
            return []
        asked = self._asked(node)
        if pod_trouble.is_running(pod):
            neighbours = activity.pods_on(self.cluster, node) if not asked.facts and node in self.located.nodes else []
            plugins = list(filter(daemon_set.is_plugin, neighbours))
            return list(
                filter(None, [pod_trouble.without_device(pod, plugins, asked, self.host.settings.ascend_runtime_class)])
            )
        word = next(
            (text for _time, text in pod_trouble.complaints(pod, events)), f"it is {pod['status'].get('phase')}"
        )
        return [pod_trouble.not_starting(pod, events, asked) or _unknown(f"The kubelet says: {word}")]

    def _is_over(self, event: Json) -> bool:
        """An event stays for an hour after its cause has gone."""
        owned = [
            pod
            for pod in self.located.pods
            if any(
                owner["uid"] == event["involvedObject"].get("uid")
                for owner in pod["metadata"].get("ownerReferences", [])
            )
        ]
        if any(
            pod_trouble.moment(pod["metadata"]["creationTimestamp"]) > pod_trouble.event_time(event) + 1
            for pod in owned
        ):
            return True
        wanted = re.search(r'RuntimeClass "([^"]+)"', event.get("message", ""))
        return bool(wanted and self.cluster.get(RUNTIME_CLASS, wanted[1]))

    def never_created(self, name: str) -> list[tuple[str, Finding]]:
        """A refused Pod leaves only an event on its owner."""
        quotas = list(self.cluster.each(QUOTA, self.namespace))
        found = []
        for *_earlier, event in self.events.values():
            about = event["involvedObject"]
            is_meant = event.get("reason") == "FailedCreate" and (
                name.startswith(about["name"]) or about["name"].startswith(name)
            )
            if (
                is_meant
                and (finding := pod_trouble.not_created(event.get("message", ""), quotas))
                and not self._is_over(event)
            ):
                found.append((f"{about['kind']} {self.namespace}/{about['name']}", finding))
        has_quota = any(finding.id == "quota" for _subject, finding in found)
        return found + [(self.namespace, finding) for finding in pod_trouble.full_quotas(quotas) if not has_quota]


def conclude(host: Host) -> Json:
    (namespace, name), located = _subject(host), LOCATED.require(host.store)
    examination, pods = Examination(host, connect(host), namespace, located), located.pods
    found = [(resources.title(pod), finding) for pod in pods for finding in examination.of_pod(pod)]
    if not (name and pods):
        found += examination.never_created(name)
    if name and not pods and not found:
        raise AscendError(
            f"There is no Pod {namespace}/{name}, and no refusal of one is on record.",
            f"Correct the name, or try -e ascend_namespace={namespace}.",
        )
    grouped: dict[Finding, list[str]] = defaultdict(list)
    for subject, finding in found:
        if name or finding.id != "no_request":
            grouped[finding].append(subject)
    lines = [f"There is no Pod {namespace}/{name}."] if name and not pods else []
    for finding, subjects in grouped.items():
        lines += [f"{short_list(subjects, 5)} - {finding.cause}", f"  Fix - {finding.fix}"]
    examined = f"{namespace}/{name}" if name else f"the {len(pods)} Pods of {namespace} that request devices"
    findings = [{**wire.dump(finding), "subjects": subjects} for finding, subjects in grouped.items()]
    return publishing.published(
        host, "explain", {"findings": findings}, lines or [f"Nothing that we know of is wrong with {examined}."]
    )
