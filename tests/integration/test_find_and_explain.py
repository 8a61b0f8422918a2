"""find_pods and explain, with each cause brought about for real."""

import json

import pytest
from lab.host import wait_for
from lab.spec import NodeSpec
from support.workloads import KEY_910, budget, controller, pod

FLEET = (NodeSpec("big", "a3", preinstalled="25.2.0"), NodeSpec("small", preinstalled="25.2.0"), NodeSpec("bare"))
REAL = "huawei.com/AscendReal"


@pytest.fixture(scope="module", autouse=True)
def _converged(bastion):
    # One of the causes is a Pod that sets ASCEND_VISIBLE_DEVICES itself, which the guard would refuse.
    bastion.must_play("site", "--limit", "big,small", npu_cluster_guard_exempt_namespaces=["kube-system", "default"])


@pytest.fixture
def find(bastion):
    def run(device="", node="big", *arguments, **variables):
        return bastion.play("find_pods", *arguments, ascend_node=node, ascend_device=device, **variables)

    return run


def names(run):
    return [entry["name"] for entry in run.data("find_pods")["pods"]]


@pytest.fixture(scope="class")
def holders(workloads):
    """Every chip of the big node is held. Gives the Pod on each."""
    workloads.create(
        controller("Deployment", pod("serve", {KEY_910: 1}, node="big"), replicas=2),
        controller("Job", pod("train", {KEY_910: 14}, node="big", restartPolicy="Never")),
        pod("elsewhere", {KEY_910: 8}, node="small"),
    )

    def annotated():
        pods = workloads.running_of("serve", 2) + workloads.running_of("train")
        found = {
            int(name.rpartition("-")[2]): entry["metadata"]["name"]
            for entry in pods
            for name in entry["metadata"].get("annotations", {}).get(REAL, "").split(",")
            if name
        }
        return len(found) == 16 and found

    workloads.running("elsewhere")
    yield wait_for("the plugin's annotations", annotated)
    workloads.clear()


def chip_of(holders, prefix):
    return next(chip for chip, name in holders.items() if name.startswith(prefix))


class TestFindPods:
    def test_a_devices_pod_and_owner_come_from_that_nodes_pods_alone(self, lab, nodes, find, holders):
        chip, before = chip_of(holders, "serve"), len(lab.cluster.requests())
        run = find(f"Ascend910-{chip}", nodes["big"].address)
        (found,) = run.data("find_pods")["pods"]
        assert (found["name"], found["owner"], found["source"]) == (holders[chip], "Deployment/serve", REAL)
        (listing,) = [request for request in lab.cluster.requests()[before:] if "/pods" in request]
        assert "fieldSelector=spec.nodeName=big," in listing

    def test_the_module_finds_a_chip_by_its_pci_address(self, bastion, holders):
        result = bastion.module("big", "device_pods_info", node="big", device="46:00.0")
        assert [entry["name"] for entry in result["pods"]] == [holders[11]]
        assert [chip["physical_id"] for chip in result["chips"]] == [11]

    def test_the_map_and_the_report_show_each_chips_holder(self, bastion, find, holders):
        expected = {chip: [f"default/{name}"] for chip, name in holders.items()}
        assert {chip["physical_id"]: chip["holders"] for chip in find().data("find_pods")["chips"]} == expected
        chips = bastion.must_play("verify", "--limit", "big").report["nodes"]["big"]["chips"]
        assert {chip["physical_id"]: chip["holders"] for chip in chips} == expected

    def test_it_answers_while_npu_smi_hangs(self, nodes, find, holders):
        nodes["big"].ssh("lab-hardware fault hang")
        run = find("5:1")
        nodes["big"].ssh("lab-hardware heal")
        assert names(run) == [holders[11]]
        assert [chip["health"] for chip in run.data("find_pods")["chips"]] == ["UNKNOWN"]

    def test_it_answers_while_ssh_is_down(self, find, holders):
        run = find("11", ansible_port=1)
        assert names(run) == [holders[11]]
        assert run.data("find_pods")["chips"] == []

    def test_a_faulty_chips_pod_is_evicted_and_its_neighbours_keep_running(self, lab, nodes, find, holders, workloads):
        """It stays last in the class: it evicts one of the holders."""
        chip = chip_of(holders, "serve")
        neighbours = {name: workloads.life(name) for name in {*holders.values(), "elsewhere"} - {holders[chip]}}
        nodes["big"].ssh(f"lab-hardware fault health {chip} Critical")
        workloads.create(budget("serve", minAvailable=2))
        refused = find("unhealthy", ascend_evict=True)
        assert (refused.status, "deletionTimestamp" in workloads.get(holders[chip])["metadata"]) == (2, False)
        lab.cluster.kubectl("delete", "poddisruptionbudget", "serve")
        run = find("unhealthy", ascend_evict="yes")
        nodes["big"].ssh("lab-hardware heal")
        (bad,) = run.data("find_pods")["bad_chips"]
        assert (run.status, bad["physical_id"], bad["health"], bad["withheld"]) == (0, chip, "Critical", True)
        assert ([fault["code"] for fault in bad["faults"]], bad["serial"][:5]) == (["80E01801"], "10235")
        wait_for("the Pod to go", lambda: holders[chip] not in [entry["metadata"]["name"] for entry in workloads.all()])
        assert {name: workloads.life(name) for name in neighbours} == neighbours


@pytest.fixture
def explain(bastion):
    def run(namespace="default", **variables):
        found = bastion.must_play("explain", ascend_namespace=namespace, **variables).data("explain")["findings"]
        return {
            subject.rpartition("/")[2]: f"{entry['id']}: {entry['cause']} {entry['fix']}"
            for entry in found
            for subject in entry["subjects"]
        }

    return run


def judged(work, *pods):
    """Create them, and wait for the scheduler or the kubelet to object."""
    work.create(*pods)
    for entry in pods:
        about = f"--field-selector=type=Warning,involvedObject.name={entry['metadata']['name']}"
        wait_for("an objection", lambda about=about: work.cluster.get("events", about, "--all-namespaces")["items"])


def assert_causes(found, **expected):
    assert set(found) == {name.replace("_", "-") for name in expected}
    for name, words in expected.items():
        text = found[name.replace("_", "-")]
        assert text.startswith(f"{words[0]}:")
        assert all(word in text for word in words[1:]), text


def test_requests_that_no_node_can_meet(work, explain):
    work.run(pod("most", {KEY_910: 11}, node="big"), pod("some", {KEY_910: 4}, node="small"))
    hungry = pod("hungry", {KEY_910: 1, "memory": "9999Gi"}, annotations={"note": "{{ lookup('pipe', 'false') }}"})
    judged(
        work,
        pod("typo", {"huawei.com/Ascend910B": 1}),
        pod("scattered", {KEY_910: 8}),
        pod("choosy", {KEY_910: 1}, node="nowhere"),
        hungry,
    )
    assert_causes(
        explain(),
        typo=("resource_key",),
        scattered=("fragmented", "big"),
        choosy=("selector", "kubernetes.io/hostname=nowhere"),
        hungry=("unknown", "Insufficient memory"),
    )


def test_pods_that_are_never_created(lab, workloads, explain):
    workloads.namespace("vision")
    lab.cluster.kubectl("create", "quota", "npus", "-n", "vision", f"--hard=requests.{KEY_910}=2")
    wait_for("the quota", lambda: lab.cluster.get("quota", "npus", "-n", "vision")["status"].get("used"))
    greedy = pod("greedy", {KEY_910: 4}, namespace="vision", restartPolicy="Never")
    classless = pod("classless", {KEY_910: 1}, namespace="vision", restartPolicy="Never", runtimeClassName="absent")
    judged(workloads, controller("Job", greedy), controller("Job", classless))
    assert_causes(explain("vision"), greedy=("quota", "npus"), classless=("runtime_class", "absent"))


def test_pods_that_have_a_node_and_do_not_work(lab, nodes, work, explain):
    work.create(
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "anywhere"}, "handler": "ascend"}
    )
    work.run(pod("no-class", {KEY_910: 1}, node="small", schedulerName="hami", nodeName="small"))
    nodes["big"].ssh("chmod 777 /usr/local/dcmi")
    judged(
        work,
        pod("no-handler", node="bare", runtimeClassName="anywhere"),
        pod(
            "bad-variable",
            node="small",
            runtimeClassName="ascend",
            env={"ASCEND_VISIBLE_DEVICES": "{{ 7*7 }}"},
            restartPolicy="Never",
        ),
        pod("bad-path", {KEY_910: 1}, node="big", restartPolicy="Never"),
    )
    found = explain()
    nodes["big"].ssh("chmod 755 /usr/local/dcmi")
    assert "invalid single device" not in json.dumps(lab.cluster.get("events"))
    assert_causes(
        found,
        no_class=("no_class",),
        no_handler=("handler", "bare"),
        bad_variable=("runtime_refused", "invalid single device parameter: {{ 7*7 }}"),
        bad_path=("runtime_refused", "write permission", "/usr/local/dcmi"),
    )
