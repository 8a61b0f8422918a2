"""A node's containerd: the files, what they add up to, and what the daemon serves."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import dataclass, field, replace
from typing import Any

from ..._base.errors import AscendError
from ..._system import files, process, procfs
from ..._system.records import Record
from .. import cri, kubelet
from ..grpc import NoAnswer
from ..wanted import VENDOR_BINARY
from . import daemon as containerd_daemon
from .config import VERSION, Config, ConfigDump, Handlers, redacted, served_handlers
from .daemon import Daemon
from .journal import HandlerRecord
from .toml_reader import lookup


@dataclass(frozen=True)
class ContainerdState:
    version: str
    config: str
    on_disk: Handlers
    # None where no daemon was asked.
    served: Handlers | None
    kubelet_cgroup_driver: str
    legacy_systemd_cgroup: bool
    # The other handlers that the vendor's old installer pointed at its runtime.
    taken_over: list[str]
    made_default: bool
    # Only of k3s and RKE2.
    kubernetes_version: str = ""
    socket: str = ""


@dataclass(frozen=True)
class Containerd:
    """A config, what it adds up to, and the daemon that has loaded it, if one was asked."""

    # The handler that is asked about.
    name: str
    config: Config
    dump: ConfigDump
    daemon: Daemon | None = None
    # The CRI settings that the daemon runs with.
    live: dict[str, Any] = field(default_factory=dict)

    @property
    def record(self) -> Record[HandlerRecord]:
        of_file = files.digest_of(os.path.realpath(self.config.path).encode())[:12]
        return Record(f"handler-{self.name}-{of_file}", HandlerRecord)

    def _kubelet_cgroup_driver(self) -> str:
        """Return the cgroup driver that the kubelet really uses, or the empty string."""
        if self.daemon is None:
            return ""
        stated, answered = self.daemon.kubelet_cgroup_driver, cri.cgroup_driver(self.daemon.socket)
        # Asking the kubelet for its version takes a moment, so that is done only where the two differ.
        if answered and answered != (stated or "cgroupfs") and kubelet.asks_for_cgroup_driver():
            return answered
        return stated

    def _version(self) -> str:
        """Return the binary's version. If the daemon runs this very file, asking it is faster than starting the file."""
        found = None
        if self.daemon and procfs.link(f"{procfs.PROC}/{self.daemon.pid}/exe") == self.config.binary:
            found = re.match(VERSION, cri.version(self.daemon.socket))
        return found.group(1) if found else self.config.version()

    def state(self) -> ContainerdState:
        handlers = self.dump.handlers
        shim_runtime = lookup(self.dump.settings, ("plugins", "io.containerd.runtime.v1.linux", "runtime")) or ""

        def binary_of(name: str) -> str:
            uses_old_shim = handlers.runtimes[name].get("runtime_type") == "io.containerd.runtime.v1.linux"
            return shim_runtime if uses_old_shim else handlers.binary(name)

        edit = self.record.load().edit
        socket = self.daemon.socket if self.daemon else ""
        return ContainerdState(
            version=self._version(),
            config=self.config.path,
            on_disk=handlers,
            served=served_handlers(self.live) if self.daemon else None,
            kubelet_cgroup_driver=self._kubelet_cgroup_driver(),
            legacy_systemd_cgroup=bool(self.dump.cri.get("systemd_cgroup")),
            taken_over=[name for name in handlers.runtimes if name == "runc" and VENDOR_BINARY in binary_of(name)],
            made_default=bool(edit and any(change.path[-1] == "default_runtime_name" for change in edit.changes)),
            kubernetes_version=kubelet.version() if socket == containerd_daemon.RANCHER_SOCKET else "",
            socket=socket,
        )


def _from_files(name: str, path: str, program: str, folder: str) -> Containerd:
    found = process.which(program)
    if not found:
        raise AscendError(
            f"The program {program} was not found.", "Give the path of containerd's binary as containerd."
        )
    config = Config(os.path.abspath(found), os.path.abspath(path), folder)
    dump = config.dump()
    if dump.cri_disabled:
        raise AscendError(
            f"The CRI plugin is disabled in {config.path} (disabled_plugins), so this containerd cannot serve Kubernetes.",
            "Take cri out of disabled_plugins and restart containerd. Docker's containerd.io package ships it so. "
            "For a host with Docker and no cluster, set ascend_kubernetes: false instead.",
        )
    return Containerd(name, config, dump)


def _daemon_reads(daemon: Daemon, path: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(daemon.config)


def running_containerd(name: str, path: str | None = None, program: str | None = None) -> Containerd:
    """Read the containerd that the kubelet uses. Raise unless it is healthy."""
    daemon = containerd_daemon.find()
    if path and not _daemon_reads(daemon, path):
        raise AscendError(
            f"The kubelet's containerd reads {daemon.config}, not {os.path.abspath(path)}.",
            "Leave config out, or set restart: false to edit a file that no daemon uses.",
        )
    found = _from_files(name, path or daemon.config, program or daemon.binary, daemon.folder)
    try:
        return replace(found, daemon=daemon, live=cri.live_config(daemon.socket))
    except NoAnswer as error:
        why = redacted(cri.plugin_failure(daemon.socket)) or str(error)
        raise AscendError(
            f"containerd runs, but its CRI service on {daemon.socket} is not healthy: {why}.",
            f"Fix that first: see journalctl -u {daemon.unit or 'containerd'}.",
        ) from error


def containerd_of_file(name: str, path: str | None, program: str | None) -> Containerd:
    """Read a config file that needs no daemon, as in an image. A healthy daemon that does read it is asked too."""
    daemon = None
    if not (path and program) or kubelet.find_pid():
        with contextlib.suppress(AscendError):
            daemon = containerd_daemon.find()
    if daemon is None:
        return _from_files(name, path or containerd_daemon.DEFAULT_CONFIG, program or "containerd", "/")
    if path and not _daemon_reads(daemon, path):
        return _from_files(name, path, program or daemon.binary, "/")
    found = _from_files(name, path or daemon.config, program or daemon.binary, daemon.folder)
    with contextlib.suppress(NoAnswer):
        return replace(found, daemon=daemon, live=cri.live_config(daemon.socket))
    return found
