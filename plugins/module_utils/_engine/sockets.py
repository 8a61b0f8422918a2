"""The sockets through which a program finds the Pods' containers on a node whose engine is Docker."""

from __future__ import annotations

import contextlib
import os
import socket

from .._base.errors import AscendError
from .._system import files, procfs
from .containerd import daemon as containerd_daemon
from .docker import config as docker_config
from .docker.daemon import Dockerd

EXEC_ROOT = "/var/run/docker"


def _first_served(paths: list[str]) -> str:
    """Return it without links, which npu-exporter refuses. A socket's file outlives its daemon, so each is tried."""
    for path in filter(None, paths):
        with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
            connection.settimeout(5)
            connection.connect(path)
            return os.path.realpath(path)
    return ""


def dockers_containerd(daemon: Dockerd) -> str:
    """Return the one that dockerd is told to use, or else the one that it runs itself, or else the system's."""
    settings = {}
    with contextlib.suppress(AscendError):
        settings = docker_config.parse(daemon.config, files.read_bytes(daemon.config))

    def setting(name: str) -> str:
        return procfs.option(daemon.argv, f"--{name}") or str(settings.get(name) or "")

    if setting("containerd"):
        return _first_served([setting("containerd").replace("unix://", "", 1)])
    own = f"{setting('exec-root') or EXEC_ROOT}/containerd"
    return _first_served([f"{own}/containerd.sock", f"{own}/docker-containerd.sock", containerd_daemon.DEFAULT_SOCKET])


def dockers_cri() -> str:
    """Return the shim through which the kubelet reaches Docker."""
    kubelet = containerd_daemon.kubelet_process()
    if not kubelet:
        return ""
    named = containerd_daemon.kubelet_from(procfs.arguments(kubelet)).socket
    return _first_served([named] if named else list(containerd_daemon.DOCKER_SOCKETS))
