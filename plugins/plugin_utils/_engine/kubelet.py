"""Give device plugins the kubelet's socket where they look for it."""

from __future__ import annotations

from ...module_utils._engine import pod_resources
from .._core import change_plan
from .._core.host import Host


def link(host: Host, unlinked: str) -> None:
    """Link the usual pod-resources path to the kubelet's own folder, if the inspection found one that is `unlinked`."""
    if unlinked:
        if not host.check_mode:
            host.run(pod_resources.link)
        host.show_change(pod_resources.USUAL, "", f"a link to {unlinked}")
        change_plan.change(host, f"Link {pod_resources.USUAL} to {unlinked}")


def unlink(host: Host, records: list[str]) -> None:
    if pod_resources.LINK.name in records:
        if not host.check_mode:
            host.run(pod_resources.unlink)
        host.show_change(pod_resources.USUAL, "a link", "")
