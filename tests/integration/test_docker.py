"""Hosts with a real dockerd and no cluster, from a bastion that has no Kubernetes library."""

import json

import pytest
from lab import images, packages
from lab.demo_fleets import DOCKER_FLEET
from lab.host import CHECKOUT, wait_for
from lab.spec import NodeSpec
from support.driver import reloads

KUBERNETES = ""
FLEET = DOCKER_FLEET
OLD, NEW = "24.1.0", "25.2.0"
CONFIG, CLAIM = "/etc/docker/daemon.json", "/var/lib/npuops/ascend/claim.json"
BINARY = "/usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-runtime"
WAIT_UNIT = "npuops-ascend-chip-wait.service"
WAIT_FILES = f"/etc/systemd/system/{{,multi-user.target.wants/}}{WAIT_UNIT} /var/lib/npuops/ascend/chip?wait*"
ALONE = {"ascend_kubernetes": False}


@pytest.fixture(scope="module")
def start(lab, bastion):
    hidden = lab.folder / "hidden"
    (hidden / "kubernetes").mkdir(parents=True)
    (hidden / "kubernetes/__init__.py").write_text("raise ModuleNotFoundError(name='kubernetes')\n")
    env = {"PYTHONPATH": f"{hidden}:{lab.environment()['PYTHONPATH']}"}
    return lambda playbook, *arguments, **variables: bastion.start(playbook, *arguments, env=env, **variables)


@pytest.fixture(scope="module")
def play(start):
    return lambda *arguments, **variables: start(*arguments, **variables).wait()


@pytest.fixture(scope="module")
def host(nodes):
    return nodes["npu-1"]


def run(node, name, *options):
    node.ssh(f"docker run -d --name {name} {' '.join(options)} {images.BUSYBOX}")


def life(node, name):
    return node.ssh(f"docker inspect -f '{{{{.State.Pid}}}} {{{{.State.StartedAt}}}}' {name}; pidof dockerd")


def served(node):
    info = json.loads(node.ssh("docker info --format '{{json .}}'"))
    return {name for name in info["Runtimes"] if "runc" not in name and "containerd" not in name}, info[
        "DefaultRuntime"
    ]


@pytest.fixture(scope="module")
def converged(play, host):
    run(host, "web")
    before = life(host, "web")
    found = play("site", "--limit", "npu-1")
    assert (found.status, life(host, "web")) == (0, before)
    return found


@pytest.fixture
def containers(host, converged):
    yield
    host.ssh("docker rm -f job monitor 2>/dev/null; true")


def outcome(found, playbook, name="npu-1"):
    entry = found.new_data(playbook)["nodes"][name]
    return f"{entry['state']}: {entry['detail']}"


def test_site_ends_with_a_verified_host_and_a_running_container_lives_through_it(play, converged):
    assert "both through the runtime and with --device" in converged.said("npu-1", "probe.container")
    assert "Cluster - none" in converged.text
    again = play("site", "--limit", "npu-1", "-vvv")
    assert (again.changed, again.executions("10.77.0.11")) == ({"npu-1": 0}, 1)


def test_the_labs_own_command_works_without_a_cluster(bastion):
    assert "npu-1" in bastion.command(CHECKOUT / "tests/lab/run", "ansible", "all", "--list-hosts").text


def test_that_a_host_has_no_cluster_is_never_guessed(play, converged):
    found = play("verify", "--limit", "npu-1", ascend_kubernetes=True, ascend_kubeconfig="/nonexistent")
    assert found.status != 0
    assert found.check("cluster", "cluster.api")["status"] == "unknown"


BY_DEVICE = (
    *(f"--device=/dev/{name}" for name in ("davinci2", "davinci_manager", "devmm_svm", "hisi_hdc")),
    *(f"--volume={path}:{path}" for path in ("/usr/local/bin/npu-smi", "/usr/local/Ascend/driver/lib64")),
)
SERVERS = {"job": ("--runtime=ascend", "--env=ASCEND_VISIBLE_DEVICES=3"), "monitor": BY_DEVICE}


def start_servers(node):
    for name, options in SERVERS.items():
        run(node, name, "--restart=always", "--stop-timeout=0", *options)


def chips_after_reboot(node, fault):
    """The device node of each container that Docker has started again, and how the wait has ended."""
    node.ssh(f"lab-hardware fault {fault}")
    node.reboot()
    found = {name: node.ssh(f"docker exec {name} sh -c 'ls /dev/davinci[0-9]'; true").strip() for name in SERVERS}
    return found, node.ssh(f"systemctl show {WAIT_UNIT} --value --property=ActiveState").strip()


WITH_CHIPS = {"job": "/dev/davinci3", "monitor": "/dev/davinci2"}


def test_a_container_that_always_restarts_has_its_chip_after_a_reboot(play, host, containers):
    """It comes before the upgrade, after which the inventory no longer fits the host."""
    start_servers(host)
    # As release 0.2.0 left the host.
    host.ssh(f"rm -f {WAIT_FILES}")
    assert play("verify", "--limit", "npu-1").check("npu-1", "runtime.boot")["status"] == "fail"
    before = life(host, "job"), reloads(host)
    assert play("site", "--limit", "npu-1", npu_driver_chip_wait=10).status == 0
    assert (life(host, "job"), reloads(host)) == before
    try:
        assert chips_after_reboot(host, "slow-chips 4") == (WITH_CHIPS, "active")
        assert chips_after_reboot(host, "silent 7") == (WITH_CHIPS, "failed")
    finally:
        host.ssh("lab-hardware heal; docker start web")


def test_a_container_is_found_and_defers_the_upgrade_until_it_has_ended(play, start, host, containers):
    run(host, "job", "--runtime=ascend", "--env=ASCEND_VISIBLE_DEVICES=3")
    run(host, "monitor", "--privileged")
    before = life(host, "job")
    found = play("find_pods", ascend_node="npu-1", ascend_device="3").data("find_pods")["containers"]
    assert [(entry["name"], entry["devices"], entry["privileged"]) for entry in found] == [
        ("job", ["davinci3"], False),
        ("monitor", ["davinci3"], True),
    ]
    wanted = {"npu_driver_version": NEW, "ascend_upgrade_evict": True}
    said = outcome(play("upgrade", "--limit", "npu-1", **wanted), "upgrade")
    assert said.startswith("deferred: It runs the container job, the container monitor.")
    assert life(host, "job") == before

    host.ssh("docker rm -f job; lab-hardware fault slow-build 3")
    wanted["ascend_ignore_containers"] = ["mon*"]
    killed = start("upgrade", "--limit", "npu-1", **wanted)
    wait_for("the driver's phase", lambda: json.loads(host.read(CLAIM))["phase"] == "driver")
    killed.kill()
    host.ssh("lab-hardware heal")
    assert "npuops.ascend.upgrade" in play("verify", "--limit", "npu-1").said("npu-1", "node.upgrade")
    assert outcome(play("upgrade", "--limit", "npu-1", **wanted), "upgrade").startswith("upgraded")
    assert f"Version={NEW}" in host.read("/usr/local/Ascend/driver/version.info")
    assert host.ssh("docker ps --format '{{.Names}}'").split() == ["monitor", "web"]


@pytest.mark.extended
def test_repair_waits_for_a_container_on_any_chip_that_would_go_down(play, host, containers):
    run(host, "job", "--device=/dev/davinci0")
    host.ssh("lab-hardware fault health 5 Alarm 40F84E00")
    allowed = {"ascend_node": "npu-1", "ascend_allow_reset": True, "ascend_allow_eviction": True}
    deferred = play("repair", **allowed)
    assert deferred.new_data("repair")["state"] == "deferred"
    assert "In the way - the container job" in deferred.text
    host.ssh("docker rm -f job")
    mended = play("repair", **allowed)
    assert mended.new_data("repair")["state"] == "mended"
    assert "A container saw /dev/davinci5" in mended.text


@pytest.mark.extended
def test_for_a_reboot_every_container_counts(play, host, containers):
    boot, job = host.boot_id(), {"ascend_maintain_reboot": True}
    assert outcome(play("maintain", "--limit", "npu-1", **job), "maintain").startswith(
        "deferred: It runs the container web."
    )
    assert host.boot_id() == boot
    done = play("maintain", "--limit", "npu-1", **job, ascend_ignore_containers=["web"])
    assert outcome(done, "maintain").startswith("maintained")
    assert host.boot_id() != boot
    assert not (done.folder / "ascend-report/maintain-progress.json").exists()
    host.ssh("docker start web")


@pytest.mark.extended
def test_a_live_runs_claim_beats_and_keeps_site_away(play, start, host, containers, tmp_path):
    (tmp_path / "tasks.yml").write_text("- ansible.builtin.wait_for: {path: /run/go-on}\n")
    started = start(
        "maintain",
        "--limit",
        "npu-1",
        ascend_maintain_tasks=str(tmp_path / "tasks.yml"),
        ascend_ignore_containers=["web"],
    )
    wait_for("the tasks", lambda: json.loads(host.read(CLAIM))["phase"] == "tasks")
    beat = host.ssh(f"stat -c %y {CLAIM}")
    assert "in mid-maintenance" in play("site", "--limit", "npu-1").said("npu-1", "node.preflight")
    wait_for("a heartbeat", lambda: host.ssh(f"stat -c %y {CLAIM}") != beat)
    host.ssh("touch /run/go-on")
    assert outcome(started.wait(), "maintain").startswith("maintained")


def test_remove_gives_the_host_back_and_docker_runs_on(play, host, containers):
    run(host, "job", "--runtime=ascend")
    assert "in use by the container job" in play("remove", "--limit", "npu-1").text
    host.ssh("docker rm -f job")
    before = life(host, "web")
    assert play("remove", "--limit", "npu-1").status == 0
    assert (served(host), life(host, "web")) == ((set(), "runc"), before)
    assert host.ssh(f"ls -d {CONFIG} /var/lib/npuops {BINARY} {WAIT_FILES} 2>/dev/null; true") == ""


OTHERS = '{\n\t"runtimes": {"nvidia": {"path": "/bin/true"}},\n\t"labels": ["team=caf\u00e9"]\n}'


@pytest.fixture(scope="module", params=["26", pytest.param("20.10", marks=pytest.mark.extended)])
def engine(request, lab):
    """A dockerd with nothing of ours, and a container."""
    (node,) = lab.add(NodeSpec(f"docker-{request.param[:2]}", docker=request.param, kubelet=False))
    node.ssh(f"docker run -d --name web {images.BUSYBOX}")
    yield node
    lab.remove(node)


@pytest.fixture
def register(bastion, engine):
    """Afterwards the same daemon must still run the same container."""
    before = life(engine, "web")
    yield lambda *arguments, **options: bastion.module(
        engine.name, "docker_runtime", *arguments, binary="/usr/sbin/runc", **options
    )
    load(engine, '{"runtimes": {}, "labels": [], "default-runtime": "runc"}')
    engine.ssh(f"rm -f {CONFIG} /var/lib/npuops/ascend/docker-*")
    assert life(engine, "web") == before


def load(node, text):
    def count():
        return node.ssh("journalctl -u docker | grep -c 'Reloaded configuration'; true")

    before = count()
    node.write(CONFIG, text)
    node.ssh("systemctl reload docker")
    wait_for("the reload", lambda: count() != before)


@pytest.mark.parametrize("original", [None, "", OTHERS], ids=["absent", "empty", "others"])
def test_the_edit_adds_only_our_keys_and_removal_gives_back_the_original(engine, register, original):
    if original:
        load(engine, original)
    elif original is not None:
        engine.write(CONFIG, original)
    theirs = served(engine)[0]
    assert register(default=True)["reloaded"]
    assert served(engine) == (theirs | {"ascend"}, "ascend")
    assert not register(default=True)["changed"]
    assert register(state="absent")["changed"]
    assert served(engine) == (theirs, "runc")
    assert engine.ssh(f"cat {CONFIG} || echo -n none") == ("none" if original is None else original)


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ('{"proxy": "http://u:hunter2@p",\n}', "is broken: Expecting property name enclosed in double quotes: line 2"),
        ('{"labels": ["rack=7"]}', "someone else's pending change of /etc/docker/daemon.json: labels"),
        ('{"no-such-option": 1}', "no-such-option"),
        ('{"iptables": false}', "specified both as a flag and in the configuration file"),
    ],
    ids=["broken", "pending", "unknown-key", "clash-with-a-flag"],
)
def test_a_file_that_docker_must_not_load_is_named_and_left_as_it_is(engine, register, text, sign):
    engine.write(CONFIG, text)
    result = register()
    assert sign in result["msg"]
    assert "hunter2" not in result["output"]
    assert (engine.read(CONFIG), served(engine)) == (text, (set(), "runc"))
    assert engine.ssh("ls /var/lib/npuops/ascend/docker-* 2>/dev/null; true") == ""


def test_a_flag_that_the_next_start_would_have_is_minded(engine, register):
    options = engine.read("/etc/default/docker")
    engine.write("/etc/default/docker", options.replace('="', '="--add-runtime other=/bin/true '))
    result = register()
    engine.write("/etc/default/docker", options)
    assert 'is started with --add-runtime, so it refuses a /etc/docker/daemon.json that has "runtimes"' in result["msg"]


@pytest.mark.extended
def test_the_other_driver_modes_and_a_host_with_no_engine(lab, play):
    packages.bundle(lab.packages, "310p", OLD)
    staged = ALONE | {"npu_driver_mode": "precompiled", "npu_driver_version": OLD}
    added = lab.add(
        NodeSpec("staged", "310p", docker="20.10", kubelet=False, variables=staged),
        NodeSpec("theirs", "a3", docker="20.10", kubelet=False, preinstalled=NEW, variables=ALONE),
        NodeSpec(
            "plain", kubelet=False, variables=ALONE | {"npu_driver_mode": "os_managed", "npu_driver_version": OLD}
        ),
    )
    found = play("site", "--limit", "staged,theirs,plain")
    assert found.status == 0
    assert all("and with --device" in found.said(name, "probe.container") for name in ("staged", "theirs"))
    for node in added[:2]:
        start_servers(node)
        assert chips_after_reboot(node, "slow-chips 6") == (WITH_CHIPS, "active")
    assert "since Docker is not installed" in found.said("plain", "runtime.engine")
    assert added[2].ssh(f"ls {BINARY} 2>/dev/null; true") == ""
    assert outcome(play("upgrade", "--limit", "plain", npu_driver_version=NEW), "upgrade", "plain").startswith(
        "upgraded"
    )
    lab.remove(*added)


@pytest.mark.extended
def test_fabric_and_the_limit_on_hosts_with_no_cluster(lab, play, tmp_path):
    def spec(name, number):
        network = {"npu_network_subnet": "10.20.0.0/16", "npu_network_node_index": number}
        return NodeSpec(
            name, docker="20.10", kubelet=False, preinstalled=NEW, switches=("leaf-a",), variables=ALONE | network
        )

    added, both = lab.add(spec("left", 1), spec("right", 2)), ("--limit", "left,right")
    assert (play("site", *both).status, play("fabric", *both).status) == (0, 0)
    (tmp_path / "tasks.yml").write_text("- ansible.builtin.fail:\n")
    assert outcome(
        play("maintain", "--limit", "left", ascend_maintain_tasks=str(tmp_path / "tasks.yml")), "maintain", "left"
    ).startswith("failed")
    held = outcome(play("upgrade", *both, npu_driver_mode="os_managed", npu_driver_version=NEW), "upgrade", "right")
    assert held.startswith(
        "deferred: At most 1 of 2 hosts outside a cluster may be unavailable, and left is in mid-upgrade"
    )
    given_up = play("maintain", "--limit", "left", ascend_upgrade_abandon=True)
    assert outcome(given_up, "maintain", "left").startswith("abandoned")
    lab.remove(*added)
