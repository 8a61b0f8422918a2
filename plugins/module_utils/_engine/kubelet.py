"""The node's kubelet: its settings, the engine that it uses, and the devices that it has given to Pods."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
from dataclasses import dataclass
from typing import Any

from .._base import versions
from .._system import files, process, procfs
from . import sockets
from .grpc import Message

# The sockets of a kubelet up to 1.23, and of k3s with --docker. Neither shows it in its arguments.
DOCKER_SOCKETS = ("/var/run/dockershim.sock", "/run/k3s/cri-dockerd/cri-dockerd.sock")
# Each engine's title, by a word in the name of its socket. Any other socket is containerd's.
ENGINES_BY_SOCKET = {"crio": "CRI-O", "docker": "Docker", "isula": "iSulad"}
USUAL_ENGINE = "containerd"
# A field number of the device plugin API's ContainerAllocateResponse.
ALLOCATE_RESPONSE_ENVS = 1


@dataclass(frozen=True)
class KubeletSettings:
    """Each is empty where neither a flag nor a config file sets it."""

    socket: str = ""
    cgroup_driver: str = ""


def find_pid() -> int | None:
    return procfs.host_process("kubelet", "k3s-server", "k3s-agent", "k3s", "kubelite")


def read_settings(pid: int) -> KubeletSettings:
    argv = procfs.arguments(pid)
    folder = procfs.option(argv, "--config-dir")
    drop_ins = [f"{folder}/{name}" for name in files.list_folder(folder) if name.endswith(".conf")]
    config = "\n".join(files.read_text(path) for path in (procfs.option(argv, "--config"), *drop_ins))

    def setting(flag: str, key: str) -> str:
        values = re.findall(rf"""(?:^|[{{,])\s*"?{key}"?\s*:\s*["']?([^\s"',}}]+)""", config, re.MULTILINE)
        return procfs.option(argv, flag) or (values[-1] if values else "")

    endpoint = setting("--container-runtime-endpoint", "containerRuntimeEndpoint")
    return KubeletSettings(endpoint.replace("unix://", "", 1), setting("--cgroup-driver", "cgroupDriver"))


def engine_title(settings: KubeletSettings) -> str:
    """Return the title of the engine that a running kubelet with these settings uses, such as "CRI-O"."""
    path = settings.socket or next(filter(sockets.listener, DOCKER_SOCKETS), "")
    for word, title in ENGINES_BY_SOCKET.items():
        if word in os.path.basename(path):
            return title
    return USUAL_ENGINE


def version() -> str:
    """Return a version such as 1.34.3, or the empty string if no kubelet runs."""
    pid = find_pid()
    output = process.run([f"{procfs.PROC}/{pid}/exe", "--version"], 10).stdout if pid else ""
    found = re.search(r"\bv(\d+\.\d+\.\d+)", output)
    return found.group(1) if found else ""


def asks_for_cgroup_driver() -> bool:
    """Return True if the kubelet prefers the engine's cgroup driver to its own setting, as it does from 1.31."""
    found = version()
    return bool(found) and versions.at_least(found, "1.31")


@dataclass(frozen=True)
class Grant:
    """The devices of one resource that the kubelet gave to a Pod."""

    uid: str
    resource: str
    ids: list[str]
    # The ASCEND_VISIBLE_DEVICES that the device plugin answered with.
    visible: str | None


def _grant(entry: dict[str, Any]) -> Grant:
    ids = entry["DeviceIDs"] or []
    # Keyed by NUMA node since Kubernetes 1.20.
    if isinstance(ids, dict):
        ids = [name for of_numa_node in ids.values() for name in of_numa_node]
    variables = Message(base64.b64decode(entry.get("AllocResp") or "")).mapping(ALLOCATE_RESPONSE_ENVS)
    return Grant(
        str(entry["PodUID"]), str(entry["ResourceName"]), list(map(str, ids)), variables.get("ASCEND_VISIBLE_DEVICES")
    )


def parse_checkpoint(text: str) -> list[Grant]:
    grants = []
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
        for entry in filter(None, json.loads(text)["Data"]["PodDeviceEntries"] or []):
            grants.append(_grant(entry))
    return grants


def checkpoint() -> list[Grant]:
    """Read which devices the kubelet has given to which Pod."""
    # The device plugins' folder stays here even when the kubelet's root is moved.
    return parse_checkpoint(files.read_text("/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"))
