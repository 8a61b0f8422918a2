"""Read every node's ports for a playbook that looks at the whole fleet. A node that fails is noted, and fails nothing yet."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ....module_utils._base.errors import AscendError, NodeUnusable
from ..._core.host import Host
from ..._core.store import Slot
from ..._data import Json
from ..._roles.network import readings
from ..._roles.network.node_ports import NodePorts
from ..._roles.network.readings import READING
from ..._roles.shared import registry
from ..._text.grouping import group_hosts
from ..._text.ranges import as_ranges

# By host, why it could not be asked. Lasts until the next survey.
NODE_ERROR = Slot("fabric-lost", str)


@contextlib.contextmanager
def recording_node_error(host: Host) -> Iterator[None]:
    try:
        yield
    except NodeUnusable as error:
        NODE_ERROR.put(host.store, f"It cannot be reached: {error}", host.name)
    except AscendError as error:
        NODE_ERROR.put(host.store, f"{error.detail} {error.fix}", host.name)


def read(host: Host) -> Json:
    registry.require_group(host, "ascend_nodes")
    host.warn_of_misspellings()
    NODE_ERROR.forget(host.store, host.name)
    READING.forget(host.store, host.name)
    with recording_node_error(host):
        readings.read(host, also_if_bare=True)
    return {}


def nodes(host: Host) -> list[NodePorts]:
    return [node for name in host.play_hosts() if (node := READING.get(host.store, name))]


def node_errors(host: Host) -> dict[str, str]:
    return {name: reason for name in host.play_hosts() if (reason := NODE_ERROR.get(host.store, name))}


def error_lines(host: Host) -> list[str]:
    names = group_hosts(node_errors(host).items())
    return [f"{as_ranges(alike)}: {reason}" for reason, alike in names.items()]
