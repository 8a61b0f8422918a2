"""Find the containerd that the kubelet really uses. A node may have several."""

from __future__ import annotations

import os
import re
import socket
import struct
from dataclasses import dataclass

from ..._base import versions
from ..._base.errors import AscendError
from ..._system import files, procfs
from ..._system import process as system_process

DEFAULT_SOCKET = "/run/containerd/containerd.sock"
DEFAULT_CONFIG = "/etc/containerd/config.toml"
# Where containerd keeps the kubelet's images.
NAMESPACE = "k8s.io"
RANCHER_SOCKET = "/run/k3s/containerd/containerd.sock"
# Those of a kubelet up to 1.23, and of k3s with --docker. Neither shows it in its arguments.
DOCKER_SOCKETS = ("/var/run/dockershim.sock", "/run/k3s/cri-dockerd/cri-dockerd.sock")
OTHER_ENGINES = {"crio": "CRI-O", "docker": "Docker", "isula": "iSulad"}


@dataclass(frozen=True)
class Kubelet:
    socket: str = ""
    cgroup_driver: str = ""


@dataclass(frozen=True)
class Daemon:
    pid: int
    socket: str
    binary: str
    config: str
    unit: str
    folder: str
    kubelet_cgroup_driver: str

    def identity(self) -> str:
        return f"{procfs.boot_id()} {self.pid} {procfs.start_ticks(self.pid)}"

    def started_at(self) -> float:
        return procfs.started_at(self.pid)

    @property
    def ctr(self) -> list[str]:
        """The command that runs containerd's client against this daemon."""
        beside = os.path.join(os.path.dirname(self.binary), "ctr")
        return [beside if os.path.exists(beside) else "ctr", "--address", self.socket, "--namespace", NAMESPACE]


def kubelet_from(argv: list[str]) -> Kubelet:
    folder = procfs.option(argv, "--config-dir")
    drop_ins = [f"{folder}/{name}" for name in files.list_folder(folder) if name.endswith(".conf")]
    config = "\n".join(files.read_text(path) for path in (procfs.option(argv, "--config"), *drop_ins))

    def setting(flag: str, key: str) -> str:
        values = re.findall(rf"""(?:^|[{{,])\s*"?{key}"?\s*:\s*["']?([^\s"',}}]+)""", config, re.MULTILINE)
        return procfs.option(argv, flag) or (values[-1] if values else "")

    endpoint = setting("--container-runtime-endpoint", "containerRuntimeEndpoint")
    return Kubelet(endpoint.replace("unix://", "", 1), setting("--cgroup-driver", "cgroupDriver"))


def _listener(path: str) -> int | None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        try:
            connection.connect(path)
        except PermissionError as error:
            raise AscendError(f"Cannot open {path}: permission denied.", "Run this with become: true.") from error
        except OSError:
            return None
        pid: int = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        return pid


def kubelet_process() -> int | None:
    return procfs.host_process("kubelet", "k3s-server", "k3s-agent", "k3s", "kubelite")


def kubelet_version() -> str:
    """Such as 1.34.3. Empty if no kubelet runs."""
    process = kubelet_process()
    said = system_process.run([f"{procfs.PROC}/{process}/exe", "--version"], 10).stdout if process else ""
    version = re.search(r"\bv(\d+\.\d+\.\d+)", said)
    return version.group(1) if version else ""


def kubelet_asks_for_cgroup_driver() -> bool:
    """From 1.31 it takes the container runtime's answer, where there is one, and ignores its own setting."""
    version = kubelet_version()
    return bool(version) and versions.at_least(version, "1.31")


def _candidates() -> tuple[Kubelet, list[str]]:
    """The kubelet's settings, and the sockets that it may use, the likeliest first."""
    process = kubelet_process()
    kubelet = kubelet_from(procfs.arguments(process)) if process else Kubelet()
    if kubelet.socket:
        return kubelet, [kubelet.socket]
    return kubelet, [*(DOCKER_SOCKETS if process else []), RANCHER_SOCKET, DEFAULT_SOCKET]


def other_engine() -> str:
    """The name of the kubelet's engine, unless that is containerd."""
    return _other_engine(*_candidates())


def _other_engine(kubelet: Kubelet, sockets: list[str]) -> str:
    for path in sockets:
        engine = next((name for word, name in OTHER_ENGINES.items() if word in os.path.basename(path)), "")
        if engine and (kubelet.socket or _listener(path)):
            return engine
    return ""


def find() -> Daemon:
    kubelet, sockets = _candidates()
    engine = _other_engine(kubelet, sockets)
    if engine:
        raise AscendError(
            f"The kubelet uses {engine}, not containerd.",
            "Leave npu_runtime_engine at auto; docs/docker.md has the other engines.",
        )
    for path in sockets:
        pid = _listener(path)
        if pid:
            return _describe(pid, path, kubelet)
    raise AscendError(
        f"containerd is not running: nothing listens on {' or '.join(sockets)}.",
        "Start it. To edit a config file with no daemon, use containerd_handler with restart: false.",
    )


def _describe(pid: int, path: str, kubelet: Kubelet) -> Daemon:
    if not procfs.is_host_process(pid):
        raise AscendError(
            f"{path} is served by process {pid}, which is another user's or runs in a container.",
            "Only a containerd that root runs on the node itself is supported. For another, set npu_runtime_engine: none.",
        )
    binary = re.sub(r" \(deleted\)$", "", procfs.link(f"{procfs.PROC}/{pid}/exe"))
    folder = procfs.link(f"{procfs.PROC}/{pid}/cwd") or "/"
    config = procfs.option(procfs.arguments(pid), "--config", "-config", "-c")
    # --data-dir may give the folder any name.
    rancher = re.match(r"(.*/(?:k3s|rke2))/data/", binary) or (
        path == RANCHER_SOCKET and re.match(r"(.*)/data/[^/]+/bin/", binary)
    )
    if rancher:
        # k3s is one program under many names, and hides its containerd's arguments.
        binary = os.path.join(os.path.dirname(binary), "containerd")
        config = config or f"{rancher.group(1)}/agent/etc/containerd/config.toml"
    if "containerd" not in os.path.basename(binary):
        raise AscendError(
            f"{path} is served by {binary or 'an unknown program'}, not containerd.", "Only containerd is supported."
        )
    config = os.path.join(folder, config or DEFAULT_CONFIG)
    return Daemon(pid, path, binary, config, procfs.service_of(pid), folder, kubelet.cgroup_driver)
