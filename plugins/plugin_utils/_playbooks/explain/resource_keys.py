"""The resource keys that a Pod requests, against those that Nodes report. It makes no request itself."""

from __future__ import annotations

import difflib
import re

from ....module_utils._base import commands
from ....module_utils._base.errors import short_list
from ..._data import Json, dig
from ..._kube import resources
from .finding import Finding

HAMIS_MEASURE = r"(.*)-(memory|core)"


def amounts(node: Json, which: str) -> dict[str, int]:
    return {key: resources.count(value) for key, value in dig(node, "status", which, default={}).items() if "/" in key}


def _vendor(key: str) -> str:
    return key.partition("/")[0]


def is_reported(key: str, node: Json) -> bool:
    """Tell whether the node has this resource. A key stays at zero when its plugin stops, and also when the plugin has taken up another."""
    capacity = amounts(node, "capacity")
    has_successor = any(number and _vendor(other) == _vendor(key) for other, number in capacity.items())
    return bool(capacity.get(key)) or (key in capacity and not has_successor)


def counted(pod: Json, nodes: list[Json]) -> dict[str, int]:
    """Return the Pod's requests, less those that only its own scheduler reads, such as HAMi's for a share of a chip's memory."""
    needs = resources.extended_requests(pod)
    if pod["spec"].get("schedulerName", "default-scheduler") == "default-scheduler":
        return needs
    reported = {key for key in needs if any(is_reported(key, node) for node in nodes)}
    vendors = set(map(_vendor, reported))
    return {
        key: number
        for key, number in needs.items()
        if key in reported
        or not (_vendor(key) in vendors or (re.fullmatch(HAMIS_MEASURE, key) and _base(key) in needs))
    }


def _base(key: str) -> str:
    return re.sub(HAMIS_MEASURE, r"\1", key)


def _family(key: str) -> str:
    """Return the chip family in a key. A 310 does not stand in for a 310P or a 910, though their keys are close."""
    found = re.search(r"310[bp]?|910|950|\bnpu\b", key.lower())
    return found[0] if found else ""


def _probably_meant(key: str, real: list[str]) -> str:
    alike = [other for other in real if _family(key) in ("", _family(other))]
    nearest = resources.nearest(key, alike)
    is_close = difflib.SequenceMatcher(None, key.lower(), nearest.lower()).ratio() > 0.75
    return nearest if is_close else ""


def unreported(key: str, nodes: list[Json]) -> Finding:
    real = sorted({name for node in nodes for name, number in amounts(node, "capacity").items() if number})
    if _base(key) != key and _base(key) in real:
        return Finding(
            "resource_key",
            f"It requests {key}, which only HAMi's scheduler reads, and it has the default scheduler.",
            "Give it HAMi's schedulerName, or take that key out.",
        )
    alike = dict.fromkeys((other for other in real if _family(key) and _family(other) == _family(key)), 1)
    kinds = list(resources.slices(alike))
    if kinds and (resources.slices({key: 1}) or len(kinds) == len(alike)):
        cause = f"It requests {key}, which no node reports. Chips of that kind are split into {short_list(kinds)}."
        return Finding(
            "resource_key", cause, f"Request 1 of one of those, or change npu_sharing_vnpus and run {commands.SITE}."
        )
    offered = f"; nodes offer {short_list(real)}" if real else ", nor any other device"
    if meant := _probably_meant(key, real):
        fix = f"Request {meant}."
    elif not resources.is_ascend(key):
        fix = ""
    elif any(map(resources.is_ascend, real)):
        fix = "Request one of those if the job runs on it, or add a node that has such chips."
    else:
        fix = f"Deploy the device plugin: set npu_cluster_device_plugin_image and run {commands.SITE}."
    return Finding("resource_key", f"It requests {key}, which no node reports{offered}.", fix)
