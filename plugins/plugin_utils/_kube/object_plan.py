"""Add a change of a Kubernetes object to the plan of `site --check`, with the Pods that it restarts."""

from __future__ import annotations

from .._core import change_plan
from .._core.change_plan import PlanEntry, Section, Service, from_to
from .._core.host import Host
from .._data import Json, dig
from .nodes import DRIVER_LABEL


def _pod_template(found: Json | None) -> Json:
    template: Json = dig(found or {}, "spec", "template", default={})
    return template


def _images(found: Json | None) -> str:
    return ", ".join(container["image"] for container in dig(_pod_template(found), "spec", "containers", default=[]))


def _limit_changes(before: Json | None, after: Json | None) -> list[str]:
    """Describe each limit of a ResourceQuota that changes."""
    old, new = (dig(found or {}, "spec", "hard", default={}) for found in (before, after))
    changed = sorted(key for key in old | new if old.get(key) != new.get(key))
    return [f"{key}: {from_to(old.get(key, ''), new.get(key, ''))}" for key in changed]


def add_object(host: Host, title: str, before: Json | None, after: Json | None) -> None:
    """Add an object's change. `before` is None if it is created, and `after` is None if it is deleted."""
    if before is None:
        text = f"Create {title}"
    elif after is None:
        text = f"Delete {title}"
    else:
        text = f"Update {title}"
    old_images, new_images = _images(before), _images(after)
    if old_images != new_images:
        images = from_to(old_images, new_images) if before and after else old_images or new_images
        text += f", image {images}"
    change_plan.change_in_cluster(host, ", ".join([text, *_limit_changes(before, after)]))
    if _pod_template(before) and _pod_template(before) != _pod_template(after):
        effect = "restart" if after else "stop"
        if "device-plugin" in title:
            restart = PlanEntry(
                Section.RESTART, f"The device plugin's Pods {effect} ({title}).", service=Service.DEVICE_PLUGIN
            )
        else:
            restart = PlanEntry(Section.RESTART, f"The Pods of {title} {effect}.")
        change_plan.add(host, restart)


def add_labels(host: Host, node_name: str, present: dict[str, str], changes: dict[str, str | None]) -> None:
    """Add a change of a Node's labels. A value of None removes the label."""
    for key, value in changes.items():
        if key not in present:
            change_plan.change_in_cluster(host, f"Add the label {key}={value}", node_name)
            continue
        change_plan.change_in_cluster(host, f"Change the label {key}: {from_to(present[key], value or '')}", node_name)
        if key == DRIVER_LABEL:
            continue
        # Our other labels choose the plugin's DaemonSet, so its Pod may be replaced by another's.
        text = "The device plugin may restart, since a label that selects its Nodes changes."
        change_plan.add(host, PlanEntry(Section.RESTART, text, node_name, Service.DEVICE_PLUGIN))


def add_held_back(host: Host, what: str) -> None:
    text = f"The cluster - {what} is left as it is, since its change would reach nodes outside this run or batch."
    change_plan.add(host, PlanEntry(Section.DEFERRED, text))
