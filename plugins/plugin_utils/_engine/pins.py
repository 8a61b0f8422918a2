"""Keep the kubelet from deleting the images that came as archives."""

from __future__ import annotations

from ...module_utils._engine import images
from ...module_utils._engine.pins import Owner, Pins, record_of
from ...module_utils._node.inspection import Inspection
from .._core import change_plan
from .._core.host import Host
from .._packages.delivery import engine_preference

DIFF_TITLE = "pinned images"


def converge(host: Host, owner: Owner, due: Pins | None) -> None:
    if due:
        if not host.check_mode:
            host.run(images.repin, engine_preference(host, owner), owner, due)
        host.show_change(DIFF_TITLE, "\n".join(due.replaced), "\n".join(due.unpinned))
        change_plan.change(host, "Update which imported images are pinned, so that the kubelet keeps those in use")


def remove(host: Host, owner: Owner, node: Inspection) -> None:
    if record_of(owner).name in node.records:
        if not host.check_mode:
            host.run(images.unpin_all, node.engine.name, owner)
        host.show_change(DIFF_TITLE, f"those of the {owner.value} role", "")
