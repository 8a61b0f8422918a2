"""Refuse admission, before any change, in a cluster where some NPU nodes take no RuntimeClass, as on Docker."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from ....module_utils._base.errors import AscendError
from ..._core.host import Host
from ..._core.store import Slot
from ..._engine import engines
from ..._kube import nodes as kube_nodes
from ..._kube.client import NODE
from ..._kube.nodes import READY_LABEL, mixed_engines
from ..._kube.objects import connect
from ..._results import outcome
from ..shared.npu_inspection import PLANNED_FROM


@dataclass(frozen=True)
class RuntimeUse:
    """How Pods get the runtime, on the hosts of the batch and on the cluster's Nodes."""

    by_class: bool
    by_default: bool


# By play and batch. Lasts until the process ends.
RUNTIME_USE = Slot("runtime-use", RuntimeUse)


def _runtime_use(host: Host) -> RuntimeUse:
    planned = [PLANNED_FROM.get(host.store, name) for name in outcome.in_cluster(host, "runtime")]
    takes_class = {engine.uses_runtime_class for node in planned if node and (engine := engines.of_node(node))}
    # If all hosts of the batch take the class, only the few Nodes that do not need be listed.
    selector = READY_LABEL if False in takes_class else f"{READY_LABEL}={kube_nodes.BY_DEFAULT[READY_LABEL]}"
    # What is wrong with the cluster is in the report.
    with contextlib.suppress(AscendError):
        for node in connect(host).each(NODE, labels=selector):
            takes_class.add(kube_nodes.takes_class(node))
    return RuntimeUse(by_class=True in takes_class, by_default=False in takes_class)


def refuse_admission(host: Host) -> None:
    """Raise if admission would keep Pods off some nodes. Where no node takes the class, auto means no admission."""
    node, admission = PLANNED_FROM.get(host.store, host.name), host.settings.npu_cluster_admission
    if node and node.has_engine and host.settings.ascend_kubernetes and admission != "none":
        use = RUNTIME_USE.once(host.store, f"{host.play_name} {host.batch()[0]}", lambda: _runtime_use(host))
        if use.by_default and (use.by_class or admission != "auto"):
            raise mixed_engines()
