"""Background processes, ended only by their recorded id and start time."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from .host import wait_for


def started_at(pid: int) -> str | None:
    """None for a process that is gone or only waits to be reaped."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, threads, start = fields[0], int(fields[17]), fields[19]
    # The first thread may end before the others, which keep the process's ports open.
    return None if state == "Z" and threads <= 1 else start


def identity(pid: int) -> str:
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{pid} {started_at(pid)} {boot}"


def spawn(record: Path, *argv: object) -> None:
    """Start a daemon that logs beside its record. It runs only after the record is on disk."""
    record.parent.mkdir(parents=True, exist_ok=True)
    gate = ["sh", "-c", 'read -r go && exec "$@" </dev/null', "sh"]
    with open(record.with_suffix(".log"), "a") as log:
        child = subprocess.Popen(
            gate + [str(word) for word in argv], stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        )
    record.write_text(identity(child.pid))
    assert child.stdin
    child.stdin.write(b"go\n")
    child.stdin.close()
    child.returncode = 0  # it outlives us on purpose; this keeps Popen from warning


def running(record: Path) -> int | None:
    words = record.read_text().split() if record.exists() else []
    if words and started_at(int(words[0])) and identity(int(words[0])) == " ".join(words):
        return int(words[0])
    return None


def stop(record: Path) -> None:
    if pid := running(record):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        wait_for(f"{record.stem} to end", lambda: not running(record), 30)
    record.unlink(missing_ok=True)
