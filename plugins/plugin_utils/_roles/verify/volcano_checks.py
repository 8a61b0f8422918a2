"""Check the settings that must agree between Huawei's Volcano, its device plugin, ClusterD and the Nodes."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._base import versions
from ....module_utils._base.check import FAIL, PASS, WARN, Check
from ....module_utils._base.errors import short_list
from ..._chips.health.scheduler_holds import Holds
from ..._data import Json, dig
from ..._kube import daemon_set, resources, volcano
from ..._kube import nodes as kube_nodes
from ..._kube.client import POD, Cluster
from ..._kube.volcano import Volcano

CLUSTER_CHECK = "cluster.volcano"
NODE_CHECK = "node.volcano"
HOLDS_CHECK = "node.scheduler"
TYPE_LABEL = "accelerator-type"
# By chip family, how that label's value starts.
TYPES = {"910b": "module-910b-", "a3": "module-a3-"}
# From these releases a Pod can name its rules in an annotation, and the plugin's file has no platform in its name.
POLICY_FROM, SHORT_NAME_FROM = "7.3", "26.0.1"
# By Volcano's own version, the minor versions of Kubernetes that the vendor names for it.
KUBERNETES = {"1.9": (21, 29), "1.12": (21, 34), "1.15": (24, 35)}
OUR_FLAG = "npu_cluster_device_plugin_volcano"


def _image(found: Json) -> str:
    return str(dig(found, "spec", "template", default=found)["spec"]["containers"][0]["image"])


def _running(cluster: Cluster, namespace: str, pattern: str) -> list[Json]:
    return [
        pod for pod in cluster.each(POD, namespace, fields="status.phase=Running") if daemon_set.is_named(pod, pattern)
    ]


def _of_flags(found: Volcano, plugins: list[Json]) -> Iterator[Check]:
    is_static = found.is_on("presetVirtualDevice")
    for plugin in plugins:
        name = resources.title(plugin)
        if not daemon_set.runs_for_volcano(plugin):
            detail = f"The device plugin {name} runs without -volcanoType=true, so Pods do not get the chips that Volcano chooses."
            yield Check(CLUSTER_CHECK, FAIL, detail, f"Give it that flag. For ours, set {OUR_FLAG}: true.")
        if daemon_set.flag(plugin, "presetVirtualDevice", default=True) != is_static:
            detail = f"presetVirtualDevice is {str(is_static).lower()} in {volcano.CONFIGURATION}, and not in the device plugin {name}."
            yield Check(CLUSTER_CHECK, FAIL, detail, "Give both the same value. Our plugin has true, for static vNPUs.")


def _of_versions(found: Volcano, parts: list[Json]) -> Iterator[Check]:
    if not versions.is_version(found.version):
        return
    tags = {_image(part).rpartition("/")[2]: daemon_set.version_in_tag(_image(part)) for part in parts}
    if others := [image for image, tag in tags.items() if tag and not versions.same(tag, found.version)]:
        detail = f"Volcano's plugin is {found.plugin}, and the cluster also runs {short_list(others)}."
        yield Check(CLUSTER_CHECK, WARN, detail, "The vendor asks for one release of all its parts.")
    if versions.at_least(found.version, SHORT_NAME_FROM) and "_linux" in found.plugin:
        detail = (
            f"The configuration names the plugin {found.plugin}, and this release's file has no platform in its name."
        )
        yield Check(
            CLUSTER_CHECK,
            WARN,
            detail,
            f'If the scheduler logs "Failed to get plugin", name it volcano-npu_v{found.version}.',
        )


def _of_kubernetes(schedulers: list[Json], minor: int) -> Iterator[Check]:
    for release in {".".join(daemon_set.version_in_tag(_image(pod)).split(".")[:2]) for pod in schedulers}:
        oldest, newest = KUBERNETES.get(release, (minor, minor))
        if not oldest <= minor <= newest:
            detail = f"Volcano {release} is for Kubernetes 1.{oldest} to 1.{newest}, and the cluster has 1.{minor}."
            yield Check(CLUSTER_CHECK, WARN, detail, "Install the vendor's manifest for another Volcano.")


def _of_huaweis(cluster: Cluster, found: Volcano, plugins: list[Json]) -> Iterator[Check]:
    schedulers = _running(cluster, volcano.NAMESPACE, "scheduler")
    parts = _running(cluster, volcano.VENDORS_NAMESPACE, "clusterd|noded|ascend-operator")
    if not schedulers:
        fix = "Its Pods need the label masterselector=dls-master-node on a Node that has room and no taint."
        yield Check(CLUSTER_CHECK, FAIL, f"No Pod of Volcano's scheduler runs in {volcano.NAMESPACE}.", fix)
    if found.is_on("useClusterInfoManager") and not any(daemon_set.is_named(pod, "clusterd") for pod in parts):
        fix = f"Deploy ClusterD, or set useClusterInfoManager to false in {volcano.CONFIGURATION}."
        yield Check(
            CLUSTER_CHECK, FAIL, "Volcano waits for ClusterD, which does not run, and so places no NPU Pod.", fix
        )
    yield from _of_flags(found, plugins)
    yield from _of_versions(found, [*plugins, *parts])
    yield from _of_kubernetes(schedulers, cluster.version[1])


def of_cluster(cluster: Cluster, found: Volcano | None, is_expected: bool) -> list[Check]:
    """Return the cluster's checks. `is_expected` says that a device plugin runs for Volcano."""
    if found and found.plugin:
        plugins = [entry for entry in daemon_set.existing(cluster) if not daemon_set.is_hamis(entry)]
        return list(_of_huaweis(cluster, found, plugins)) or [
            Check(CLUSTER_CHECK, PASS, f"Huawei's Volcano ({found.plugin}) and the device plugin agree.")
        ]
    if not is_expected:
        return []
    fix = f"Install Huawei's Volcano, or run the plugin with -volcanoType=false (ours: {OUR_FLAG}: false)."
    effect = "A device plugin runs for Huawei's Volcano, and rejects any other Pod that asks for part of a node."
    if found is None:
        return [Check(CLUSTER_CHECK, WARN, f"{effect} The cluster has no Volcano yet.", fix)]
    if found.is_upstream:
        return [
            Check(CLUSTER_CHECK, FAIL, f"{effect} The cluster has the upstream Volcano, which chooses no chips.", fix)
        ]
    detail = f"Volcano's settings are not checked, since {volcano.NAMESPACE}/{volcano.CONFIGURATION} cannot be read."
    return [Check(CLUSTER_CHECK, WARN, detail, volcano.GRANT)]


def of_node(found: Volcano | None, node: Json, family: str, holds: Holds) -> list[Check]:
    if not (found and found.plugin) or kube_nodes.is_hamis(node):
        return []
    label, start = kube_nodes.labels(node).get(TYPE_LABEL, ""), TYPES.get(family, "")
    is_needed = versions.is_version(found.version) and not versions.at_least(found.version, POLICY_FROM)
    # PCIe cards have rules of their own.
    if start and not label.startswith(start) and "card" not in label and (label or is_needed):
        wanted = f"{start}{max(resources.offered(node, 'capacity').values(), default=8)}"
        detail = f"Its label {TYPE_LABEL} is {label or 'missing'}, so Pods that select by it get another chip's rules."
        return [Check(NODE_CHECK, WARN, detail, f"Set it to {wanted}, or to the vendor's value for a super pod.")]
    if holds.is_listed is False and found.is_on("useClusterInfoManager") and any(resources.offered(node).values()):
        detail = "ClusterD has not told Volcano of this node's chips, so it gets no NPU Pod."
        return [Check(NODE_CHECK, WARN, detail, "If that lasts, see the logs of ClusterD and of the device plugin.")]
    return []


def of_holds(holds: Holds, is_expected: bool) -> list[Check]:
    """Return a check if ClusterD or NodeD has something against the node, or may have."""
    if holds.entries:
        detail, fix = (
            " ".join(dict.fromkeys(getattr(hold, key) for hold in holds.entries[:4])) for key in ("detail", "fix")
        )
        return [Check(HOLDS_CHECK, FAIL if holds.withheld else WARN, detail, fix)]
    return [Check(HOLDS_CHECK, WARN, holds.doubt)] if holds.doubt and is_expected else []
