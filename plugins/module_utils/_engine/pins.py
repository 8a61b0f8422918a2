"""Pins keep the kubelet from deleting imported images when the disk fills. There is no registry to pull them from."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._base.str_enum import StrEnum
from .._system.records import Record


class Owner(StrEnum):
    """The role that wants an image. Each knows only its own images, so each has its own record."""

    RUNTIME = "runtime"
    KAE = "kae"


@dataclass(frozen=True)
class PinRecord:
    # The images that had no pin before ours.
    images: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Pins:
    # The wanted images that the node has, without a pin.
    unpinned: list[str] = field(default_factory=list)
    # The images that we have pinned, and whose place another tag of the same repository has taken.
    replaced: list[str] = field(default_factory=list)


def record_of(owner: Owner) -> Record[PinRecord]:
    return Record(f"pins-{owner.value}", PinRecord)
