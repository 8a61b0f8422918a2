"""Huawei's npu-exporter, from an image that the user names. One that is there already is left alone."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass

from ....module_utils._base.errors import AscendError
from ....module_utils._node.verification import Verification
from ....module_utils._runtime.plugin_folders import EXPORTER_LOGS
from ..._core.waiting import wait_with_progress
from ..._data import Json, dig
from ..._engine import engines
from ..._kube import nodes as kube_nodes
from ..._kube import resources
from ..._kube.client import DAEMON_SET, OURS, OURS_SELECTOR, POD, PREFIX, SERVICE, ApiError, Cluster, is_ours
from ..._kube.daemon_set import NAMESPACE, NETWORK_POLICY, host_paths, is_named, tolerations
from ..._kube.node_list import Nodes
from ..._kube.objects import SITE_ON_ALL, Objects, Scope
from ..._kube.pod_rules import pull_secrets
from ..._settings.settings import Settings
from ..shared.npu_verification import Verified
from . import exporter_access, exporter_gate

NAME, PORT = "npuops-ascend-exporter", 8082
# On a Node, and on the Pods for it: which DaemonSet suits its engine and socket.
LABEL = f"{PREFIX}exporter"
SELECTOR = {"app.kubernetes.io/name": NAME}
GRANT_POLICY = (
    f"Let the bastion get, create and patch networkpolicies named {NAME} in {NAMESPACE}; docs/cluster.md has the roles."
)


def foreign(cluster: Cluster) -> list[str]:
    """Return the names of the exporter DaemonSets that are not ours."""
    found = cluster.each(DAEMON_SET)
    return [resources.title(entry) for entry in found if is_named(entry, "npu-exporter") and not is_ours(entry)]


@dataclass(frozen=True)
class ExporterVariant:
    """How the exporter finds a node's containers. Each variant has a DaemonSet."""

    engine: str
    containerd: str
    cri: str

    @property
    def name(self) -> str:
        sockets = list(dict.fromkeys((self.containerd, self.cri)))
        if sockets == [engines.BY_NAME[self.engine].usual_socket]:
            return self.engine
        return f"{self.engine}-{hashlib.sha256(' '.join(sockets).encode()).hexdigest()[:8]}"

    @property
    def flags(self) -> list[str]:
        return [f"-containerMode={self.engine}", f"-containerd={self.containerd}", f"-endpoint={self.cri}"]


def _variant_for(engine: str, socket: str, cri: str) -> ExporterVariant | None:
    usual = engines.BY_NAME[engine].usual_socket
    socket, cri = socket or usual, cri or usual
    return ExporterVariant(engine, socket, cri) if socket and cri else None


def variant_of(engine: str, verified: Verification) -> ExporterVariant | None:
    """Return the variant that suits a node, or None if its sockets are not known."""
    return _variant_for(engine, verified.node.socket, verified.node.cri_socket)


def _wanted_variants(objects: Objects, serving: list[tuple[Verified, Json]]) -> list[tuple[ExporterVariant, Json]]:
    """Return each Node with its variant. A Node that has none keeps its label, and so its present DaemonSet."""
    wanted = []
    for entry, node in serving:
        variant = None
        if entry.result:
            variant = variant_of(entry.engine, entry.result)
        elif entry.inspected_sockets:
            variant = _variant_for(entry.engine, *entry.inspected_sockets)
        else:
            text = "Changes to its npu-exporter are not known until its container engine can be read."
            objects.note_unknown(entry.machine.host, text)
        if variant:
            wanted.append((variant, node))
    return wanted


def _mount_for(socket: str) -> dict[str, str]:
    """Return the host path to mount for a socket.

    It is the socket's folder, since a mounted socket goes stale when its daemon restarts. But it is never all of /run.
    """
    folder = os.path.dirname(socket)
    return {socket: "socket"} if folder == "/run" else {folder: "ro"}


def _manifest(variant: ExporterVariant, settings: Settings) -> Json:
    takes_class = engines.BY_NAME[variant.engine].uses_runtime_class
    paths = {"/usr/local/Ascend/driver": "ro", "/usr/local/dcmi": "ro", **_mount_for(variant.containerd)}
    paths |= {EXPORTER_LOGS: "create", "/tmp": "rw", **_mount_for(variant.cri)}
    volumes, mounts = host_paths(paths)
    flags = [f"-port={PORT}", "-ip=0.0.0.0", "-updateTime=5", f"-logFile={EXPORTER_LOGS}/npu-exporter.log"]
    container = {
        "name": "npu-exporter",
        "image": settings.npu_cluster_exporter_image,
        "imagePullPolicy": "IfNotPresent",
        "command": ["npu-exporter", *flags, *variant.flags],
        "ports": [{"name": "metrics", "containerPort": PORT}],
        "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 3},
        "resources": {"requests": {"cpu": "100m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1000Mi"}},
        "securityContext": {"privileged": True, "readOnlyRootFilesystem": True, "runAsUser": 0, "runAsGroup": 0},
        "volumeMounts": mounts,
    }
    pod = {
        # Like the plugin's, it then ends when `remove` takes the node's label off.
        **({"runtimeClassName": settings.ascend_runtime_class} if takes_class else {}),
        "nodeSelector": (kube_nodes.READY if takes_class else kube_nodes.BY_DEFAULT) | {LABEL: variant.name},
        **pull_secrets(settings),
        "automountServiceAccountToken": False,
        # Otherwise a Service called kubernetes in this namespace would replace the address that the gate tries.
        "enableServiceLinks": False,
        "tolerations": tolerations(settings),
        "containers": [container if settings.npu_cluster_exporter_allow_open else exporter_gate.gated(container)],
        "volumes": volumes,
    }
    identity = SELECTOR | {LABEL: variant.name}
    template = {"metadata": {"labels": OURS | identity}, "spec": pod}
    # All at once: a new Pod that stays closed must not keep the old, open ones from being replaced.
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "100%"}}
    spec = {"selector": {"matchLabels": identity}, "updateStrategy": strategy, "template": template}
    return DAEMON_SET.new(f"{NAME}-{variant.name}", NAMESPACE, spec=spec)


def _deployed(cluster: Cluster) -> dict[str, Json]:
    """Return our DaemonSets, by their variants' names."""
    ours = {found["metadata"]["name"]: found for found in cluster.each(DAEMON_SET, NAMESPACE, labels=OURS_SELECTOR)}
    return {name.removeprefix(f"{NAME}-"): found for name, found in ours.items() if name.startswith(NAME)}


def _delete_unused(objects: Objects, nodes: Nodes) -> None:
    used = {kube_nodes.labels(node).get(LABEL) for node in nodes.by_name.values()}
    for name, found in _deployed(objects.cluster).items():
        if name not in used:
            objects.delete(DAEMON_SET, found)


def _restrict_access(objects: Objects) -> None:
    """Apply the NetworkPolicy that lets only the scrapers reach the exporter."""
    cluster = objects.cluster
    policy = exporter_access.policy(NAME, SELECTOR, PORT, objects.host.settings.npu_cluster_exporter_scrapers)
    try:
        if objects.scope is Scope.ADD and _deployed(cluster) and not cluster.get(NETWORK_POLICY, NAME, NAMESPACE):
            # A new policy would apply to the other nodes' exporters too.
            objects.hold_back("Access to npu-exporter")
        else:
            objects.ensure(NETWORK_POLICY, policy)
    except ApiError as error:
        if error.status != 403 or error.is_by_admission:
            raise
        raise AscendError(
            f"npu-exporter's NetworkPolicy cannot be applied. {error.detail}",
            f"{GRANT_POLICY} Then run {SITE_ON_ALL}.",
            "The exporter was not deployed or changed.",
        ) from error


def converge(objects: Objects, nodes: Nodes, serving: list[tuple[Verified, Json]]) -> None:
    """Deploy the exporter's NetworkPolicy, DaemonSets and Service, and label each Node for its DaemonSet."""
    settings, cluster = objects.host.settings, objects.cluster
    if objects.scope is Scope.NONE:
        deployed = _deployed(cluster)
        if not deployed:
            return
        for variant, node in _wanted_variants(objects, serving):
            if variant.name in deployed:
                nodes.label(objects, node, {LABEL: variant.name})
        return
    if not settings.npu_cluster_exporter_image:
        return
    if others := foreign(cluster):
        objects.host.warn(f"An npu-exporter is there already ({', '.join(others)}), so ours is not deployed.")
        return
    _restrict_access(objects)
    wanted = _wanted_variants(objects, serving)
    for variant, node in wanted:
        nodes.label(objects, node, {LABEL: variant.name})
    for variant in dict.fromkeys(variant for variant, _node in wanted):
        objects.ensure(DAEMON_SET, _manifest(variant, settings))
    if objects.scope is Scope.ALL:
        _delete_unused(objects, nodes)
    ports = [{"name": "metrics", "port": PORT, "targetPort": "metrics"}]
    objects.ensure(
        SERVICE, SERVICE.new(NAME, NAMESPACE, spec={"clusterIP": "None", "selector": SELECTOR, "ports": ports})
    )


def pods_by_node(cluster: Cluster) -> dict[str, Json]:
    pods = cluster.each(POD, NAMESPACE, labels=LABEL)
    return {pod["spec"].get("nodeName", ""): pod for pod in pods if "deletionTimestamp" not in pod["metadata"]}


def is_listening(pod: Json) -> bool:
    return any(status.get("ready") for status in dig(pod, "status", "containerStatuses", default=[]))


def await_pods(objects: Objects, nodes: list[Json]) -> None:
    """Wait until each node has a Pod of the wanted kind that listens, or has refused to."""
    settings = objects.host.settings

    def has_settled(pod: Json | None) -> bool:
        if pod is None or exporter_gate.is_gated(pod) == settings.npu_cluster_exporter_allow_open:
            return False
        # An admission webhook may have put its mirror's name in front.
        if not pod["spec"]["containers"][0]["image"].endswith(settings.npu_cluster_exporter_image.rpartition("/")[2]):
            return False
        return is_listening(pod) or exporter_gate.failure_of(pod) is not None

    def have_settled() -> bool:
        pods = pods_by_node(objects.cluster)
        return all(has_settled(pods.get(kube_nodes.name_of(node))) for node in nodes)

    wait_with_progress(objects.host.say, "npu-exporter", have_settled, settings.npu_verify_plugin_wait)
