"""A temporary folder that the node's code takes for `/`, with stand-in programs and a clock that never waits."""

import builtins
import io
import os
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError, Impact
from ansible_collections.npuops.ascend.plugins.module_utils._system import process
from lab.host import CHECKOUT

ONE_PATH = "access chmod chown getxattr listdir listxattr lstat mkdir open readlink remove rmdir scandir setxattr stat statvfs unlink utime"
TWO_PATHS = "link rename replace symlink"
OUR_CODE = [CHECKOUT / name for name in ("plugins", "roles", "tests")]


class Killed(BaseException):
    """The process is gone. Its `finally` blocks run, but can touch no file of the node and start no program."""


class TemporaryRoot:
    """Every absolute path leads below `folder/root`, except those of `folder` itself, of Python and of our code."""

    def __init__(self, monkeypatch, folder):
        self.top = f"{folder}/root"
        self.kept = tuple(f"{path}/" for path in (folder, *OUR_CODE, *self._pythons_folders()))
        # By target, the source of each bind mount.
        self.binds = {}
        # By name, a function of the arguments. It returns what it prints, or a `CommandResult`.
        self.programs = {}
        self.commands = []
        # Each rename is a step, and a stand-in may count steps of its own. After `killed_at` steps the process is killed.
        self.steps, self.killed_at = 0, None
        self.now = time.monotonic()
        os.makedirs(f"{self.top}/tmp")
        for name in ONE_PATH.split():
            monkeypatch.setattr(os, name, self._redirected(getattr(os, name), 1))
        for name in TWO_PATHS.split():
            monkeypatch.setattr(os, name, self._redirected(getattr(os, name), 2))
        for module in (builtins, io):
            monkeypatch.setattr(module, "open", self._redirected(module.open, 1))
        monkeypatch.setattr(os, "fsync", lambda _descriptor: None)
        monkeypatch.setattr(os, "geteuid", lambda: 0)
        monkeypatch.setattr(tempfile, "tempdir", "/tmp")
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        monkeypatch.setattr(time, "sleep", self._sleep)
        monkeypatch.setattr(process, "run", self._run)
        monkeypatch.setattr(process, "which", lambda name: f"/usr/bin/{name}" if name in self.programs else None)

    @staticmethod
    def _pythons_folders():
        return [sysconfig.get_path("stdlib"), *(path for path in sys.path if path.endswith("-packages"))]

    def _sleep(self, seconds):
        self.now += seconds

    @property
    def _is_dead(self):
        return self.killed_at is not None and self.steps > self.killed_at

    def _is_the_nodes(self, path):
        return isinstance(path, (str, Path)) and str(path).startswith("/") and not f"{path}/".startswith(self.kept)

    def _real(self, path):
        if not self._is_the_nodes(path):
            return path
        if self._is_dead:
            raise Killed
        path = str(path)
        for target, source in reversed(self.binds.items()):
            if f"{path}/".startswith(f"{target}/"):
                path = source + path.removeprefix(target)
        return self.top + path

    def _redirected(self, function, paths):
        def call(*arguments, **options):
            if paths == 2 and self._is_the_nodes(arguments[1]):
                self.steps += 1
            return function(*map(self._real, arguments[:paths]), *arguments[paths:], **options)

        return call

    def _run(self, argv, *_limits, **_options):
        if self._is_dead:
            raise Killed
        name = os.path.basename(argv[0])
        if name not in self.programs:
            raise AscendError(f"Cannot run {argv[0]}: No such file or directory.", impact=Impact.UNKNOWN)
        self.commands.append([name, *argv[1:]])
        answer = self.programs[name](*argv[1:])
        return answer if isinstance(answer, process.CommandResult) else process.CommandResult(0, answer or "", "")

    def calls(self, program):
        """The arguments of each of its runs."""
        return [arguments for name, *arguments in self.commands if name == program]

    def contents(self):
        """Every file of the node, with its content."""
        files = (path for path in Path(self.top).rglob("*") if path.is_file())
        return {str(path).removeprefix(self.top): path.read_bytes() for path in files}


def write(path, text="", mode=0o644):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).unlink(missing_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(mode)


def failure(text, status=1):
    return process.CommandResult(status, "", text)
