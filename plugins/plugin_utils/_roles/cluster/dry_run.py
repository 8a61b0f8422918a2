"""Find out whether a part of the cluster's set-up would change anything, by running it in check mode."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, cast

from ....module_utils._base.errors import AscendError
from ..._core.host import Host
from ..._kube.client import Cluster
from ..._kube.objects import Objects, Scope


class _WouldChange(Exception):
    pass


class _DryRunHost:
    """A host in check mode that holds warnings back, and stops at the first change."""

    check_mode = True

    def __init__(self, host: Host) -> None:
        self._host = host
        self.warnings: list[str] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._host, name)

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def show_change(self, what: str, before: str, after: str) -> None:
        raise _WouldChange


class _FullDryRunHost(_DryRunHost):
    def show_change(self, what: str, before: str, after: str) -> None:
        """Go on to the end of the part."""


def exceeds_scope(host: Host, cluster: Cluster, part: Callable[[Objects], object], scope: Scope) -> bool:
    """Whether the part needs a change that the scope does not allow. Its warnings are then shown."""
    dry_host = _FullDryRunHost(host)
    objects = Objects(cast("Host", dry_host), cluster, scope)
    with contextlib.suppress(AscendError):
        part(objects)
    for message in dry_host.warnings if objects.held_back else []:
        host.warn(message)
    return bool(objects.held_back)


def would_change_or_fail(
    host: Host, cluster: Cluster, part: Callable[[Objects], object], scope: Scope = Scope.ALL
) -> bool:
    """True if the part would change something or fail; its own task then does so. Otherwise its warnings are shown."""
    dry_host = _DryRunHost(host)
    try:
        part(Objects(cast("Host", dry_host), cluster, scope))
    except (_WouldChange, AscendError):
        return True
    for message in dry_host.warnings:
        host.warn(message)
    return False
