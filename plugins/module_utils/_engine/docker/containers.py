"""The containers that Docker runs, Pods' among them."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .daemon import Dockerd

# Only these fields, since a container's variables may hold secrets.
FIELDS = ("Id", "Name", "State.Pid", "HostConfig.Privileged", "HostConfig.Runtime", "Config.Labels")
POD = "io.kubernetes.pod."


@dataclass(frozen=True)
class DockerContainer:
    id: str
    name: str
    pid: int
    is_privileged: bool
    runtime: str
    labels: dict[str, str]

    def of_pod(self, field: str) -> str:
        return self.labels.get(POD + field, "")


def of_docker(daemon: Dockerd) -> list[DockerContainer]:
    ids = daemon.must("ps", "--quiet", "--no-trunc").split()
    template = "[" + ",".join(f"{{{{json .{field}}}}}" for field in FIELDS) + "]"
    # It fails for one that has just gone, and prints the others.
    lines = daemon.ask("inspect", "--format", template, *ids).stdout.splitlines() if ids else []
    rows = [json.loads(line) for line in lines if line.strip()]
    return [
        DockerContainer(key, name.lstrip("/"), pid, privileged, runtime, labels or {})
        for key, name, pid, privileged, runtime, labels in rows
    ]
