"""A rollout's hosts by their states, for its plan and for its summary."""

from __future__ import annotations

from ...module_utils._base import commands
from ...module_utils._base.errors import Code, Problem
from .._core.host import Host
from .._data import Json
from .._results import outcome, publishing
from .._text.grouping import Message, group_hosts, host_lines, message_lines
from .._text.ranges import as_ranges
from . import reservations
from .rollout_state import Entry, NodeState, entries

# For each state. Every busy node may run a job of its own.
WORDINGS_SHOWN = 4
STAY_RESERVED = (NodeState.RESERVED, NodeState.BLOCKED)
RUN_AGAIN = "Next - do what is said above, and run the same command again. It skips the nodes that are done."
AFTER_ROLLBACK = "Next - fix the cause of the rollback, or choose other versions in the inventory. Only then run again."


def _message(entry: Entry) -> Message:
    return Message(f"{entry.change}. {entry.detail}".strip() if entry.change else entry.detail)


def _lines_of(members: dict[str, Entry], where_more: str) -> list[str]:
    ranked = list(group_hosts((name, _message(entry)) for name, entry in members.items()).items())
    lines = host_lines(dict(ranked[:WORDINGS_SHOWN]))
    # What would be done to a node is never left out.
    rest = group_hosts((name, members[name].change) for _text, names in ranked[WORDINGS_SHOWN:] for name in names)
    for change, names in rest.items():
        text = f"{change}. {where_more}" if change else where_more
        lines += message_lines(f"Also {as_ranges(names, 12)}", Message(text))
    return lines


def _failure(entry: Entry) -> Problem:
    code = Code.DEFERRED if entry.state in (NodeState.DEFERRED, NodeState.RESERVED) else Code.NOT_DONE
    return outcome.failure(code, f"{entry.state.capitalize()}: {_message(entry).text}")


def overview(
    title: str, found: dict[str, Entry], order: tuple[NodeState, ...], where_more: str
) -> tuple[Json, list[str]]:
    """Return the hosts by state, as data and as lines of text. `where_more` follows the nodes that find no room."""
    states = {state: {name: entry for name, entry in found.items() if entry.state == state} for state in order}
    lines = [f"{title} - " + ", ".join(f"{len(members)} {state}" for state, members in states.items() if members)]
    for state, members in states.items():
        lines += [state.upper(), *_lines_of(members, where_more)] if members else []
    nodes = {
        name: {"state": entry.state, "change": entry.change, "detail": entry.detail} for name, entry in found.items()
    }
    return {"nodes": nodes}, lines


def summary(host: Host, playbook: str = "upgrade") -> Json:
    """Decide which hosts fail, write the playbook's JSON file, and return the summary."""
    unsettled = reservations.settle(host)
    found = entries(host)
    for entry in found.values():
        if entry.reserved_by and entry.is_waiting:
            entry.state = NodeState.RESERVED
        elif entry.state == NodeState.BUSY:
            entry.state, entry.detail = NodeState.DEFERRED, f"{entry.detail} {entry.busy_fix}".strip()
    accepted = [NodeState.UPGRADED, NodeState.MAINTAINED, NodeState.CURRENT, NodeState.ABANDONED, NodeState.QUARANTINED]
    if host.settings.ascend_upgrade_allow_deferred:
        accepted += [NodeState.DEFERRED, NodeState.RESERVED]
    run_failure = outcome.failure(Code.NOT_DONE, unsettled) if unsettled else None
    for name, entry in found.items():
        outcome.set_verdict(host, name, run_failure if entry.state in accepted else _failure(entry))
    data, lines = overview(
        playbook.capitalize(),
        found,
        (
            NodeState.FAILED,
            NodeState.ROLLED_BACK,
            NodeState.BLOCKED,
            NodeState.DEFERRED,
            NodeState.RESERVED,
            NodeState.ABANDONED,
            NodeState.UPGRADED,
            NodeState.MAINTAINED,
            NodeState.QUARANTINED,
            NodeState.CURRENT,
        ),
        f"See {playbook}.json.",
    )
    lines += [unsettled] if unsettled else []
    if reserved := [name for name, entry in found.items() if entry.reserved_by and entry.state in STAY_RESERVED]:
        cancel = commands.on(reserved, playbook, ascend_upgrade_abandon=True)
        lines.append(f"Reserved nodes take no new Pods until a later run finds them idle. To cancel that: {cancel}")
    states = {entry.state for entry in found.values()}
    if NodeState.ROLLED_BACK in states:
        lines.append(AFTER_ROLLBACK)
    elif unsettled or not states.issubset(accepted):
        lines.append(RUN_AGAIN)
    return publishing.publish(host, playbook, data, lines)
