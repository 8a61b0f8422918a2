"""site is interrupted in other ways than in test_driver.py, and the next run converges."""

import random
import time

import pytest
from lab.host import wait_for
from lab.spec import NodeSpec
from support.workloads import pod

pytestmark = pytest.mark.extended
FLEET = ()
DRIVER = {"npu_driver_version": "25.2.0"}
TASKS = (
    "Install the driver from",
    "Deploy ascend-docker-runtime",
    "Register the handler",
    "Apply the labels",
    "probe with a Pod",
)
LITTER = (
    "find /etc /usr/local /var/lib/npuops -name '*.npuops-new' -o -name .incoming -o -name unpacked -o -name '*pending*.json';"
    " ls -d /tmp/npuops-* /tmp/ansible* /home/ops/.ansible/tmp/* 2>/dev/null; true"
)


@pytest.fixture
def fleet(lab, bastion, work):
    """Adds bare nodes that run a Pod each. Afterwards one more run must converge them, with that Pod undisturbed."""
    added, lives = [], {}

    def add(**hardware):
        added.extend(lab.add(*(NodeSpec(name, model, variables=DRIVER) for name, model in hardware.items())))
        work.run(*(pod(name, node=name) for name in hardware))
        lives.update({name: work.life(name) for name in hardware})
        return added

    yield add
    try:
        run = bastion.must_play("site")
        assert all(run.said(name, "probe.pod").startswith("pass") for name in lives)
        assert {name: work.life(name) for name in lives} == lives
        assert [node.ssh(LITTER) for node in added] == [""] * len(added)
        assert work.all("-l", "npuops.ascend/probe") == []
    finally:
        lab.remove(*added)


def test_site_is_finished_after_its_bastion_was_killed_three_times(fleet, bastion, work):
    chance = random.Random(1)
    nodes = fleet(managed="910b", staged="310p")
    for task in sorted(chance.sample(TASKS, 3), key=TASKS.index):
        started = bastion.start("site", env={"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true"})
        # A node's tasks are left out altogether once the run before has finished them.
        started.await_text(*TASKS[TASKS.index(task) :])
        time.sleep(chance.uniform(0, 2))
        started.kill()
    # A new node may be closed until site passes.
    on_a_closed_node = [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]
    work.run(*(pod(f"after-{node.name}", node=node.name, tolerations=on_a_closed_node) for node in nodes))
    assert len(work.all("--field-selector=metadata.namespace=default,status.phase=Running")) == 4


def test_site_is_finished_after_a_dropped_link_a_full_disk_and_a_stopped_api_server(lab, fleet, bastion):
    cut, full, other = fleet(cut="910b", full="310p", other="310p")
    full.ssh("mkdir /var/lib/npuops; mount -t tmpfs -o size=200m,mode=755 none /var/lib/npuops")
    cut.ssh("lab-hardware fault slow-build 2")
    started = bastion.start("site", env={"ANSIBLE_DISPLAY_SKIPPED_HOSTS": "true"})
    started.await_text("Install the driver from")
    full.ssh("cat /dev/zero >/var/lib/npuops/ballast; true")
    wait_for("the build", lambda: cut.ssh("ls /run/lab-building"))
    cut.ssh("kill -9 $(pgrep -u ops sshd); lab-hardware heal")
    started.await_text("Apply the labels")
    wait_for("the label", lambda: "npuops.ascend/runtime" in lab.cluster.get("node", other.name)["metadata"]["labels"])
    lab.cluster.stop_api_server()
    run = started.wait()
    lab.cluster.start_api_server()
    full.ssh("rm /var/lib/npuops/ballast")
    assert run.status != 0
    assert "pass" not in run.statuses.values()
    assert "No space left on device" in run.said("full", "node.run")
    assert run.checks("cluster", "cluster.api")
