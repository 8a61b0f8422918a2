"""A few of the model's schedules, played in the lab. Both must need the same commands to reach a verified node."""

import json

import pytest
from lab.spec import NodeSpec
from support import schedules
from support.interruptions import join_again, kill_in
from support.model import play as model
from support.schedules import NEW, OLD

pytestmark = pytest.mark.extended
FLEET = (NodeSpec("npu", variables={"npu_driver_mode": "os_managed"}),)
MISHAPS = {
    "cordon": lambda lab: lab.cluster.kubectl("cordon", "npu"),
    "delete_node": join_again,
    "power_cut": lambda lab: lab.nodes["npu"].reboot(),
}


@pytest.fixture(scope="module", autouse=True)
def converged(bastion):
    bastion.must_play("site", npu_driver_version=OLD)


@pytest.fixture
def start(bastion, nodes, tmp_path):
    """Starts a command. As on the model, the inventory wants the driver that the node does not have."""
    (tmp_path / "slow.yml").write_text("- ansible.builtin.command: sleep 2\n")
    inventory = {
        "npu_driver_version": NEW if OLD in nodes["npu"].ssh("npu-smi -v") else OLD,
        "ascend_maintain_tasks": str(tmp_path / "slow.yml"),
        "ascend_allow_reboot": True,
    }

    def start(command):
        tags = [f"--tags={tag}" for tag in command.tags]
        return bastion.start(command.playbook, "--limit=npu", *tags, **inventory | command.variables)

    return start


def said_of_the_node(run, playbook):
    if playbook in ("upgrade", "maintain"):
        return json.loads((run.folder / f"ascend-report/{playbook}.json").read_text())["nodes"]["npu"]["detail"]
    return run.text if run.status else ""


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(4, id="upgrade-joins-again"),
        pytest.param(9, id="maintain-reboots"),
        pytest.param(6, id="remove-is-cordoned"),
    ],
)
def test_the_lab_needs_the_commands_that_the_model_needs(lab, nodes, start, tmp_path, seed):
    schedule = schedules.short(seed)
    ((step,),), ((_, mishap, _),) = schedule.bastions.values(), schedule.mishaps
    expected = model.play(schedule, model.inventory_in(tmp_path))["npu"]

    def verify(name):
        checks = start(schedules.Command("verify")).wait().report["nodes"][name]["checks"]
        return {check["id"]: check["fix"] for check in checks if check["status"] in ("fail", "unknown")}

    kill_in(step.killed, lab, start(step.command))
    MISHAPS[mishap](lab)
    needed = schedules.follow_advice(
        "npu", verify, lambda command: said_of_the_node(start(command).wait(), command.playbook)
    )
    assert needed == expected != []
