"""Remember which hosts an unfinished `maintain` has done. In the cluster, any bastion can resume from there."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from ...module_utils._base import wire
from ...module_utils._base.errors import AscendError
from ...module_utils._node.upgrade_record import Job
from .._core.host import Host
from .._data import dig
from .._kube.client import CONFIG_MAP, Cluster
from .._kube.objects import connect
from .._report_folder.file_access import Readers
from .._report_folder.folder import ReportFolder
from .._results import publishing
from .rollout_state import Entry

NAME, NAMESPACE = "npuops-ascend-maintain", "kube-system"
FILE = "maintain-progress.json"
FORMAT = 1


@dataclass(frozen=True)
class HostProgress:
    host: str
    # The digest of the job that was done, and when. Both are empty while the host is due.
    digest: str = ""
    time: str = ""
    format: int = FORMAT


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:12]


def _rollout_of(job: Job) -> str:
    """Return the id of a job's rollout.

    It ignores the file's contents, so that an edited file replaces the old one, which would else stay unfinished for ever.
    """
    return _short(f"{os.path.basename(job.tasks)} {job.reboot}")


def _key(job: Job, host: str) -> str:
    return f"{_rollout_of(job)}.{_short(host)}"


class ProgressStore(Protocol):
    title: str

    def read(self) -> dict[str, str]: ...

    def merge(self, data: dict[str, str | None]) -> None:
        """Set these keys, and delete those whose value is None."""


class ConfigMapStore:
    """Keeps each host under a key of its own in one ConfigMap, so that no write undoes another."""

    title = f"The ConfigMap {NAMESPACE}/{NAME}"

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def read(self) -> dict[str, str]:
        return dict(dig(self.cluster.get(CONFIG_MAP, NAME, NAMESPACE) or {}, "data", default={}))

    def merge(self, data: dict[str, str | None]) -> None:
        if self.cluster.get(CONFIG_MAP, NAME, NAMESPACE) is None:
            self.cluster.apply(CONFIG_MAP, CONFIG_MAP.new(NAME, NAMESPACE))
        self.cluster.merge(CONFIG_MAP, NAME, {"data": data}, NAMESPACE)


class ReportFolderStore:
    """Keeps the hosts with no cluster in a file. If it is lost, they are only maintained again."""

    def __init__(self, host: Host) -> None:
        self.folder = ReportFolder.of(host)
        self.title = self.folder.path_of(FILE)

    def read(self) -> dict[str, str]:
        return dict(self.folder.read_json(FILE, dict[str, str], "Every node is then done again.") or {})

    def merge(self, data: dict[str, str | None]) -> None:
        with self.folder.locked():
            if kept := {key: text for key, text in (self.read() | data).items() if text}:
                self.folder.write(FILE, json.dumps(kept, indent=1).encode(), Readers.WRITERS)
            else:
                self.folder.remove(FILE)


class MaintainProgress:
    def __init__(self, host: Host, is_standalone: bool) -> None:
        self.store: ProgressStore = ReportFolderStore(host) if is_standalone else ConfigMapStore(connect(host))

    @classmethod
    def of(cls, host: Host) -> MaintainProgress:
        """Return the progress that this host's own maintenance is recorded in."""
        return cls(host, host.is_standalone(host.name))

    @functools.cached_property
    def _notes(self) -> dict[str, HostProgress]:
        try:
            notes = {key: wire.load(HostProgress, json.loads(text)) for key, text in self.store.read().items()}
        except (ValueError, TypeError, KeyError, AttributeError):
            notes = {"": HostProgress("", format=0)}
        if any(note.format != FORMAT for note in notes.values()):
            raise AscendError(
                f"{self.store.title} was edited, or written by a newer release.",
                "Use that release, or delete it: every node is then done again.",
            )
        return notes

    def _write(self, notes: dict[str, HostProgress | None]) -> None:
        if notes:
            self.store.merge({key: json.dumps(wire.dump(note)) if note else None for key, note in notes.items()})

    def done_at(self, job: Job, host: str) -> str:
        """Return when this rollout did that host, or the empty string."""
        note = self._notes.get(_key(job, host))
        return note.time if note and note.digest == job.digest else ""

    def mark_due(self, jobs: dict[str, Job]) -> None:
        """Record these hosts as due. One that is due already is not written, since another run may be changing it just now."""
        notes: dict[str, HostProgress | None] = {_key(job, host): HostProgress(host) for host, job in jobs.items()}
        self._write({key: note for key, note in notes.items() if not self._is_due(key)})

    def _is_due(self, key: str) -> bool:
        return key in self._notes and not self._notes[key].digest

    def mark_done(self, job: Job, host: str) -> None:
        self._write({_key(job, host): HostProgress(host, job.digest, publishing.stamp()["time"])})

    def _of_rollout(self, jobs: list[Job]) -> dict[str, HostProgress]:
        rollouts = set(map(_rollout_of, jobs))
        return {key: note for key, note in self._notes.items() if key.partition(".")[0] in rollouts}

    def is_finished(self, jobs: list[Job], inventory: set[str]) -> bool:
        """Return whether no host is due for any of one run's jobs. A host that has left the inventory is not waited for."""
        return not any(self._is_due(key) and note.host in inventory for key, note in self._of_rollout(jobs).items())

    def forget(self, jobs: list[Job], inventory: set[str]) -> None:
        notes = self._of_rollout(jobs)
        self._write({key: None for key, note in notes.items() if note.host in inventory or self._is_due(key)})

    def give_up(self, job: Job, host: str, inventory: set[str]) -> None:
        """Stop waiting for a host. If the rollout waited for no other, it is finished."""
        others = inventory - {host}
        if self.is_finished([job], others):
            self.forget([job], inventory)
        elif self._is_due(key := _key(job, host)):
            self._write({key: None})


def progress_by_location(host: Host, entries: Iterable[Entry]) -> dict[bool, MaintainProgress]:
    """Return the progress of the hosts outside a cluster under True, and of those inside under False, if the run has any."""
    return {kind: MaintainProgress(host, kind) for kind in {entry.is_standalone for entry in entries}}
