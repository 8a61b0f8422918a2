"""Which engine `auto` means."""

import socket

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine import choice, kubelet, sockets
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import daemon


@pytest.mark.parametrize(
    ("endpoint", "expected"),
    [
        ("/run/containerd/containerd.sock", ("containerd", "")),
        ("/var/run/cri-dockerd.sock", ("docker", "")),
        ("/var/run/crio/crio.sock", ("none", "CRI-O")),
        ("/var/run/isulad.sock", ("none", "iSulad")),
    ],
)
def test_it_is_the_kubelets(monkeypatch, endpoint, expected):
    monkeypatch.setattr(kubelet, "find_pid", lambda: 1)
    monkeypatch.setattr(daemon.procfs, "arguments", lambda _pid: [f"--container-runtime-endpoint=unix://{endpoint}"])
    found = choice.choose(choice.EnginePreference())
    assert (found.name, found.why.rpartition(" ")[2]) == expected


def test_k3s_with_docker_hides_its_arguments_and_is_known_by_its_socket(monkeypatch, tmp_path):
    assert "/run/k3s/cri-dockerd/cri-dockerd.sock" in kubelet.DOCKER_SOCKETS
    monkeypatch.setattr(kubelet, "DOCKER_SOCKETS", ["cri-dockerd.sock"])
    monkeypatch.setattr(kubelet, "find_pid", lambda: 1)
    monkeypatch.setattr(daemon.procfs, "arguments", lambda _pid: ["k3s agent"])
    monkeypatch.chdir(tmp_path)
    assert choice.choose(choice.EnginePreference()).name == "containerd"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("cri-dockerd.sock")
        server.listen()
        assert choice.choose(choice.EnginePreference()).name == "docker"


def test_k3s_is_known_by_its_socket_whatever_its_data_folder_is_called(monkeypatch):
    links = {"/proc/7/exe": "/data/cluster/data/0a1b/bin/k3s"}
    monkeypatch.setattr(kubelet, "find_pid", lambda: None)
    monkeypatch.setattr(sockets, "listener", lambda path: 7 if path == daemon.RANCHER_SOCKET else None)
    monkeypatch.setattr(daemon.procfs, "is_host_process", lambda pid: pid == 7)
    monkeypatch.setattr(daemon.procfs, "link", lambda path: links.get(path, ""))
    monkeypatch.setattr(daemon.procfs, "arguments", lambda _pid: ["containerd"])
    found = daemon.find()
    assert (found.binary, found.config) == (
        "/data/cluster/data/0a1b/bin/containerd",
        "/data/cluster/agent/etc/containerd/config.toml",
    )
