"""Find out whether a part of the cluster's set-up would change anything, by running it in check mode."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, cast

from ....module_utils._base.errors import AscendError
from ..._core import change_plan
from ..._core.host import Host
from ..._kube import object_plan
from ..._kube.client import Cluster
from ..._kube.objects import Objects, Scope


class _WouldChange(Exception):
    pass


class _DryRunHost:
    """A host in check mode that collects warnings without printing them, and stops at the first change."""

    check_mode = True
    is_dry_run = True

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
    """The same, but it runs the whole part."""

    def show_change(self, what: str, before: str, after: str) -> None:
        """Go on to the end of the part."""


def _report_unchanged(host: Host, dry_host: _DryRunHost, objects: Objects) -> None:
    """Pass on the warnings, deferrals and unknowns of a part whose own task will not run."""
    for message in dry_host.warnings:
        host.warn(message)
    for what in objects.held_back:
        object_plan.add_held_back(host, what)
    for entry in objects.unknowns:
        change_plan.add(host, entry)


def exceeds_scope(host: Host, cluster: Cluster, part: Callable[[Objects], object], scope: Scope) -> bool:
    """Return True if the part needs a change that the scope does not allow, and then print its warnings."""
    dry_host = _FullDryRunHost(host)
    objects = Objects(cast("Host", dry_host), cluster, scope)
    with contextlib.suppress(AscendError):
        part(objects)
    if not objects.held_back:
        return False
    _report_unchanged(host, dry_host, objects)
    return True


def would_change_or_fail(
    host: Host, cluster: Cluster, part: Callable[[Objects], object], scope: Scope = Scope.ALL
) -> bool:
    """Return True if the part would change something or fail.

    Otherwise print its warnings, because the part will not run again to print them.
    """
    dry_host = _DryRunHost(host)
    objects = Objects(cast("Host", dry_host), cluster, scope)
    try:
        part(objects)
    except (_WouldChange, AscendError):
        return True
    _report_unchanged(host, dry_host, objects)
    return False
