"""The NPUs that Pods hold through Dynamic Resource Allocation, which their own specs do not name."""

from __future__ import annotations

import re
from collections import defaultdict

from .._core.data import Json, dig
from .client import ApiError, Cluster, Kind
from .resources import CLAIMED, UNREADABLE

KINDS = [
    Kind(f"resource.k8s.io/{version}", "ResourceClaim", "resourceclaims") for version in ("v1", "v1beta2", "v1beta1")
]
ASCEND_DRIVER = r"(?i)(?<![a-z])(v?npu|ascend|huawei)"


def _of_namespace(cluster: Cluster, namespace: str) -> dict[str, list[str]] | None:
    """The Ascend devices of each Pod, by its uid. None if the claims cannot be read."""
    for kind in KINDS:
        try:
            claims = list(cluster.each(kind, namespace))
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            continue
        held: dict[str, list[str]] = defaultdict(list)
        for claim in claims:
            results = dig(claim, "status", "allocation", "devices", "results", default=[])
            for user in dig(claim, "status", "reservedFor", default=[]):
                held[user["uid"]] += [entry["device"] for entry in results if re.search(ASCEND_DRIVER, entry["driver"])]
        return held
    return None


def resolved(cluster: Cluster, pods: list[Json]) -> list[Json]:
    """Note each Pod's claimed chips on it. Where no Pod has a claim, no request is made."""
    claiming = [pod for pod in pods if pod["spec"].get("resourceClaims")]
    by_namespace = {name: _of_namespace(cluster, name) for name in {pod["metadata"]["namespace"] for pod in claiming}}
    for pod in claiming:
        held = by_namespace[pod["metadata"]["namespace"]]
        pod[CLAIMED] = [UNREADABLE] if held is None else held.get(pod["metadata"]["uid"], [])
    return pods
