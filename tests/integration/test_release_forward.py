"""Nodes that release 0.1.0 set up are brought forward under running jobs."""

from types import SimpleNamespace

import pytest
from lab.spec import NodeSpec
from lab.vendor import archives
from support import release
from support.driver import STATE, VERSION, reloads, zero
from support.workloads import KEY_910, pod

pytestmark = pytest.mark.extended
FLEET = (
    NodeSpec("managed", preinstalled=VERSION, kae=True),
    # The release takes the first chip for all of them.
    NodeSpec("staged", containerd="2", chip_start=0, variables={"npu_driver_mode": "precompiled"}),
    NodeSpec("elsewhere"),
)
WANTED = {"npu_driver_version": VERSION, "kae_engines": [{"name": "hisi_hpre", "vfs": 2, "vf_qos": 300}]}
NAMES = ("managed", "staged", "elsewhere")
MOUNT_UNIT = "/etc/systemd/system/usr-local-Ascend-driver.mount"
HOOK = "/usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-hook"


@pytest.fixture(scope="module", autouse=True)
def lives(lab, bastion, nodes, workloads):
    """The release makes the bundle and sets each node up, from a runtime package that it can unpack."""
    released = {"env": release.environment(lab, "0.1.0"), **WANTED}
    archives.runtime(lab.packages, "7.3.0", self_links=False)
    nodes["elsewhere"].install_driver_by_hand(VERSION, "--install-path=/srv/elsewhere")
    bastion.must_play("bundle", ascend_node="managed", **released)
    nodes["managed"].ssh("/usr/local/Ascend/driver/script/uninstall.sh")
    nodes["managed"].ssh("rm -r /root/ascend_check")
    bastion.must_play("site", "--limit", "managed", npu_driver_mode="os_managed", **released)
    bastion.must_play("site", **released)
    archives.runtime(lab.packages, "7.3.0")
    workloads.run(*(pod(name, {KEY_910: 2}, node=name) for name in NAMES))
    return {name: workloads.life(name) for name in NAMES}


def test_verify_passes_them_and_names_what_the_release_left_out(bastion):
    run = bastion.must_play("verify", **WANTED)
    assert run.said("managed", "kae.boot").startswith("pass")
    assert "asdrv_vascend_adapt, ts_agent" in run.said("staged", "driver.modules")


def boots_and_reloads(nodes):
    return {name: (node.boot_id(), reloads(node)) for name, node in nodes.items()}


@pytest.fixture(scope="module")
def brought_forward(bastion, nodes):
    """The checkout's first run of site, which also meets a damaged hook. Gives the run, and how things were before."""
    sound_hook = nodes["managed"].read(HOOK)
    zero(nodes["managed"], HOOK)
    before = boots_and_reloads(nodes)
    run = bastion.must_play("site", **WANTED, ascend_allow_reboot=True)
    return SimpleNamespace(run=run, sound_hook=sound_hook, boots_and_reloads=before)


def test_site_brings_them_forward_and_disturbs_nothing(bastion, nodes, workloads, lives, brought_forward):
    run = brought_forward.run
    assert run.statuses == dict.fromkeys(NAMES, "pass")
    assert {name: workloads.life(name) for name in NAMES} == lives
    assert boots_and_reloads(nodes) == brought_forward.boots_and_reloads
    assert nodes["managed"].read(HOOK) == brought_forward.sound_hook
    assert "rke2-agent.service" in nodes["elsewhere"].read(MOUNT_UNIT)
    assert "WARNING" not in nodes["staged"].ssh("npu-smi info")
    assert "ts_agent" not in nodes["staged"].ssh("ls /sys/module")
    assert "dms_events_conf.lst, debug_switch.ko, ts_debug.ko" in run.said("staged", "driver.files")
    assert "wait for the next boot" in run.said("staged", "driver.files")
    assert set(bastion.must_play("site", **WANTED).changed.values()) == {0}


@pytest.fixture(scope="module")
def jobs_ended(workloads, brought_forward):
    workloads.clear()


@pytest.fixture(scope="module")
def rebooted(bastion, nodes, jobs_ended):
    """Every node has booted again, with slow chips. Gives the state of KAE's unit then, and the next run of site."""
    for node in nodes.values():
        node.ssh("lab-hardware fault slow-chips 4")
        node.reboot()
    kae_unit = nodes["managed"].ssh("systemctl is-active npuops-kae; true").strip()
    return kae_unit, bastion.must_play("site", **WANTED, npu_verify_probe_image="")


def test_the_releases_bundle_boots_and_its_kae_set_up_is_restored(rebooted):
    kae_unit, run = rebooted
    assert kae_unit == "active"
    assert set(run.changed.values()) == {0}
    assert "wait for the next boot" not in run.said("staged", "driver.files")
    assert run.said("staged", "driver.modules").startswith("pass")


def test_remove_leaves_the_labels_that_the_release_did_not_record_setting(lab, bastion, nodes, jobs_ended):
    bastion.must_play("remove", "--limit", "managed")
    assert "accelerator" in lab.cluster.get("node", "managed")["metadata"]["labels"]
    assert nodes["managed"].ssh(f"ls {STATE} 2>/dev/null; true") == ""
