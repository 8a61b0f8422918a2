"""Read Volcano's objects, which the cluster may not have and the bastion may not be allowed to see."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._data import Json, dig
from .client import CONFIG_MAP, ApiError, Cluster, Kind

SCHEDULER = "volcano"
NAMESPACE, CONFIGURATION = "volcano-system", "volcano-scheduler-configmap"
# Of ClusterD and NodeD.
VENDORS_NAMESPACE = "mindx-dl"
GRANT = "Give the bastion the rights for Volcano that docs/volcano.md lists."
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


@dataclass(frozen=True)
class Volcano:
    """The cluster's Volcano, as its scheduler's configuration shows it."""

    # None if that may not be read, or is not in its usual place.
    configuration: str | None

    @property
    def plugin(self) -> str:
        """The name of Huawei's plugin. The upstream Volcano has none."""
        found = re.search(r"(?m)^[\s-]*name:\s*[\"']?(volcano-npu_[\w.-]+)", self.configuration or "")
        return found[1] if found else ""

    @property
    def is_upstream(self) -> bool:
        return self.configuration is not None and not self.plugin

    @property
    def version(self) -> str:
        """The release of Huawei's plugin."""
        return self.plugin.removeprefix("volcano-npu_").partition("_")[0].removeprefix("v")

    def is_on(self, argument: str) -> bool:
        """Return one of the plugin's arguments that are on by default. The vendor's file is not valid YAML to every parser."""
        return not re.search(rf"(?im)^[^#\n]*{argument}[\"']?\s*:\s*[\"']?false", self.configuration or "")


def installed(cluster: Cluster) -> Volcano | None:
    """Return None if the cluster has no Volcano."""
    if not cluster.serves(POD_GROUP):
        return None
    try:
        data = dig(cluster.get(CONFIG_MAP, CONFIGURATION, NAMESPACE), "data", default={})
    except ApiError as error:
        if error.status != 403:
            raise
        data = {}
    return Volcano("\n".join(data.values()) or None)
