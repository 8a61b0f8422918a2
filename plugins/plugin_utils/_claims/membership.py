"""Find a host's Node before a change. Where that fails, refuse, unless the user or the node says that it has none."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ...module_utils._base.errors import AscendError, Code
from .._chips.usage.questions import usage_of
from .._core.host import Host
from .._data import Json
from .._kube.client import ClusterTooOld
from .._kube.node_list import Machine, Nodes
from .._kube.objects import connect

WITHOUT_CLUSTER_FIX = "To work on the node alone, add --skip-tags cluster. For a host that is in no cluster, set ascend_kubernetes: false."


def is_skipped(host: Host) -> bool:
    return host.skips_tag("cluster")


def has_joined(host: Host) -> bool:
    """Ask the node itself whether it belongs to some cluster."""
    usage = usage_of(host)
    return usage.has_kubelet or bool(usage.sandboxes)


def refusal(error: AscendError) -> AscendError:
    return AscendError(error.detail, f"{error.fix} {WITHOUT_CLUSTER_FIX}".strip(), code=error.code)


@contextlib.contextmanager
def asking_cluster(host: Host, needs_kubeconfig: bool, needs_cluster: bool = False) -> Iterator[None]:
    """Raise the block's failure to ask the cluster, unless it is excused.

    A node that has not joined needs no cluster, unless the run `needs_cluster` itself. A role that is used alone
    does not need a kubeconfig, but one that it finds must work.
    """
    try:
        yield
    except ClusterTooOld:
        raise
    except AscendError as error:
        is_absent = error.code == Code.NO_KUBECONFIG
        if is_skipped(host):
            if not is_absent:
                host.warn(f"The cluster is skipped, so no claim of another run is looked for. {error.detail}")
            return
        is_excused = is_absent and not needs_kubeconfig
        if needs_cluster or (not is_excused and has_joined(host)):
            raise refusal(error) from error


def node_of(host: Host, machine: Machine) -> Json | None:
    """Return the host's Node, or None if it has none that we can see."""
    if host.settings.ascend_kubernetes:
        with asking_cluster(host, needs_kubeconfig=False):
            return Nodes(connect(host)).find(machine)
    return None
