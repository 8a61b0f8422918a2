"""The NPUs that Pods hold through Dynamic Resource Allocation, which their own specs do not name."""

from __future__ import annotations

import re

from .._data import Json, dig
from .client import ApiError, Cluster, Kind
from .resources import CLAIMED, UNREADABLE

KINDS = [
    Kind(f"resource.k8s.io/{version}", "ResourceClaim", "resourceclaims") for version in ("v1", "v1beta2", "v1beta1")
]
ASCEND_DRIVER = r"(?i)(?<![a-z])(v?npu|ascend|huawei)"


def _named_by(pod: Json) -> set[str]:
    """Return the names of the Pod's claims. One made from a template or for an extended resource is only in its status."""
    entries = [
        *(pod["spec"].get("resourceClaims") or []),
        *dig(pod, "status", "resourceClaimStatuses", default=[]),
        dig(pod, "status", "extendedResourceClaimStatus", default={}),
    ]
    return {entry["resourceClaimName"] for entry in entries if entry.get("resourceClaimName")}


def has_claims(pod: Json) -> bool:
    return bool(pod["spec"].get("resourceClaims") or _named_by(pod))


def _of_namespace(cluster: Cluster, namespace: str) -> list[Json] | None:
    """Return its claims, or None if they cannot be read."""
    for kind in KINDS:
        try:
            return list(cluster.each(kind, namespace))
        except ApiError as error:
            if error.status not in (403, 404):
                raise
    return None


def _chips_of(pod: Json, claims: list[Json]) -> list[str]:
    """Return the chips of the claims that the Pod names, or that are reserved for it.

    A claim that is reserved for a PodGroup does not list its Pods, so both must count.
    """
    names, chips = _named_by(pod), []
    for claim in claims:
        users = [user["uid"] for user in dig(claim, "status", "reservedFor", default=[])]
        if claim["metadata"]["name"] in names or pod["metadata"]["uid"] in users:
            results = dig(claim, "status", "allocation", "devices", "results", default=[])
            chips += [entry["device"] for entry in results if re.search(ASCEND_DRIVER, entry["driver"])]
    return chips


def with_claimed_chips(cluster: Cluster, pods: list[Json]) -> list[Json]:
    """Note each Pod's claimed chips on it. Where no Pod has a claim, no request is made."""
    claiming = list(filter(has_claims, pods))
    by_namespace = {name: _of_namespace(cluster, name) for name in {pod["metadata"]["namespace"] for pod in claiming}}
    for pod in claiming:
        claims = by_namespace[pod["metadata"]["namespace"]]
        pod[CLAIMED] = [UNREADABLE] if claims is None else _chips_of(pod, claims)
    return pods
