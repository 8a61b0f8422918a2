"""With one fork, the builds and the reboots of several nodes run at the same time."""

import pytest
from lab.host import wait_for
from lab.spec import NodeSpec

KUBERNETES = ""
OLD, NEW = "24.1.0", "25.2.0"
VARIABLES = {"ascend_kubernetes": False, "npu_driver_mode": "os_managed", "npu_driver_version": OLD}
FLEET = tuple(
    NodeSpec(name, "310p", kubelet=False, chip_start=0, variables=VARIABLES) for name in ("canary", "one", "two")
)
BOOT_ID = "/proc/sys/kernel/random/boot_id"


def with_builds_held(held, start):
    """No build ends until all are running, so a run that waits for one of them never gets here."""
    for node in held:
        node.ssh("lab-hardware fault held-build")
    started = start()
    try:
        for node in held:
            wait_for(f"the build on {node.name}", lambda node=node: node.ssh("ls /run/lab-building"))
    except BaseException:
        started.kill()
        raise
    finally:
        for node in held:
            node.ssh("rm /etc/lab/faults/held-build")
    return started.wait()


@pytest.fixture(scope="module")
def first_site(bastion, nodes):
    """The run, and the nodes that it has rebooted. Two of them need that for their driver."""
    boots = {name: node.read(BOOT_ID) for name, node in nodes.items()}
    for name in ("one", "two"):
        nodes[name].ssh("lab-hardware fault needs-reboot")
    wanted = {"ascend_allow_reboot": True, "npu_driver_reboot_batch": 2}
    run = with_builds_held(nodes.values(), lambda: bastion.start("site", "--forks=1", "--tags=driver,verify", **wanted))
    return run, {name for name, node in nodes.items() if node.read(BOOT_ID) != boots[name]}


def test_site_builds_on_all_nodes_at_once_and_starts_a_whole_batch_of_reboots(first_site):
    run, rebooted = first_site
    assert (run.statuses.keys(), run.status, rebooted) == ({"canary", "one", "two"}, 0, {"one", "two"})
    assert run.text.index("two: rebooting") < run.text.index("Wait for the reboots")


def test_a_batch_builds_at_once_and_a_build_that_fails_meanwhile_is_rolled_back(bastion, nodes, first_site):
    nodes["two"].ssh(f"lab-hardware heal; lab-hardware fault build {NEW}")
    wanted = {"npu_driver_version": NEW, "ascend_upgrade_max_unavailable": 2, "ascend_allow_reboot": True}
    run = with_builds_held([nodes["one"], nodes["two"]], lambda: bastion.start("upgrade", "--forks=1", **wanted))
    found = run.data("upgrade")["nodes"]
    assert {name: entry["state"] for name, entry in found.items()} == {
        "canary": "upgraded",
        "one": "upgraded",
        "two": "rolled-back",
    }
    assert "implicit declaration" in found["two"]["detail"]
    assert [node.ssh("npu-smi -v").split()[-1] for node in nodes.values()] == [NEW, NEW, OLD]
