"""Converge cluster objects by server-side apply. The server's own dry run says what would change."""

from __future__ import annotations

import os

from ansible.module_utils.common.yaml import yaml_dump

from .._core.data import Json
from .._core.host import Host
from . import credentials
from .client import Cluster, Kind, essence, is_ours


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


class Objects:
    def __init__(self, host: Host, cluster: Cluster) -> None:
        self.host = host
        self.cluster = cluster

    def show(self, kind: Kind, before: Json | None, after: Json | None) -> None:
        metadata = (after or before or {})["metadata"]
        name = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))

        def text(found: Json | None) -> str:
            if found is None:
                return ""
            hidden = {"data": "(not shown)"} if kind.name == "Secret" else {}
            return str(yaml_dump({**(essence(found) or {}), **hidden}, default_flow_style=False))

        self.host.show_change(f"{kind.name} {name}", text(before), text(after))

    def ensure(self, kind: Kind, body: Json) -> bool:
        """Make the object as `body` has it. Return True if it changed."""
        metadata = body["metadata"]
        before = self.cluster.get(kind, metadata["name"], metadata.get("namespace", ""))
        if before or self.host.check_mode:
            after = self.cluster.apply(kind, body, dry_run=True)
            if essence(before) == essence(after):
                return False
        if not self.host.check_mode:
            after = self.cluster.apply(kind, body)
        self.show(kind, before, after)
        return True

    def delete(self, kind: Kind, found: Json) -> None:
        if not self.host.check_mode:
            self.cluster.delete(kind, found)
        self.show(kind, found, None)

    def remove(self, kind: Kind, name: str, namespace: str = "") -> None:
        """Delete the object, if it exists and we made it."""
        found = self.cluster.get(kind, name, namespace)
        if found and is_ours(found):
            self.delete(kind, found)
