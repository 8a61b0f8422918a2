"""CANN and `accept` on a host with Docker and no cluster."""

from dataclasses import replace

import pytest
from lab import images, packages
from lab.demo_fleets import DOCKER_FLEET
from lab.host import wait_for

pytestmark = pytest.mark.extended
KUBERNETES = ""
CANN = {
    "npu_cann_version": packages.OLD_CANN,
    "npu_cann_toolbox_version": packages.TOOLBOX,
    "npu_cann_accept_eula": True,
}
FLEET = tuple(
    replace(spec, variables=spec.variables | CANN | {"ascend_accept_required": True}) for spec in DOCKER_FLEET
)
LOAD_CANN = "import mmap, time; f = open('/usr/local/Ascend/ascend-toolkit/latest/lib64/libascendcl.so'); m = mmap.mmap(f.fileno(), 0, prot=1); time.sleep(600)"


@pytest.fixture(scope="module")
def host(nodes):
    return nodes["npu-1"]


@pytest.fixture(scope="module")
def set_up(bastion, host):
    """The first run is killed in the install of the ops, and the node then restarts."""
    host.ssh("lab-hardware fault cann-install held")
    killed = bastion.start("site")
    wait_for("the ops' installer", lambda: host.ssh("ls /run/lab-cann-held"))
    killed.kill()
    host.reboot()
    host.ssh("lab-hardware heal")
    return bastion.must_play("site")


def state(run):
    return run.new_data("accept")["nodes"]["npu-1"]["state"]


def test_a_killed_install_is_finished_and_a_converged_site_is_one_module(bastion, host, set_up):
    assert [line.split()[0] for line in host.read("/etc/lab/cann-calls").splitlines()] == [
        "toolkit",
        "ops",
        "ops",
        "toolbox",
    ]
    assert set_up.report["service"]["npu-1"]["closed"]["state"] == "new"
    again = bastion.must_play("site", "-vvv")
    assert (again.changed, again.executions(host.address)) == ({"npu-1": 0}, 1)


def test_a_hung_tool_is_unknown_and_leaves_nothing_on_the_chips(bastion, host, set_up):
    host.ssh("lab-hardware fault dmi hangs")
    run = bastion.play("accept", ascend_accept_timeout=3)
    host.ssh("lab-hardware heal")
    assert (run.status, state(run), run.new_data("accept")["findings"]) == (2, "unknown", [])
    assert (
        host.ssh("npu-smi info").count("No running processes"),
        "new" in host.read("/var/lib/npuops/ascend/service.json"),
    ) == (8, True)


def test_a_job_that_starts_under_the_load_stops_the_load_and_runs_on(bastion, host, set_up):
    host.ssh("lab-hardware fault dmi real-time")
    started = bastion.start("accept", ascend_accept_level="burn-in")
    wait_for("the load", lambda: host.ssh("grep tdp /etc/lab/dmi-calls"))
    host.ssh("systemd-run --unit job lab-hardware job 2")
    assert state(started.wait()) == "deferred"
    assert host.ssh("npu-smi info").count("No running processes") == 7
    host.ssh("systemctl stop job; lab-hardware heal")


def test_it_is_accepted_with_a_test_of_the_users_own(bastion, host, set_up):
    own = {
        "name": "own",
        "image": images.BUSYBOX,
        "command": "ls /dev/davinci? | wc -l",
        "chips": 3,
        "figure": r"^(\d+)$",
    }
    run = bastion.must_play("accept", ascend_accept_tests=[own])
    figures = run.new_data("accept")["nodes"]["npu-1"]["figures"]
    assert (state(run), [entry["value"] for entry in figures if entry["test"] == "own"]) == ("accepted", [3])
    assert host.ssh("docker ps -aq; ls /var/lib/npuops/ascend | grep -e claim -e service; true") == ""
    collected = bastion.must_play("collect")
    assert "tflops_fp16" in next(collected.folder.glob("ascend-report/collected-*")).read_text()


def test_a_version_in_use_is_replaced_only_when_that_has_ended_and_remove_takes_all(bastion, host, set_up):
    host.ssh(f'systemd-run --unit user python3 -c "{LOAD_CANN}"')
    assert bastion.must_play("site", npu_cann_version=packages.CANN).check("npu-1", "cann.version")["status"] == "warn"
    assert bastion.play("remove", "--limit", "npu-1").status == 2
    host.ssh("systemctl stop user")
    assert bastion.must_play("site", "--check", npu_cann_version=packages.CANN).changed == {"npu-1": 1}
    assert bastion.must_play("site", npu_cann_version=packages.CANN).check("npu-1", "cann.version")["status"] == "pass"
    bastion.must_play("remove", "--limit", "npu-1")
    assert host.ssh("ls -d /usr/local/Ascend/{cann*,ascend-toolkit,toolbox} /var/lib/npuops 2>/dev/null; true") == ""
