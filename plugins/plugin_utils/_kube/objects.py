"""Converge cluster objects by server-side apply. The server's own dry run says what would change."""

from __future__ import annotations

import enum
import os

from ansible.module_utils.common.yaml import yaml_dump

from ...module_utils._base import commands
from .._core import change_plan
from .._core.change_plan import PlanEntry, Section
from .._core.host import Host
from .._data import Json
from . import credentials, object_plan
from .client import Cluster, Kind, is_ours, without_server_fields

# A suggested command keeps the user's --limit unless it has its own.
SITE_ON_ALL = commands.on("all", "site")


def connect(host: Host, options: Json | None = None) -> Cluster:
    """Reach the cluster that a module's options name or, without those, the variables."""
    kubeconfig, context = (
        (options["kubeconfig"], options["context"])
        if options
        else (host.settings.ascend_kubeconfig, host.settings.ascend_context)
    )
    # A kubeconfig that the task names must exist, like one that a variable does.
    given = host.environment()
    source = credentials.find(
        kubeconfig or given.get("KUBECONFIG", ""),
        context or "",
        os.environ | {key: value for key, value in given.items() if value},
    )
    return Cluster(source, str(host.store.folder))


class Scope(enum.Enum):
    """What a run may do to objects that all nodes share."""

    ALL = enum.auto()
    # The run covers part of the fleet. It creates what is missing, and changes or deletes nothing.
    ADD = enum.auto()
    # The run's variables are not the ones that the cluster follows.
    NONE = enum.auto()


def _title(kind: Kind, found: Json) -> str:
    metadata = found["metadata"]
    return f"{kind.name} " + "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))


class Objects:
    """Changes objects in the cluster. It honours check mode and the run's scope, and records each diff."""

    def __init__(self, host: Host, cluster: Cluster, scope: Scope = Scope.ALL) -> None:
        self.host = host
        self.cluster = cluster
        self.scope = scope
        # What would have been written with a wider scope.
        self.held_back: list[str] = []
        self.unknowns: list[PlanEntry] = []

    def note_unknown(self, host_name: str, text: str) -> None:
        """Add to the plan what only the real run can find out about a host's objects."""
        entry = PlanEntry(Section.NOT_KNOWN, text, host_name)
        self.unknowns.append(entry)
        change_plan.add(self.host, entry)

    def hold_back(self, what: str) -> None:
        """Note and warn that a change was not made, because the scope does not allow it."""
        self.held_back.append(what)
        object_plan.add_held_back(self.host, what)
        self.host.warn(
            f"{what} was left as it is, because that change would reach nodes outside this run or batch. "
            f"Run {SITE_ON_ALL} to apply the inventory to the cluster."
        )

    def show(self, kind: Kind, before: Json | None, after: Json | None) -> None:
        """Add a change to the task's diff, without a Secret's data."""

        def text(found: Json | None) -> str:
            if found is None:
                return ""
            hidden = {"data": "(not shown)"} if kind.name == "Secret" else {}
            return str(yaml_dump({**(without_server_fields(found) or {}), **hidden}, default_flow_style=False))

        title = _title(kind, after or before or {})
        self.host.show_change(title, text(before), text(after))
        object_plan.add_object(self.host, title, before, after)

    def ensure(self, kind: Kind, body: Json) -> bool:
        """Make the object as `body` has it. Return True if it changed."""
        metadata = body["metadata"]
        before = self.cluster.get(kind, metadata["name"], metadata.get("namespace", ""))
        if before or self.host.check_mode:
            after = self.cluster.apply(kind, body, dry_run=True)
            if without_server_fields(before) == without_server_fields(after):
                return False
        if self.scope is Scope.NONE or (before and self.scope is Scope.ADD):
            self.hold_back(_title(kind, body))
            return False
        if not self.host.check_mode:
            after = self.cluster.apply(kind, body)
        self.show(kind, before, after)
        return True

    def delete(self, kind: Kind, found: Json) -> None:
        if self.scope is not Scope.ALL:
            self.hold_back(_title(kind, found))
            return
        if not self.host.check_mode:
            self.cluster.delete(kind, found)
        self.show(kind, found, None)

    def remove(self, kind: Kind, name: str, namespace: str = "") -> None:
        """Delete the object, if it exists and we made it."""
        found = self.cluster.get(kind, name, namespace)
        if found and is_ours(found):
            self.delete(kind, found)
