"""A fleet that release 0.2.0 set up with default settings is brought forward under running jobs.

It has a cluster of its own, since that of test_release_forward.py has the objects of release 0.1.0.
"""

from lab import images
from lab.spec import NodeSpec
from support import release
from support.driver import VERSION, reloads
from support.workloads import KEY_910, controller, pod

FLEET = (
    NodeSpec("member", variables={"npu_driver_version": VERSION}),
    NodeSpec("alone", docker="26", kubelet=False, preinstalled=VERSION, variables={"ascend_kubernetes": False}),
)
NPU_SMI = "LD_LIBRARY_PATH=$(echo /usr/local/Ascend/driver/lib64/* | tr ' ' :) npu-smi info"
CONTAINER = "docker inspect -f '{{.State.Running}} {{.State.Pid}} {{.State.StartedAt}}' job"


def test_site_brings_the_fleet_forward_and_restarts_no_job(lab, bastion, nodes, workloads):
    folder = lab.folder / "reports"
    bastion.must_play("site", env=release.environment(lab, "0.2.0"), ascend_report_dir=str(folder))
    workloads.create(controller("Deployment", pod("serving", {KEY_910: 1})))
    workloads.run(pod("training", {KEY_910: 2}))
    pods = ["training", workloads.running_of("serving")[0]["metadata"]["name"]]
    nodes["alone"].ssh(f"docker run -d --name job --runtime=ascend -e ASCEND_VISIBLE_DEVICES=3 {images.BUSYBOX}")

    def lives():
        """What changes if a job or an engine is restarted, or a node is rebooted or reloaded."""
        return (
            [workloads.life(name) for name in pods],
            nodes["alone"].ssh(CONTAINER),
            [(node.boot_id(), node.ssh("pidof containerd dockerd kubelet; true")) for node in nodes.values()],
            reloads(nodes["member"]),
        )

    before = lives()
    assert before[1].startswith("true")
    bastion.must_play("site", ascend_report_dir=str(folder))
    assert lives() == before

    workloads.run(pod("next", {KEY_910: 1}))
    assert all("910B" in workloads.execute(name, NPU_SMI) for name in (*pods, "next"))
    assert "910B" in nodes["alone"].ssh("docker exec -i job sh", stdin=NPU_SMI)
    assert bastion.must_play("site", ascend_report_dir=str(folder)).changed == {"member": 0, "alone": 0}
    assert len(list(folder.glob("history/report-*.json"))) == 3
