"""The containers that Docker runs, Pods' among them."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from ..._system import holders
from ..cri import Sandbox
from ..workloads import Container, ManagerContainer, Workloads
from .daemon import Dockerd

PROBE_LABEL = "npuops.ascend.probe"
POD = "io.kubernetes.pod."
MANAGER = "/dev/davinci_manager"


@dataclass(frozen=True)
class DockerContainer:
    """What we need of `docker inspect`, and no more: a container's variables may hold secrets."""

    id: str
    name: str
    # 0 while it waits to be restarted.
    pid: int
    is_privileged: bool
    runtime: str
    labels: dict[str, str]
    # The chips that its configuration gives it at each start.
    configured_chips: list[int]
    # The vendor's installer refuses to run beside such a container, whatever it has open.
    names_manager: bool

    def pod_label(self, field: str) -> str:
        return self.labels.get(POD + field, "")

    def chips(self) -> list[int]:
        # A container that keeps crashing may have lost its process since Docker answered, and will start again.
        given = holders.chips_given(self.pid) if self.pid else []
        return given or self.configured_chips


def _visible_devices(value: str) -> list[int]:
    """Read ASCEND_VISIBLE_DEVICES, such as `2,3`, `4-5` or `Ascend910-6`."""
    numbers: list[int] = []
    for item in value.split(","):
        found = re.fullmatch(r"(?:[A-Za-z]\w*-)?([0-9]{1,4})(?:-([0-9]{1,4}))?", item.strip())
        if found:
            numbers += range(int(found.group(1)), int(found.group(2) or found.group(1)) + 1)
    return numbers


def _configured_chips(inspected: dict[str, Any]) -> list[int]:
    settings = inspected["HostConfig"]
    paths = (holders.CHIP.match(device["PathOnHost"]) for device in settings.get("Devices") or [])
    numbers = [int(path.group(1)) for path in paths if path]
    variables = dict(entry.partition("=")[::2] for entry in inspected["Config"].get("Env") or [])
    if settings["Runtime"] != "runc":
        numbers += _visible_devices(variables.get("ASCEND_VISIBLE_DEVICES", ""))
    return holders.chips_of(numbers)


def parse(line: str) -> DockerContainer:
    """Read one container's `docker inspect`."""
    inspected = json.loads(line)
    return DockerContainer(
        inspected["Id"],
        inspected["Name"].lstrip("/"),
        inspected["State"]["Pid"],
        inspected["HostConfig"]["Privileged"],
        inspected["HostConfig"]["Runtime"],
        inspected["Config"].get("Labels") or {},
        _configured_chips(inspected),
        MANAGER in line,
    )


def list_running(daemon: Dockerd) -> list[DockerContainer]:
    """List the containers that run, and those that wait to be restarted."""
    ids = daemon.must_run("ps", "--quiet", "--no-trunc").split()
    # It fails for one that has just gone, and prints the others.
    lines = daemon.run("inspect", "--format", "{{json .}}", *ids).stdout.split("\n") if ids else []
    return [parse(line) for line in lines if line.strip()]


def as_workloads(found: list[DockerContainer]) -> Workloads:
    """Sort the containers into those of Pods, our own probes, and the rest."""
    pods = {entry.id: entry.pod_label("uid") for entry in found if entry.pod_label("uid")}
    return Workloads(
        sandboxes=[
            Sandbox(entry.pod_label("namespace"), entry.pod_label("name"), entry.pod_label("uid"), entry.runtime, "")
            for entry in found
            if entry.labels.get("io.kubernetes.docker.type") == "podsandbox"
        ],
        pods=pods,
        containers=[
            Container(entry.id, entry.name, entry.chips(), entry.is_privileged, entry.runtime)
            for entry in found
            if entry.id not in pods and PROBE_LABEL not in entry.labels
        ],
        manager_containers=[
            ManagerContainer(entry.name, entry.pod_label("uid")) for entry in found if entry.names_manager
        ],
        probe_ids=[entry.id for entry in found if PROBE_LABEL in entry.labels],
    )
