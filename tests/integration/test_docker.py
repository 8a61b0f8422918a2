"""Hosts with a real dockerd and no cluster, from a bastion that has no Kubernetes library."""

import json
import re

import pytest
import yaml
from lab import images, packages
from lab.demo_fleets import DOCKER_FLEET
from lab.host import CHECKOUT, wait_for
from lab.spec import NodeSpec
from support import runbooks

KUBERNETES = ""
FLEET = DOCKER_FLEET
OLD, NEW = "24.1.0", "25.2.0"
CONFIG, CLAIM = "/etc/docker/daemon.json", "/var/lib/npuops/ascend/claim.json"
BINARY = "/usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-runtime"
WAIT_UNIT = "npuops-ascend-chip-wait.service"
WAIT_FILES = f"/etc/systemd/system/{{,multi-user.target.wants/}}{WAIT_UNIT} /var/lib/npuops/ascend/chip?wait*"
ALONE = {"ascend_kubernetes": False}
ANOTHER_BASTION = ("unshare", "--pid", "--fork", "--mount-proc")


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
    host.ssh("systemctl stop job; docker rm -f job monitor crashing 2>/dev/null; true")


def entry(found, playbook, name="npu-1"):
    return found.new_data(playbook)["nodes"][name]


def test_site_ends_with_a_verified_host_and_a_running_container_lives_through_it(play, converged):
    assert converged.check("npu-1", "probe.container")["status"] == "pass"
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


def test_a_container_that_always_restarts_has_its_chip_after_a_reboot(host, containers):
    start_servers(host)
    try:
        assert chips_after_reboot(host, "slow-chips 4") == (WITH_CHIPS, "active")
    finally:
        host.ssh("lab-hardware heal; docker start web")


@pytest.fixture
def tasks(tmp_path, host, converged):
    """Writes a file of shell tasks, and gives the variables that run it."""
    host.ssh("rm -f /run/step-*")

    def write(*commands):
        (tmp_path / "tasks.yml").write_text(yaml.safe_dump([{"ansible.builtin.shell": line} for line in commands]))
        return {"ascend_maintain_tasks": str(tmp_path / "tasks.yml"), "ascend_ignore_containers": ["web"]}

    return write


WAIT = "touch /run/step-begun; until [ -e /run/step-go-on ]; do sleep 0.2; done"


def await_task(host):
    wait_for("the first task", lambda: host.ssh("ls /run/step-begun"))


def test_a_host_is_not_given_back_while_a_task_still_runs_or_a_reboot_is_scheduled(play, start, host, tasks):
    def abandon():
        return entry(play("maintain", "-l", "npu-1", ascend_upgrade_abandon=True), "maintain")["state"]

    killed = start("maintain", "-l", "npu-1", **tasks(f"{WAIT}; shutdown -r +60; touch /run/step-ended"))
    try:
        await_task(host)
    finally:
        killed.kill()
    try:
        assert abandon() == "failed"
        host.ssh("touch /run/step-go-on")
        wait_for("the task's end", lambda: host.ssh("ls /run/step-ended"))
        assert abandon() == "failed"
        assert json.loads(host.read(CLAIM))["phase"] == "tasks"
    finally:
        host.ssh("touch /run/step-go-on; sleep 0.5; shutdown -c")
    assert abandon() == "abandoned"


def test_a_run_whose_heartbeat_stops_loses_its_claim_and_runs_none_of_the_remaining_tasks(bastion, start, host, tasks):
    sleeper = start("maintain", "-l", "npu-1", **tasks(WAIT, "touch /run/step-second"))
    try:
        await_task(host)
        beat = host.ssh(f"stat -c %y {CLAIM}")
        wait_for("a heartbeat", lambda: host.ssh(f"stat -c %y {CLAIM}") != beat)
        with sleeper.suspended():
            host.ssh("touch /run/step-go-on")
            abandon = ("ansible-playbook", "npuops.ascend.maintain", "-l", "npu-1", "-e", "ascend_upgrade_abandon=true")
            given_up = bastion.command(*ANOTHER_BASTION, *abandon)
        woken = sleeper.wait()
    finally:
        sleeper.kill()
    assert (entry(given_up, "maintain")["state"], entry(woken, "maintain")["state"]) == ("abandoned", "failed")
    assert "step-second" not in host.ssh("ls /run")


def test_verify_warns_of_a_running_containers_cann_that_is_too_new_for_the_driver(play, host, containers):
    toolkit = "/usr/local/Ascend/cann-9.1.0/$(uname -m)-linux"
    install = f"mkdir -p {toolkit}; echo version=9.1.0 >{toolkit}/ascend_toolkit_install.info"
    script = (
        f"{install}; ln -s /usr/local/Ascend/cann-9.1.0 /usr/local/Ascend/cann; exec sleep 600 3</dev/davinci_manager"
    )
    host.ssh(f"docker run -d --name job {' '.join(SERVERS['job'])} {images.BUSYBOX} sh -c '{script}'")
    wait_for("the job", lambda: host.ssh("docker exec job ls /proc/1/fd/3"))
    found = play("verify", "--limit", "npu-1")
    check = found.check("npu-1", "driver.cann")
    assert (found.status, check["status"], "9.1.0" in check["detail"], "job" in check["detail"]) == (
        0,
        "warn",
        True,
        True,
    )


@pytest.fixture
def inference(tmp_path, host, converged):
    """A server on a chip, and the variables for the runbook's own before and after tasks."""
    for text, name in re.findall(
        r"(?s)```yaml\n(# (\w+\.yml)\n.*?)```", runbooks.section("An upgrade of inference hosts")
    ):
        (tmp_path / name).write_text(text)
    run(host, "vllm", "--restart=always", "--stop-timeout=0", "--runtime=ascend", "--env=ASCEND_VISIBLE_DEVICES=4,5")
    yield {f"ascend_{when}_tasks": str(tmp_path / f"{when}.yml") for when in ("before", "after")}
    host.ssh("docker rm -f vllm; lab-hardware heal")


def served_with(host):
    """The driver that the server's container sees, or nothing if it is down."""
    libraries = ":".join(f"/usr/local/Ascend/driver/lib64/{folder}" for folder in ("common", "driver"))
    said = host.ssh(f"docker exec --env=LD_LIBRARY_PATH={libraries} vllm /usr/local/bin/npu-smi -v || true")
    return said.rpartition(" ")[2].strip()


def test_an_inference_server_serves_again_after_an_upgrade_a_failed_one_and_a_killed_one(play, start, host, inference):
    def upgrade(version, **variables):
        state = entry(play("upgrade", "--limit", "npu-1", npu_driver_version=version, **variables), "upgrade")["state"]
        return state, served_with(host)

    first = play("upgrade", "--limit", "npu-1", npu_driver_version=NEW, **inference)
    shown = re.search(r"(?s)```text\n(.*?)```", runbooks.section("An upgrade of inference hosts"))[1]
    assert (" ".join(shown.split()) in first.text, served_with(host)) == (True, NEW)
    host.ssh(f"lab-hardware fault build {OLD}")
    assert upgrade(OLD, **inference) == ("rolled-back", NEW)
    host.ssh("lab-hardware heal; lab-hardware fault held-build")
    killed = start("upgrade", "--limit", "npu-1", npu_driver_version=OLD, **inference)
    try:
        wait_for("the build", lambda: host.ssh("ls /run/lab-building"))
    finally:
        killed.kill()
        host.ssh("lab-hardware heal")
    assert upgrade(OLD) == ("blocked", "")
    assert upgrade(OLD, **inference) == ("upgraded", OLD)


def test_repair_resets_a_chip_between_the_before_and_the_after_tasks(play, host, inference):
    host.ssh("lab-hardware fault health 5 Alarm 40F84E00")
    before = life(host, "vllm")
    found = play("repair", ascend_node="npu-1", ascend_allow_reset=True, **inference)
    assert (found.status, found.data("repair")["state"], served_with(host)) == (0, "mended", OLD)
    assert life(host, "vllm") != before
    assert len(list(found.folder.glob("ascend-report/evidence-*"))) == 1


def test_containers_and_a_bare_job_defer_the_upgrade_which_is_then_killed_and_resumed(play, start, host, containers):
    chip = "--runtime=ascend --env=ASCEND_VISIBLE_DEVICES=2"
    host.ssh(f"docker run -d --name crashing --restart=always {chip} {images.BUSYBOX} false")
    run(host, "job", "--runtime=ascend", "--env=ASCEND_VISIBLE_DEVICES=3")
    run(host, "monitor", "--privileged")
    before = life(host, "job")
    found = play("find_pods", ascend_node="npu-1", ascend_device="3").data("find_pods")["containers"]
    assert [(container["name"], container["devices"], container["privileged"]) for container in found] == [
        ("job", ["davinci3"], False),
        ("monitor", ["davinci3"], True),
    ]
    # Like a real job, it keeps only the manager device open.
    host.ssh("systemd-run --collect --unit=job lab-hardware job 5")
    wait_for("the job", lambda: "sleep" in host.ssh("npu-smi info"))
    pid = host.ssh("systemctl show --value --property=MainPID job").strip()
    # By then its pauses last longer than the plan.
    wait_for("its restarts", lambda: int(host.ssh("docker inspect -f '{{.RestartCount}}' crashing")) > 6)
    wanted = {"npu_driver_version": NEW, "ascend_upgrade_evict": True}
    deferred = entry(play("upgrade", "--limit", "npu-1", **wanted), "upgrade")
    assert (deferred["state"], life(host, "job")) == ("deferred", before)
    assert [
        name for name in ("container job", "monitor", "crashing", f"pid {pid}") if name not in deferred["detail"]
    ] == []

    host.ssh("systemctl stop job; docker rm -f job crashing; lab-hardware fault slow-build 3")
    wanted["ascend_ignore_containers"] = ["mon*"]
    killed = start("upgrade", "--limit", "npu-1", **wanted)
    wait_for("the driver's phase", lambda: json.loads(host.read(CLAIM))["phase"] == "driver")
    killed.kill()
    host.ssh("lab-hardware heal")
    assert play("verify", "--limit", "npu-1").check("npu-1", "node.upgrade")["status"] == "unknown"
    assert entry(play("upgrade", "--limit", "npu-1", **wanted), "upgrade")["state"] == "upgraded"
    assert f"Version={NEW}" in host.read("/usr/local/Ascend/driver/version.info")
    assert host.ssh("docker ps --format '{{.Names}}'").split() == ["monitor", "web"]


def test_remove_gives_the_host_back_and_docker_runs_on(play, host, converged):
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


def test_a_reload_adds_only_our_keys_and_removal_gives_back_the_original(engine, register):
    load(engine, OTHERS)
    assert register(default=True)["reloaded"]
    assert served(engine) == ({"nvidia", "ascend"}, "ascend")
    assert register(state="absent")["changed"]
    assert (served(engine), engine.read(CONFIG)) == (({"nvidia"}, "runc"), OTHERS)


@pytest.mark.parametrize("key", ["no-such-option", "iptables"], ids=["unknown", "also a flag"])
def test_a_key_that_docker_refuses_is_named_and_the_file_is_left_as_it_is(engine, register, key):
    text = json.dumps({key: False})
    engine.write(CONFIG, text)
    assert key in register()["msg"]
    assert (engine.read(CONFIG), served(engine)) == (text, (set(), "runc"))
    assert engine.ssh("ls /var/lib/npuops/ascend/docker-* 2>/dev/null; true") == ""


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
    assert [found.check(name, "probe.container")["status"] for name in ("staged", "theirs")] == ["pass", "pass"]
    for node in added[:2]:
        start_servers(node)
        assert chips_after_reboot(node, "slow-chips 6") == (WITH_CHIPS, "active")
    assert found.check("plain", "runtime.engine")["status"] == "warn"
    assert added[2].ssh(f"ls {BINARY} 2>/dev/null; true") == ""
    assert entry(play("upgrade", "--limit", "plain", npu_driver_version=NEW), "upgrade", "plain")["state"] == "upgraded"
    lab.remove(*added)
