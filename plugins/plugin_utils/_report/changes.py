"""What is new on a run's nodes since each was last checked."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._base import chip_names
from ...module_utils._base.check import FAIL, PASS, UNKNOWN, WARN, Status
from .fleet import Fleet, KnownNode
from .model import Change, ChangeKind

BAD = (FAIL, UNKNOWN)


def _of_checks(before: dict[str, Status], now: dict[str, Status]) -> Iterator[tuple[ChangeKind, str]]:
    for check, status in now.items():
        if status in BAD and before.get(check) not in (FAIL, status):
            yield ChangeKind.FAILURE, f"{check} {'fails' if status == FAIL else 'is unknown'}"
    # Some checks are listed only when they fail. While another fails, such a one may just not have been made.
    unlisted = None if any(status in BAD for status in now.values()) else PASS
    for check, status in before.items():
        if status in BAD and now.get(check, unlisted) in (PASS, WARN):
            yield ChangeKind.CURE, f"{check} is cured"


def _of_node(before: KnownNode, now: KnownNode) -> Iterator[tuple[ChangeKind, str]]:
    yield from _of_checks(before.checks_when_seen | before.checks, now.checks)
    for part, version in now.versions.items():
        if before.versions.get(part, version) != version:
            yield ChangeKind.VERSION, f"{part} was {before.versions[part]}, and is {version}"
    serials = {chip.npu_id: chip.serial for chip in before.chips if chip.serial}
    for card, serial in {chip.npu_id: chip.serial for chip in now.chips}.items():
        if serials.get(card, serial) != serial:
            name = chip_names.card_of([chip.physical_id for chip in now.chips if chip.npu_id == card], card)
            yield ChangeKind.CARD, f"{name} was {serials[card]}, and is {serial}"


def between(before: Fleet, now: Fleet, names: list[str]) -> list[Change]:
    """Return what has changed on these nodes and in the cluster. A node's first check has no changes."""
    found = [
        Change(name, *change)
        for name in names
        if name in before.nodes
        for change in _of_node(before.nodes[name], now.nodes[name])
    ]
    if before.cluster:
        found += [Change(None, *change) for change in _of_checks(before.cluster, now.cluster)]
    return sorted(found, key=lambda change: list(ChangeKind).index(change.kind))
