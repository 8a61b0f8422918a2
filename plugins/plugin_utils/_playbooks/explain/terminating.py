"""Find Pods that were deleted and do not go. The scheduler counts their chips as taken."""

from __future__ import annotations

import time

from ....module_utils._base.errors import short_list
from ..._data import Json
from ..._kube import resources
from .finding import Finding
from .pod_status import parse_time

# After its grace period, a kubelet needs some time to kill a Pod and unmount its volumes.
CLEANUP_SECONDS = 120


def is_stuck(pod: Json) -> bool:
    # This time already includes the grace period.
    deadline = pod["metadata"].get("deletionTimestamp")
    return bool(deadline) and time.time() > parse_time(deadline) + CLEANUP_SECONDS


def _fix(pod: Json) -> str:
    look = (
        f"See in the kubelet's log on {pod['spec']['nodeName']} why it does not end; a hung network mount is a common cause."
        " Do not force its deletion while its processes may still hold the devices."
    )
    if finalizers := pod["metadata"].get("finalizers"):
        return f"{look} It also waits for the finalizer {short_list(finalizers)}."
    return look


def of_pod(pod: Json) -> Finding:
    since = pod["metadata"]["deletionTimestamp"]
    return Finding("terminating", f"It is stuck in Terminating: it should have ended by {since}.", _fix(pod))


def of_holders(key: str, pods: list[Json]) -> Finding:
    named = short_list([f"{resources.title(pod)} on {pod['spec']['nodeName']}" for pod in pods], 5)
    cause = f"It needs {key}, which is held by deleted Pods that are stuck in Terminating: {named}."
    return Finding("terminating", cause, _fix(pods[0]))
