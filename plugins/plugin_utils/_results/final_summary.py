"""End a playbook: add the stored errors and host states to its summary, print that, and save it."""

from __future__ import annotations

from ...module_utils._base.check import Check
from ...module_utils._base.errors import NOTHING_CHANGED, AscendError
from .._core.host import Host
from .._data import Json
from .._report_folder.folder import ReportFolder
from .._text.grouping import Message, group_hosts, host_lines, message_lines
from .._text.ranges import as_ranges
from . import outcome
from .outcome import NODE_UNUSABLE, RUN_STOPPED, Outcome

FAILED = "failed"
MESSAGES_SHOWN = 20
# For a host that has neither a state nor a stored error, as after a task's timeout.
NO_RESULT = Message("Ansible's own error is above.")


def _errors(found: Outcome) -> list[Message]:
    return [Message(check.detail, check.fix) for check in found.errors if check.id == RUN_STOPPED.id]


def _stop_lines(outcomes: dict[str, Outcome]) -> list[str]:
    """Return each error once. Hosts are named only if they were stopped by different errors."""
    errors = {name: tuple(_errors(found)) for name, found in outcomes.items() if _errors(found)}
    groups = group_hosts(errors.items())
    lines = []
    for messages, names in groups.items():
        lead = "Stopped" if len(groups) == 1 else f"Stopped on {as_ranges(names)}"
        for message in messages:
            lines += message_lines(lead, message, indent="")
    return lines


def _state_lines(title: str, outcomes: dict[str, Outcome]) -> list[str]:
    """Return the hosts by their states, the failed ones first."""
    by_state: dict[str, list[tuple[str, Message]]] = {FAILED: []}
    for name, found in outcomes.items():
        if _errors(found) or not found.state:
            by_state[FAILED] += [(name, message) for message in _errors(found) or [NO_RESULT]]
        else:
            by_state.setdefault(found.state, []).append((name, Message(found.remark)))
    by_state = {state: messages for state, messages in by_state.items() if messages}
    counts = [f"{len({name for name, _message in messages})} {state}" for state, messages in by_state.items()]
    lines = [f"{title} - {', '.join(counts)}"]
    for state, messages in by_state.items():
        lines.append(state.upper())
        lines += host_lines(group_hosts(messages), MESSAGES_SHOWN, "run with --limit to see those.")
    if FAILED in by_state:
        lines.append("Next - do what is said above, and run the same command again.")
    return lines


def _forget_shown(host: Host, outcomes: dict[str, Outcome]) -> None:
    """Keep the summary of a later playbook in the same run from showing these errors and states again."""
    for name, shown in outcomes.items():
        if shown.state or _errors(shown):
            with outcome.edited(host, name) as found:
                found.errors = [check for check in found.errors if check.id != RUN_STOPPED.id]
                found.state = found.remark = ""


def _save(host: Host, playbook: str, lines: list[str]) -> None:
    try:
        folder = ReportFolder.of(host)
        for name in (f"summary-{playbook}.txt", "summary.txt"):
            folder.write(name, "".join(f"{line}\n" for line in lines).encode(errors="replace"))
        folder.require_lasting()
    except AscendError as error:
        host.warn(f"This run's files are not kept. {error.detail} {error.fix}")


def _is_unusable(error: Check) -> bool:
    # Its id depends on the playbook, and its fix does not.
    return error.fix == NODE_UNUSABLE.fix


def _as_raised(error: Check) -> str:
    """Return a stored error's text without the words that `outcome.as_checks` has added."""
    if _is_unusable(error):
        return error.detail.partition(": ")[2]
    return error.detail.removesuffix(NOTHING_CHANGED)


def show(host: Host, playbook: str, lines: list[str], title: str = "") -> Json:
    """Print and save the summary, and return it as the task's result. With a `title`, list each host's state too."""
    outcomes = {name: outcome.of(host, name) for name in host.play_hosts()}
    lines = lines + host.add_cli_options(_state_lines(title, outcomes) if title else _stop_lines(outcomes))
    _forget_shown(host, outcomes)
    if lines:
        host.show(lines)
    if lines and not host.check_mode:
        _save(host, playbook, lines)
    # Our stdout callback does not repeat the verdicts of these hosts, nor these errors.
    explained = [name for name, found in outcomes.items() if found.failure or _errors(found)]
    return {
        "msg": lines,
        "explained_hosts": explained,
        "shown_errors": {name: list(map(_as_raised, outcomes[name].errors)) for name in explained},
        "unusable_hosts": [name for name in explained if any(map(_is_unusable, outcomes[name].errors))],
    }
