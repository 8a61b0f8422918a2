"""One reading of the cluster that all roles' checks share, so that Nodes and Pods are listed once."""

from __future__ import annotations

import functools

from ..._chips.usage.activity import pods_by_node
from ..._data import Json
from ..._kube.client import Cluster
from ..._kube.node_list import Machine, Nodes
from ..._kube.nodes import name_of


class ClusterView:
    def __init__(self, cluster: Cluster, nodes: Nodes, machines: list[Machine]) -> None:
        self.cluster = cluster
        self.nodes = nodes
        self._machines = machines

    @functools.cached_property
    def _pods(self) -> dict[str, list[Json]]:
        names = {name_of(node) for machine in self._machines if (node := self.nodes.find(machine))}
        return pods_by_node(self.cluster, names)

    def pods_on(self, node: Json) -> list[Json]:
        """Return the unfinished Pods that request a device, ask for a QoS or are the device plugin.

        The first call lists them for all nodes.
        """
        return self._pods.get(name_of(node), [])
