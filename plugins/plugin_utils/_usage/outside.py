"""Work that Kubernetes does not know of: plain containers and, on a host with no cluster, any process."""

from __future__ import annotations

import fnmatch
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ...module_utils._chips.usage import Activity, Usage
from ...module_utils._engine.running import Container
from ...module_utils._system.holders import Holder
from .._core.settings import Settings

NEVER_STOPPED = "We never stop a container; ascend_ignore_containers lists those that do not count."


@dataclass(frozen=True)
class Outside:
    containers: list[Container] = field(default_factory=list)
    ignored_ids: list[str] = field(default_factory=list)
    is_standalone: bool = False
    # On a host that is said to have no cluster, the Pods that run there all the same.
    pods: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, settings: Settings, now: Activity | Usage) -> Outside:
        patterns, is_standalone = settings.ascend_ignore_containers, not settings.ascend_kubernetes
        ignored = [
            entry.id
            for entry in now.containers
            if any(fnmatch.fnmatchcase(entry.name, pattern) for pattern in patterns)
        ]
        pods = [f"the Pod {box.namespace}/{box.name}" for box in now.sandboxes if is_standalone]
        return cls([entry for entry in now.containers if entry.id not in ignored], ignored, is_standalone, pods)

    def sort(
        self, holders: list[Holder], reboot: bool, chips: Collection[int] | None = None
    ) -> tuple[list[str], list[Holder]]:
        """Name the work that uses these chips, by default any. Also return the holders that are not part of it."""

        def is_hit(numbers: list[int]) -> bool:
            return any(chips is None or number in chips for number in numbers)

        opened = {holder.container_id for holder in holders if is_hit(holder.chips)}
        busy = [
            entry
            for entry in self.containers
            if reboot or entry.is_privileged or is_hit(entry.chips) or entry.id in opened
        ]
        names, others = [f"the container {entry.name}" for entry in busy] + self.pods, []
        for holder in (holder for holder in holders if holder.container_id not in {entry.id for entry in busy}):
            if holder.container_id in self.ignored_ids:
                # It still keeps the driver from being unloaded, and would lose a chip that is reset.
                others.append(holder if chips else replace(holder, chips=[]))
            elif self.is_standalone and is_hit(holder.chips):
                names.append(str(holder))
            else:
                others.append(holder)
        return list(dict.fromkeys(names)), others


def chips_of(container: Container, usage: Usage) -> list[int]:
    """A privileged container can reach every chip."""
    opened = [chip for holder in usage.holders if holder.container_id == container.id for chip in holder.chips]
    every = [chip.physical_id for chip in usage.chips if chip.physical_id is not None and container.is_privileged]
    return sorted({*container.chips, *opened, *every})


def minded(settings: Settings, usage: Usage) -> Usage:
    """Without the containers that the user has said to ignore."""
    outside = Outside.of(settings, usage)
    holders = [holder for holder in usage.holders if holder.container_id not in outside.ignored_ids]
    return replace(usage, containers=outside.containers, holders=holders)
