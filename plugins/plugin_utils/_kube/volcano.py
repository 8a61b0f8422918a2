"""Read Volcano's objects, which the cluster may not have and the bastion may not be allowed to see."""

from __future__ import annotations

from .._data import Json
from .client import ApiError, Cluster, Kind

POD_GROUP = Kind("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups")
QUEUE = Kind("scheduling.volcano.sh/v1beta1", "Queue", "queues")


def by_name(cluster: Cluster, kind: Kind, namespace: str = "") -> dict[str, Json] | None:
    """Return the objects of this kind, or None if the cluster has Volcano and they may not be listed."""
    try:
        return {found["metadata"]["name"]: found for found in cluster.each(kind, namespace)}
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        # The server checks the caller's rights before it looks for the resource.
        return None if error.status == 403 and cluster.serves(POD_GROUP) else {}
