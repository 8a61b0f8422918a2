"""Slices in each driver mode on hosts with no cluster, through reboots, upgrades, a rollback, an MCU's flash and `accept`."""

import pytest
from lab import images, packages
from lab.spec import NodeSpec
from lab.vendor import archives

pytestmark = pytest.mark.extended
KUBERNETES = ""
OLD, NEW = "24.1.0", "25.2.0"
CANN = {"npu_cann_version": packages.CANN, "npu_cann_toolbox_version": packages.TOOLBOX, "npu_cann_accept_eula": True}


def host(name, hardware, template, chips, preinstalled="", **variables):
    variables |= {"ascend_kubernetes": False, "npu_sharing_vnpus": [{"templates": [template] * 2, "chips": chips}]}
    return NodeSpec(name, hardware, docker="26", kubelet=False, preinstalled=preinstalled, variables=variables)


FLEET = (
    host("built", "910b", "vir10_3c_32g", [1], npu_driver_mode="os_managed", npu_driver_version=OLD, **CANN),
    host("staged", "310p", "vir02", [2, 3], npu_driver_mode="precompiled", npu_driver_version=OLD),
    host("theirs", "310p", "vir02", [4, 5], preinstalled=OLD),
)
SLICES = {"built": [116, 117], "staged": [132, 133, 148, 149], "theirs": [164, 165, 180, 181]}


def slices(node):
    return [int(name.removeprefix("vdavinci")) for name in node.ssh("ls /dev | grep vdavinci || true").split()]


def state(run, playbook, name):
    return run.new_data(playbook)["nodes"][name]["state"]


@pytest.fixture(scope="module")
def set_up(bastion):
    return bastion.must_play("site")


@pytest.mark.parametrize("name", SLICES)
def test_a_container_has_its_slice_again_after_a_reboot(nodes, set_up, name):
    node, first = nodes[name], SLICES[name][0]
    given = f"--runtime ascend -e ASCEND_VISIBLE_DEVICES={first} -e ASCEND_RUNTIME_OPTIONS=VIRTUAL"
    node.ssh(f"docker run -d --name serve --restart always {given} {images.BUSYBOX}")
    node.reboot()
    node.ssh("systemctl start docker")
    assert (slices(node), node.ssh(f"docker exec serve ls /dev/davinci{first}").strip()) == (
        SLICES[name],
        f"/dev/davinci{first}",
    )
    node.ssh("docker rm -f serve")


def test_they_survive_a_rollback(bastion, nodes, set_up):
    nodes["built"].ssh(f"lab-hardware fault build {NEW}")
    run = bastion.play("upgrade", "--limit=built", npu_driver_version=NEW)
    nodes["built"].ssh("lab-hardware heal")
    assert (state(run, "upgrade", "built"), slices(nodes["built"])) == ("rolled-back", SLICES["built"])


def test_they_are_taken_off_for_accept_and_put_back_also_after_a_kill(bastion, nodes, set_up):
    nodes["built"].ssh("lab-hardware fault dmi hangs")
    killed = bastion.start("accept", "--limit=built")
    killed.await_text("waiting for its tests")
    killed.kill()
    assert slices(nodes["built"]) == []
    nodes["built"].ssh("lab-hardware heal")
    nodes["built"].reboot()
    run = bastion.must_play("accept", "--limit=built")
    assert (state(run, "accept", "built"), slices(nodes["built"])) == ("accepted", SLICES["built"])


def test_ours_and_a_switch_set_by_hand_survive_a_staged_upgrade_and_the_flash_of_the_mcus(lab, bastion, nodes, set_up):
    archives.mcu(lab.packages, "310p", "24.6.3")
    nodes["staged"].ssh("echo y | npu-smi set -t device-share -i 32896 -d 1")
    versions = {"npu_driver_version": NEW, "npu_driver_mcu_version": "24.6.3", "npu_driver_mcu_wait": 1}
    bastion.must_play("upgrade", "--limit=staged", ascend_allow_reboot=True, **versions)
    is_shared = "True" in nodes["staged"].ssh("npu-smi info -t device-share -i 32896 -c 1")
    assert (slices(nodes["staged"]), is_shared) == (SLICES["staged"], True)


def test_they_survive_the_takeover_of_a_preinstalled_driver_and_go_with_remove(bastion, nodes, set_up):
    bastion.must_play("upgrade", "--limit=theirs", npu_driver_version=NEW, npu_driver_mode="os_managed")
    assert slices(nodes["theirs"]) == SLICES["theirs"]
    bastion.must_play("remove", "--limit=theirs")
    assert (slices(nodes["theirs"]), nodes["theirs"].ssh("ls /etc/systemd/system | grep sharing || true")) == ([], "")
