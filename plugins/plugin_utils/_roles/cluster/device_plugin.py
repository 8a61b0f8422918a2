"""Huawei's device plugin, from an image that the user names. One that is there already is left alone."""

from __future__ import annotations

import re

from ....module_utils._base import versions
from ....module_utils._base.errors import AscendError
from ....module_utils._runtime.plugin_folders import FOLDERS, LOGS, RESET_FOLDER
from ..._data import Json, dig
from ..._kube import nodes as kube_nodes
from ..._kube import resources
from ..._kube.client import DAEMON_SET, OURS, is_ours
from ..._kube.daemon_set import (
    ACCELERATORS,
    ACCOUNT,
    HAMIS_SELECTOR,
    NAMESPACE,
    existing,
    grant,
    host_paths,
    is_hamis,
    tolerations,
    version_in_tag,
)
from ..._kube.node_list import Nodes
from ..._kube.nodes import BY_DEFAULT, FAMILY_LABEL, READY
from ..._kube.objects import Objects, Scope
from ..._kube.pod_rules import pull_secrets
from ..._settings.settings import Settings
from . import vendor_labels

NAME = "npuops-ascend-device-plugin"
# Nodes that take no RuntimeClass, as on Docker, have DaemonSets of their own.
NO_CLASS_SUFFIX = "-docker"
# The plugin's versions from which it reads containerd's socket, has one manifest for all chips, and queries the kubelet.
SEEKS_CONTAINERD_FROM = "26.0"
ONE_MANIFEST_FROM = "26.1"
ASKS_KUBELET_FROM = "7.0"
# From this version a kubelet accepts nodes/pods for its list of Pods.
FINE_GRAINED_FROM = (1, 33)
WORKER = {"workerselector": "dls-worker-node"}
SELECTING_LABELS = [*WORKER, "accelerator"]
HEALTH_PORT = 11251
SPLIT_MODULES = (
    "A Pod on an A3 node needs both dies of a module, and the default scheduler may give it dies of different ones. "
    "Request all of a node's chips, or use Volcano."
)
PERMISSIONS = {
    "pods": "get list watch update patch",
    "nodes": "get patch",
    "nodes/status": "get patch update",
    "configmaps": "get list watch create update",
    "events": "create",
}


def version(settings: Settings) -> str:
    """Return the plugin's version, from its variable or else from the image's tag."""
    image = settings.npu_cluster_device_plugin_image
    found = settings.npu_cluster_device_plugin_version or version_in_tag(image)
    if image and not found:
        raise AscendError(
            f"The tag of {image} does not tell the plugin's version, on which its flags depend.",
            "Set npu_cluster_device_plugin_version.",
        )
    return str(found)


def _kubelet_version(node: Json) -> tuple[int, int]:
    found = re.match(r"v(\d+)\.(\d+)", dig(node, "status", "nodeInfo", "kubeletVersion", default=""))
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _permissions(settings: Settings, nodes: Nodes) -> dict[str, str]:
    """Return the plugin's RBAC verbs, by resource.

    It asks its kubelet which chips Pods hold. If that is refused, some releases take every chip for unused.
    """
    if not versions.at_least(version(settings), ASKS_KUBELET_FROM):
        return PERMISSIONS
    if all(_kubelet_version(node) >= FINE_GRAINED_FROM for node in nodes.by_name.values() if _chip_of(node)):
        return PERMISSIONS | {"nodes/pods": "get"}
    # This also allows commands in any Pod, but an older kubelet knows nothing narrower.
    return PERMISSIONS | {"nodes/proxy": "get"}


def _paths(settings: Settings) -> dict[str, str]:
    """Return the host paths that the plugin mounts, each with its mode for `host_paths`."""
    paths = {f"/var/lib/kubelet/{folder}": "rw" for folder in ("device-plugins", "pod-resources")}
    paths |= {"/usr/local/Ascend/driver": "ro", "/tmp": "rw", **dict.fromkeys(FOLDERS, "create")}
    if settings.npu_cluster_device_plugin_volcano:
        paths |= {RESET_FOLDER: "create", "/run/vnpu_cfg_lock": "create", "/etc/vnpu.cfg": "file"}
    if versions.at_least(version(settings), SEEKS_CONTAINERD_FROM):
        # To notice a chip that is given twice. Only runtime 26.1 and later would mount it unasked.
        paths["/run/containerd"] = "ro"
    return paths


def _manifest(
    name: str, selector: dict[str, str], settings: Settings, is_single_manifest: bool, is_beside_hami: bool
) -> Json:
    volumes, mounts = host_paths(_paths(settings))
    flags = [f"-logFile={LOGS}/devicePlugin.log", "-logLevel=0"]
    if is_single_manifest:
        flags += ["--enable-healthz=true", f"--healthz-address={HEALTH_PORT}"]
    else:
        flags.append("-useAscendDocker=true")
    if settings.npu_cluster_device_plugin_volcano:
        flags += ["-volcanoType=true", "-presetVirtualDevice=true"]
    fields = {"NODE_NAME": "spec.nodeName", "HOST_IP": "status.hostIP"}
    amounts = {"cpu": "500m", "memory": "500Mi"}
    container: Json = {
        "name": "device-plugin",
        "image": settings.npu_cluster_device_plugin_image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["device-plugin", *flags],
        "env": [{"name": key, "valueFrom": {"fieldRef": {"fieldPath": path}}} for key, path in fields.items()],
        "resources": {"requests": amounts, "limits": amounts},
        "securityContext": {"privileged": True, "readOnlyRootFilesystem": True},
        "volumeMounts": mounts,
    }
    if is_single_manifest:
        container["env"].append({"name": "MOUNT_BY_RUNTIME_FOR_DP", "value": "true"})
        container["livenessProbe"] = {
            "httpGet": {"path": "/", "port": HEALTH_PORT},
            "initialDelaySeconds": 30,
            "periodSeconds": 15,
            "timeoutSeconds": 5,
        }
    pod = {
        # Only under the Ascend runtime does the plugin hand chips out in the way that mounts the driver.
        **({} if name.endswith(NO_CLASS_SUFFIX) else {"runtimeClassName": settings.ascend_runtime_class}),
        "nodeSelector": (BY_DEFAULT if name.endswith(NO_CLASS_SUFFIX) else READY) | selector,
        "serviceAccountName": NAME,
        **pull_secrets(settings),
        "priorityClassName": "system-node-critical",
        "hostPID": is_single_manifest,
        "tolerations": tolerations(settings),
        "containers": [container],
        "volumes": volumes,
    }
    if is_beside_hami:
        # Only then, since a change of the template restarts the plugin on every node.
        rule = {"key": kube_nodes.PLUGIN_LABEL, "operator": "NotIn", "values": [kube_nodes.HAMI]}
        terms = {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
        pod["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    identity = {"app.kubernetes.io/name": name}
    template = {"metadata": {"labels": {**OURS, **identity, "name": "ascend-device-plugin-ds"}}, "spec": pod}
    return DAEMON_SET.new(name, NAMESPACE, spec={"selector": {"matchLabels": identity}, "template": template})


def _chip_of(node: Json) -> str:
    """Return the vendor's name for the Node's chips, such as Ascend910. It is empty for a Node that our plugin does not serve."""
    if not kube_nodes.is_labelled(node) or kube_nodes.is_hamis(node):
        return ""
    return ACCELERATORS.get(kube_nodes.labels(node).get(FAMILY_LABEL, ""), "")


def _is_for_all_chips(name: str) -> bool:
    return name.removesuffix(NO_CLASS_SUFFIX) == NAME


def _daemon_set_for(node: Json, is_single_manifest: bool) -> tuple[str, dict[str, str]]:
    """Return the name of the DaemonSet for this Node, and the vendor's labels by which it selects nodes."""
    chip = _chip_of(node)
    suffix = "" if kube_nodes.takes_class(node) else NO_CLASS_SUFFIX
    if is_single_manifest:
        return NAME + suffix, WORKER
    return f"{NAME}-{chip.lower().removeprefix('ascend')}{suffix}", {"accelerator": f"huawei-{chip}"}


def _label_for_deployed(objects: Objects, nodes: Nodes, own: list[Json]) -> None:
    """Label these Nodes for the plugin that we have deployed, if any."""
    deployed = {found["metadata"]["name"] for found in existing(objects.cluster) if is_ours(found)}
    for node in filter(_chip_of, own):
        name, selector = _daemon_set_for(node, is_single_manifest=any(map(_is_for_all_chips, deployed)))
        if name in deployed:
            vendor_labels.put(objects, nodes, node, selector)


def label_node(objects: Objects, nodes: Nodes, node: Json) -> None:
    """Label one Node for the plugin that we have deployed, if any."""
    _label_for_deployed(objects, nodes, [node])


def converge(objects: Objects, nodes: Nodes, own: list[Json]) -> bool:
    """Deploy the plugin. Return True if it changed, after which nodes take a while to report their chips.

    `own` are the Nodes of the run. Without the full scope, no other Node is labelled.
    """
    settings = objects.host.settings
    if objects.scope is Scope.NONE:
        _label_for_deployed(objects, nodes, own)
        return False
    if not settings.npu_cluster_device_plugin_image:
        return False
    is_single_manifest = versions.at_least(version(settings), ONE_MANIFEST_FROM)
    others = [node for node in nodes.by_name.values() if not kube_nodes.is_hamis(node)]
    is_beside_hami = len(others) < len(nodes.by_name)
    is_hami_apart = is_beside_hami and not any(
        kube_nodes.labels(node).items() >= HAMIS_SELECTOR.items() for node in others
    )
    found = [entry for entry in existing(objects.cluster) if not (is_hami_apart and is_hamis(entry))]
    foreign = [resources.title(entry) for entry in found if not is_ours(entry)]
    has_account = objects.cluster.get(ACCOUNT, NAME, NAMESPACE) is not None
    offers_chips = any(any(resources.offered(node).values()) for node in others)
    # Chips on offer before we have deployed anything come from a plugin that is no DaemonSet.
    if foreign or (offers_chips and not has_account):
        objects.host.warn(
            f"A device plugin is running already ({', '.join(foreign) or 'nodes report NPUs'}), so ours is not deployed."
        )
        return False

    # Two plugins on one node would fight over its socket.
    outdated = [
        entry
        for entry in found
        if entry["metadata"]["name"].startswith(NAME)
        and _is_for_all_chips(entry["metadata"]["name"]) != is_single_manifest
    ]
    if outdated and objects.scope is not Scope.ALL:
        objects.hold_back("The device plugin")
        _label_for_deployed(objects, nodes, own)
        return False

    selectors = {}
    in_scope = list(nodes.by_name.values()) if objects.scope is Scope.ALL else own
    for node in in_scope:
        if _chip_of(node):
            name, selector = _daemon_set_for(node, is_single_manifest)
            selectors[name] = selector
            vendor_labels.put(objects, nodes, node, selector)
    grant(objects, NAME, _permissions(settings, nodes))
    for entry in outdated:
        objects.delete(DAEMON_SET, entry)
    changed = [
        objects.ensure(DAEMON_SET, _manifest(name, selector, settings, is_single_manifest, is_beside_hami))
        for name, selector in selectors.items()
    ]
    has_a3 = any(kube_nodes.labels(node).get(FAMILY_LABEL) == "a3" for node in nodes.by_name.values())
    if any(changed) and has_a3 and not settings.npu_cluster_device_plugin_volcano:
        objects.host.warn(SPLIT_MODULES)
    return any(changed)
