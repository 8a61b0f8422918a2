"""The config file, held against what the running daemon reports."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import hazards
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.daemon import Daemon
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.hazards import compare
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.kubelet import Grant


@pytest.mark.parametrize(
    ("on_disk", "live", "differing", "confirmed"),
    [
        pytest.param({"sandbox_image": "a"}, {"sandboxImage": "a"}, [], ["sandbox_image"], id="camelCase"),
        pytest.param({"sandbox_image": "b"}, {"sandboxImage": "a"}, ["sandbox_image"], [], id="changed"),
        pytest.param({"enable_cdi": False}, {"enableCDI": True}, ["enable_cdi"], [], id="turned off"),
        pytest.param({"bin_dirs": []}, {"binDirs": None}, [], ["bin_dirs"], id="empty is unset"),
        pytest.param({"sandboxer": ""}, {"sandboxer": "podsandbox"}, [], ["sandboxer"], id="the daemon's default"),
        pytest.param({"root": "/data"}, {}, [], [], id="not reported"),
        pytest.param({}, {"rootDir": "/data"}, [], [], id="only reported"),
        pytest.param(
            {"cni": {"conf_dir": "b", "ip_pref": "4"}},
            {"cni": {"confDir": "a", "ipPref": "4"}},
            ["cni.conf_dir"],
            ["cni.ip_pref"],
            id="nested",
        ),
        pytest.param(
            {"runtimes": {"kata": {"runtime_type": "x"}}}, {"runtimes": {}}, ["runtimes.kata"], [], id="a new handler"
        ),
        pytest.param(
            {"runtimes": {}},
            {"runtimes": {"kata": {"runtimeType": "x"}}},
            ["runtimes.kata"],
            [],
            id="a deleted handler",
        ),
        pytest.param(
            {"mirrors": {"hub": {"endpoint": ["a"]}}}, {"mirrors": None}, ["mirrors.hub"], [], id="the first mirror"
        ),
        pytest.param(
            {"options": {"SystemdCgroup": True}}, {"options": {}}, ["options.SystemdCgroup"], [], id="a new option"
        ),
    ],
)
def test_what_differs_and_what_is_confirmed(on_disk, live, differing, confirmed):
    found = compare(on_disk, live, ("cri",))
    assert [sorted(".".join(path[1:]) for path in paths) for paths in found] == [differing, confirmed]


@pytest.mark.parametrize(
    ("unit", "kubelet_unit", "program", "granted", "waits", "is_server"),
    [
        ("containerd.service", "kubelet.service", "kubelet", "train", False, False),
        ("k3s-agent.service", "k3s-agent.service", "k3s-agent", "train", True, False),
        ("k3s.service", "k3s.service", "k3s-server", "train", True, True),
        ("k3s.service", "k3s.service", "k3s-server", "a Pod that has ended", False, True),
        ("rke2-agent.service", "rke2-agent.service", "kubelet", "train", True, False),
        ("rke2-server.service", "rke2-server.service", "kubelet", "train", True, True),
    ],
)
def test_a_unit_that_also_runs_the_kubelet(monkeypatch, unit, kubelet_unit, program, granted, waits, is_server):
    monkeypatch.setattr(hazards.kubelet, "find_pid", lambda: 7)
    monkeypatch.setattr(hazards.systemd, "restarted_with", lambda _unit: [])
    monkeypatch.setattr(hazards.kubelet, "checkpoint", lambda: [Grant(granted, "huawei.com/Ascend910", ["0"], "0")])
    monkeypatch.setattr(hazards.procfs, "service_of", {7: kubelet_unit}.get)
    monkeypatch.setattr(hazards.procfs, "name", {7: program}.get)
    monkeypatch.setattr(hazards.cri, "sandboxes", lambda _socket: [Sandbox("vision", "train", "train", "", "")])
    daemon = Daemon(8, "/socket", "containerd", "config.toml", unit, "/", "")
    assert ["vision/train" in hazard for hazard in hazards.of_kubelet(daemon)] == [True] * waits
    assert hazards.restarts_control_plane(daemon) is is_server
