"""Other people's edits that a restart would load, and that the daemon's CRI settings do not show."""

import os

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import hazards
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.daemon import RANCHER_SOCKET, Daemon

DEFAULTS = {"root": "/var/lib/containerd", "state": "/run/containerd/"}
LIVE = {"containerdRootDir": "/var/lib/containerd", "stateDir": "/run/containerd/io.containerd.grpc.v1.cri"}


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        (LIVE, []),
        ({}, []),
        (LIVE | {"containerdRootDir": "/data/containerd"}, [("root",)]),
        (LIVE | {"stateDir": "/run/other/io.containerd.grpc.v1.cri"}, [("state",)]),
    ],
)
def test_a_folder_that_was_deleted_from_the_file_is_noticed(live, expected):
    assert hazards.moved_folders(DEFAULTS, live) == expected


@pytest.mark.parametrize("name", ["k3s/config.yaml", "k3s/registries.yaml", "rke2/config.yaml.d/50-own.yaml"])
@pytest.mark.parametrize(
    ("socket", "written", "count"), [(RANCHER_SOCKET, 200, 1), (RANCHER_SOCKET, 50, 0), ("/other.sock", 200, 0)]
)
def test_so_is_an_edit_of_the_config_of_k3s_or_rke2(monkeypatch, tmp_path, name, socket, written, count):
    monkeypatch.setattr(hazards, "RANCHER_CONFIG", str(tmp_path))
    monkeypatch.setattr(Daemon, "started_at", lambda _daemon: 100)
    for path, seconds in ((tmp_path / name, written), (tmp_path / "k3s/k3s.yaml", 200)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.utime(path, (seconds, seconds))
    daemon = Daemon(8, socket, "containerd", "config.toml", "k3s.service", "/", "")
    assert [name in hazard for hazard in hazards.of_rancher_config(daemon)] == [True] * count
