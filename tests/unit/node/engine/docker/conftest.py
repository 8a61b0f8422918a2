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
    found = SimpleNamespace(config=tmp_path / "daemon.json", reloads=0, unit_text="", containers=[])
    found.info = {"ServerVersion": "26.1.5", "DefaultRuntime": "runc", "Runtimes": {}}
    # Why it would refuse the file: when asked beforehand, and at a reload.
    found.invalid = found.refusal = ""

    def reload():
        found.reloads += 1
        if not found.refusal:
            loaded = json.loads(found.config.read_text())
            found.info["Runtimes"] = loaded["runtimes"]
            found.info["DefaultRuntime"] = loaded.get("default-runtime", found.info["DefaultRuntime"])

    def run(argv, *_limits):
        if argv[:2] == ["systemctl", "reload"]:
            reload()
        if "--validate" in argv:
            return process.CommandResult(int(bool(found.invalid)), "", found.invalid)
        answers = {
            "info": json.dumps(found.info),
            "ps": " ".join(entry["Id"] for entry in found.containers),
            "inspect": "\n".join(map(json.dumps, found.containers)),
            "show": "CanReload=yes",
            "cat": found.unit_text,
            "--help": "--validate",
            "--quiet": f'msg="Error reloading configuration: {found.refusal}"' if found.refusal else "",
        }
        return process.CommandResult(0, next((answers[word] for word in argv if word in answers), ""), "")

    def start(*flags, settings=None, plugins=None, unit="docker.service"):
        found.config.write_text(json.dumps(settings or {}))
        found.info["Plugins"] = {"Authorization": plugins}
        proc.add(10, "dockerd", f"--config-file={found.config}", *flags, cgroup=f"0::/system.slice/{unit}")
        assert daemon.find().pid == 10
        return found

    monkeypatch.setattr(process, "run", run)
    return start
