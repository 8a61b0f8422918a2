"""Changes to a node run one at a time, in a process that outlives the SSH link."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time
import traceback
from typing import Any, Callable, ContextManager, Iterator

from .._base import wire
from .._base.errors import AscendError, Code, Impact, Problem, as_ascend_error
from .._base.operation import Reply
from . import files, flock, process, records

LOCK = "/run/npuops-ascend.lock" if os.geteuid() == 0 else f"{records.FOLDER}/lock"
RESET_LOCK = f"{LOCK}.reset"
# Longer than the slowest change, which is a driver's build.
WAIT_SECONDS = 3600
# By ticket, the replies of the changes that were only started. They stay for a while, since a run may ask twice.
REPLIES = f"{LOCK}.replies"
REPLY_SECONDS = 7 * 86400


@contextlib.contextmanager
def _held(path: str, shared: bool) -> Iterator[None]:
    if shared and not os.path.exists(path):
        yield
        return
    files.make_folder(os.path.dirname(path))
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not flock.acquire(descriptor, WAIT_SECONDS, shared):
            raise AscendError(f"Another run has held {path} for an hour.", "Let it finish, then run again.")
        yield
    finally:
        os.close(descriptor)


def locked(shared: bool = False) -> ContextManager[None]:
    """Take the node's lock. A reader takes it shared, and so waits for a change that an earlier run left running."""
    return _held(LOCK, shared)


def resetting() -> ContextManager[None]:
    """Hold off our own queries during a reset, since the driver refuses a reset while it answers one."""
    return _held(RESET_LOCK, shared=False)


@contextlib.contextmanager
def querying() -> Iterator[None]:
    """Wait for a reset to end, and hold off the next. It is for queries that can run without the node's lock."""
    with _held(RESET_LOCK, shared=True):
        yield


def run_detached(change: Callable[[], Any]) -> Any:
    """Make the change in a detached child, and return its result, which must be JSON."""
    with locked():
        reader, writer = os.pipe()
        # The child shares the lock, and keeps it if this process dies.
        child = os.fork()
        if child == 0:
            try:
                os.close(reader)
                _detach()
                with os.fdopen(writer, "w") as pipe:
                    json.dump(wire.dump(_reply_of(change)), pipe)
            finally:
                os._exit(0)
        os.close(writer)
        with os.fdopen(reader) as answer:
            text = answer.read()
        os.waitpid(child, 0)
    return _result_in(text)


def start_detached(change: Callable[[], Any], ticket: str) -> None:
    """Start the change in a detached child, and return at once. `result_of` then gives its result."""
    with locked():
        files.make_folder(REPLIES, 0o700)
        for name in files.list_folder(REPLIES):
            if os.path.getmtime(f"{REPLIES}/{name}") < time.time() - REPLY_SECONDS:
                files.remove(f"{REPLIES}/{name}")
        files.write(f"{REPLIES}/{ticket}", b"", 0o600)
        reader, writer = os.pipe()
        if os.fork() == 0:
            try:
                _detach()
                os.close(writer)
                files.write(f"{REPLIES}/{ticket}", json.dumps(wire.dump(_reply_of(change))).encode(), 0o600)
            finally:
                os._exit(0)
        os.close(writer)
        # The SSH session must not end before the child has left it.
        with os.fdopen(reader) as pipe:
            pipe.read()


def result_of(ticket: str) -> Any:
    """Wait for a change that was started, and return its result or raise its error."""
    with locked(shared=True):
        content = files.read_bytes(f"{REPLIES}/{ticket}")
    if content is None:
        raise AscendError(
            "The node has restarted during the change.", "Run again to finish it.", Impact.UNKNOWN, Code.INTERRUPTED
        )
    return _result_in(content.decode())


def _result_in(text: str) -> Any:
    if not text:
        raise AscendError("The change was killed on the node.", "Run again to finish it.", impact=Impact.UNKNOWN)
    reply = wire.load(Reply, json.loads(text))
    if reply.problem:
        raise reply.problem.as_error()
    return reply.value


def _reply_of(change: Callable[[], Any]) -> Reply:
    try:
        return Reply(change())
    except (AscendError, OSError) as error:
        return Reply(problem=as_ascend_error(error).as_problem())
    except Exception as bug:  # The child has no output, so a bug would otherwise pass unseen.
        place = traceback.extract_tb(bug.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}:{place.lineno}"
        return Reply(
            problem=Problem(
                f"Unexpected {type(bug).__name__} at {where}.", "Please report this as a bug.", Impact.UNKNOWN
            )
        )


def _detach() -> None:
    """Separate this process from the SSH session, so that the session's end does not kill it."""
    os.setsid()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.chdir("/")
    os.umask(0o022)
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(null, stream)
    # logind may kill all that is left in a closed session's scope, so move to one of our own.
    if os.geteuid() == 0 and os.path.isdir("/run/systemd/system") and process.which("busctl"):
        manager = ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"]
        scope = [f"npuops-ascend-{os.getpid()}.scope", "fail", "1", "PIDs", "au", "1", str(os.getpid()), "0"]
        with contextlib.suppress(AscendError):
            process.run(["busctl", "call", *manager, "StartTransientUnit", "ssa(sv)a(sa(sv))", *scope], 10)
