"""Find the CANN toolkit in each container that has the driver open."""

from __future__ import annotations

import os
from dataclasses import dataclass

from .._base import versions
from .._system import confined, files, procfs
from .usage import Usage

# From CANN 8.5, and before it.
TOOLKITS = ("/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest")
LONGEST_INFO, LONGEST_VERSION = 4096, 40


@dataclass(frozen=True)
class CannUser:
    """A Pod or a container, and the CANN that it has."""

    name: str
    version: str
    # Empty for a container outside Kubernetes.
    pod_uid: str = ""


def _version_in(root: str) -> str:
    for toolkit in TOOLKITS:
        path = f"{toolkit}/{os.uname().machine}-linux/ascend_toolkit_install.info"
        version = files.key_values(confined.read_text(root, path, LONGEST_INFO)).get("version", "")
        if len(version) <= LONGEST_VERSION and versions.is_version(version):
            return version
    return ""


def users(usage: Usage) -> list[CannUser]:
    """Return the containers among the driver's holders that have a toolkit at its usual place."""
    pods = {sandbox.uid: f"{sandbox.namespace}/{sandbox.name}" for sandbox in usage.sandboxes}
    one_of_each = {holder.container_id: holder for holder in usage.holders if holder.container_id}
    found = [
        CannUser(
            pods.get(holder.pod_uid) or f"the container {holder.container or holder.container_id[:12]}",
            _version_in(f"{procfs.folder_of(holder.pid)}/root"),
            holder.pod_uid,
        )
        for holder in one_of_each.values()
    ]
    return [user for user in dict.fromkeys(found) if user.version]
