"""Why Volcano holds a job back in its queue. Such a job may have no Pods yet."""

from __future__ import annotations

from ..._data import Json, dig
from ..._kube import resources
from .finding import Finding, unknown

NOT_LISTED = Finding(
    "unknown",
    "The bastion may not list Volcano's PodGroups, so a job that has no Pods yet is not seen.",
    "Let it list podgroups and queues; docs/cluster.md has the role.",
)


def is_waiting(group: Json) -> bool:
    return bool(dig(group, "status", "phase", default="Pending") == "Pending")


def owner_of(group: Json) -> Json:
    """The kind and the name of the job, by which its user knows it."""
    owners = group["metadata"].get("ownerReferences") or [{"kind": "PodGroup", "name": group["metadata"]["name"]}]
    return dict(owners[0])


def devices_of(group: Json) -> dict[str, int]:
    needs = dig(group, "spec", "minResources", default={})
    # Volcano repeats each request under the names that quotas use.
    return {
        key: resources.count(number)
        for key, number in needs.items()
        if "/" in key and not key.startswith(("requests.", "limits.", "count/"))
    }


def _in_queue(group: Json, name: str, queue: Json | None) -> Finding | None:
    if queue is None:
        return Finding("queue", f"Its Volcano queue {name} does not exist.", "Create it, or correct the job's queue.")
    if (state := dig(queue, "status", "state", default="Open")) != "Open":
        return Finding("queue", f"Its Volcano queue {name} is {state}.", "Open the queue, or use another.")
    limits = dig(queue, "spec", "capability", default={})
    for key, need in devices_of(group).items():
        if key not in limits:
            continue
        limit, allocated = resources.count(limits[key]), resources.count(dig(queue, "status", "allocated", key))
        cause = f"It needs {need} of {key}, and its Volcano queue {name} allows {limit}"
        if need > limit:
            return Finding("queue", f"{cause}.", "Raise the queue's capability, or use another queue.")
        if need > limit - allocated:
            fix = "Wait for a job of that queue to end, or raise the queue's capability."
            return Finding("queue", f"{cause}, of which {allocated} are in use.", fix)
    return None


def diagnose(group: Json, queues: dict[str, Json] | None, events: list[Json]) -> Finding:
    """Return why a PodGroup is Pending. `queues` is None if they cannot be read. `events` are the group's, oldest first."""
    name = group["spec"].get("queue") or "default"
    if queues is not None and (found := _in_queue(group, name, queues.get(name))):
        return found
    messages = [entry.get("message", "") for entry in (*events[::-1], *dig(group, "status", "conditions", default=[]))]
    if about_queue := next((text for text in messages if "queue resource quota insufficient" in text), ""):
        cause = f"Its Volcano queue {name} has no room for it. Volcano says: {about_queue[:400].rstrip('.')}."
        return Finding("queue", cause, "Wait for a job of that queue to end, or raise the queue's capability.")
    return unknown("scheduler", f"its PodGroup is Pending in the queue {name}.", *messages)
