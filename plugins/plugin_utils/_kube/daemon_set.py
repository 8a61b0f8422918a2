"""What the DaemonSets of device plugins share, ours and other people's."""

from __future__ import annotations

import re

from .._data import Json, dig
from .._settings.settings import Settings
from .client import DAEMON_SET, Cluster, Kind, is_ours
from .objects import Objects

NAMESPACE = "kube-system"
ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")
BINDING = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
HAMIS_SELECTOR = {"ascend": "on"}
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


def _pod_of(found: Json) -> Json:
    """Return a DaemonSet's template, or a Pod itself."""
    template: Json = dig(found, "spec", "template", default=found)
    return template


def is_named(found: Json, pattern: str) -> bool:
    """Whether the name of a DaemonSet or a Pod, or of one of its images, matches.

    Only the last part of an image's name counts, since a registry's path says nothing of the program.
    Our own objects are known by the names that we gave them.
    """
    names = [found["metadata"]["name"]]
    if not is_ours(found):
        names += [container["image"].rpartition("/")[2] for container in _pod_of(found)["spec"]["containers"]]
    return any(re.search(pattern, name, re.IGNORECASE) for name in names)


def version_in_tag(image: str) -> str:
    """Return the version of one of Huawei's images, or the empty string if its tag does not tell."""
    tagged = re.search(r":v?(\d+\.\d+(?:\.(?:RC)?\d+)?)[^/]*$", image.partition("@")[0], re.IGNORECASE)
    return tagged[1] if tagged else ""


def is_plugin(found: Json) -> bool:
    """Whether a DaemonSet or a Pod is a device plugin for NPUs."""
    if is_named(found, r"(ascend|npu\b).*device-?plugin"):
        return True
    return is_named(found, r"device-?plugin") and mounts_driver(_pod_of(found))


def flag(found: Json, name: str, default: bool) -> bool:
    """Return a switch of a plugin's command line, as Go reads it. The vendor's manifests have it inside a shell's command."""
    containers = _pod_of(found)["spec"]["containers"]
    words = " ".join(word for entry in containers for key in ("command", "args") for word in entry.get(key) or [])
    values = re.findall(rf"(?<![\w-])--?{name}\b(?:=[\"']?(\w+))?", words)
    return values[-1].lower() in ("", "true", "t", "1") if values else default


def runs_for_volcano(found: Json) -> bool:
    return flag(found, "volcanoType", default=False)


def is_hamis(found: Json) -> bool:
    """Whether a device plugin's DaemonSet or Pod is HAMi's. Its image's own name does not tell."""
    images = (container["image"] for container in _pod_of(found)["spec"]["containers"])
    return any(re.search(r"(?i)(project|\b)hami\b", name) for name in (found["metadata"]["name"], *images))


def mounts_driver(pod: Json) -> bool:
    """Whether a Pod or a template mounts the driver's files. Started without them, it would make folders in their place."""
    paths = (dig(volume, "hostPath", "path", default="") for volume in pod["spec"].get("volumes") or [])
    return any(re.match(DRIVER_PATHS, path) for path in paths)


def existing(cluster: Cluster) -> list[Json]:
    """Return the DaemonSets of all NPU device plugins, ours too."""
    return [found for found in cluster.each(DAEMON_SET) if is_plugin(found)]


def host_paths(paths: dict[str, str]) -> tuple[list[Json], list[Json]]:
    """Return volumes and their mounts, each at the same path as on the node. A mode is `ro`, `rw`, `create`, `file` or `socket`."""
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
