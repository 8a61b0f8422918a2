"""The folders that our DaemonSets make on a node. `remove` takes off those that were not there before."""

from __future__ import annotations

import os

from .._system import files

LOGS = "/var/log/mindx-dl/devicePlugin"
FOLDERS = (LOGS, "/var/log/lingqu", "/user/cluster-info/datatrace-config")
EXPORTER_LOGS = "/var/log/mindx-dl/npu-exporter"
# Only under Volcano.
RESET_FOLDER = "/user/restore/reset"


def absent() -> list[str]:
    """List the plugin's folders and their parents that do not exist, the deepest first."""
    found = set()
    for folder in (*FOLDERS, RESET_FOLDER, EXPORTER_LOGS):
        path = folder
        while not os.path.lexists(path):
            found.add(path)
            path = os.path.dirname(path)
    return sorted(found, reverse=True)


def remove(once_absent: list[str]) -> None:
    """Delete the folders that the plugin made. A parent goes only if it is empty, since other programs share it."""
    for path in once_absent:
        if path in (*FOLDERS, RESET_FOLDER, EXPORTER_LOGS):
            files.remove(path)
        else:
            files.remove_if_empty(path)
