"""Which containerd and which CRI shim a node with Docker uses."""

import contextlib
import json
import socket
import tempfile
from pathlib import Path

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine import kubelet
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import daemon as containerd_daemon
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import pod_sockets
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker.daemon import Dockerd

SYSTEM, OWN, OLD_OWN = (
    "containerd.sock",
    "docker/containerd/containerd.sock",
    "docker/containerd/docker-containerd.sock",
)
SHIM, K3S = "dockershim.sock", "k3s/cri-dockerd.sock"


@pytest.fixture
def root(monkeypatch):
    """It has run/, and var-run as a link to that. Its path is short enough for a socket's."""
    with tempfile.TemporaryDirectory() as name:
        Path(name, "run").mkdir()
        Path(name, "var-run").symlink_to("run")
        monkeypatch.setattr(pod_sockets, "EXEC_ROOT", f"{name}/var-run/docker")
        monkeypatch.setattr(containerd_daemon, "DEFAULT_SOCKET", f"{name}/run/{SYSTEM}")
        monkeypatch.setattr(kubelet, "DOCKER_SOCKETS", (f"{name}/var-run/{SHIM}", f"{name}/run/{K3S}"))
        yield Path(name).resolve()


@pytest.fixture
def serve(root):
    with contextlib.ExitStack() as stack:

        def make(served, stale=()):
            for name in (*served, *stale):
                (root / "run" / name).parent.mkdir(parents=True, exist_ok=True)
                listener = stack.enter_context(socket.socket(socket.AF_UNIX))
                listener.bind(str(root / "run" / name))
                if name in served:
                    listener.listen()

        yield make


@pytest.mark.parametrize(
    ("served", "stale", "flags", "settings", "used"),
    [
        ([SYSTEM], [], [], {}, SYSTEM),
        ([SYSTEM, OWN], [], [], {}, OWN),
        ([OLD_OWN], [], [], {}, OLD_OWN),
        ([SYSTEM], [OWN], [], {}, SYSTEM),
        ([SYSTEM, "other.sock"], [], ["--containerd=RUN/other.sock"], {}, "other.sock"),
        ([SYSTEM, "other.sock"], [], [], {"containerd": "RUN/other.sock"}, "other.sock"),
        ([SYSTEM, f"moved/{OWN}"], [], [], {"exec-root": "RUN/moved/docker"}, f"moved/{OWN}"),
        ([SYSTEM], [], ["--containerd=RUN/other.sock"], {}, None),
    ],
)
def test_dockers_containerd(root, serve, served, stale, flags, settings, used):
    serve(served, stale)
    (root / "daemon.json").write_text(json.dumps(settings).replace("RUN", f"{root}/var-run"))
    argv = ["dockerd", *(flag.replace("RUN", f"{root}/var-run") for flag in flags)]
    found = pod_sockets.containerd_socket(Dockerd(1, argv, str(root / "daemon.json"), ""))
    assert found == (f"{root}/run/{used}" if used else "")


@pytest.mark.parametrize(
    ("program", "endpoint", "served", "used"),
    [
        ("kubelet", None, [SHIM], SHIM),
        ("k3s-agent", None, [K3S], K3S),
        ("kubelet", "cri-dockerd.sock", [SHIM, "cri-dockerd.sock"], "cri-dockerd.sock"),
        ("kubelet", "cri-dockerd.sock", [SHIM], None),
        ("sshd", None, [SHIM], None),
    ],
)
def test_the_kubelets_shim(proc, root, serve, program, endpoint, served, used):
    serve(served)
    proc.add(7, program, *([f"--container-runtime-endpoint=unix://{root}/var-run/{endpoint}"] if endpoint else []))
    assert pod_sockets.cri_socket() == (f"{root}/run/{used}" if used else "")
