"""Find the containerd that the kubelet really uses. A node may have several."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from ..._base.errors import AscendError
from ..._system import procfs
from .. import kubelet, sockets
from ..kubelet import KubeletSettings

DEFAULT_SOCKET = "/run/containerd/containerd.sock"
DEFAULT_CONFIG = "/etc/containerd/config.toml"
# Where containerd keeps the kubelet's images.
NAMESPACE = "k8s.io"
RANCHER_SOCKET = "/run/k3s/containerd/containerd.sock"


@dataclass(frozen=True)
class Daemon:
    """A running containerd."""

    pid: int
    socket: str
    binary: str
    config: str
    unit: str
    folder: str
    kubelet_cgroup_driver: str

    def identity(self) -> str:
        """Return a text that changes whenever the daemon restarts."""
        return f"{procfs.boot_id()} {self.pid} {procfs.start_ticks(self.pid)}"

    def started_at(self) -> float:
        return procfs.started_at(self.pid)

    @property
    def ctr(self) -> list[str]:
        """The command that runs containerd's client against this daemon."""
        beside = os.path.join(os.path.dirname(self.binary), "ctr")
        return [beside if os.path.exists(beside) else "ctr", "--address", self.socket, "--namespace", NAMESPACE]


def find() -> Daemon:
    """Return the containerd that the kubelet uses or, with no kubelet, the one on a usual socket."""
    settings, kubelet_pid = KubeletSettings(), kubelet.find_pid()
    if kubelet_pid:
        settings = kubelet.read_settings(kubelet_pid)
        engine = kubelet.engine_title(settings)
        if engine != "containerd":
            raise AscendError(
                f"The kubelet uses {engine}, not containerd.",
                "Leave npu_runtime_engine at auto; docs/docker.md has the other engines.",
            )
    paths = [settings.socket] if settings.socket else [RANCHER_SOCKET, DEFAULT_SOCKET]
    for path in paths:
        pid = sockets.listener(path)
        if pid:
            return _describe(pid, path, settings.cgroup_driver)
    raise AscendError(
        f"containerd is not running: nothing listens on {' or '.join(paths)}.",
        "Start it. To edit a config file with no daemon, use containerd_handler with restart: false.",
    )


def _describe(pid: int, path: str, kubelet_cgroup_driver: str) -> Daemon:
    if not procfs.is_host_process(pid):
        raise AscendError(
            f"{path} is served by process {pid}, which is another user's or runs in a container.",
            "Only a containerd that root runs on the node itself is supported. For another, set npu_runtime_engine: none.",
        )
    binary = re.sub(r" \(deleted\)$", "", procfs.link(f"{procfs.PROC}/{pid}/exe"))
    folder = procfs.link(f"{procfs.PROC}/{pid}/cwd") or "/"
    config = procfs.option(procfs.arguments(pid), "--config", "-config", "-c")
    rancher = re.match(r"(.*/(?:k3s|rke2))/data/", binary)
    if not rancher and path == RANCHER_SOCKET:
        # --data-dir may give the folder any name.
        rancher = re.match(r"(.*)/data/[^/]+/bin/", binary)
    if rancher:
        # k3s is one program under many names, and hides its containerd's arguments.
        binary = os.path.join(os.path.dirname(binary), "containerd")
        config = config or f"{rancher.group(1)}/agent/etc/containerd/config.toml"
    if "containerd" not in os.path.basename(binary):
        raise AscendError(
            f"{path} is served by {binary or 'an unknown program'}, not containerd.", "Only containerd is supported."
        )
    config = os.path.join(folder, config or DEFAULT_CONFIG)
    return Daemon(pid, path, binary, config, procfs.service_of(pid), folder, kubelet_cgroup_driver)
