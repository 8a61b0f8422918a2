"""A containerd under systemd, in a folder, with the bastion's and the node's code for the handler run against it.

It merges files only as far as the decisions need. `test_containerd_files.py` has the real programs judge our edits.
"""

import copy
import glob
import json
import os
import tempfile
import tomllib
from pathlib import Path

from ansible_collections.npuops.ascend.plugins.module_utils._engine import grpc, sockets
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import change, daemon
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler
from ansible_collections.npuops.ascend.plugins.module_utils._system import process, procfs, records
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.containerd import handler

from support.memory_host import MemoryHost

V2, V3 = "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"
VERSIONS = {"1.6": "1.6.20", "1.7": "1.7.27", "2": "2.1.4"}
RUNC = {"runtime_type": "io.containerd.runc.v2", "options": {"SystemdCgroup": False}}
PID = 8


class Killed(BaseException):
    """The process ends at once, with no handler run."""


def _merged(below, above):
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}


def _toml(table, path=()):
    lines = [f"[{'.'.join(map(json.dumps, path))}]\n"] if path else []
    lines += [f'"{key}" = {json.dumps(value)}\n' for key, value in table.items() if not isinstance(value, dict)]
    return "".join(lines + [_toml(value, (*path, key)) for key, value in table.items() if isinstance(value, dict)])


def _message(*fields):
    """Protobuf, from pairs of a field's number and its value."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(data)) + data
    return encoded


class StandInContainerd:
    def __init__(self, monkeypatch, root, proc):
        self.root, self.proc = root, proc
        self.binary = root / "runtime/ascend-docker-runtime"
        self.binary.parent.mkdir()
        self.binary.touch(0o755)
        self.socket, self.generation, self.config = daemon.DEFAULT_SOCKET, "1.7", None
        self.unit = {"KillMode": "process", "MainPID": PID, "ActiveState": "active", "SubState": "running"}
        # The settings that the daemon has loaded, and why its CRI plugin did not.
        self.loaded, self.failure = None, ""
        # Given the settings at a start, it returns the CRI plugin's error or the empty string.
        self.judge_start = lambda _settings: ""
        self.before_restart = self.before_commit = lambda: None
        # Each has a Pod's name and its handler.
        self.pods = []
        self.restarts, self.programs, self.warnings, self.check_mode = 0, [], [], False
        monkeypatch.setattr(records, "FOLDER", f"{root}/state/records")
        monkeypatch.setattr(records, "PACKAGES", f"{root}/state/records/packages")
        monkeypatch.setattr(process, "run", self._run)
        monkeypatch.setattr(grpc, "call", self._answer)
        monkeypatch.setattr(sockets, "listener", lambda path: PID if self.config and path == self.socket else None)
        # So every file counts as changed since the start, and is compared with what the daemon reports.
        monkeypatch.setattr(procfs, "started_at", lambda _pid: 0)

    def start(self, config, generation="1.7"):
        self.config, self.generation = config, generation
        if not (self.proc.folder / str(PID)).exists():
            self.proc.add(PID, "containerd", f"--config={config}", cgroup="0::/system.slice/containerd.service")
        self.program = self.proc.folder / f"{PID}/files/containerd"
        self.restart()
        self.restarts = 0
        return self

    def restart(self):
        self.restarts += 1
        (self.proc.folder / f"{PID}/stat").write_text(f"{PID} (containerd)" + f" {self.restarts}" * 20)
        template = next(self.config.parent.glob("*.tmpl"), None)
        if template:
            base = self.config.read_text().partition("# BEGIN")[0]
            self.config.write_text(template.read_text().replace('{{ template "base" . }}\n', base))
        self.loaded = self.dump()
        self.failure = self.judge_start(self.loaded)

    def converge(self, restart=True, force=False, **wanted):
        """One run of the module. Return True if it changed anything."""
        operations = (change.read, change.trial, change.finish_pending, change.pending_restarts_kubelet)
        with tempfile.TemporaryDirectory(dir=self.root) as folder:
            host = MemoryHost(Path(folder), {function: function for function in operations})
            host.node[change.commit], host.check_mode = self._commit, self.check_mode
            handler.converge(
                host,
                WantedHandler(**{"name": "ascend", "binary": str(self.binary)} | wanted),
                handler.ApplyOptions(restart=restart, force_restart=force),
            )
        self.warnings += host.warnings
        return host.changed

    def files(self):
        return {path: path.read_bytes() for path in self.config.parent.rglob("*") if path.is_file()}

    def served(self):
        return {} if self.failure else self.handlers(self.loaded)["runtimes"]

    def handlers(self, settings):
        return settings["plugins"][V3 if self.generation == "2" else V2]["containerd"]

    def dump(self, path=None):
        """1.x takes a plugin's table from the last file that has one, and has its own runc only while that lists none."""
        is_2, waiting = self.generation == "2", [str(path or self.config)]
        settings, cri = {"root": "/var/lib/containerd", "state": "/run/containerd"}, {}
        while waiting:
            name = waiting.pop(0)
            found = tomllib.loads(Path(name).read_text()) if os.path.isfile(name) else {}
            waiting += [match for pattern in found.pop("imports", []) for match in sorted(glob.glob(pattern))]
            table = found.pop("plugins", {}).get({1: "cri", 2: V2, 3: V3}[found.get("version", self._version(path))])
            if table is not None:
                cri = _merged(cri, table) if is_2 else table
            settings |= found
        own = {"runc": copy.deepcopy(RUNC)} if is_2 or "runtimes" not in cri.get("containerd", {}) else {}
        cri = _merged(
            {"sandbox_image": "pause:3", "containerd": {"default_runtime_name": "runc", "runtimes": own}}, cri
        )
        return settings | {"version": 3 if is_2 else 2, "plugins": {V3 if is_2 else V2: cri}}

    def _version(self, path):
        main = Path(path or self.config)
        return tomllib.loads(main.read_text()).get("version", 1) if main.is_file() else 1

    def _commit(self, **arguments):
        self.before_commit()
        change.commit(**arguments)

    def _run(self, argv, *_limits, env=None, **_options):
        self.programs.append((argv, env))
        said = ""
        if argv[1] == "--version":
            said = f"containerd github.com/containerd/containerd v{VERSIONS[self.generation]}"
        elif argv[-1] == "dump":
            try:
                said = _toml(self.dump(argv[2]))
            except tomllib.TOMLDecodeError:
                return process.CommandResult(1, "", f"containerd: failed to load TOML: {Path(argv[2]).read_text()}")
        elif argv[:2] == ["systemctl", "show"]:
            unit = self.unit if argv[-1] == "containerd.service" else {"ActiveState": "active"}
            said = "".join(f"{key}={value}\n" for key, value in unit.items())
        elif argv[:2] == ["systemctl", "restart"]:
            self.before_restart()
            self.restart()
        elif argv[0] == "journalctl":
            said = f'level=info msg="skip failed plugin"\nlevel=warning msg="failed to load plugin cri" {self.failure}'
        return process.CommandResult(0, said, "")

    def _answer(self, socket, method, _request=b""):
        name = method.rpartition("/")[2]
        if name == "Plugins":
            return _message((1, _message((2, "cri"), (7, _message((2, self.failure))))))
        if socket != self.socket or self.failure:
            raise grpc.NoAnswer("it refused the call")
        if name == "Version":
            return _message((3, f"v{VERSIONS[self.generation]}"))
        if name == "ListPodSandbox":
            boxes = (
                _message((1, pod), (2, _message((1, pod), (2, pod), (3, "vision"))), (7, kind))
                for pod, kind in self.pods
            )
            return _message(*((1, box) for box in boxes))
        if name != "Status":
            raise grpc.NoAnswer("it refused the call")
        live = json.dumps(*self.loaded["plugins"].values())
        live = live.replace("runtime_type", "runtimeType").replace("default_runtime_name", "defaultRuntimeName")
        ready = _message((1, _message((1, "RuntimeReady"), (2, 1))))
        return _message((1, ready), (2, _message((1, "config"), (2, live))))
