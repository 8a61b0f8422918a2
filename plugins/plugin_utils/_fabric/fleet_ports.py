"""Read every node's ports, for `fabric` and `rank_table`. A node's error is recorded, and reported at the end."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from ...module_utils._base.errors import AscendError, NodeUnusable
from .._core.host import Host
from .._core.store import Slot
from .._roles.network import readings
from .._roles.network.node_ports import NodePorts
from .._roles.network.readings import READING
from .._roles.shared import registry
from .._text.grouping import group_hosts
from .._text.ranges import as_ranges

# By host, why it could not be asked. Lasts until the ports are read again.
NODE_ERROR = Slot("fabric-lost", str)


@contextlib.contextmanager
def recording_node_error(host: Host) -> Iterator[None]:
    """Record an error of this block and go on, so that the other nodes are still tested."""
    try:
        yield
    except NodeUnusable as error:
        NODE_ERROR.put(host.store, f"It cannot be reached: {error}", host.name)
    except AscendError as error:
        NODE_ERROR.put(host.store, f"{error.detail} {error.fix}", host.name)


def read(host: Host, then: Callable[[Host], None]) -> None:
    """Read the node's ports and, if that has worked, run the playbook's own first step, `then`."""
    registry.require_group(host, "ascend_nodes")
    host.warn_of_misspellings()
    NODE_ERROR.forget(host.store, host.name)
    READING.forget(host.store, host.name)
    with recording_node_error(host):
        readings.read(host, also_if_bare=True)
        then(host)


def nodes(host: Host) -> list[NodePorts]:
    """Return the ports of each host of the play that could be read."""
    return [node for name in host.play_hosts() if (node := READING.get(host.store, name))]


def node_errors(host: Host) -> dict[str, str]:
    return {name: reason for name in host.play_hosts() if (reason := NODE_ERROR.get(host.store, name))}


def error_lines(host: Host) -> list[str]:
    """Return a line for each error, with the nodes that have it."""
    names = group_hosts(node_errors(host).items())
    return [f"{as_ranges(alike)}: {reason}" for reason, alike in names.items()]
