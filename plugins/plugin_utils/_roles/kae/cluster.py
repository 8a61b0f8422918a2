"""KAE in the cluster: the device plugin, and whether Pods have the QoS that their annotations ask for."""

from __future__ import annotations

import re

from ....module_utils._base.check import FAIL, PASS, UNKNOWN, WARN, Check
from ....module_utils._base.errors import AscendError, Impact, short_list
from ....module_utils._base.str_enum import StrEnum
from ....module_utils._kae.kae_devices import ENGINES
from ....module_utils._kae.kae_operations import KaeInspection
from ....module_utils._kae.qos import QosReading
from ..._core.host import Host
from ..._core.waiting import wait_until, wait_with_progress
from ..._data import Json, dig
from ..._kube import daemon_set, resources, scope
from ..._kube import nodes as kube_nodes
from ..._kube.client import DAEMON_SET, NODE, OURS, PREFIX, is_ours
from ..._kube.node_list import Nodes
from ..._kube.objects import Objects, Scope
from ..._kube.pod_rules import pull_secrets
from ..._settings.settings import Settings
from .tasks import KaeHost

NAME = "npuops-kae-device-plugin"
# Its value, ready or qos, chooses the DaemonSet, so that -enable-qos reaches only nodes that were found fit for it.
LABEL = f"{PREFIX}kae"
RESOURCE, ANNOTATION = "kae.kunpeng.com/", "qos.kae.kunpeng.com/"
GROUP, IMAGE = "kae_nodes", "kae_device_plugin_image"


class Variant(StrEnum):
    """The two DaemonSets of the plugin: without and with -enable-qos."""

    READY = "ready"
    QOS = "qos"


def _variant(entry: KaeHost) -> Variant:
    return Variant.QOS if entry.plugin_sets_qos else Variant.READY


def _manifest(variant: Variant, image: str, settings: Settings) -> Json:
    name, has_qos = NAME, variant is Variant.QOS
    paths = ["/sys/bus/pci", "/var/lib/kubelet/device-plugins"]
    command = ["/usr/local/bin/kae-device-plugin", f"-kernel-vf-drivers={','.join(ENGINES)}"]
    if has_qos:
        name += "-qos"
        paths += ["/var/lib/kubelet/pod-resources", "/sys/kernel/debug"]
        command.append("-enable-qos=true")
    volumes, mounts = daemon_set.host_paths(dict.fromkeys(paths, "rw"))
    container = {
        "name": "device-plugin",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": command,
        "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "resources": {"requests": {"cpu": "70m", "memory": "100Mi"}, "limits": {"memory": "300Mi"}},
        "securityContext": {"runAsUser": 0},
        "volumeMounts": mounts,
    }
    pod = {
        "nodeSelector": {LABEL: variant.value},
        "priorityClassName": "system-node-critical",
        "tolerations": daemon_set.tolerations(settings),
        **pull_secrets(settings),
        "containers": [container],
        "volumes": volumes,
        **({"serviceAccountName": NAME} if has_qos else {"automountServiceAccountToken": False}),
    }
    identity = {"app.kubernetes.io/name": name}
    return DAEMON_SET.new(
        name,
        daemon_set.NAMESPACE,
        spec={
            "selector": {"matchLabels": identity},
            "template": {"metadata": {"labels": OURS | identity}, "spec": pod},
        },
    )


def _is_overruled(host: Host, first_of_batch: str) -> bool:
    """Whether this batch's variables differ from those that the first batch of a run on all hosts would apply."""

    def differ(one: str, other: str, *names: str) -> bool:
        return bool(scope.differing(host.inventory_values(one, list(names)), host.inventory_values(other, list(names))))

    with_image = (name for name in scope.hosts_of_cluster(host, GROUP) if host.inventory_values(name, [IMAGE])[IMAGE])
    return differ(first_of_batch, next(with_image, first_of_batch), IMAGE) or differ(
        host.name, host.play_hosts()[0], "ascend_tolerations", "ascend_image_pull_secrets"
    )


def _scope(host: Host, nodes: Nodes, wanting_plugin: list[KaeHost]) -> Scope:
    """Return what this run may do to the DaemonSets, which nodes outside the run share."""
    machines = [entry.machine for entry in wanting_plugin]
    is_partial = scope.is_partial(host, GROUP, nodes, machines, lambda node: LABEL in kube_nodes.labels(node))
    return Scope.ADD if is_partial or _is_overruled(host, machines[0].host) else Scope.ALL


def converge(objects: Objects, wanting_plugin: list[KaeHost]) -> None:
    """Deploy the device plugin for these hosts."""
    host, nodes = objects.host, Nodes(objects.cluster)
    matched = [(entry, node) for entry in wanting_plugin if (node := nodes.find(entry.machine))]
    if not matched:
        return
    if foreign := [
        resources.title(found)
        for found in objects.cluster.each(DAEMON_SET)
        if daemon_set.is_named(found, r"kae.*plugin") and not is_ours(found)
    ]:
        host.warn(f"A KAE device plugin is running already ({short_list(foreign)}), so ours is not deployed.")
        return
    if len(images := {entry.plugin_image for entry, _node in matched}) > 1:
        raise AscendError(
            f"kae_device_plugin_image differs between nodes: {short_list(sorted(images))}.",
            "Give it one value for the cluster.",
            Impact.UNKNOWN,
        )
    changed, objects = False, Objects(host, objects.cluster, _scope(host, nodes, wanting_plugin))
    for variant in sorted({_variant(entry) for entry, _node in matched}):
        if variant is Variant.QOS:
            daemon_set.grant(objects, NAME, {"pods": "get list watch update"})
        changed |= objects.ensure(DAEMON_SET, _manifest(variant, min(images), host.settings))
    for entry, node in matched:
        changed |= kube_nodes.labels(node).get(LABEL) != _variant(entry)
        nodes.label(objects, node, {LABEL: _variant(entry).value})

    def all_offered() -> bool:
        nodes.refresh()
        return not any(
            _vf_shortfalls(entry.inspection, nodes.by_name.get(kube_nodes.name_of(node), node))
            for entry, node in matched
        )

    if not host.check_mode and (changed or any(entry.is_changed for entry, _node in matched)):
        wait_with_progress(
            host.say, "KAE's device plugin to offer the VFs", all_offered, host.settings.npu_verify_plugin_wait
        )


def await_plugin(objects: Objects, entry: KaeHost, name: str) -> Json | None:
    """Return the Node once it offers its VFs, or the time is up. One that has joined again gets our label back."""
    nodes = Nodes(objects.cluster, only=name)
    if entry.plugin_image and name in nodes.by_name:
        nodes.label(objects, nodes.by_name[name], {LABEL: _variant(entry).value})
        wait_until(
            lambda: not _vf_shortfalls(entry.inspection, objects.cluster.get(NODE, name) or {}),
            objects.host.settings.npu_verify_plugin_wait,
        )
    return objects.cluster.get(NODE, name)


def _vf_shortfalls(found: KaeInspection, node: Json) -> list[str]:
    """Describe each engine for which the Node offers another number of VFs than the host has."""
    vfs = [function.engine for function in found.functions if function.is_host_vf]
    offered = {engine: resources.count(dig(node, "status", "allocatable", RESOURCE + engine)) for engine in ENGINES}
    return [
        f"{offered[engine]} of {vfs.count(engine)} {engine} VFs"
        for engine in ENGINES
        if offered[engine] != vfs.count(engine)
    ]


def _check_annotation(pod: Json, key: str, text: str, found: KaeInspection) -> Check | None:
    """Check one QoS annotation of a Pod against its VFs. Return None if it is valid and the Pod is not running."""
    title, engine = resources.title(pod), key.rpartition("/")[2]
    if key != ANNOTATION + engine or engine not in ENGINES:
        return Check(
            "kae.pods",
            WARN,
            f"{title} has the misspelt annotation {key}, which does nothing.",
            f"Write {ANNOTATION}{resources.nearest(engine, ENGINES)}.",
        )
    if not re.fullmatch(r"\+?[0-9]{1,9}", text) or not 1 <= int(text) <= 1000:
        return Check(
            "kae.pods",
            WARN,
            f"{title} has the invalid value {text[:40]!r} for {engine}, so it runs unlimited.",
            "Give a whole number from 1 to 1000.",
        )
    if not any(
        RESOURCE + engine in dig(entry, "resources", "limits", default={}) for entry in pod["spec"]["containers"]
    ):
        return Check(
            "kae.pods",
            WARN,
            f"{title} has {key}, but no container requests {RESOURCE}{engine}.",
            "Add the resource, or drop the annotation.",
        )
    if dig(pod, "status", "phase") != "Running" or "deletionTimestamp" in pod["metadata"]:
        return None
    held = [
        address
        for entry in found.grants
        if (entry.uid, entry.resource) == (pod["metadata"]["uid"], RESOURCE + engine)
        for address in entry.ids
    ]
    if not held:
        return Check("kae.pods", WARN, f"{title} was not running when its node was read.", "Verify again.")
    for address in held:
        reading = found.values.get(address, QosReading(None, "it no longer exists"))
        if reading.value is None:
            return Check(
                "kae.pods",
                UNKNOWN,
                f"{title} holds {address}, whose QoS cannot be read: {reading.error}.",
                "See dmesg on the node.",
            )
        if reading.value != int(text):
            fix = (
                "See the KAE device plugin's log."
                if found.plugin_sets_qos
                else "Annotations work only through the plugin's -enable-qos: set kae_device_plugin_qos."
            )
            return Check(
                "kae.pods",
                FAIL,
                f"{title} asks for {int(text)}, and its {engine} VF {address} reads {reading.value}.",
                fix,
            )
    return Check("kae.pods", PASS, f"{title} has {int(text)} on {short_list(held)}.")


def checks(entry: KaeHost, node: Json | None, pods: list[Json]) -> list[Check]:
    """Return the node's KAE checks that need the cluster."""
    found = entry.inspection
    if node is None:
        no_node = Check(
            "kae.resources", FAIL, "No Node of this cluster is this machine.", "Join it, or set ascend_node_name."
        )
        return [no_node] if entry.plugin_image else []
    result = []
    if entry.plugin_image:
        if short := _vf_shortfalls(found, node):
            fix = "See the KAE device plugin's Pod there."
            result.append(Check("kae.resources", FAIL, f"The Node offers {short_list(short)}.", fix))
        else:
            result.append(Check("kae.resources", PASS, "The Node offers every VF."))
    judged = (
        _check_annotation(pod, key, text, found)
        for pod in pods
        for key, text in pod["metadata"]["annotations"].items()
        if key.startswith(resources.KAE_QOS)
    )
    return [*result, *filter(None, judged)]
