"""Read what the kubelet says of a Pod, in its status and its events."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterator

from ..._data import Json, dig

# The reasons that containerd and Docker give for a container that they could not start.
NEVER_STARTED = ("StartError", "ContainerCannotRun")
# A container that waits for these has no problem of its own.
IN_PROGRESS = ("ContainerCreating", "PodInitializing")
# Warnings that never stop a Pod that has a node.
HARMLESS_EVENTS = ("FailedScheduling", "MissingClusterDNS", "DNSConfigForming")


def parse_time(stamp: str | None) -> float:
    return datetime.datetime.fromisoformat(stamp[:19] + "+00:00").timestamp() if stamp else 0


def event_time(event: Json) -> float:
    return parse_time(dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime"))


def is_running(pod: Json) -> bool:
    statuses = dig(pod, "status", "containerStatuses", default=[])
    return bool(statuses) and all("running" in status["state"] for status in statuses)


def _states(pod: Json) -> Iterator[tuple[str, str, Json]]:
    """Each container's name, with the kind and the details of its present state and of its last one."""
    for key in ("containerStatuses", "initContainerStatuses"):
        for status in dig(pod, "status", key, default=[]):
            for kind, state in (*status["state"].items(), *status.get("lastState", {}).items()):
                yield status["name"], kind, state


def _has_run(kind: str, state: Json) -> bool:
    """A container that has run writes its termination message itself, so that message proves nothing."""
    return kind == "terminated" and state.get("reason") not in NEVER_STARTED


def _has_failed_to_start(kind: str, state: Json) -> bool:
    return kind == "terminated" and not _has_run(kind, state) and bool(state.get("message"))


def error_messages(pod: Json, events: list[Json]) -> list[tuple[float, str]]:
    """Return the kubelet's errors about the Pod, each with its time, the latest first."""
    messages = [
        (event_time(event), event.get("message", "")) for event in events if event.get("reason") not in HARMLESS_EVENTS
    ]
    for name, kind, state in _states(pod):
        if state.get("message") and not _has_run(kind, state):
            messages.append((parse_time(state.get("finishedAt")), state["message"]))
        elif state.get("exitCode"):
            messages.append((parse_time(state.get("finishedAt")), f"{name} exited with {state['exitCode']}"))
    return sorted(messages, reverse=True)


def termination_message(pod: Json) -> str:
    """Quote the last message that a container wrote itself, or return the empty string."""
    messages = [
        (parse_time(state.get("finishedAt")), name, state["message"])
        for name, kind, state in _states(pod)
        if state.get("message") and _has_run(kind, state)
    ]
    if not messages:
        return ""
    _time, name, message = max(messages)
    return f"(The container {name} itself wrote: {json.dumps(message[-400:], ensure_ascii=False)})"


def waiting_containers(pod: Json) -> list[tuple[str, Json]]:
    """The name and the state of each container that waits for a reason of its own."""
    return [
        (name, state)
        for name, kind, state in _states(pod)
        if kind == "waiting" and state.get("reason") not in (None, *IN_PROGRESS)
    ]


def summary(pod: Json, events: list[Json]) -> list[str]:
    """Return the kubelet's most telling words. The present state comes first, since an event may be long over."""
    status = pod["status"]
    messages = [f"{status.get('reason', 'Failed')}: {status['message']}"] if status.get("message") else []
    for name, state in waiting_containers(pod):
        messages.append(f"{name} is in {state['reason']}: {state.get('message', '')}".rstrip(": "))
    messages += [
        f"{name} exited with {state['exitCode']}" for name, _kind, state in _states(pod) if state.get("exitCode")
    ]
    if not messages:
        messages = [text for _time, text in error_messages(pod, events)[:1]] or [f"it is {status.get('phase')}"]
    messages += [state["message"] for _name, kind, state in _states(pod) if _has_failed_to_start(kind, state)]
    return [f"{text.rstrip('.')}." for text in messages]


def has_crashed(pod: Json) -> bool:
    """Whether a container has started and then failed."""
    return any(_has_run(kind, state) and state.get("exitCode") for _name, kind, state in _states(pod))
