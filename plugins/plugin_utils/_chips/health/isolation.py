"""Lift the device plugin's isolation of a chip, in the way that its manual gives."""

from __future__ import annotations

from ....module_utils._base import commands
from ....module_utils._base.errors import AscendError
from ..._data import dig
from ..._kube.client import CONFIG_MAP, ApiError, Cluster
from .plugin_view import ISOLATED, NAMESPACE, config_map_of, names_in


def lift(cluster: Cluster, node: str, chip: str) -> None:
    """Take `chip`, the plugin's name for it, off the list. The plugin writes the same ConfigMap, so a conflict is tried again."""
    name = config_map_of(node)
    while found := cluster.get(CONFIG_MAP, name, NAMESPACE):
        listed = names_in(dig(found, "data", ISOLATED))
        if chip not in listed:
            return
        patch = {
            "metadata": {"resourceVersion": found["metadata"]["resourceVersion"]},
            "data": {ISOLATED: ",".join(other for other in listed if other != chip)},
        }
        try:
            cluster.merge(CONFIG_MAP, name, patch, NAMESPACE)
            return
        except ApiError as error:
            if error.status == 403:
                edit = commands.kubectl("edit", "configmap", "-n", NAMESPACE, name)
                raise AscendError(
                    f"The bastion may not patch the ConfigMap {name}, which lists the isolated chip as {chip}.",
                    f"Grant that, as docs/cluster.md shows. Or take it out of {ISOLATED} with {edit}, and run again.",
                ) from error
            if error.status != 409:
                raise
