"""Where playbooks and people meet on one node: nothing is stopped unasked, and each state has a way on."""

import json

import pytest
import yaml
from lab.host import wait_for
from lab.spec import NodeSpec
from support.interruptions import kill_in
from support.workloads import KEY_910, budget, controller, pod, refuse

pytestmark = pytest.mark.extended
OLD, NEW = "24.1.0", "25.2.0"
FLEET = (NodeSpec("npu", variables={"npu_driver_mode": "os_managed"}),)
PHASE, MARK = "npuops.ascend/upgrade", "npuops.ascend/cordon"


@pytest.fixture(scope="module", autouse=True)
def converged(bastion):
    bastion.must_play("site", npu_driver_version=OLD)


@pytest.fixture
def node(nodes):
    return nodes["npu"]


@pytest.fixture
def versions(node):
    """The node's driver, and the other one."""
    return (OLD, NEW) if OLD in node.ssh("npu-smi -v") else (NEW, OLD)


def standing(lab):
    """The Node's phase, and whether it is cordoned."""
    found = lab.cluster.get("node", "npu")
    return found["metadata"]["labels"].get(PHASE), found["spec"].get("unschedulable", False)


def result(run):
    return run.data("upgrade")["nodes"]["npu"]


def kill_while_building(bastion, node, version):
    node.ssh("lab-hardware fault slow-build 2")
    started = bastion.start("upgrade", npu_driver_version=version)
    try:
        wait_for("the build", lambda: node.ssh("ls /run/lab-building 2>/dev/null; true"))
    finally:
        started.kill()
    wait_for("the build to end", lambda: version in node.ssh("npu-smi -v 2>/dev/null; true"))
    node.ssh("lab-hardware heal")


def test_a_plugin_that_stays_away_causes_no_rollback_and_the_upgrade_can_be_given_up(
    lab, bastion, node, workloads, versions
):
    present, other = versions
    kill_while_building(bastion, node, other)
    lab.cluster.kubectl("taint", "node", "npu", "meanwhile=set:NoSchedule")
    halted = result(bastion.play("upgrade", npu_driver_version=other, npu_verify_plugin_wait=5))
    lab.cluster.kubectl("taint", "node", "npu", "meanwhile-")
    assert "no device plugin's Pod has come" in halted["detail"]
    assert "Name the nodes with --limit" in bastion.play("upgrade", ascend_upgrade_abandon=True).text
    assert standing(lab) == ("verifying", True)
    done = result(bastion.must_play("upgrade", "-l", "npu", ascend_upgrade_abandon=True, npu_driver_version=present))
    assert (done["state"], standing(lab)) == ("abandoned", (None, False))
    assert done["detail"].startswith(f"It has os_managed driver {other} ")
    assert "No Pod has proved" not in done["detail"]
    assert workloads.all("-l", "npuops.ascend/pause") == []


def test_a_daemon_set_that_requests_chips_is_stopped_only_if_eviction_and_its_budget_allow(
    lab, bastion, work, versions
):
    wanted = {"npu_driver_version": versions[1]}
    work.create(controller("DaemonSet", pod("serving", {KEY_910: 2})), budget("serving", minAvailable=1))
    name = work.running_of("serving")[0]["metadata"]["name"]
    life = work.life(name)
    assert "It runs DaemonSet/serving in default" in result(bastion.play("upgrade", **wanted))["detail"]
    assert "budget serving" in result(bastion.play("upgrade", **wanted, ascend_upgrade_evict=True))["detail"]
    assert work.life(name) == life
    lab.cluster.kubectl("delete", "poddisruptionbudget", "serving")
    assert result(bastion.must_play("upgrade", **wanted, ascend_upgrade_evict=True))["state"] == "upgraded"
    work.running_of("serving")


@pytest.fixture
def exporter(lab, work):
    """Its mounts have no type, so a Pod that starts while the driver is away makes folders in their place."""
    paths = {"manager": "/dev/davinci_manager", "driver": "/usr/local/Ascend/driver"}
    template = pod("exporter", volumes=[{"name": name, "hostPath": {"path": path}} for name, path in paths.items()])
    template["spec"]["tolerations"] = [{"operator": "Exists"}]
    template["spec"]["containers"][0] |= {
        "command": ["sh", "-c", "exec sleep 999999 </dev/davinci_manager"],
        "volumeMounts": [{"name": name, "mountPath": path} for name, path in paths.items()],
    }
    # Like Kyverno, it refuses any Pod whose image is no valid name.
    valid_images = "object.spec.containers.all(c, c.image.matches('^[a-z0-9./:@_-]+(:[A-Za-z0-9._-]+)?$'))"
    work.create(controller("DaemonSet", template), *refuse("pods", valid_images, resources=["pods"]))
    yield work.running_of("exporter")[0]["metadata"]["name"]
    lab.cluster.kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", "pods")


def test_a_pause_is_rehearsed_passes_policies_and_holds_during_the_daemon_sets_own_rollout(
    lab, bastion, node, work, exporter, versions
):
    kubectl, security, life = lab.cluster.kubectl, "pod-security.kubernetes.io/enforce", work.life(exporter)
    kubectl("label", "namespace", "default", "kube-system", f"{security}=restricted")
    foreseen = bastion.must_play("upgrade", "--check", npu_driver_version=versions[1], npu_verify_probe_image="").text
    kubectl("label", "namespace", "default", "kube-system", f"{security}-")
    assert "A new Pod of the DaemonSet default/exporter would be refused" in foreseen
    assert "violates PodSecurity" in foreseen
    assert work.life(exporter) == life
    node.ssh("lab-hardware fault slow-build 6")
    started = bastion.start("upgrade", npu_driver_version=versions[1])
    wait_for("the build", lambda: node.ssh("ls /run/lab-building 2>/dev/null; true"))
    kubectl("rollout", "restart", "daemonset/exporter")
    kubectl("rollout", "restart", "daemonset", "--namespace=kube-system")
    assert result(started.wait())["state"] == "upgraded"
    node.ssh("lab-hardware heal")
    work.running_of("exporter")
    assert work.all("-l", "npuops.ascend/pause") == []


def test_a_pod_that_the_release_left_paused_comes_back(lab, bastion, work):
    (plugin,) = work.all("-l", "name=ascend-device-plugin-ds")
    paused = "*=PAUSED-BY/NPUOPS-ASCEND-UPGRADE"
    lab.cluster.kubectl("set", "image", "--namespace=kube-system", f"pod/{plugin['metadata']['name']}", paused)
    lab.cluster.kubectl("label", "node", "npu", f"{PHASE}=verifying", "--overwrite")
    assert result(bastion.must_play("upgrade"))["state"] == "upgraded"
    assert "PAUSED" not in str(work.all())


@pytest.fixture
def tainted(lab):
    lab.cluster.kubectl("taint", "node", "npu", "dedicated=infer:NoSchedule")
    yield
    lab.cluster.kubectl("taint", "node", "npu", "dedicated-")


def test_a_tainted_node_is_blocked_until_the_plugin_tolerates_it(lab, bastion, tainted, versions):
    present, other = versions
    blocked = result(bastion.play("upgrade", npu_driver_version=other))
    assert blocked["state"] == "blocked"
    assert "the taint dedicated=infer:NoSchedule" in blocked["detail"]
    assert "ascend_tolerations" in blocked["detail"]
    bastion.must_play("site", npu_driver_version=present, ascend_tolerations=[{"key": "dedicated", "value": "infer"}])
    lab.cluster.kubectl("rollout", "status", "daemonset", "--namespace=kube-system")
    assert result(bastion.must_play("upgrade", npu_driver_version=other))["state"] == "upgraded"


def test_site_keeps_a_cordon_that_a_person_set_after_lifting_its_own(lab, bastion, versions):
    killed_in_reboot = json.dumps({"metadata": {"annotations": {MARK: "reboot"}}, "spec": {"unschedulable": True}})
    lab.cluster.kubectl("patch", "node", "npu", "--type=merge", "--field-manager=npuops-ascend", "-p", killed_in_reboot)
    lab.cluster.kubectl("uncordon", "npu")
    lab.cluster.kubectl("cordon", "npu")
    bastion.must_play("site", "--tags", "cluster", npu_driver_version=versions[0])
    assert (standing(lab)[1], MARK in lab.cluster.get("node", "npu")["metadata"]["annotations"]) == (True, False)
    lab.cluster.kubectl("uncordon", "npu")


def test_a_failed_upgrade_is_given_up_and_stays_cordoned_until_it_is_mended(lab, bastion, node, versions):
    present, other = versions
    node.ssh("lab-hardware fault build")
    assert "ascend_upgrade_abandon=true" in result(bastion.play("upgrade", npu_driver_version=other))["detail"]
    assert standing(lab) == ("failed", True)
    given_up = result(bastion.play("upgrade", "--limit", "npu", ascend_upgrade_abandon=True))
    assert (given_up["state"], standing(lab)) == ("failed", (None, True))
    assert given_up["detail"].endswith("`kubectl uncordon npu`")
    node.ssh("lab-hardware heal")
    assert bastion.must_play("site", npu_driver_version=present).statuses == {"npu": "pass"}
    assert standing(lab) == (None, True)
    lab.cluster.kubectl("uncordon", "npu")


def test_limit_deletes_nothing_that_the_inventorys_first_host_wants(lab, bastion, versions, tmp_path):
    wanted = {"npu_driver_version": versions[0], "npu_cluster_prune_quotas": True}
    theirs = {"npu_cluster_guard": True, "npu_cluster_quotas": [{"namespace": "default", "requests": {KEY_910: 8}}]}
    bastion.must_play("site", "--tags", "cluster", **wanted, **theirs)
    first = tmp_path / "first.json"
    first.write_text(json.dumps({"ascend_nodes": {"hosts": {"first": theirs}}}))
    run = bastion.must_play("site", "--tags", "cluster", "-i", first, "-i", lab.inventory, "-l", "npu", **wanted)
    assert run.changed == {"npu": 0}
    assert "npu_cluster_quotas differs between npu and first" in run.text
    assert len(lab.cluster.get("resourcequotas")["items"]) == 1
    bastion.must_play("site", "--tags", "cluster", **wanted)
    assert lab.cluster.get("resourcequotas")["items"] == []


def test_two_hosts_that_are_one_machine_are_named_by_each_playbook(lab, bastion, node, versions, tmp_path):
    inventory = yaml.safe_load(lab.inventory.read_text())
    hosts = inventory["ascend_nodes"]["hosts"]
    hosts["twin"] = hosts["npu"]
    (tmp_path / "twins.json").write_text(json.dumps(inventory))
    wanted = {"npu_driver_version": versions[0], "npu_runtime_default": True}
    for playbook in ("verify", "site", "upgrade"):
        run = bastion.play(playbook, "-i", tmp_path / "twins.json", **wanted)
        assert (run.status, run.changed) == (2, {"npu": 0, "twin": 0})
        assert "The hosts npu, twin are one machine" in run.text


def test_upgrade_and_remove_never_take_a_node_from_each_other(lab, bastion, node, versions):
    present, other = versions
    kill_in("cordoned", lab, bastion.start("upgrade", npu_driver_version=other))
    node.ssh("rm -f /var/lib/npuops/ascend/upgrade.json")
    refused = bastion.play("remove", "--limit", "npu")
    assert (refused.status, standing(lab)[1], present in node.ssh("npu-smi -v")) == (2, True, True)
    assert "ascend_upgrade_abandon" in refused.text
    bastion.must_play("upgrade", "--limit", "npu", ascend_upgrade_abandon=True)
    kill_in("removing", lab, bastion.start("remove", "--limit", "npu"))
    assert (
        "npuops.ascend.remove --limit npu` to finish it"
        in result(bastion.play("upgrade", npu_driver_version=other))["detail"]
    )
    refused = bastion.play("site", npu_driver_version=present, npu_runtime_default=True)
    assert (refused.changed, "being removed" in refused.said("npu", "node.preflight")) == ({"npu": 0}, True)
    bastion.must_play("remove", "--limit", "npu")
    metadata = lab.cluster.get("node", "npu")["metadata"]
    assert [key for key in (*metadata["labels"], *metadata["annotations"]) if key.startswith("npuops.")] == []
    assert standing(lab) == (None, False)
