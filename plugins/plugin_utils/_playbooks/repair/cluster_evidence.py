"""The cluster's part of the evidence. Only named fields are copied, so no Pod's variables or arguments are."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..._chips.health import plugin_view
from ..._chips.lookup.device_pods import ClusterFacts
from ..._chips.usage import activity, holdings
from ..._data import Json, dig
from ..._kube import daemon_set, resources
from ..._kube.client import CONFIG_MAP, EVENT, Cluster

# The annotations by which plugins and schedulers hand out chips.
ABOUT_CHIPS = r"huawei\.com/(Ascend[\w.-]*|kltDev|npu(-core)?)|hami\.io/.*-devices-allocated|predicate-time"


def _pod(pod: Json) -> Json:
    annotations = dig(pod, "metadata", "annotations", default={})
    statuses = dig(pod, "status", "containerStatuses", default=[])
    return {
        "pod": resources.title(pod),
        "owner": holdings.owner(pod),
        "phase": dig(pod, "status", "phase"),
        "started": dig(pod, "status", "startTime"),
        "restarts": sum(status.get("restartCount", 0) for status in statuses),
        "images": [container["image"] for container in pod["spec"]["containers"]],
        "requests": resources.requested(pod),
        "annotations": {key: text for key, text in annotations.items() if re.fullmatch(ABOUT_CHIPS, key)},
    }


def _node(node: Json) -> Json:
    return {
        "labels": dig(node, "metadata", "labels"),
        "taints": dig(node, "spec", "taints"),
        "reset_info": dig(node, "metadata", "annotations", "ResetInfo"),
        **{key: dig(node, "status", key) for key in ("capacity", "allocatable", "conditions", "nodeInfo")},
    }


def parts(cluster: Cluster, cluster_facts: ClusterFacts) -> dict[str, Callable[[], object]]:
    """Return a reader for each path in the archive. Each is read apart, since the bastion may lack the right to one."""
    pods = cluster_facts.pods or []
    plugins = [pod for pod in pods if activity.is_daemon(pod) and daemon_set.is_plugin(pod)]

    def config_map(name: str) -> Callable[[], object]:
        return lambda: dig(cluster.get(CONFIG_MAP, name, plugin_view.NAMESPACE), "data")

    def plugin_events() -> object:
        return [
            {key: event.get(key) for key in ("lastTimestamp", "eventTime", "type", "reason", "message")}
            for pod in plugins
            for event in cluster.each(
                EVENT, pod["metadata"]["namespace"], fields=f"involvedObject.name={pod['metadata']['name']}"
            )
        ]

    return {
        "cluster/node.json": lambda: _node(cluster_facts.node or {}),
        "cluster/pods.json": lambda: [_pod(pod) for pod in pods if resources.wants_chips(pod) or pod in plugins],
        "cluster/plugin-view.json": config_map(plugin_view.config_map_of(cluster_facts.name)),
        "cluster/plugin-fault-table.json": config_map(plugin_view.TABLE),
        "cluster/plugin-events.json": plugin_events,
    }
