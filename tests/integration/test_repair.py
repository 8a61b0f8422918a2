"""A chip fails: the diagnosis, the evidence, the reset and the repair.

The inventory and the kubeconfig come from the command line alone, and the account has only the manual's roles.
"""

import json
import re
import shlex
import tarfile

import pytest
from lab import fabric
from lab.host import wait_for
from lab.spec import NodeSpec
from support.cluster_story import least_kubeconfig
from support.interruptions import kill_in
from support.workloads import KEY_310P, KEY_910, controller, pod

NETWORK = {"npu_network_subnet": fabric.SUBNET, "npu_network_node_index": 1}
FLEET = (NodeSpec("npu", preinstalled="25.2.0", switches=("leaf-a",), variables=NETWORK),)
RESETTABLE, IGNORED = "8C084E00", "80E21007"
RESET, EVICT, REBOOT = ({f"ascend_allow_{what}": True} for what in ("reset", "eviction", "reboot"))
RECORD = "/var/lib/npuops/ascend/repairs.json"


class Operator:
    def __init__(self, lab, bastion, kubeconfig):
        self.lab, self.bastion, self.kubeconfig = lab, bastion, kubeconfig
        self.env = {"ANSIBLE_INVENTORY": "localhost,", "KUBECONFIG": "/nonexistent"}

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


@pytest.fixture(scope="module")
def duo(lab, bastion, nodes, operator):
    """Add a second node, which has Duo cards."""
    (nodes["duo"],) = lab.add(NodeSpec("duo", "310p", preinstalled="25.2.0"))
    bastion.must_play("site")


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


def test_a_neighbours_job_is_evicted_only_when_allowed_and_a_killed_repair_is_finished_with_one_reset(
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
    assert all(named in plan.text for named in ("chips 0-7", "Job/train"))
    kept = contents(plan.new_data("repair")["evidence"])
    assert RESETTABLE.encode() in kept["npu-smi/health.txt"]
    assert RESETTABLE.encode() in kept["cluster/plugin-view.json"]
    assert job.encode() in kept["cluster/pods.json"]
    assert {"npu-smi/ecc.txt", "npu-smi/board.txt", "hccn_tool/link.txt", "cluster/plugin-events.json"} <= set(kept)
    assert [name for name, content in kept.items() if b"hunter2" in content or name.startswith("vendor/")] == []

    refused = operator.repair(**RESET)
    assert state(refused) == "deferred"
    assert (work.life(job), resets(nodes["npu"]), standing(lab)) == (life, [], (False, None))

    kill_in("resetting", lab, operator.start("repair", ascend_node="npu", **RESET, **EVICT))
    assert (standing(lab)[0], job in [entry["metadata"]["name"] for entry in work.all()]) == (True, False)
    done = operator.type(refused.suggestion("repair", "ascend_allow_eviction"))
    assert state(done) == "mended"
    assert f"A Pod ran on chip {bad}." in done.text
    assert (resets(nodes["npu"]), standing(lab), offered(lab)) == (["0 1 2 3 4 5 6 7"], (False, None), 8)
    assert "ipaddr:" in nodes["npu"].ssh(f"hccn_tool -i {bad} -ip -g")


@pytest.mark.extended
@pytest.mark.usefixtures("duo")
def test_a_duos_reset_leaves_the_other_cards_pods_running(lab, nodes, operator, fail, work):
    work.run(*(pod(f"serve-{number}", {KEY_310P: 1}, node="duo") for number in range(4)))
    on = {chip_of(work, f"serve-{number}"): f"serve-{number}" for number in range(4)}
    lives = {on[chip]: work.life(on[chip]) for chip in (2, 3)}
    fail(5, RESETTABLE, name="duo")
    (bad,) = operator.play("find_pods", ascend_device="unhealthy").data("find_pods")["bad_chips"]
    assert (bad["node"], bad["device"], bad["serial"], bad["withheld"]) == ("duo", "Ascend310P-5", "102350132896", True)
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


def test_a_part_that_must_be_returned_quarantines_the_node_until_it_is_swapped(lab, nodes, operator, fail, work):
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
    (bad,) = run.new_data("repair")["bad_chips"]
    assert (bad["serial"], bad["bus_id"], bad["withheld"]) == ("102350000003", "0000:82:00.0", False)
    assert (bad["remedy"], bad["faults"][0]["source"]) == ("replace", "the cluster's table")
    assert (resets(nodes["npu"]), standing(lab)) == ([], (True, None))
    assert lab.cluster.get("node", "npu")["metadata"]["labels"]["npuops.ascend/closed"] == "quarantined"
    audit = operator.play("verify")
    (case,) = audit.data("report")["service"]["npu"]["cases"]
    assert (case["serial"], case["evidence"]) == (bad["serial"], run.new_data("repair")["evidence"])

    work.create(pod("waiting", {KEY_910: 1}, node="npu"))
    findings = operator.play("explain", ascend_pod="default/waiting").data("explain")["findings"]
    assert {"quarantined", "open_case"} <= {finding["id"] for finding in findings}
    work.clear()
    nodes["npu"].ssh("lab-hardware heal; lab-hardware swap 3; hccn_tool -i 3 -cfg recovery")
    back = operator.type(run.suggestion("repair", "ascend_allow_reset"))
    assert state(back) == "mended"
    assert "A Pod ran on chip 3." in back.text
    events = lab.cluster.kubectl("describe", "node", "npu").partition("\nEvents:")[2]
    assert re.findall(r"(\w+) +AscendRepairEnded", events)[-2:] == ["Warning", "Normal"]
    assert standing(lab) == (False, None)


def test_npu_reset_spares_a_process_says_yes_to_no_more_than_it_planned_and_restores_the_address(nodes, operator, fail):
    def reset():
        return operator.bastion.module("npu", "npu_reset", device="Ascend910-2")

    node = nodes["npu"]
    fail(2, "", "reset kills", is_withheld=False)
    node.ssh("systemd-run --unit=job lab-hardware job 7")
    refused = reset()
    node.ssh("systemctl is-active job && systemctl stop job")
    assert (refused["failed"], "sleep (pid" in refused["msg"]) == (True, True)
    fail(2, "", "hccs hidden", is_withheld=False)
    assert (reset()["failed"], resets(node)) == (True, [])
    fail(2, "", "hccs off", is_withheld=False)
    assert (reset()["chips"], resets(node)) == ([2], ["2"])
    assert "ipaddr:" in node.ssh("hccn_tool -i 2 -ip -g")


@pytest.mark.parametrize(
    "variables", [{"ascend_evidence_vendor_logs": True}, {"ansible_port": 1}], ids=["vendor", "no-ssh"]
)
def test_evidence_has_the_vendors_logs_on_request_and_the_clusters_part_without_ssh(operator, variables):
    run = operator.play("evidence", "--limit", "npu", **variables)
    (path,) = run.folder.glob("ascend-report/evidence-npu-*.tar.gz")
    kept = contents(path)
    assert (run.status, run.changed["npu"], "cluster/node.json" in kept) == (0, 0, True)
    assert any(name.startswith("vendor/npu_log_collect_") for name in kept) == ("ansible_port" not in variables)


@pytest.mark.extended
@pytest.mark.usefixtures("duo")
def test_a_duo_that_has_left_the_bus_comes_back_with_a_reboot_which_needs_its_own_opt_in(lab, nodes, operator, fail):
    boot = nodes["duo"].boot_id()
    fail(4, "", "off-bus 4 until-reboot", name="duo")
    first = operator.repair("duo", **RESET)
    assert (state(first), nodes["duo"].boot_id(), standing(lab, "duo")) == ("deferred", boot, (False, None))
    assert state(operator.type(first.suggestion("ascend_allow_reboot=true"))) == "mended"
    assert (offered(lab, "duo"), standing(lab, "duo")) == (4, (False, None))
