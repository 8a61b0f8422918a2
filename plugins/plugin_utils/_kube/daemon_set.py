"""What the DaemonSets of device plugins share, ours and other people's."""

from __future__ import annotations

import re

from .._core.data import Json, dig
from .._core.settings import Settings
from .client import DAEMON_SET, Cluster, Kind
from .objects import Objects

NAMESPACE = "kube-system"
ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")
BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings")
ACCELERATORS = {
    "310": "Ascend310",
    "310b": "Ascend310",
    "310p": "Ascend310P",
    "910": "Ascend910",
    "910b": "Ascend910",
    "a3": "Ascend910",
    "950": "npu",
}
DRIVER_PATHS = (
    r"/dev/(davinci|devmm_svm|hisi_hdc)|/etc/ascend_install\.info"
    r"|/usr/local/(Ascend/driver|dcmi|s?bin/npu-smi)"
)
TOLERATIONS = [
    {"key": key, "operator": "Exists"}
    for key in ("CriticalAddonsOnly", *(f"huawei.com/{chip}" for chip in sorted(set(ACCELERATORS.values()))))
]


def tolerations(settings: Settings) -> list[Json]:
    given = [{key: value for key, value in entry.items() if value} for entry in settings.ascend_tolerations]
    return [*TOLERATIONS, *given]


def is_plugin(found: Json, sign: str = r"(ascend|npu\b).*device-?plugin") -> bool:
    """Whether a DaemonSet or a Pod is a device plugin, judged by its name and its images."""
    spec = dig(found, "spec", "template", "spec", default=found["spec"])
    texts = (found["metadata"]["name"], *(container["image"] for container in spec["containers"]))
    return any(re.search(sign, text, re.IGNORECASE) for text in texts)


def mounts_driver(pod: Json) -> bool:
    """Whether a Pod or a template mounts the driver's files. Started without them, it would make folders in their place."""
    paths = (dig(volume, "hostPath", "path", default="") for volume in pod["spec"].get("volumes") or [])
    return any(re.match(DRIVER_PATHS, path) for path in paths)


def existing(cluster: Cluster) -> list[Json]:
    return [found for found in cluster.each(DAEMON_SET) if is_plugin(found)]


def host_paths(paths: dict[str, str]) -> tuple[list[Json], list[Json]]:
    """Volumes and their mounts, each at the same path as on the node. A mode is `ro`, `rw`, `create`, `file` or `socket`."""
    names = {path: re.sub(r"[^a-z0-9]+", "-", path.lower()).strip("-")[-63:] for path in paths}
    kinds = {"create": "DirectoryOrCreate", "file": "FileOrCreate", "socket": "Socket"}
    volumes = [
        {"name": names[path], "hostPath": {"path": path, "type": kinds.get(mode, "Directory")}}
        for path, mode in paths.items()
    ]
    return volumes, [{"name": names[path], "mountPath": path, "readOnly": mode == "ro"} for path, mode in paths.items()]


def grant(objects: Objects, name: str, permissions: dict[str, str]) -> None:
    """Create a service account that has these verbs on these core resources."""
    rules = [
        {"apiGroups": [""], "resources": [resource], "verbs": verbs.split()} for resource, verbs in permissions.items()
    ]
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
    subject = {"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE}
    objects.ensure(ACCOUNT, ACCOUNT.new(name, NAMESPACE))
    objects.ensure(ROLE, ROLE.new(name, rules=rules))
    objects.ensure(BINDING, BINDING.new(name, roleRef=role, subjects=[subject]))
