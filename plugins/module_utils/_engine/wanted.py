"""What a container engine is asked to serve."""

from __future__ import annotations

from dataclasses import dataclass

VENDOR_BINARY = "ascend-docker-runtime"


@dataclass(frozen=True)
class WantedHandler:
    """Docker calls it a runtime."""

    name: str
    binary: str
    default: bool = False
    present: bool = True
