"""Find out whether this run speaks for the whole cluster. That decides how much of each part it may change."""

from __future__ import annotations

from dataclasses import dataclass

from ....module_utils._base.errors import AscendError
from ..._core.host import Host
from ..._kube import nodes as kube_nodes
from ..._kube import scope
from ..._kube.node_list import Nodes
from ..._results import outcome
from . import variable_conflicts
from .role import ROLE


@dataclass(frozen=True)
class RunCoverage:
    # The run leaves out hosts whose Nodes depend on our objects.
    is_partial: bool
    # The variables for which the inventory's first host, whose values count, differs from this run's.
    overruled: list[str]


def of_run(host: Host, nodes: Nodes) -> RunCoverage:
    """Return what this run covers. Raise if its RuntimeClass is not that of the inventory's first host."""
    overruled = variable_conflicts.overruled(host)
    if "ascend_runtime_class" in overruled:
        raise AscendError(
            f"ascend_runtime_class is {host.settings.ascend_runtime_class} for {host.name}, and another for the inventory's first host.",
            "Give it one value for the cluster.",
            "The cluster was left alone.",
        )
    machines = [entry.machine for entry in outcome.in_cluster(host, ROLE.name).values() if entry.machine]
    is_partial = scope.is_partial(host, ROLE.group, nodes, machines, kube_nodes.is_labelled)
    return RunCoverage(is_partial, overruled)
