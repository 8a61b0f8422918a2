"""No job is stopped unasked, on a real Docker host whose jobs keep only the manager device open."""

import json

import pytest
import yaml
from lab import images
from lab.host import wait_for
from lab.spec import NodeSpec

KUBERNETES = ""
VARIABLES = {
    "ascend_kubernetes": False,
    "npu_driver_mode": "os_managed",
    "npu_driver_version": "24.1.0",
    "npu_verify_probe_image": "",
}
FLEET = (NodeSpec("npu", docker="26", kubelet=False, variables=VARIABLES),)
CLAIM = "/var/lib/npuops/ascend/claim.json"
ANOTHER_BASTION = ("unshare", "--pid", "--fork", "--mount-proc")


@pytest.fixture(scope="module")
def converged(bastion, nodes):
    bastion.must_play("site")
    return nodes["npu"]


@pytest.fixture
def host(converged):
    yield converged
    converged.ssh("systemctl stop job; docker ps -aq | xargs -r docker rm -f; lab-hardware heal")


def start_job(host, chip):
    host.ssh(f"systemd-run --collect --unit=job lab-hardware job {chip}")
    wait_for("the job", lambda: "sleep" in host.ssh("npu-smi info"))
    return host.ssh("systemctl show --value --property=MainPID job").strip()


def planned(bastion, **variables):
    """The state of the host in the plan of a driver upgrade, and all that the plan says."""
    text = bastion.must_play("upgrade", "--check", npu_driver_version="25.2.0", **variables).text
    return text.partition("Plan - 1 ")[2].split()[0], text


def result(run, playbook):
    return run.new_data(playbook)["nodes"]["npu"]


def test_a_job_outside_any_container_makes_the_host_busy(bastion, host):
    pid = start_job(host, 3)
    assert "/dev/davinci3" not in host.ssh(f"ls -l /proc/{pid}/fd")
    state, text = planned(bastion)
    assert (state, f"(pid {pid})" in text) == ("busy", True)


def test_a_container_in_its_restart_back_off_makes_the_host_busy(bastion, host):
    chip = "--runtime=ascend --env=ASCEND_VISIBLE_DEVICES=2"
    host.ssh(f"docker run -d --name crashing --restart=always {chip} {images.BUSYBOX} false")
    # By then its pauses last longer than the plan.
    wait_for("its restarts", lambda: int(host.ssh("docker inspect -f '{{.RestartCount}}' crashing")) > 6)
    state, text = planned(bastion)
    assert (state, "crashing" in text) == ("busy", True)


def test_an_ignored_container_that_the_installer_would_mind_blocks_the_plan(bastion, host):
    host.ssh(f"docker run -d --name monitor --device=/dev/davinci_manager {images.BUSYBOX}")
    state, text = planned(bastion, ascend_ignore_containers=["monitor"])
    assert (state, "container monitor" in text) == ("blocked", True)


def test_repair_reboots_a_host_whose_npu_smi_hangs_only_when_nothing_but_our_own_queries_holds_the_driver(
    bastion, host
):
    allowed = {"ascend_node": "npu", "ascend_allow_reboot": True, "npu_verify_timeout": 2}
    boot, pid = host.boot_id(), start_job(host, 3)
    host.ssh("lab-hardware fault hang until-reboot")
    deferred = bastion.play("repair", **allowed)
    assert (deferred.new_data("repair")["state"], host.boot_id()) == ("deferred", boot)
    assert f"(pid {pid})" in deferred.text
    assert "ascend_assume_idle=npu" in deferred.text
    host.ssh("systemctl stop job")
    assert "davinci_manager" in host.ssh("ls -l /proc/[0-9]*/fd/ 2>/dev/null; true")
    assert bastion.must_play("repair", **allowed).new_data("repair")["state"] == "mended"
    assert host.boot_id() != boot


@pytest.fixture
def tasks(tmp_path, host):
    """Writes a file of shell tasks, and gives the variable that names it."""
    host.ssh("rm -f /run/step-*")

    def write(*commands):
        (tmp_path / "tasks.yml").write_text(yaml.safe_dump([{"ansible.builtin.shell": line} for line in commands]))
        return {"ascend_maintain_tasks": str(tmp_path / "tasks.yml")}

    return write


WAIT = "touch /run/step-begun; until [ -e /run/step-go-on ]; do sleep 0.2; done"


def await_task(host):
    wait_for("the first task", lambda: host.ssh("ls /run/step-begun"))


def test_a_host_is_not_given_back_while_a_task_still_runs_or_a_reboot_is_scheduled(bastion, host, tasks):
    def abandon():
        return result(bastion.play("maintain", "-l", "npu", ascend_upgrade_abandon=True), "maintain")["state"]

    killed = bastion.start("maintain", **tasks(f"{WAIT}; shutdown -r +60; touch /run/step-ended"))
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


def test_a_run_that_has_lost_its_claim_runs_none_of_the_remaining_tasks(bastion, host, tasks):
    sleeper = bastion.start("maintain", **tasks(WAIT, "touch /run/step-second"))
    try:
        await_task(host)
        with sleeper.suspended():
            host.ssh("touch /run/step-go-on")
            abandon = ("ansible-playbook", "npuops.ascend.maintain", "-l", "npu", "-e", "ascend_upgrade_abandon=true")
            given_up = bastion.command(*ANOTHER_BASTION, *abandon)
        woken = sleeper.wait()
    finally:
        sleeper.kill()
    assert (result(given_up, "maintain")["state"], result(woken, "maintain")["state"]) == ("abandoned", "failed")
    assert "step-second" not in host.ssh("ls /run")
