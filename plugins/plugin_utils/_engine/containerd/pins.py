"""Keep the kubelet from deleting the images that came as archives."""

from __future__ import annotations

from ....module_utils._engine.choice import Engine
from ....module_utils._engine.containerd import pins
from ....module_utils._engine.containerd.pins import Owner, Pins
from ....module_utils._node.inspection import Inspection
from ..._core.host import Host

WHAT = "pinned images"


def converge(host: Host, owner: Owner, due: Pins | None) -> None:
    if due:
        if not host.check_mode:
            host.run(pins.repin, owner, due)
        host.show_change(WHAT, "\n".join(due.replaced), "\n".join(due.unpinned))


def remove(host: Host, owner: Owner, node: Inspection) -> None:
    if pins.record_of(owner).name in node.records:
        if not host.check_mode:
            host.run(pins.unpin_all, owner, node.choice.engine == Engine.CONTAINERD)
        host.show_change(WHAT, f"those of the {owner.value} role", "")
