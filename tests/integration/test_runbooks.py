"""The commands of docs/runbooks.md as they stand there, in one fleet's life."""

import re
import shutil

import pytest
import yaml
from lab import images, packages
from lab.demo_fleets import DEMO_DRIVER, TRAINING_FLEET
from lab.host import CHECKOUT, wait_for
from support import runbooks
from support.workloads import KEY_910, pod

pytestmark = pytest.mark.extended
FLEET = TRAINING_FLEET[:2]
NEXT = packages.NEXT_KERNEL


@pytest.fixture(scope="module")
def desk(lab, bastion):
    """The folder in which the user works."""
    for playbook in ("site", "accept"):
        bastion.must_play(playbook, "--limit", "npu-1")
    (lab.folder / "desk").mkdir()
    return lab.folder / "desk"


@pytest.fixture(scope="module")
def follow(bastion, desk):
    def run(title, step=0, fails=False, is_as_shown=True):
        section = runbooks.section(title)
        commands, shown = re.findall(r"(?s)```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", section)[step]
        done = bastion.command("env", f"--chdir={desk}", "sh", "-ec", commands)
        assert bool(done.status) == fails
        if is_as_shown:
            parts = [" ".join(part.split()) for part in re.split(r"\n|\.\.\.", shown)]
            assert [part for part in parts if part not in done.text] == []
        return done.text

    return run


@pytest.fixture(scope="module")
def racked(follow):
    return follow("Adding a rack")


def change_driver(lab, nodes):
    """Name the driver that the nodes do not run in the inventory, and return it."""
    (running,) = {node.ssh("npu-smi -v").split()[-1] for node in nodes.values()}
    (other,) = {DEMO_DRIVER, "25.2.0"} - {running}
    lab.inventory.write_text(lab.inventory.read_text().replace(running, other))
    return other


def test_adding_a_rack(lab, racked):
    assert "Fabric - pass. 16 of 16 ports are proved" in racked
    assert ("Accept - 1 accepted" in racked, lab.cluster.get("node", "npu-2")["spec"].get("unschedulable")) == (
        True,
        None,
    )


def test_the_nightly_audit(follow, racked):
    assert follow("The nightly audit").count("Nodes - 2 pass. Cluster - pass.") == 2


def test_a_driver_upgrade(lab, follow, racked):
    lab.inventory.write_text(lab.inventory.read_text().replace(DEMO_DRIVER, "25.2.0"))
    assert "Upgrade - 2 upgraded" in follow("A driver upgrade")


def test_an_upgrade_on_a_full_cluster(lab, follow, nodes, work, racked):
    change_driver(lab, nodes)
    work.create(yaml.safe_load((CHECKOUT / "tests/lab/job.yml").read_text()))
    work.running_of("pretrain", 2)
    follow("An upgrade on a full cluster")
    lab.cluster.kubectl("delete", "job", "pretrain", "--cascade=foreground")
    assert "UPGRADED npu-1, npu-2" in follow("An upgrade on a full cluster", is_as_shown=False)


def test_a_kernel_update(follow, desk, nodes, racked):
    shutil.copy(CHECKOUT / "tests/lab/kernel.yml", desk)
    assert "Maintain - 2 maintained" in follow("A kernel update")
    assert {node.read("/proc/sys/kernel/osrelease").strip() for node in nodes.values()} == {NEXT}


def test_a_kernel_and_a_driver_in_one_outage(lab, follow, desk, nodes, racked):
    shutil.copy(CHECKOUT / "tests/lab/kernel.yml", desk)
    other = change_driver(lab, nodes)
    assert "Maintain - 2 maintained" in follow("A kernel and a driver in one outage")
    assert {tuple(node.ssh("npu-smi -v; cat /proc/sys/kernel/osrelease").split()[-2:]) for node in nodes.values()} == {
        (other, NEXT)
    }


def test_a_failed_card(lab, bastion, follow, nodes, racked):
    """It runs on the newer device plugin, since test_repair.py has the older one."""
    cured, broken = 3, 4

    def await_offer(count):
        wait_for("the plugin", lambda: lab.cluster.get("node", "npu-1")["status"]["allocatable"][KEY_910] == str(count))

    def fail(fault):
        nodes["npu-1"].ssh(f"lab-hardware fault health {fault}")
        await_offer(7)

    lab.inventory.write_text(lab.inventory.read_text().replace(images.PLUGIN, images.NEW_PLUGIN))
    bastion.must_play("site")
    fail(f"{cured} Alarm 40F84E00")
    assert "npu-1 - planned" in follow("A failed card")
    assert "npu-1 - mended" in follow("A failed card", 1)

    # The plugin isolates a chip whose fault has come twice, and a well chip is freed with no reset.
    for _time in range(2):
        await_offer(8)
        fail(f"{cured + 4} Alarm 80E01801")
        nodes["npu-1"].ssh("lab-hardware heal")
    resets = nodes["npu-1"].read("/etc/lab/resets")
    assert "npu-1 - planned" in follow("A failed card")
    assert "npu-1 - mended" in follow("A failed card", 1)
    assert nodes["npu-1"].read("/etc/lab/resets") == resets

    fail(f"{broken} Critical 80E18402")
    assert "npu-1 - not mended" in follow("A failed card", fails=True, is_as_shown=False)
    follow("A failed card", 2)
    nodes["npu-1"].ssh(f"lab-hardware swap {broken}")
    assert "npu-1 - mended" in follow("A failed card", 3)
    assert lab.cluster.get("node", "npu-1")["spec"].get("unschedulable")
    assert "Accept - 1 accepted" in follow("A failed card", 4)
    assert not lab.cluster.get("node", "npu-1")["spec"].get("unschedulable")


def test_a_job_that_hangs_at_start(follow, nodes, work, racked):
    work.create(pod("train", {KEY_910: 9}))
    assert "9" in follow("A job that hangs at start").partition("default/train")[2].partition("As data")[0]
    nodes["npu-2"].ssh("lab-hardware fault link-down 3")
    said = follow("A job that hangs at start", 1, fails=True)
    nodes["npu-2"].ssh("lab-hardware heal")
    assert "SUSPECTS Chip 3 of npu-2 has no link. Cabled to leaf-b" in said


def test_decommissioning(lab, follow, desk, nodes, racked):
    follow("Decommissioning")
    assert nodes["npu-2"].ssh("ls -d /var/lib/npuops /dev/davinci0 2>/dev/null; true") == ""
    inventory = yaml.safe_load(lab.inventory.read_text())
    del inventory["ascend_nodes"]["hosts"]["npu-2"]
    lab.inventory.write_text(yaml.safe_dump(inventory))
    follow("Decommissioning", 1)
    for name in ("chips.csv", "metrics.prom"):
        assert "npu-2" not in (desk / "ascend-report" / name).read_text()
