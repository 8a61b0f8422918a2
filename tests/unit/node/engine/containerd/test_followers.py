"""systemd passes a restart on to the units that require containerd, and from them to theirs."""

from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import change, hazards
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.daemon import Daemon
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.journal import (
    JOURNAL,
    ConfigLocation,
    HandlerRecord,
    Journal,
)
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.kubelet import Grant
from ansible_collections.npuops.ascend.plugins.module_utils._system import process, records

DAEMON = Daemon(8, "/socket", "containerd", "config.toml", "containerd.service", "/", "")
KUBELET, MODEL = "kubelet.service", "serve-model.service"


@pytest.fixture
def node(proc, monkeypatch):
    """Its units are active unless a test says otherwise."""
    found = SimpleNamespace(units={}, grants=[], restarts=0)

    def systemctl(argv, *_limits):
        found.restarts += argv[1] == "restart"
        unit = {"KillMode": "process", "MainPID": "8", "ActiveState": "active", **found.units.get(argv[-1], {})}
        asked = argv[2].partition("=")[2].split(",")
        return process.CommandResult(0, "".join(f"{key}={unit.get(key, '')}\n" for key in asked), "")

    monkeypatch.setattr(process, "run", systemctl)
    monkeypatch.setattr(hazards.kubelet, "checkpoint", lambda: found.grants)
    monkeypatch.setattr(hazards.cri, "sandboxes", lambda _socket: [Sandbox("vision", "train", "train", "", "")])
    proc.add(7, "kubelet", cgroup=f"0::/system.slice/{KUBELET}")
    return found


def found_hazards():
    return hazards.of_unit(DAEMON) + hazards.of_kubelet(DAEMON)


@pytest.mark.parametrize("tie", ["RequiredBy", "RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo"])
@pytest.mark.parametrize("unit", [MODEL, "docker.service"])
@pytest.mark.parametrize(("state", "count"), [("active", 1), ("activating", 1), ("inactive", 0), ("failed", 0)])
def test_a_running_follower_stops_the_restart(node, tie, unit, state, count):
    node.units = {DAEMON.unit: {tie: unit}, unit: {"ActiveState": state}}
    assert [unit in hazard for hazard in found_hazards()] == [True] * count


@pytest.mark.parametrize("between", [KUBELET, "models.target"])
@pytest.mark.parametrize(("state", "count"), [("active", 1), ("inactive", 0)])
def test_so_does_a_followers_follower(node, between, state, count):
    node.units = {
        DAEMON.unit: {"RequiredBy": between},
        between: {"ConsistsOf": MODEL, "ActiveState": state},
        MODEL: {"RequiredBy": f"{between} {DAEMON.unit}"},
    }
    assert [MODEL in hazard and between not in hazard for hazard in found_hazards()] == [True] * count


def test_a_name_that_systemctl_quotes_is_followed(node):
    node.units = {DAEMON.unit: {"RequiredBy": r'a.target "serve@a\\x2db.service" b.target'}}
    assert [r"serve@a\x2db.service" in hazard for hazard in found_hazards()] == [True]


def test_a_following_kubelet_stops_it_only_while_a_pod_has_a_device(node):
    node.units = {DAEMON.unit: {"RequiredBy": KUBELET}}
    assert found_hazards() == []
    node.grants = [Grant("train", "huawei.com/Ascend910", ["0"], "0")]
    assert ["vision/train" in hazard for hazard in found_hazards()] == [True]
    node.units = {}
    assert found_hazards() == []


def test_a_k3s_server_that_follows_containerd_restarts_alone(node, proc):
    proc.add(6, "k3s-server", cgroup="0::/system.slice/k3s.service")
    assert not hazards.restarts_control_plane(DAEMON)
    node.units = {DAEMON.unit: {"RequiredBy": "k3s.service"}}
    assert hazards.restarts_control_plane(DAEMON)


def test_a_killed_runs_restart_is_not_made_up_for_under_a_follower(node, monkeypatch, tmp_path):
    monkeypatch.setattr(records, "FOLDER", str(tmp_path / "records"))
    monkeypatch.setattr(change.containerd_daemon, "find", lambda: DAEMON)
    monkeypatch.setattr(change.cri, "live_config", lambda _socket: {})
    monkeypatch.setattr(change, "_loads_as_planned", lambda _journal: True)
    config = tmp_path / "config.toml"
    config.write_text("new")
    place = ConfigLocation("containerd", str(config), "/")
    outline = change.served_handlers({}).outline("ascend")
    JOURNAL.save(
        Journal(
            "ascend", str(config), b"old", b"new", False, outline, "", None, "handler", HandlerRecord(), place, DAEMON
        )
    )
    monkeypatch.setattr(Daemon, "identity", lambda _daemon: "this run")
    node.units = {DAEMON.unit: {"RequiredBy": MODEL}}
    change.finish_pending()
    assert (node.restarts, config.read_text(), JOURNAL.find()) == (0, "old", None)
