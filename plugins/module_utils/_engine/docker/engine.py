"""Docker behind the node's engine interface."""

from __future__ import annotations

import os

from ..._base.errors import AscendError, short_list
from ..._system import procfs, records, systemd
from ..interface import FILES_KEPT, IMPORT_SECONDS, PRESENT, Engine, EngineReading
from ..pins import Owner
from ..workloads import Workloads
from . import containers, daemon


class DockerEngine(Engine):
    name = "docker"
    title = "Docker"
    served_check = "docker.runtime"

    def read(self, handler: str) -> EngineReading:
        from .reading import DockerReading

        return DockerReading(handler)

    def workloads(self) -> Workloads | None:
        try:
            found = containers.list_running(daemon.find())
        except AscendError:
            return None
        return containers.as_workloads(found)

    def refuse_removal(self, folder: str, handler: str, is_chosen: bool) -> None:
        from .pending import served_runtimes

        try:
            served = served_runtimes(daemon.find().info())
        except AscendError:
            return
        pointing = [name for name, path in served.items() if os.path.dirname(path) == folder]
        if pointing:
            raise AscendError(
                f"Docker's runtime {short_list(pointing)} still runs the runtime in {folder}.",
                "Remove it from daemon.json first.",
                FILES_KEPT,
            )

    def image_ids(self, names: list[str]) -> dict[str, str]:
        dockerd = daemon.find()
        ids = {name: dockerd.run("image", "inspect", "--format", "{{.Id}}", name).stdout.strip() for name in names}
        # With containerd's image store, Docker's id is that of the manifest.
        if "io.containerd.snapshotter" in str(dockerd.info().get("DriverStatus")):
            return {name: PRESENT if image_id else "" for name, image_id in ids.items()}
        return ids

    def import_archive(self, path: str, owner: Owner, names: list[str]) -> None:
        daemon.find().must_run("load", "--input", path, timeout=IMPORT_SECONDS)

    def claims_stopped_kubelet(self) -> bool:
        # Docker has a containerd of its own, which must not be taken for the node's engine.
        return any(name.startswith("docker-") for name in records.names())

    def can_serve_standalone(self) -> bool:
        return daemon.is_installed()

    def may_have_own_containers(self) -> bool:
        return procfs.host_process("dockerd") is not None

    def is_starting(self) -> bool:
        return daemon.is_installed() and systemd.is_starting(daemon.DEFAULT_UNIT)

    def boot_units(self) -> list[str]:
        return daemon.units() if daemon.is_installed() else []
