"""A chip fails: the diagnosis, the evidence, the reset and the repair.

The inventory and the kubeconfig come from the command line alone, and the account has only the manual's roles.
"""

import json
import re
import shlex
import tarfile

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._core.invocation import Invocation
from lab import fabric
from lab.host import wait_for
from lab.spec import NodeSpec
from support import suggestions
from support.cluster_story import least_kubeconfig
from support.interruptions import kill_in
from support.workloads import KEY_310P, KEY_910, controller, pod

NETWORK = {"npu_network_subnet": fabric.SUBNET, "npu_network_node_index": 1}
FLEET = (
    NodeSpec("npu", preinstalled="25.2.0", switches=("leaf-a",), variables=NETWORK),
    NodeSpec("duo", "310p", preinstalled="25.2.0"),
)
RESETTABLE, BROKEN, IGNORED = "8C084E00", "80E18402", "80E21007"
RESET, EVICT, REBOOT = ({f"ascend_allow_{what}": True} for what in ("reset", "eviction", "reboot"))
RECORD = "/var/lib/npuops/ascend/repairs.json"


class Operator:
    def __init__(self, lab, bastion, kubeconfig):
        self.lab, self.bastion, self.kubeconfig = lab, bastion, kubeconfig
        self.env = {"ANSIBLE_INVENTORY": "localhost,", "KUBECONFIG": "/nonexistent", "KUBE_EDITOR": "true"}

    def start(self, playbook, *arguments, **variables):
        given = {"ascend_kubeconfig": self.kubeconfig} | variables
        return self.bastion.start(playbook, "-i", self.lab.inventory, *arguments, env=self.env, **given)

    def play(self, playbook, *arguments, **variables):
        return self.start(playbook, *arguments, **variables).wait()

    def repair(self, node="npu", *arguments, **variables):
        return self.play("repair", *arguments, ascend_node=node, **variables)

    def type(self, command):
        return self.bastion.command(*shlex.split(command), env=self.env)


@pytest.fixture(scope="module")
def operator(lab, bastion, workloads, nodes):
    bastion.must_play("site")
    # The driver's own hook would hide it if we forgot the chips' network.
    nodes["npu"].ssh("rm /usr/bin/device_boot_init.sh")
    return Operator(lab, bastion, least_kubeconfig(lab, workloads))


def offered(lab, name="npu"):
    allocatable = lab.cluster.get("node", name)["status"]["allocatable"]
    return int(allocatable[KEY_910 if name == "npu" else KEY_310P])


def standing(lab, name="npu"):
    found = lab.cluster.get("node", name)
    return found["spec"].get("unschedulable", False), found["metadata"]["labels"].get("npuops.ascend/upgrade")


def resets(node):
    return node.ssh("cat /etc/lab/resets 2>/dev/null; true").splitlines()


def state(run):
    found = run.new_data("repair")["state"]
    assert (run.status != 0) == (found in ("deferred", "not mended"))
    return found


@pytest.fixture
def fail(lab, nodes, operator, work):
    """Makes a chip fail, and waits until the plugin withholds it. The node is well again after the test."""
    touched = set()

    def make(chip, code, *further, name="npu", is_withheld=True):
        touched.add(name)
        before = offered(lab, name)
        faults = [*further, *[f"health {chip} Alarm {code}"] * bool(code)]
        nodes[name].ssh("; ".join(f"lab-hardware fault {fault}" for fault in faults))
        wait_for("the plugin", lambda: not is_withheld or offered(lab, name) < before)

    yield make
    for name in touched:
        nodes[name].ssh(f"lab-hardware heal; rm -f {RECORD} /etc/lab/resets")
        wait_for("all chips", lambda name=name: offered(lab, name) == (8 if name == "npu" else 4))


def chip_of(work, name):
    def annotated():
        return work.get(name)["metadata"].get("annotations", {}).get("huawei.com/AscendReal")

    return int(wait_for("the plugin's annotation", annotated).rpartition("-")[2])


def contents(path):
    with tarfile.open(path) as archive:
        return {member.name.partition("/")[2]: archive.extractfile(member).read() for member in archive}


def test_a_neighbours_job_is_spared_until_eviction_is_allowed_and_the_node_ends_verified(
    lab, nodes, operator, fail, work
):
    work.create(
        controller("Job", pod("train", {KEY_910: 1}, node="npu", restartPolicy="Never", env={"KEY": "hunter2"}))
    )
    job = work.running_of("train")[0]["metadata"]["name"]
    bad, life = (chip_of(work, job) + 1) % 8, work.life(job)
    fail(bad, RESETTABLE, "queries 1")

    plan = operator.repair()
    assert state(plan) == "planned"
    assert "takes down chip 0, 1, 2, 3, 4, 5, 6, 7" in plan.text
    assert "It stops - Job/train in default" in plan.text
    kept = contents(plan.new_data("repair")["evidence"])
    assert RESETTABLE.encode() in kept["npu-smi/health.txt"]
    assert RESETTABLE.encode() in kept["cluster/plugin-view.json"]
    assert job.encode() in kept["cluster/pods.json"]
    assert {"npu-smi/ecc.txt", "npu-smi/board.txt", "hccn_tool/link.txt", "cluster/plugin-events.json"} <= set(kept)
    assert [name for name, content in kept.items() if b"hunter2" in content or name.startswith("vendor/")] == []

    refused = operator.repair(**RESET)
    assert state(refused) == "deferred"
    assert (work.life(job), resets(nodes["npu"]), standing(lab)) == (life, [], (False, None))

    done = operator.type(refused.suggestion("repair", "ascend_allow_eviction"))
    assert state(done) == "mended"
    assert f"A Pod ran on chip {bad}." in done.text
    assert (resets(nodes["npu"]), standing(lab), offered(lab)) == (["0 1 2 3 4 5 6 7"], (False, None), 8)
    assert "ipaddr:" in nodes["npu"].ssh(f"hccn_tool -i {bad} -ip -g")

    work.clear()
    fail(bad, RESETTABLE)
    again = operator.repair(**RESET, **REBOOT)
    assert state(again) == "not mended"
    assert "The fault is back after a reset" in again.text
    assert "The device plugin keeps new work off it" in again.text
    assert (len(resets(nodes["npu"])), standing(lab)) == (1, (False, None))


@pytest.mark.extended
def test_a_duos_reset_leaves_the_other_cards_pods_running(lab, nodes, operator, fail, work):
    work.run(*(pod(f"serve-{number}", {KEY_310P: 1}, node="duo") for number in range(4)))
    on = {chip_of(work, f"serve-{number}"): f"serve-{number}" for number in range(4)}
    lives = {on[chip]: work.life(on[chip]) for chip in (2, 3)}
    fail(5, RESETTABLE, name="duo")
    (bad,) = operator.play("find_pods", ascend_device="unhealthy").data("find_pods")["bad_chips"]
    assert (bad["node"], bad["device"], bad["serial"], bad["withheld"]) == ("duo", "Ascend310P-5", "102350032896", True)
    assert ([entry["name"] for entry in bad["pods"]], bad["faults"][0]["source"]) == ([on[5]], "the device plugin")
    held = operator.bastion.module("duo", "npu_reset", device="5")
    assert held["failed"]
    assert sorted(name for name in on.values() if name in held["msg"]) == sorted([on[4], on[5]])

    assert state(operator.repair("duo", **RESET, **EVICT, ascend_allow_data_loss=True)) == "mended"
    assert resets(nodes["duo"]) == ["4 5"]
    assert {entry["metadata"]["name"] for entry in work.all("--field-selector=metadata.namespace=default")} == set(
        lives
    )
    assert {name: work.life(name) for name in lives} == lives


def test_a_part_that_must_be_returned_keeps_the_node_cordoned_until_it_is_swapped(lab, nodes, operator, fail, work):
    """By this cluster's table the code needs a new part, and the plugin has yet to read that."""
    fail(3, IGNORED, "stubborn 3", "table-unread", is_withheld=False)
    table = json.dumps({"SeparateNPUCodes": [IGNORED]})
    lab.cluster.kubectl(
        "create", "configmap", "mindx-dl-fault-config", "-n", "kube-system", f"--from-literal=faultCode.json={table}"
    )
    try:
        run = operator.repair(**RESET, **REBOOT, **EVICT)
    finally:
        lab.cluster.kubectl("delete", "configmap", "mindx-dl-fault-config", "-n", "kube-system")
    assert state(run) == "not mended"
    for said in (
        "by the cluster's table",
        "serial number 102350000003, PCI address 0000:82:00.0",
        "does not keep work off it",
    ):
        assert said in run.text
    assert (resets(nodes["npu"]), standing(lab)) == ([], (True, "failed"))

    # Neither another chip's repair nor the passing of its code gives this card back.
    nodes["npu"].ssh("lab-hardware heal")
    assert state(operator.repair(ascend_device="1", **RESET)) == "not mended"
    assert standing(lab) == (True, "failed")

    work.create(pod("waiting", {KEY_910: 1}, node="npu"))
    assert "is in the repair's phase failed" in operator.play("explain", ascend_pod="default/waiting").text
    work.clear()
    nodes["npu"].ssh("lab-hardware swap 3; hccn_tool -i 3 -cfg recovery")
    back = operator.type(run.suggestion("repair", "ascend_allow_reset"))
    assert state(back) == "mended"
    assert "A Pod ran on chip 3." in back.text
    events = lab.cluster.kubectl("describe", "node", "npu").partition("\nEvents:")[2]
    assert re.search(r"Warning +AscendRepairEnded .* has ended the repair of a chip: failed\. \S", events)
    assert re.search(r"Normal +AscendRepairEnded .* has ended the repair of a chip: done\.", events)
    assert standing(lab) == (False, None)


@pytest.mark.extended
def test_an_isolated_chip_is_named_by_verify_and_freed_by_repair(lab, nodes, operator, fail):
    for _time in range(2):
        wait_for("all chips", lambda: offered(lab) == 8)
        fail(6, "80E01801")
        nodes["npu"].ssh("lab-hardware heal")
    said = operator.play("verify", "--limit", "npu").said("npu", "node.resources")
    assert "withholds Ascend910-6" in said
    assert "is isolated by the device plugin" in said
    assert state(operator.repair(**RESET)) == "mended"
    assert (resets(nodes["npu"]), offered(lab)) == ([], 8)


@pytest.mark.extended
def test_a_repair_that_is_killed_in_each_phase_goes_on_to_a_reboot_and_finishes(lab, nodes, operator, fail):
    boot = nodes["npu"].boot_id()
    fail(1, RESETTABLE, "stubborn 1 until-reboot")
    nodes["npu"].ssh(
        "printf '#!/bin/sh\\nexec hccn_tool -i $1 -cfg recovery\\n' >/usr/bin/device_boot_init.sh; chmod +x /usr/bin/device_boot_init.sh"
    )
    for phase in ("cordoned", "resetting", "rebooting", "verifying"):
        kill_in(phase, lab, operator.start("repair", ascend_node="npu", **RESET, **REBOOT))
        assert standing(lab)[0]
    assert state(operator.repair(**RESET, **REBOOT)) == "mended"
    nodes["npu"].ssh("rm /usr/bin/device_boot_init.sh")
    assert (len(resets(nodes["npu"])), standing(lab), offered(lab)) == (1, (False, None), 8)
    assert nodes["npu"].boot_id() != boot


@pytest.mark.extended
def test_repair_soon_after_a_boot_waits_for_the_chips_and_records_nothing(nodes, operator, fail):
    fail(0, "", "slow-chips 30", name="duo", is_withheld=False)
    nodes["duo"].reboot()
    boot = nodes["duo"].boot_id()
    run = operator.repair("duo", **RESET, **REBOOT)
    assert "still booting" in run.text
    assert (run.status, nodes["duo"].boot_id(), nodes["duo"].ssh(f"cat {RECORD} 2>/dev/null; true")) == (0, boot, "")


@pytest.mark.extended
def test_npu_reset_never_says_yes_to_more_than_it_planned(nodes, operator, fail):
    def reset(*arguments):
        return operator.bastion.module("npu", "npu_reset", *arguments, device="Ascend910-2")

    assert reset("--check")["chips"] == list(range(8))
    fail(2, "", "hccs hidden", is_withheld=False)
    assert "would reset more than the chip that was planned" in reset()["msg"]
    assert resets(nodes["npu"]) == []
    fail(2, "", "hccs off", is_withheld=False)
    assert (reset()["chips"], resets(nodes["npu"])) == ([2], ["2"])
    assert "ipaddr:" in nodes["npu"].ssh("hccn_tool -i 2 -ip -g")


@pytest.mark.extended
@pytest.mark.parametrize("how", ["kills", "fails-if-busy"])
def test_npu_reset_refuses_under_a_process_whether_the_reset_would_kill_it_or_fail(nodes, operator, fail, how):
    fail(0, "", f"reset {how}", is_withheld=False)
    nodes["npu"].ssh("systemd-run --unit=job lab-hardware job 7")
    result = operator.bastion.module("npu", "npu_reset", device="0")
    nodes["npu"].ssh("systemctl is-active job && systemctl stop job")
    assert "in use by sleep (pid" in result["msg"]
    assert resets(nodes["npu"]) == []


@pytest.mark.extended
def test_evidence_is_taken_while_npu_smi_hangs_and_the_api_server_is_down(lab, nodes, operator, fail, tmp_path):
    fail(0, "", "hang", is_withheld=False)
    nodes["npu"].ssh(
        "head -c 3000000 /dev/urandom | base64 >/var/log/nputools_LOG_ERR.log; echo password=hunter2 >>/var/log/nputools_LOG_ERR.log"
    )
    (tmp_path / "config").write_text(lab.cluster.kubeconfig.read_text().replace(":443", ":1"))
    run = operator.play(
        "evidence", ascend_node="npu", ascend_kubeconfig=str(tmp_path / "config"), ascend_evidence_max_mb=1
    )
    (path,) = run.folder.glob("ascend-report/evidence-npu-*.tar.gz")
    kept = contents(path)
    missing = json.loads(kept["index.json"])["missing"]
    assert (run.status, run.changed["npu"], path.stat().st_mode & 0o777) == (0, 0, 0o600)
    assert "timed out" in missing["npu-smi"]
    assert "cannot be reached" in missing["cluster"]
    assert kept["files/var/log/nputools_LOG_ERR.log"].endswith(b"password= [masked]\n")
    assert sum(map(len, kept.values())) <= 1 << 20
    assert b"Version=25.2.0" in kept["files/usr/local/Ascend/driver/version.info"]


@pytest.mark.extended
@pytest.mark.parametrize(
    "variables", [{"ascend_evidence_vendor_logs": True}, {"ansible_port": 1}], ids=["vendor", "no-ssh"]
)
def test_evidence_has_the_vendors_logs_on_request_and_the_clusters_part_without_ssh(operator, variables):
    run = operator.play("evidence", "--limit", "npu", **variables)
    kept = contents(next(run.folder.glob("ascend-report/evidence-npu-*.tar.gz")))
    assert "cluster/node.json" in kept
    assert any(name.startswith("vendor/npu_log_collect_") for name in kept) == ("ansible_port" not in variables)


@pytest.mark.extended
def test_a_broken_part_that_the_plugin_withholds_leaves_the_other_chips_in_service_and_is_excused(
    lab, nodes, operator, fail
):
    fail(4, BROKEN)
    fail(5, RESETTABLE)
    run = operator.repair(**RESET, **REBOOT)
    assert state(run) == "not mended"
    assert "Verified the node, but for its bad chips. A Pod ran on chip 5." in run.text
    assert (standing(lab), offered(lab)) == ((False, None), 7)


@pytest.mark.extended
def test_a_code_that_asks_only_for_another_run_gets_nothing(lab, nodes, operator, fail):
    fail(7, "80CB8009")
    run = operator.repair(**RESET, **REBOOT, **EVICT)
    assert (state(run), resets(nodes["npu"])) == ("nothing to do", [])
    assert "Run its job again" in run.text


@pytest.mark.extended
@pytest.mark.parametrize(
    "faults", [(RESETTABLE, "reset fails"), ("", "off-bus 4 until-reboot")], ids=["reset-fails", "off-bus"]
)
def test_a_reboot_needs_its_own_opt_in(lab, nodes, operator, fail, faults):
    boot = nodes["duo"].boot_id()
    fail(4, *faults, name="duo")
    first = operator.repair("duo", **RESET)
    assert (state(first), nodes["duo"].boot_id(), standing(lab, "duo")) == ("deferred", boot, (False, None))
    assert state(operator.type(first.suggestion("ascend_allow_reboot=true"))) == "mended"
    assert (offered(lab, "duo"), standing(lab, "duo")) == (4, (False, None))


@pytest.fixture(scope="module")
def own_resets(lab, nodes, operator):
    """From here on the Duo's plugin says that it does its own resets."""
    plugin = ("daemonset", "npuops-ascend-device-plugin-310p", "-n", "kube-system")
    patch = [{"op": "add", "path": "/spec/template/spec/containers/0/command/-", "value": "-hotReset=0"}]
    lab.cluster.kubectl("patch", *plugin, "--type=json", f"--patch={json.dumps(patch)}")
    lab.cluster.kubectl("rollout", "status", *plugin)
    wait_for("the plugin", lambda: "hotReset" in nodes["duo"].ssh("ps -eo args") and offered(lab, "duo") == 4)


@pytest.mark.extended
def test_a_plugin_that_does_its_own_resets_is_left_to_them(nodes, operator, fail, own_resets):
    fail(2, RESETTABLE, name="duo")
    started = operator.start("repair", ascend_node="duo", **RESET)
    started.await_text("the device plugin's own reset")
    nodes["duo"].ssh("lab-hardware reset 2")
    assert (state(started.wait()), resets(nodes["duo"])) == ("mended", [])


@pytest.mark.extended
@pytest.mark.parametrize("command", suggestions.for_host("npu"))
def test_each_suggested_command_reaches_the_users_hosts_and_cluster(lab, operator, command):
    given = Invocation(
        ["-i", str(lab.inventory), "-e", f"ascend_kubeconfig={operator.kubeconfig}"],
        "",
        ["kubectl", "--kubeconfig", str(lab.cluster.kubeconfig)],
    )
    typed = given.complete(command).strip("`")
    if typed.startswith("kubectl"):
        run = operator.type(typed + " --dry-run=server" * ("cordon" in typed))
        assert run.status == 0 or "(NotFound)" in run.text
    else:
        run = operator.type(f"{typed} --check")
        assert set(run.changed) & set(lab.nodes)
        # maintain has to be told its job again, as the run that it finishes was.
        assert run.status == 0 or "maintain" in typed
        assert "is not a variable" not in run.text


@pytest.mark.extended
def test_a_plugins_reset_that_never_comes_is_not_awaited_twice_and_a_hang_gets_a_reboot(operator, fail, own_resets):
    fail(2, RESETTABLE, name="duo")
    first = operator.repair("duo", **RESET, npu_driver_chip_wait=2)
    assert state(first) == "deferred"
    assert "Next - reboot duo." in operator.repair("duo").text
    fail(2, "", "hang until-reboot", name="duo", is_withheld=False)
    assert state(operator.repair("duo", **REBOOT, npu_verify_timeout=3)) == "mended"


@pytest.mark.extended
def test_the_plan_names_the_work_on_every_card_that_it_would_reset(operator, fail, work):
    work.run(*(pod(f"serve-{number}", {KEY_310P: 1}, node="duo") for number in range(4)))
    assert len({chip_of(work, f"serve-{number}") for number in range(4)}) == 4
    fail(2, RESETTABLE, name="duo")
    fail(4, RESETTABLE, name="duo")
    said = re.findall(r"It stops - (.*?) Lost for good - ", operator.repair("duo").text)
    assert sorted(re.findall(r"serve-\d", " ".join(said))) == [f"serve-{number}" for number in range(4)]
