"""A cluster with NPU nodes on Docker cannot have our admission, unless all are. That is said before any change."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from ....module_utils._base.errors import AscendError
from ....module_utils._engine.choice import Engine
from ..._core.host import Host
from ..._core.store import Slot
from ..._kube import nodes as kube_nodes
from ..._kube.client import NODE
from ..._kube.nodes import READY_LABEL, mixed_engines
from ..._kube.objects import connect
from ..._results import outcome
from ..shared.npu_inspection import PLANNED_FROM


@dataclass(frozen=True)
class InUse:
    engines: list[Engine]


# By play and batch: the engines of its hosts and of the cluster. Lasts until the process ends.
IN_USE = Slot("engines-in-cluster", InUse)


def _in_use(host: Host) -> InUse:
    planned = [PLANNED_FROM.get(host.store, name) for name in outcome.in_cluster(host, "runtime")]
    found = {node.choice.engine for node in planned if node}
    # Without Docker in the batch, only the few Nodes that have it need be listed.
    selector = READY_LABEL if Engine.DOCKER in found else f"{READY_LABEL}={kube_nodes.BY_DEFAULT[READY_LABEL]}"
    # What is wrong with the cluster is in the report.
    with contextlib.suppress(AscendError):
        for node in connect(host).each(NODE, labels=selector):
            found.add(Engine.CONTAINERD if kube_nodes.takes_class(node) else Engine.DOCKER)
    return InUse(sorted(found))


def refuse_admission(host: Host) -> None:
    node, wish = PLANNED_FROM.get(host.store, host.name), host.settings.npu_cluster_admission
    if node and node.choice.engine != Engine.NONE and host.settings.ascend_kubernetes and wish != "none":
        engines = IN_USE.once(host.store, f"{host.play_name} {host.batch()[0]}", lambda: _in_use(host)).engines
        if Engine.DOCKER in engines and (Engine.CONTAINERD in engines or wish != "auto"):
            raise mixed_engines()
