"""maintain, on a fleet that has every kind of node."""

import json

import pytest
import yaml
from lab import images, packages
from lab.host import wait_for
from lab.spec import KERNEL, NodeSpec
from lab.vendor import archives
from support.workloads import KEY_310P, controller, pod

VERSION, NEXT = "24.1.0", packages.NEXT_KERNEL
KAE = {"kae_engines": [{"name": "hisi_hpre", "parameters": {"uacce_mode": 1}, "vfs": 2}]}
FLEET = (
    NodeSpec("built", "310p", variables={"npu_driver_mode": "os_managed", "npu_driver_version": VERSION}),
    NodeSpec("staged", "310p", variables={"npu_driver_mode": "precompiled", "npu_driver_version": VERSION}),
    NodeSpec("kae", "none", kae=True, variables=KAE | {"kae_device_plugin_image": images.KAE_PLUGIN}),
)
PHASE = "npuops.ascend/upgrade"
COUNT = {"name": "Count", "ansible.builtin.shell": "echo {{ ansible_facts.kernel }} $(id -un) >>/var/tmp/runs"}


def installing(kernel):
    install = f"touch /boot/vmlinuz-{kernel}; mkdir -p /lib/modules/{kernel}"
    choose = f"echo GRUB_DEFAULT={kernel} >/etc/default/grub; echo {kernel} >/etc/lab/kernel"
    return {"ansible.builtin.shell": f"{install}; {choose}"}


@pytest.fixture(scope="module", autouse=True)
def converged(bastion):
    bastion.must_play("site")


@pytest.fixture
def job(work):
    """The Pod of a job on `built`."""
    work.create(controller("Job", pod("serving", {KEY_310P: 1}, node="built", restartPolicy="Never")))
    return work.running_of("serving")[0]["metadata"]["name"]


@pytest.fixture
def tasks(lab, nodes, tmp_path):
    """Writes a task file, and gives the variable that names it."""
    lab.cluster.kubectl("delete", "configmap", "npuops-ascend-maintain", "-n", "kube-system", "--ignore-not-found")
    for node in nodes.values():
        node.ssh(": >/var/tmp/runs")

    def write(*listed):
        (tmp_path / "tasks.yml").write_text(yaml.safe_dump(list(listed)))
        return {"ascend_maintain_tasks": str(tmp_path / "tasks.yml")}

    return write


def results(run):
    return json.loads((run.folder / "ascend-report/maintain.json").read_text())["nodes"]


def states(run):
    return {name: entry["state"] for name, entry in results(run).items()}


def runs(node):
    return len(node.read("/var/tmp/runs").splitlines())


def standing(lab, name):
    found = lab.cluster.get("node", name)
    return found["metadata"]["labels"].get(PHASE), found["spec"].get("unschedulable", False)


def test_a_preview_and_a_file_with_a_slip_touch_no_node(lab, bastion, nodes, tasks):
    unset = {"ansible.builtin.debug": {"msg": "{{ kernel }}"}}
    preview = bastion.must_play("maintain", "--check", **tasks(COUNT, unset), ascend_maintain_reboot=True)
    assert preview.text.count("the variable kernel") == 1
    assert "3 idle" in preview.text
    slip = bastion.play("maintain", "-l", "kae", **tasks(COUNT, {"ansible.builtin.comand": "true"}))
    assert slip.status != 0
    assert "ansible.builtin.comand" in slip.text
    assert {name: (runs(node), *standing(lab, name)) for name, node in nodes.items()} == dict.fromkeys(
        nodes, (0, None, False)
    )


def test_a_failed_task_stops_the_rollout_and_the_node_can_be_given_up(lab, bastion, nodes, tasks):
    wanted = tasks(COUNT, {"name": "Flash {{ it }}", "ansible.builtin.fail": {"msg": "a secret"}})
    failed = bastion.play("maintain", "-l", "kae", **wanted)
    assert (failed.status, standing(lab, "kae")) == (2, ("failed", True))
    assert "npuops.ascend.maintain --limit kae` with the job's own -e options" in results(failed)["kae"]["detail"]
    assert "secret" not in json.dumps(lab.cluster.get("node", "kae"))
    given_up = bastion.must_play("maintain", "-l", "kae", ascend_upgrade_abandon=True)
    assert (states(given_up), standing(lab, "kae"), runs(nodes["kae"])) == ({"kae": "abandoned"}, (None, False), 1)


def test_a_job_is_evicted_before_the_tasks_whose_claim_lives_on_and_a_killed_run_is_resumed(
    lab, bastion, nodes, work, tasks, job
):
    def heartbeat():
        return json.loads(lab.cluster.get("node", "built")["metadata"]["annotations"][PHASE])["heartbeat"]

    wanted = tasks(COUNT, {"ansible.builtin.shell": "until [ -e /run/go-on ]; do sleep 0.2; done"})
    wanted["ascend_upgrade_evict"] = True
    started = bastion.start("maintain", "-l", "built", **wanted)
    try:
        wait_for("the tasks", lambda: runs(nodes["built"]))
        assert job not in [entry["metadata"]["name"] for entry in work.all()]
        first = heartbeat()
        wait_for("a heartbeat", lambda: heartbeat() > first)
    finally:
        started.kill()
        nodes["built"].ssh("touch /run/go-on")
    assert standing(lab, "built") == ("tasks", True)
    assert states(bastion.must_play("maintain", "-l", "built", **wanted)) == {"built": "maintained"}
    assert (standing(lab, "built"), runs(nodes["built"])) == (("done", False), 2)
    assert lab.cluster.get("configmap", "npuops-ascend-maintain", "-n", "kube-system").get("data", {}) == {}


def test_a_new_kernel_is_rolled_over_the_fleet_and_no_node_boots_it_without_a_driver(lab, bastion, nodes, tasks):
    wanted = tasks(COUNT, installing(NEXT)) | {"ascend_maintain_reboot": True}
    boot = nodes["staged"].read("/proc/sys/kernel/random/boot_id")
    halted = bastion.play("maintain", **wanted)
    assert states(halted) == {"built": "maintained", "staged": "failed", "kae": "deferred"}
    assert NEXT in results(halted)["staged"]["detail"]
    assert nodes["staged"].read("/proc/sys/kernel/random/boot_id") == boot
    bastion.must_play("bundle", ascend_node="built")
    resumed = bastion.must_play("maintain", **wanted)
    assert states(resumed) == {"built": "current", "staged": "maintained", "kae": "maintained"}
    assert {name: runs(node) for name, node in nodes.items()} == dict.fromkeys(nodes, 1)
    assert nodes["kae"].read("/var/tmp/runs").split()[1] == "root"
    report = bastion.must_play("verify")
    for name in ("built", "staged"):
        assert (report.report["nodes"][name]["versions"]["kernel"], standing(lab, name)) == (NEXT, ("done", False))
        assert report.check(name, "probe.pod")["status"] == "pass"


def test_a_kernel_that_needs_the_new_driver_comes_with_it_and_with_firmware_in_one_drain(
    lab, bastion, nodes, tasks, job
):
    node, versions = nodes["built"], {"npu_driver_firmware_version": "7.7.0.6.236", "npu_driver_mcu_version": "24.6.3"}
    archives.firmware(lab.packages, "310p", versions["npu_driver_firmware_version"])
    archives.mcu(lab.packages, "310p", versions["npu_driver_mcu_version"])
    (kernel,) = {KERNEL, NEXT} - {node.read("/proc/sys/kernel/osrelease").strip()}
    node.ssh(f"lab-hardware fault build {VERSION}@{kernel}; : >/var/log/lab-installer-calls")
    versions["npu_driver_version"] = "25.2.0"
    wanted = (
        tasks(COUNT, installing(kernel)) | versions | {"ascend_maintain_reboot": True, "ascend_upgrade_evict": True}
    )

    done = bastion.must_play("maintain", "-l", "built", ascend_maintain_upgrade=True, npu_driver_mcu_wait=2, **wanted)
    assert (states(done), runs(node), standing(lab, "built")) == ({"built": "maintained"}, 1, ("done", False))
    assert [done.text.count(f"built: {step}") for step in ("cordoned", "evicting", "rebooting")] == [1, 1, 1]
    assert [call.split()[0] for call in node.read("/var/log/lab-installer-calls").splitlines()] == [
        "firmware",
        "driver",
    ]
    report = bastion.must_play("verify", "-l", "built", **versions)
    assert report.report["nodes"]["built"]["versions"]["kernel"] == kernel
    checks = ("driver.version", "firmware.version", "mcu.version", "probe.pod")
    assert [report.check("built", check)["status"] for check in checks] == ["pass"] * 4


@pytest.mark.extended
def test_a_precompiled_driver_and_a_kernel_take_one_reboot(lab, bastion, nodes, tasks):
    node, version = nodes["staged"], "25.3.rc1"
    (kernel,) = {KERNEL, NEXT} - {node.read("/proc/sys/kernel/osrelease").strip()}
    for each in (KERNEL, NEXT):
        packages.bundle(lab.packages, "310p", version, each)
    wanted = tasks(installing(kernel)) | {"ascend_maintain_reboot": True, "ascend_maintain_upgrade": True}
    done = bastion.must_play("maintain", "-l", "staged", npu_driver_version=version, **wanted)
    assert (states(done), done.text.count("staged: rebooting")) == ({"staged": "maintained"}, 1)
    assert node.ssh("npu-smi -v; cat /proc/sys/kernel/osrelease").split()[-2:] == [version, kernel]
