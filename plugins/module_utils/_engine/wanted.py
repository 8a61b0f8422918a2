"""What a container engine is asked to serve."""

from __future__ import annotations

from dataclasses import dataclass

VENDOR_BINARY = "ascend-docker-runtime"


@dataclass(frozen=True)
class WantedHandler:
    """A named OCI runtime in an engine's config. containerd calls it a handler, and Docker a runtime."""

    name: str
    binary: str
    default: bool = False
    present: bool = True
