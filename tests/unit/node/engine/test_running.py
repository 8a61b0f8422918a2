"""The Pods and containers of a node, also where its engines do not answer."""

import json
from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine import running
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd.engine import ContainerdEngine
from ansible_collections.npuops.ascend.plugins.module_utils._engine.cri import Sandbox
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import containers
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker import daemon as docker_daemon
from ansible_collections.npuops.ascend.plugins.module_utils._engine.docker.engine import DockerEngine
from ansible_collections.npuops.ascend.plugins.module_utils._engine.kubelet import Grant
from ansible_collections.npuops.ascend.plugins.module_utils._engine.workloads import Workloads
from ansible_collections.npuops.ascend.plugins.module_utils._kae import kae_operations
from ansible_collections.npuops.ascend.plugins.module_utils._system import files, holders, procfs, systemd

KEY, UID = "c" * 64, "0f5ad3a1-1111-2222-3333-444455556666"
OF_POD, PLAIN = f"0::/kubepods/pod{UID}/{KEY}", f"0::/machine.slice/libpod-{KEY}.scope"
ANSWER = Workloads([Sandbox("vision", "other", "other", "", "")])


@pytest.fixture
def find(monkeypatch):
    """One container with chip 2 runs, in this cgroup."""

    def run(cgroup, of_containerd=None, kubelet=True, dockerd=False, mounts="", is_queued=False, of_docker=None):
        monkeypatch.setattr(procfs, "containers", lambda: {KEY: 7})
        monkeypatch.setattr(procfs, "host_process", lambda _name: 5 if dockerd else None)
        monkeypatch.setattr(files, "read_text", lambda path: mounts if path.endswith("mountinfo") else cgroup)
        monkeypatch.setattr(holders, "chips_given", lambda _pid: [2])
        monkeypatch.setattr(running.kubelet, "find_pid", lambda: 1 if kubelet else None)
        monkeypatch.setattr(running.kubelet, "read_settings", lambda _pid: None)
        monkeypatch.setattr(
            running.kubelet, "engine_title", lambda _settings: "containerd" if of_containerd else "CRI-O"
        )
        monkeypatch.setattr(ContainerdEngine, "workloads", lambda _engine: of_containerd)
        monkeypatch.setattr(DockerEngine, "workloads", lambda _engine: of_docker)
        monkeypatch.setattr(docker_daemon, "is_installed", lambda: dockerd or is_queued)
        monkeypatch.setattr(systemd, "is_starting", lambda _unit: is_queued)
        return running.find()

    return run


def test_the_pods_of_an_engine_that_we_cannot_ask_are_found_by_their_cgroups(find):
    found = find(OF_POD)
    assert ([box.uid for box in found.sandboxes], found.pod_chips) == ([UID], {UID: [2]})
    assert (found.containers, found.is_cri_silent) == ([], True)


@pytest.mark.parametrize(
    ("node", "is_unidentified"),
    [
        pytest.param({"of_containerd": ANSWER}, False, id="another engine's, beside a kubelet"),
        pytest.param({"kubelet": False}, False, id="another engine's"),
        pytest.param({}, True, id="the kubelet's engine is silent"),
        pytest.param({"kubelet": False, "dockerd": True}, True, id="Docker is silent"),
    ],
)
def test_a_container_that_no_engine_names_is_found(find, node, is_unidentified):
    assert [(entry.chips, entry.is_unidentified) for entry in find(PLAIN, **node).containers] == [
        ([2], is_unidentified)
    ]


@pytest.mark.parametrize("is_queued", [False, True])
def test_a_docker_that_waits_for_its_start_is_noticed(find, is_queued):
    assert find(PLAIN, kubelet=False, is_queued=is_queued).is_docker_starting == is_queued


@pytest.mark.parametrize(
    ("mount", "is_privileged"),
    [
        ("/sys ro,nosuid,nodev - sysfs sysfs rw", False),
        ("/sys rw,nosuid,nodev - sysfs sysfs rw", True),
        ("/dev rw,nosuid - tmpfs tmpfs rw,size=65536k", False),
        ("/dev rw,nosuid master:2 - devtmpfs udev rw", True),
    ],
)
def test_a_pod_that_has_the_hosts_devices_was_not_given_its_chips(find, mount, is_privileged):
    found = find(OF_POD, mounts=f"20 1 0:5 / / rw - overlay overlay rw\n21 20 0:6 / {mount}\n")
    assert (found.privileged_pods, found.pod_chips) == (([UID], {}) if is_privileged else ([], {UID: [2]}))


def test_a_container_that_has_ended_meanwhile_is_left_out(find):
    assert find("", ANSWER).containers == []


def test_a_kae_function_stays_in_use_while_the_engine_does_not_say_which_pods_run(find, monkeypatch):
    monkeypatch.setattr(
        kae_operations, "checkpoint", lambda: [Grant(UID, "kae.kunpeng.com/hisi_hpre", ["0000:3a:00.1"], None)]
    )
    find(PLAIN)
    assert list(kae_operations._grants()[1]) == ["0000:3a:00.1"]
    find(PLAIN, ANSWER)
    assert kae_operations._grants()[1] == {}


def restarting(runtime="ascend", visible=None, devices=()):
    settings = {"Privileged": False, "Runtime": runtime, "Devices": [{"PathOnHost": path} for path in devices]}
    variables = None if visible is None else ["TOKEN=a=b", f"ASCEND_VISIBLE_DEVICES={visible}"]
    inspected = {"Id": KEY, "Name": "/job", "State": {"Pid": 0}, "HostConfig": settings, "Config": {"Env": variables}}
    return containers.parse(json.dumps(inspected))


@pytest.mark.parametrize(
    ("configured", "chips"),
    [
        ({"visible": "2,3"}, [2, 3]),
        ({"visible": "4-6"}, [4, 5, 6]),
        ({"visible": "Ascend910-6,Ascend310P-1"}, [1, 6]),
        ({"visible": "132"}, [2]),
        ({"visible": "void"}, []),
        ({"visible": "2", "runtime": "runc"}, []),
        ({"runtime": "runc", "devices": ["/dev/davinci5", "/dev/vdavinci100", "/dev/davinci_manager"]}, [0, 5]),
    ],
)
def test_a_container_that_waits_for_its_restart_has_the_chips_of_its_configuration(configured, chips):
    assert restarting(**configured).chips() == chips


def test_a_container_whose_process_has_ended_since_docker_named_it_keeps_its_chips(monkeypatch):
    monkeypatch.setattr(holders, "chips_given", lambda _pid: [])
    assert replace(restarting(visible="2"), pid=4242).chips() == [2]


def test_a_container_that_names_the_manager_device_is_known():
    assert [restarting(devices=[path]).names_manager for path in ("/dev/davinci_manager", "/dev/davinci1")] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("labels", "names", "pods"),
    [({}, ["job"], {}), ({containers.PROBE_LABEL: ""}, [], {}), ({"io.kubernetes.pod.uid": UID}, [], {KEY: UID})],
)
def test_a_container_that_docker_names_counts_once_unless_it_is_our_probe(find, labels, names, pods):
    answer = containers.as_workloads([replace(restarting(), labels=labels)])
    found = find(PLAIN, kubelet=False, dockerd=True, of_docker=answer)
    assert ([entry.name for entry in found.containers], found.pods) == (names, pods)
