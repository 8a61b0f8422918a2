"""What a lab node is made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

KERNEL = "6.1.0-30-lab"


@dataclass(frozen=True)
class NodeSpec:
    name: str
    # A key of vendor.hardware.MODELS.
    hardware: str = "910b"
    containerd: str = "1.7"
    # Docker 20.10 or 26, on top of that containerd. A kubelet drives it only up to Kubernetes 1.23.
    # 20.10 cannot start a privileged container on a host that lacks one of the capabilities.
    docker: str = ""
    # Under QEMU, with a real kernel. Such a node has Docker 20.10, a 910B and no kubelet.
    virtual: bool = False
    # The version of a driver that someone installed by hand before we came.
    preinstalled: str = ""
    # Read-only /usr, noexec /run, no package repository.
    immutable: bool = False
    package_manager: str = "apt"
    # Seconds from loading the driver until the last chip has booted.
    chip_start: float = 1.5
    kubelet: bool = True
    kubelet_root: str = "/var/lib/kubelet"
    kae: bool = False
    # Another Python than Debian's, for Ansible to use.
    python: str = ""
    # Run the simulated device plugin as a service, as if someone else had deployed one.
    plugin_service: bool = False
    # The switches that the chips are cabled to, in turn. With none, the ports are no real interfaces.
    switches: tuple[str, ...] = ()
    super_pod: int | None = None
    variables: dict[str, Any] = field(default_factory=dict)
