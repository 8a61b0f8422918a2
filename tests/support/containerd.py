"""Real containerd binaries on config files, and the handler's logic run against them without Ansible in between."""

import json
import subprocess
import tempfile
import tomllib
from pathlib import Path

from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._base.operation import invoke
from ansible_collections.npuops.ascend.plugins.module_utils._engine import cri, grpc
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import change as containerd_change
from ansible_collections.npuops.ascend.plugins.module_utils._engine.wanted import WantedHandler
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.containerd import handler
from lab import cache
from lab.host import wait_for

from support.memory_host import MemoryHost

BINARY = "/usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-runtime"
# The daemon makes folders of its own under these, so it gets private ones.
SANDBOX = """
set -e
mount -t tmpfs none /run; mount -t tmpfs none /opt; mkdir /run/upper /run/work; ip link set lo up
mount -t overlay overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work /etc
mkdir -p /etc/containerd
for name in cri-base base-runtime-spec; do echo '{"process": {}, "linux": {}}' >/etc/containerd/$name.json; done
mount --bind "$(dirname "$1")" /opt; mount -t tmpfs none /var/lib; shift
exec /opt/containerd "$@"
"""


class Containerd:
    def __init__(self, generation, config):
        self.generation = generation
        self.binary = cache.containerd(generation) / "usr/bin/containerd"
        self.config = Path(config)
        self.check_mode = False
        self.said = ""
        self.before_commit = lambda: None

    def _commit(self, **arguments):
        self.before_commit()
        return invoke(containerd_change.commit, json.loads(json.dumps(wire.dump(arguments))))

    def converge(self, **wanted):
        """Return True if it changed anything."""
        operations = {function: function for function in (containerd_change.read, containerd_change.trial)}
        method = handler.ApplyOptions(str(self.config), str(self.binary), restart=False)
        with tempfile.TemporaryDirectory() as folder:
            host = MemoryHost(Path(folder), operations | {containerd_change.commit: self._commit})
            host.check_mode = self.check_mode
            handler.converge(host, WantedHandler(**{"name": "ascend", "binary": BINARY} | wanted), method)
        self.said += "".join([*host.warnings, *(text for diff in host.diffs for text in diff)])
        return host.changed

    def dump(self):
        """Read without the product. None if this containerd does not accept the file."""
        path = self.config if self.config.exists() else "/dev/null"
        done = subprocess.run(
            [self.binary, "--config", path, "config", "dump"], capture_output=True, cwd="/", check=False
        )
        return None if done.returncode else tomllib.loads(done.stdout.decode()) | {"imports": None}

    def served(self):
        """The handlers of a daemon that is started on the file. None if its CRI plugin does not come up."""
        with tempfile.TemporaryDirectory() as folder:
            socket = f"{folder}/containerd.sock"
            flags = [
                "--config",
                self.config,
                "--address",
                socket,
                "--root",
                f"{folder}/root",
                "--state",
                f"{folder}/state",
            ]
            isolated = [
                "unshare",
                "--mount-proc",
                "--net",
                "--pid",
                "--fork",
                "--kill-child",
                "sh",
                "-c",
                SANDBOX,
                "sh",
            ]
            with subprocess.Popen([*isolated, self.binary, *flags], cwd="/", stdin=subprocess.DEVNULL) as daemon:

                def ask():
                    try:
                        return [cri.live_config(socket)["containerd"]["runtimes"]]
                    except grpc.NoAnswer:
                        return [None] if daemon.poll() is not None or cri.plugin_failure(socket) else []

                try:
                    return wait_for("containerd", ask, 30)[0]
                finally:
                    daemon.kill()

    def files(self):
        return {path: path.read_bytes() for path in self.config.parent.rglob("*") if path.is_file()}


def handlers_in(dump):
    name = "io.containerd.cri.v1.runtime" if dump["version"] > 2 else "io.containerd.grpc.v1.cri"
    return dump["plugins"][name]["containerd"]


def assert_promise(containerd):
    """Add the handler, add it again, and take it off."""
    files, before = containerd.files(), containerd.dump()
    containerd.check_mode = True
    assert containerd.converge()
    assert containerd.files() == files
    containerd.check_mode = False
    assert containerd.converge()
    after = containerd.dump()
    ours = handlers_in(after)["runtimes"].pop("ascend")
    assert after == before
    default = handlers_in(before)["runtimes"][handlers_in(before)["default_runtime_name"]]
    assert (ours["runtime_type"], ours["options"]["BinaryName"]) == ("io.containerd.runc.v2", BINARY)
    assert ours["options"]["SystemdCgroup"] == default.get("options", {}).get("SystemdCgroup", False)
    assert ours["base_runtime_spec"] == default["base_runtime_spec"]
    assert not containerd.converge()
    assert containerd.converge(present=False)
    assert containerd.files() == files
    assert not containerd.converge(present=False)
