"""Run outside programs: arguments as a list, no terminal to read from, and limits on time and output."""

from __future__ import annotations

import contextlib
import os
import re
import selectors
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass

from .._base.errors import AscendError, Code, Impact

MAX_OUTPUT = 8 << 20
# sudo and non-login shells leave these out.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
ESCAPE_CODES = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\([A-Z])")


class TimedOut(AscendError):
    code = Code.TIMED_OUT


@dataclass(frozen=True)
class CommandResult:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return ESCAPE_CODES.sub("", f"{self.stdout}\n{self.stderr}").strip()


def tail(text: str, lines: int = 8) -> str:
    """Return the last lines of a text, each cut to a length that fits a message."""
    return "\n".join(line[:300] for line in text.strip().splitlines()[-lines:])


def search_path() -> str:
    return f"{os.environ.get('PATH') or SYSTEM_PATH}:{SYSTEM_PATH}"


def which(program: str) -> str | None:
    return shutil.which(program, path=search_path())


def run(
    argv: list[str], timeout: float = 60, env: dict[str, str] | None = None, cwd: str = "/", answers: str = ""
) -> CommandResult:
    """Run a program and return its result, whatever its exit status.

    `answers` is its whole standard input, and must be short.
    """
    environment = {**os.environ, "PATH": search_path(), "LC_ALL": "C", **(env or {})}
    try:
        # run_command has no timeout, and waits for ever on a program that is stuck in the kernel.
        child = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE if answers else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            cwd=cwd,
            start_new_session=True,
        )
    except OSError as error:
        raise AscendError(f"Cannot run {argv[0]}: {error.strerror}.", impact=Impact.UNKNOWN) from error
    if child.stdin:
        # It may have ended without reading them.
        with contextlib.suppress(BrokenPipeError), child.stdin:
            child.stdin.write(answers.encode())
    try:
        stdout, stderr = _collect(child, argv[0], timeout)
    except AscendError:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGKILL)
            child.wait(1)
        raise
    return CommandResult(child.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def _collect(child: subprocess.Popen[bytes], program: str, timeout: float) -> tuple[bytearray, bytearray]:
    """Read the child's stdout and stderr until it ends. Raise an error if it exceeds the time or the output limit."""
    deadline = time.monotonic() + timeout
    outputs = (bytearray(), bytearray())
    with contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for pipe, output in zip((child.stdout, child.stderr), outputs):
            if pipe:
                selector.register(stack.enter_context(pipe), selectors.EVENT_READ, output)
        while True:
            ended = child.poll() is not None
            # With its pipes closed, the program is about to end, so it is polled more often.
            poll_seconds = 0.05 if selector.get_map() else 0.002
            ready = selector.select(0 if ended else poll_seconds)
            # A daemon that the program started may keep the pipes open, so their end is not waited for.
            if ended and not ready:
                return outputs
            for key, _events in ready:
                chunk = os.read(key.fd, 1 << 16)
                key.data.extend(chunk)
                if not chunk:
                    selector.unregister(key.fileobj)
            if sum(map(len, outputs)) > MAX_OUTPUT:
                raise AscendError(
                    f"{program} printed more than {MAX_OUTPUT >> 20} MiB and was stopped.", impact=Impact.UNKNOWN
                )
            if time.monotonic() > deadline:
                raise TimedOut(f"{program} timed out: it gave no answer in {timeout:g} s.", impact=Impact.UNKNOWN)


def must_run(argv: list[str], timeout: float = 60, env: dict[str, str] | None = None) -> str:
    """Run a program and return its stdout. Raise an error if its exit status is not 0."""
    done = run(argv, timeout, env)
    if done.status:
        raise AscendError(f"`{' '.join(argv)}` exited with {done.status}: {tail(done.output)}", impact=Impact.UNKNOWN)
    return done.stdout
