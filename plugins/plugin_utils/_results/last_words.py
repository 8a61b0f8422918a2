"""What tasks leave for the summary of a playbook that has no report: each host's outcome, or what stopped the run."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass

from ...module_utils._base.errors import AscendError
from .._core.host import Host
from .._core.store import Slot
from .._text.ranges import as_ranges
from .._text.screen import wrapped

FAILED = "failed"
WHOLE_RUN = ""
WORDINGS_SHOWN, MOST_LINES = 20, 30


@dataclass(frozen=True)
class Note:
    state: str
    text: str = ""
    fix: str = ""


# By host, or under WHOLE_RUN. Each lasts until a summary has told it.
NOTES = Slot("last-words", Note)
UNHEARD = Note(FAILED, "Ansible's own error is above.")


def errors_of(host: Host) -> str:
    """Whose an error is, in those tasks of our playbooks that a summary follows; elsewhere the empty string.

    It is the `node`'s or the `cluster`'s where there is a report, and otherwise the `host`'s or the whole `run`'s.
    """
    whose: str = host.variable("__ascend_errors_of") or ""
    return whose


def tells_errors(host: Host) -> bool:
    """Whether the summary alone tells an error. With -v, the task does so too."""
    return bool(errors_of(host)) and not host.variable("ansible_verbosity")


def note(host: Host, state: str, text: str = "") -> None:
    NOTES.put(host.store, Note(state, text), host.name)


def note_error(host: Host, error: AscendError, is_of_host: bool) -> None:
    said = Note(FAILED, f"{error.detail.strip()} {error.impact_message}".strip(), error.fix)
    NOTES.put(host.store, said, host.name if is_of_host else WHOLE_RUN)


def _take(host: Host, key: str) -> Note | None:
    found = NOTES.get(host.store, key)
    NOTES.forget(host.store, key)
    return found


def _lines(lead: str, said: Note, indent: str) -> list[str]:
    fix = wrapped(f"Fix - {said.fix}", "  ", MOST_LINES) if said.fix else []
    text, *problems = said.text.split("\n- ")
    listed = [line for problem in problems for line in wrapped(f"- {problem}", f"{indent}  ", MOST_LINES)]
    return wrapped(f"{lead} - {text}" if text else lead, indent, MOST_LINES) + listed + fix


def of_run(host: Host) -> list[str]:
    error = _take(host, WHOLE_RUN)
    return _lines("Stopped", error, "") if error else []


def of_hosts(host: Host, title: str) -> list[str]:
    names: dict[Note, list[str]] = defaultdict(list)
    for name in host.play_hosts():
        names[_take(host, name) or UNHEARD].append(name)
    ranked = sorted(names, key=lambda said: (said.state != FAILED, -len(names[said])))
    counts = Counter(said.state for said in ranked for _name in names[said])
    lines = [f"{title} - " + ", ".join(f"{count} {state}" for state, count in counts.items())]
    for state in counts:
        wordings = [said for said in ranked if said.state == state]
        lines.append(state.upper())
        for said in wordings[:WORDINGS_SHOWN]:
            lines += _lines(as_ranges(names[said], 12), said, "  ")
        if rest := [name for said in wordings[WORDINGS_SHOWN:] for name in names[said]]:
            lines += wrapped(f"Also {as_ranges(rest, 12)}; run with --limit to see those.", "  ")
    return lines + ["Next - do what is said above, and run the same command again."] * (FAILED in counts)
