"""Keep text from Pods, nodes and the API server from becoming a command that we suggest.

Backticks mark our commands, which get the user's inventory and kubeconfig. So outside text loses its backticks where it
enters the bastion: in the API client, in a node's replies, and in Ansible's own errors.
"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from ...module_utils._base.commands import PLAYBOOK
from ...module_utils._base.operation import Reply

# All that the code on nodes suggests in a `fix`. A test fails if it suggests another command.
NODE_COMMAND = re.compile(
    rf"(`{re.escape(PLAYBOOK)}(?:site|verify|upgrade|maintain|bundle|find_pods)"
    r"(?: --limit (?:\w[\w.:-]*|'\w[\w.:-]*'|'~(?:[\w-]|\\[xU])+\$'))?"
    r"(?: -e (?:ascend_allow_reboot=true|ascend_upgrade_abandon=true|ascend_device=unhealthy|npu_driver_mode=os_managed))?`"
    r"|`(?:/run/ascend/driver/tools/)?hccn_tool -a -cfg recovery`)"
)
# Fields of a reply that must stay exact: a host's claim and containerd's settings go back to the node, and the
# evidence's texts go into an archive.
VERBATIM = ("record", "edit", "runtimes", "texts")


def without_backticks(text: str) -> str:
    return text.replace("`", "'")


def clean_json(content: bytes) -> bytes:
    """Replace the backticks in JSON, also the escaped ones that JSON inside an annotation or a ConfigMap may have."""
    return content.replace(b"`", b"'").replace(rb"\u0060", rb"\u0027")


def _fix_of_node(fix: str) -> str:
    """Replace the backticks in a fix, except those of the commands that nodes may suggest."""
    return "".join(
        part if NODE_COMMAND.fullmatch(part) else without_backticks(part) for part in NODE_COMMAND.split(fix)
    )


def _value_of_node(value: Any, field: str = "") -> Any:
    if field in VERBATIM:
        return value
    if isinstance(value, dict):
        return {without_backticks(key): _value_of_node(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_value_of_node(item) for item in value]
    if isinstance(value, str):
        return _fix_of_node(value) if field == "fix" else without_backticks(value)
    return value


def clean_reply(reply: Reply) -> Reply:
    """Replace the backticks in a node's reply."""
    problem = reply.problem
    if problem:
        impact = without_backticks(problem.impact_message)
        problem = replace(
            problem, detail=without_backticks(problem.detail), fix=_fix_of_node(problem.fix), impact_message=impact
        )
    return Reply(_value_of_node(reply.value), problem)
