import json
from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import change, daemon
from ansible_collections.npuops.ascend.plugins.module_utils._system import process, records


@pytest.fixture
def dockerd(proc, monkeypatch, tmp_path):
    """Starts a pretended dockerd, which reloads as the real one does. No program is run."""
    monkeypatch.setattr(records, "FOLDER", str(tmp_path / "records"))
    monkeypatch.setattr(change, "require_root", lambda _doing: None)
    monkeypatch.setattr(change.procfs, "started_at", lambda _pid: 0)
    found = SimpleNamespace(config=tmp_path / "daemon.json", reloads=0)
    found.info = {"ServerVersion": "26.1.5", "DefaultRuntime": "runc", "Runtimes": {}}

    def run(argv, *_limits):
        if argv[:2] == ["systemctl", "reload"]:
            found.reloads += 1
            found.info["Runtimes"] = json.loads(found.config.read_text())["runtimes"]
        said = json.dumps(found.info) if "info" in argv else ""
        return process.Finished(0, "CanReload=yes" if "show" in argv else said, "")

    def start(*flags, settings=None, plugins=None, unit="docker.service"):
        found.config.write_text(json.dumps(settings or {}))
        found.info["Plugins"] = {"Authorization": plugins}
        proc.add(10, "dockerd", f"--config-file={found.config}", *flags, cgroup=f"0::/system.slice/{unit}")
        assert daemon.find().pid == 10
        return found

    monkeypatch.setattr(process, "run", run)
    return start
