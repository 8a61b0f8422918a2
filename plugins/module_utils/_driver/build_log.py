"""Find in a build's log why it failed. It reads no file itself."""

from __future__ import annotations

import re
import time

from .._system import process

OTHER_DRIVER = "This driver may not support this kernel. Choose another version, or a precompiled bundle."
# By a sign in the log. The first that matches wins: a lack of resources also causes compiler errors, and a
# missing helper program may only have been a warning.
ADVICE = {
    r"fork: .*(?:No child processes|Resource temporarily unavailable)": (
        "The build reached a limit on the number of processes. Raise TasksMax for sshd and the user's slice, "
        "ulimit -u or kernel.pid_max, and run again."
    ),
    r"Killed signal|internal compiler error: Killed|Cannot allocate memory|out of memory": (
        "The build ran out of memory. Free some, and run again."
    ),
    r"No space left on device|Disk quota exceeded": "A disk is full. Free space in /var, /usr and /tmp, and run again.",
    r"unrecognized command.line option": "The compiler is too old for this kernel. Install the one that built the kernel.",
    r"/build: No such file or directory": "The kernel's headers are missing. Install those of this very kernel.",
    r"\.[ch]:\d+(?::\d+)?: (?:fatal )?error|modpost: .*undefined": OTHER_DRIVER,
    r"([\w.+-]+): (?:command )?not found": r"Install \1, which the build needs, and run again.",
    r"Permission denied|Read-only file system": (
        "The build may not write or run its files. Look for a read-only or noexec mount, and for SELinux denials."
    ),
}
PROGRESS = r"\s*$|\s+[A-Z]{2,}\b|make(\[\d+\])?: (Entering|Leaving) "
# make says this of each step above the one that has failed.
CONSEQUENCE = r"make(\[\d+\])?: \*\*\* (\[|Waiting)"
ERROR = r"(?i)\berror\b|not found|no such|no space"


def _of_this_run(log: str, since: float) -> list[str]:
    """Return the log's distinct lines since that time.

    The installer's log also has earlier runs, each line with its local time.
    """
    lines = process.ESCAPE_CODES.sub("", log).splitlines()
    start = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(since - 1))
    first = 0
    for place, line in enumerate(lines):
        stamp = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", line)
        if stamp and stamp.group() < start:
            first = place + 1
    return list(dict.fromkeys(lines[first:]))


def relevant_lines(log: str, since: float) -> str:
    """Return the lines that show the cause: one that we know, the first errors, or else the last lines that are not make's own."""
    lines = _of_this_run(log, since)
    informative = [line for line in lines if not re.match(f"{PROGRESS}|{CONSEQUENCE}", line)]
    known = [line for sign in ADVICE for line in informative if re.search(sign, line)]
    errors = [line for line in informative if re.search(ERROR, line)]
    chosen = list(dict.fromkeys(known[:1] + errors))[:4]
    return process.tail("\n".join(chosen or informative or lines), 6)


def advice(log: str, since: float) -> str:
    """Return what to do about the cause, or the empty string if the log shows none that we know."""
    text = "\n".join(_of_this_run(log, since))
    for sign, fix in ADVICE.items():
        found = re.search(sign, text)
        if found:
            return found.expand(fix)
    return ""
