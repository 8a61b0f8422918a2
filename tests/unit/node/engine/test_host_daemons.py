"""Any user can give a process a daemon's name, and we run a daemon's file as root and follow its arguments."""

import os
import shutil
import socket
import subprocess
import time

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._engine import kubelet
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import daemon as containerd_daemon
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import daemon as docker_daemon
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations
from ansible_collections.npuops.ascend.plugins.module_utils._system import procfs
from support.fake_proc import CONTAINER

NOBODY = "65534 65534 65534 65534"
STRANGERS = {
    "another user's": {"uids": NOBODY},
    "started by another user": {"uids": "1000 0 0 0"},
    "a link to sudo": {"mode": 0o4755},
    "in a user namespace": {"own": ["user"]},
    "in a container": {"own": ["pid", "mnt", "root"], "cgroup": CONTAINER},
    "in a container with the node's pids": {"own": ["mnt", "root"], "cgroup": "0::/default/job"},
    "in a container with the node's pids and files": {"own": ["mnt"], "cgroup": CONTAINER},
    "a snap in a container": {"own": ["mnt", "root"], "cgroup": f"{CONTAINER}/snap.docker.dockerd.service"},
}
strangers = pytest.mark.parametrize("stranger", STRANGERS.values(), ids=STRANGERS)


@pytest.fixture(autouse=True)
def own_sockets(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(docker_daemon.process, "which", {}.get)
    monkeypatch.setattr(docker_daemon, "DEFAULT_SOCKET", str(tmp_path / "docker.sock"))
    monkeypatch.setattr(containerd_daemon, "DEFAULT_SOCKET", "containerd.sock")
    monkeypatch.setattr(containerd_daemon, "RANCHER_SOCKET", "k3s.sock")
    monkeypatch.setattr(kubelet, "DOCKER_SOCKETS", ())


@strangers
def test_a_stranger_with_a_lower_pid_is_not_taken_for_dockerd_or_the_kubelet(proc, stranger):
    for pid, name in ((10, "dockerd"), (11, "kubelet")):
        proc.add(pid, name, **stranger)
    assert kubelet.find_pid() is None
    with pytest.raises(AscendError):
        docker_daemon.find()
    for pid, name in ((20, "dockerd"), (21, "kubelet")):
        proc.add(pid, name)
    assert (docker_daemon.find().pid, kubelet.find_pid()) == (20, 21)


@pytest.mark.parametrize(
    "traits",
    [
        pytest.param({"own": ["mnt"], "cgroup": "0::/system.slice/docker.service"}, id="a unit with private mounts"),
        pytest.param({"own": ["mnt", "root"], "cgroup": "0::/system.slice/snap.docker.dockerd.service"}, id="a snap"),
        pytest.param({"cgroup": CONTAINER}, id="an engine's helper in its container's cgroup"),
    ],
)
def test_a_confined_daemon_is_still_the_nodes(proc, traits):
    proc.add(10, "daemon", **traits)
    assert procfs.host_process("daemon") == 10


def test_a_service_comes_before_a_command_of_the_same_name(proc):
    proc.add(10, "k3s", "kubectl", "get", "pods", "--watch")
    proc.add(20, "k3s-server", cgroup="0::/system.slice/k3s.service")
    assert kubelet.find_pid() == 20


def test_of_several_dockerds_it_is_the_one_on_the_usual_socket(proc, tmp_path):
    proc.add(10, "dockerd", f"--host=unix://{tmp_path}/builder.sock")
    proc.add(20, "dockerd", "-H", "fd://")
    proc.listen(10, tmp_path / "builder.sock")
    with pytest.raises(AscendError):
        docker_daemon.find()
    (tmp_path / "run").symlink_to(tmp_path)
    proc.listen(20, tmp_path / "run/docker.sock")
    assert docker_daemon.find().pid == 20


@pytest.fixture
def served():
    """A socket whose peer is this process."""
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(containerd_daemon.DEFAULT_SOCKET)
        server.listen()
        yield os.getpid()


@strangers
def test_a_stranger_behind_the_socket_is_not_taken_for_containerd(proc, served, stranger):
    proc.add(served, "containerd", **stranger)
    with pytest.raises(AscendError):
        containerd_daemon.find()


def test_roots_process_behind_the_socket_is_containerd(proc, served):
    process = proc.add(served, "containerd")
    assert containerd_daemon.find().binary == str(process / "files/containerd")


@strangers
def test_a_stranger_cannot_say_which_runtime_a_pod_has(proc, tmp_path, stranger):
    for pid, runtime, traits in ((10, "/ascend-docker-runtime", {}), (20, "/runc", stranger)):
        bundle = tmp_path / f"{pid}/sandbox"
        bundle.mkdir(parents=True)
        (bundle / "runtime").write_text(runtime)
        (proc.add(pid, "containerd-shim", **traits) / "cwd").symlink_to(bundle)
    assert procfs.shim_runtimes() == {"sandbox": "/ascend-docker-runtime"}


@pytest.mark.parametrize(("uids", "counts"), [("0 0 0 0", True), (NOBODY, False)])
def test_only_roots_kae_plugin_takes_the_qos_over(proc, uids, counts):
    proc.add(10, "kae-device-plugin", "-enable-qos", uids=uids, **STRANGERS["in a container"])
    assert kae_operations._plugin_sets_qos() is counts


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can start another user's process.")
@pytest.mark.parametrize(("user", "is_found"), [(0, True), (65534, False)])
def test_the_real_proc_tells_roots_process_from_another_users(user, is_found):
    name = f"daemon-{os.getpid()}"
    script = f"printf {name} >/proc/self/comm; read line"
    with subprocess.Popen([shutil.which("sh"), "-c", script], stdin=subprocess.PIPE, user=user, cwd="/") as child:
        while procfs.name(child.pid) != name:
            assert child.poll() is None
            time.sleep(0.01)
        assert procfs.host_process(name) == (child.pid if is_found else None)
