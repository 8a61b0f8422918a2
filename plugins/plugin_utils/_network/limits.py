"""Find the settings that a node's chips would refuse, before any is sent."""

from __future__ import annotations

from ...module_utils._base.errors import Problem, short_list
from ...module_utils._vendor.hccn_tls import Certificate
from .._core.problems import Refused
from .node import NodePorts


def _of_tls(node: NodePorts) -> list[Problem]:
    bare = [port.physical_id for port in node.readable if port.certificate == Certificate.MISSING]
    if not (node.wish.tls and bare):
        return []
    return [
        Problem(
            f"{node.wish.prefix}tls is true, but chip {short_list(bare, 16)} has no certificate.",
            "Install its certificates with hccn_tool -tls, or turn TLS off for the whole pool.",
        )
    ]


def problems(node: NodePorts) -> list[Problem]:
    return _of_tls(node)


def refuse_if_exceeded(node: NodePorts) -> None:
    if found := problems(node):
        raise Refused([problem.as_error() for problem in found], None)
