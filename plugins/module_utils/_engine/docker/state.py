"""A node's Docker: what its file says, and what the daemon serves."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import dataclass
from typing import Any

from ..._base.errors import AscendError, Problem
from ..._system import files, process, procfs
from ..._system.records import Record
from . import config, pending
from .config import DockerEditRecord
from .daemon import Dockerd
from .flags import DEFAULT, RUNTIMES, Settings, from_flags


@dataclass(frozen=True)
class DockerState:
    version: str
    config: str
    # Each runtime's path, as the daemon serves it and as it would after a restart.
    served: dict[str, str]
    served_default: str
    on_disk: dict[str, str]
    default_on_disk: str
    made_default: bool
    # Why the file cannot be read.
    problem: Problem | None = None
    # A reload by release 0.2.0 has dropped the authorization plugins that the daemon's flags give.
    lost_access_control: bool = False


def record_of(name: str) -> Record[DockerEditRecord]:
    return Record(f"docker-{name}", DockerEditRecord)


def _unit_text(unit: str) -> str:
    """Return the unit with its drop-ins and its files of variables, which decide how the next start goes."""
    text = ""
    with contextlib.suppress(AscendError):
        text = process.run(["systemctl", "cat", "--", unit]).stdout if unit else ""
    text += "".join(f"\n{files.read_text(path)}" for path in re.findall(r"(?m)^EnvironmentFile=-?(/\S+)", text))
    # An empty ExecStart= takes back those before it.
    lines = [line for line in text.replace("\\\n", " ").splitlines() if not line.lstrip().startswith(("#", ";"))]
    starts = [line for line in lines if line.startswith("ExecStart=")]
    return "\n".join([line for line in lines if line not in starts] + starts[-1:])


def flags(daemon: Dockerd) -> Settings:
    """Return what the flags of the running daemon, and those of its next start, set of our two keys."""
    return from_flags(f"{' '.join(daemon.argv)}\n{_unit_text(daemon.unit)}")


def _has_lost_access_control(daemon: Dockerd, name: str) -> bool:
    """Return True if our reload dropped its authorization plugins. docker info still lists them, so only times tell."""
    record = record_of(name).path
    if not (daemon.has_authorization_flag and os.path.exists(record)):
        return False
    return os.path.getmtime(record) > procfs.started_at(daemon.pid)


def read(daemon: Dockerd, info: dict[str, Any], name: str) -> DockerState:
    settings, problem = {}, None
    try:
        settings = config.parse(daemon.config, files.read_bytes(daemon.config))
    except AscendError as error:
        problem = error.as_problem()
    settings = {**settings, **daemon.flags}
    record = record_of(name).find()
    return DockerState(
        version=info["ServerVersion"],
        config=daemon.config,
        served=pending.served_runtimes(info),
        served_default=info.get("DefaultRuntime", ""),
        on_disk={entry: config.path_of(settings, entry) for entry in settings.get(RUNTIMES) or {}},
        default_on_disk=settings.get(DEFAULT) or "runc",
        made_default=bool(record and record.made_default),
        problem=problem,
        lost_access_control=_has_lost_access_control(daemon, name),
    )
