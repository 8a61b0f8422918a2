"""The sockets through which a program finds the Pods' containers on a node whose engine is Docker."""

from __future__ import annotations

import contextlib

from ..._base.errors import AscendError
from ..._system import files, procfs
from .. import kubelet
from ..containerd import daemon as containerd_daemon
from ..sockets import first_served
from . import config
from .daemon import Dockerd

EXEC_ROOT = "/var/run/docker"


def containerd_socket(daemon: Dockerd) -> str:
    """Return the socket of the containerd that dockerd is told to use, or else the one that it runs itself, or else the system's."""
    settings = {}
    with contextlib.suppress(AscendError):
        settings = config.parse(daemon.config, files.read_bytes(daemon.config))

    def setting(name: str) -> str:
        return procfs.option(daemon.argv, f"--{name}") or str(settings.get(name) or "")

    if setting("containerd"):
        return first_served([setting("containerd").replace("unix://", "", 1)])
    own = f"{setting('exec-root') or EXEC_ROOT}/containerd"
    return first_served([f"{own}/containerd.sock", f"{own}/docker-containerd.sock", containerd_daemon.DEFAULT_SOCKET])


def cri_socket() -> str:
    """Return the socket of the shim through which the kubelet reaches Docker."""
    pid = kubelet.find_pid()
    if not pid:
        return ""
    named = kubelet.read_settings(pid).socket
    return first_served([named] if named else list(kubelet.DOCKER_SOCKETS))
