"""One task's results on all its hosts, as the lines that our stdout callback prints."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from ...module_utils._base.str_enum import StrEnum
from .._data import printable
from .grouping import Message, group_hosts, host_lines
from .ranges import as_ranges


class Status(StrEnum):
    OK = "ok"
    CHANGED = "changed"
    SKIPPED = "skipped"
    DEFERRED = "deferred"
    IGNORED = "failed and ignored"
    FAILED = "failed"
    UNREACHABLE = "unreachable"


# For these a count is enough. The hosts of any other status are named.
ROUTINE = (Status.OK, Status.CHANGED, Status.SKIPPED)


def bare_words(text: str) -> str:
    """Return a text's words alone, so that texts compare equal however they are wrapped and quoted."""
    return " ".join(re.findall(r"\w+", text))


@dataclass
class Step:
    name: str
    # Whether it is a task of the collection, whose errors a summary may explain.
    is_ours: bool = False
    # Whether it gets a line only with -v.
    is_silent: bool = False
    runs_once: bool = False
    check_mode: bool = False
    running: set[str] = field(default_factory=set)
    statuses: dict[str, Status] = field(default_factory=dict)
    # By host. A loop may have several.
    causes: dict[str, list[str]] = field(default_factory=dict)
    # By cause: the text of each of its problems, by which a summary would show it.
    problems: dict[str, list[str]] = field(default_factory=dict)
    # Pairs of a host and a text to show, such as a diff. The text is printed as it is.
    outputs: list[tuple[str, str]] = field(default_factory=list)

    @property
    def is_skipped(self) -> bool:
        return not self.causes and all(status is Status.SKIPPED for status in self.statuses.values())

    def finish(self, host: str, status: Status) -> None:
        self.running.discard(host)
        self.statuses[host] = status

    def add_cause(self, host: str, cause: str, problems: list[str]) -> None:
        self.causes.setdefault(host, []).append(cause)
        self.problems[cause] = problems

    def drop_shown_causes(self, host: str, errors: list[str], summary_words: str) -> None:
        """Forget a host's causes whose problems are all among its stored `errors`, or in the summary's text."""
        stored = list(filter(None, map(bare_words, errors)))

        def is_shown(problem: str) -> bool:
            words = bare_words(problem)
            is_stored = any(error in words or words in error for error in stored)
            return bool(words) and (is_stored or words in summary_words)

        if left := [cause for cause in self.causes.pop(host, []) if not all(map(is_shown, self.problems[cause]))]:
            self.causes[host] = left

    def _count(self, status: Status, hosts: list[str]) -> str:
        word = "to change" if status is Status.CHANGED and self.check_mode else status.value
        if self.runs_once:
            return word
        if status in ROUTINE:
            return f"{len(hosts)} {word}"
        return f"{len(hosts)} {word} ({as_ranges(hosts, 4)})"

    def heading(self) -> list[str]:
        """Return the step's line, such as "Install the driver: 2 changed, 1 failed (npu-3)", if any host has ended it."""
        hosts = group_hosts(self.statuses.items())
        counts = [self._count(status, hosts[status]) for status in Status if status in hosts]
        return [printable(f"{self.name}: {', '.join(counts)}")] if counts else []

    def output_lines(self) -> list[str]:
        """Return each output once, with its hosts."""
        lines = []
        for text, hosts in group_hosts(self.outputs).items():
            lead, text_lines = printable(as_ranges(hosts)), text.strip("\n").split("\n")
            if len(text_lines) == 1:
                lines.append(f"  {lead} - {text_lines[0]}")
            else:
                lines += [f"  {lead}:", *(f"    {line}" for line in text_lines)]
        return lines

    def cause_lines(self, except_for: Collection[str] = ()) -> list[str]:
        """Return each cause of a failure once, with its hosts."""
        left_out = set(except_for)
        pairs = [
            (host, Message(cause)) for host, causes in self.causes.items() if host not in left_out for cause in causes
        ]
        return host_lines(group_hosts(pairs))
