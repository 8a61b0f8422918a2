"""The tasks of the explain playbook."""

from __future__ import annotations

from collections import defaultdict

from ....module_utils._base import wire
from ....module_utils._base.errors import AscendError, short_list
from ..._chips.lookup import node_query
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._kube import resource_claims, resources
from ..._kube.client import NAMESPACE, NODE, POD
from ..._kube.objects import connect
from ..._results import publishing
from . import pod_status
from .analysis import LocatedPods, PodAnalysis
from .finding import Finding

# For a namespace with a thousand failing Pods, the first few nodes' logs tell the story.
MOST_NODES_ASKED = 10


# Lasts until the playbook runs again.
LOCATED = Slot("explain", LocatedPods)


def _subject(host: Host) -> tuple[str, str]:
    """Return the namespace, and the Pod's name, which is empty for the whole namespace."""
    namespace, _slash, name = host.settings.ascend_pod.rpartition("/")
    namespace = namespace or host.settings.ascend_namespace
    if not namespace:
        raise AscendError(
            "No namespace is named.", "Give -e ascend_pod=NAMESPACE/NAME, or -e ascend_namespace=NAMESPACE."
        )
    return namespace, name


def _looks_healthy(pod: Json) -> bool:
    return pod_status.is_running(pod) and bool(pod["spec"].get("runtimeClassName"))


def _concerns_devices(pod: Json) -> bool:
    return bool(
        resources.extended_requests(pod) or pod["spec"].get("runtimeClassName") or pod["spec"].get("resourceClaims")
    )


def locate(host: Host) -> Json:
    """Find the Pods to explain, and return the hosts of their nodes for the next play to ask."""
    host.warn_of_misspellings()
    (namespace, name), cluster = _subject(host), connect(host)
    if cluster.get(NAMESPACE, namespace) is None:
        raise AscendError(f"The namespace {namespace} does not exist.", "Correct it.")
    if name:
        pods = list(filter(None, [cluster.get(POD, name, namespace)]))
    else:
        listed = cluster.each(POD, namespace, fields="status.phase!=Succeeded")
        pods = sorted(filter(_concerns_devices, listed), key=_looks_healthy)
    resource_claims.with_claimed_chips(cluster, pods)
    names = list(dict.fromkeys(filter(None, (pod["spec"].get("nodeName") for pod in pods))))[:MOST_NODES_ASKED]
    nodes = {name: node for name in names if (node := cluster.get(NODE, name))}
    hosts = {name: node_query.inventory_host(host, node_query.names_of(node)) for name, node in nodes.items()}
    LOCATED.put(host.store, LocatedPods(pods, nodes, hosts))
    return {"hosts": list(filter(None, hosts.values()))}


def conclude(host: Host) -> Json:
    """Find the causes for each Pod, group them, and publish them."""
    (namespace, name), located = _subject(host), LOCATED.require(host.store)
    pod_analysis, pods = PodAnalysis(host, connect(host), namespace, located), located.pods
    found = [(resources.title(pod), finding) for pod in pods for finding in pod_analysis.of_pod(pod)]
    if not (name and pods):
        found += pod_analysis.never_created(name) + pod_analysis.jobs_without_pods(name)
    if name and not pods and not found:
        raise AscendError(
            f"There is no Pod {namespace}/{name}, and no refusal of one is on record.",
            f"Correct the name, or try -e ascend_namespace={namespace}.",
        )
    grouped: dict[Finding, list[str]] = defaultdict(list)
    for subject, finding in found:
        if name or finding.id not in ("no_request", "unscheduled"):
            grouped[finding].append(subject)
    lines = [f"There is no Pod {namespace}/{name}."] if name and not pods else []
    for finding, subjects in grouped.items():
        lines.append(f"{short_list(subjects, 5)} - {finding.cause}")
        if finding.fix:
            lines.append(f"  Fix - {finding.fix}")
    examined = f"{namespace}/{name}" if name else f"the {len(pods)} Pods of {namespace} that request devices"
    findings = [{**wire.dump(finding), "subjects": subjects} for finding, subjects in grouped.items()]
    return publishing.publish(
        host, "explain", {"findings": findings}, lines or [f"Nothing that we know of is wrong with {examined}."]
    )
