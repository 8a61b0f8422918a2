"""find_pods and explain, with each cause brought about for real."""

import json

import pytest
from lab.host import wait_for
from lab.spec import NodeSpec
from support.workloads import KEY_910, budget, controller, pod

FLEET = (NodeSpec("big", "a3", preinstalled="25.2.0"), NodeSpec("small", preinstalled="25.2.0"), NodeSpec("bare"))
REAL = "huawei.com/AscendReal"
PLUGIN = ("daemonset", "npuops-ascend-device-plugin-910", "-n", "kube-system")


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
        assert f"default/{holders[chip]} of Deployment/serve holds Ascend910-{chip} (from {REAL})" in run.text
        assert names(run) == [holders[chip]]
        (listing,) = [request for request in lab.cluster.requests()[before:] if "/pods" in request]
        assert "fieldSelector=spec.nodeName=big," in listing

    @pytest.mark.parametrize("device", ["/dev/davinci11", "46:00.0", "5:1"])
    def test_the_node_resolves_other_names_of_a_chip(self, bastion, holders, device):
        result = bastion.module("big", "device_pods_info", node="big", device=device)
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
        assert "timed out" in run.text

    def test_it_answers_while_ssh_is_down(self, find, holders):
        run = find("11", ansible_port=1)
        assert names(run) == [holders[11]]
        assert "Only the API server was asked" in run.text

    def test_it_answers_while_the_api_server_is_down_but_evicts_nothing(self, lab, find, holders, tmp_path):
        (tmp_path / "config").write_text(lab.cluster.kubeconfig.read_text().replace(":443", ":1"))
        run = find("11", ascend_kubeconfig=str(tmp_path / "config"), ascend_evict=True)
        assert [(entry["name"], entry["source"]) for entry in run.data("find_pods")["pods"]] == [
            (holders[11], "processes")
        ]
        assert run.status != 0
        assert "Evicting needs the API server" in run.text

    def test_nothing_is_evicted_while_sources_disagree(self, lab, find, holders, workloads):
        chip, other = chip_of(holders, "serve"), chip_of(holders, "train")
        lab.cluster.kubectl("annotate", "pod", holders[chip], "--overwrite", f"{REAL}=Ascend910-{other}")
        run = find(str(chip), ascend_evict=True)
        lab.cluster.kubectl("annotate", "pod", holders[chip], "--overwrite", f"{REAL}=Ascend910-{chip}")
        assert run.status != 0
        assert "The sources disagree" in run.text
        assert "deletionTimestamp" not in workloads.get(holders[chip])["metadata"]

    def test_a_pod_that_nothing_would_start_again_is_not_evicted_unasked(self, find, holders, workloads):
        refused = find("0", "small", ascend_evict=True)
        assert (refused.status, "ascend_allow_data_loss" in refused.data("find_pods")["refusal"]) == (2, True)
        assert "deletionTimestamp" not in workloads.get("elsewhere")["metadata"]
        assert find("0", "small", "--check", ascend_evict=True, ascend_allow_data_loss=True).status == 0

    def test_a_faulty_chips_pod_is_evicted_and_its_neighbours_keep_running(self, lab, nodes, find, holders, workloads):
        """It stays last in the class: it evicts one of the holders."""
        chip = chip_of(holders, "serve")
        neighbours = {name: workloads.life(name) for name in {*holders.values(), "elsewhere"} - {holders[chip]}}
        nodes["big"].ssh(f"lab-hardware fault health {chip} Critical")
        workloads.create(budget("serve", minAvailable=2))
        assert "The disruption budget serve" in find("unhealthy", ascend_evict=True).text
        lab.cluster.kubectl("delete", "poddisruptionbudget", "serve")
        assert f"Would evict default/{holders[chip]}" in find("unhealthy", "big", "--check", ascend_evict=True).text
        assert "deletionTimestamp" not in workloads.get(holders[chip])["metadata"]
        run = find("unhealthy", ascend_evict="yes")
        nodes["big"].ssh("lab-hardware heal")
        for said in (
            f"Evicted default/{holders[chip]}",
            "Critical, error 80E01801",
            "serial 10235",
            "withholds the unhealthy chip",
        ):
            assert said in run.text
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
        typo=("resource_key", f"nodes offer {KEY_910}"),
        scattered=("fragmented", "9 are free in the fleet, but at most 5 together, on big"),
        choosy=("selector", "kubernetes.io/hostname=nowhere"),
        hungry=("unknown", "The scheduler says", "Insufficient memory"),
    )


@pytest.mark.parametrize(
    ("commands", "undo", "words"),
    [
        (["cordon small"], ["uncordon small"], ("cordon", "small could take it")),
        (["taint node small team=a:NoSchedule"], ["taint node small team-"], ("taint", "team=a:NoSchedule")),
        (
            ["cordon small", "label node small npu.openfuyao.com/driver-upgrade-state=drain-required"],
            ["uncordon small", "label node small npu.openfuyao.com/driver-upgrade-state-"],
            ("upgrade", "drain-required"),
        ),
    ],
    ids=["cordon", "taint", "operator"],
)
def test_a_node_that_is_closed_to_the_pod(lab, work, explain, commands, undo, words):
    for command in commands:
        lab.cluster.kubectl(*command.split())
    judged(work, pod(words[0], {KEY_910: 1}, node="small"))
    found = explain(ascend_pod=f"default/{words[0]}")
    lab.cluster.kubectl("delete", "pod", words[0])
    for command in undo:
        lab.cluster.kubectl(*command.split())
    assert_causes(found, **{words[0]: words})


def test_pods_that_are_never_created(lab, workloads, explain):
    workloads.namespace("vision")
    lab.cluster.kubectl("create", "quota", "npus", "-n", "vision", f"--hard=requests.{KEY_910}=2")
    wait_for("the quota", lambda: lab.cluster.get("quota", "npus", "-n", "vision")["status"].get("used"))
    greedy = pod("greedy", {KEY_910: 4}, namespace="vision", restartPolicy="Never")
    classless = pod("classless", {KEY_910: 1}, namespace="vision", restartPolicy="Never", runtimeClassName="absent")
    judged(workloads, controller("Job", greedy), controller("Job", classless))
    assert_causes(
        explain("vision"), greedy=("quota", "ResourceQuota npus"), classless=("runtime_class", "no RuntimeClass absent")
    )


def test_pods_that_have_a_node_and_do_not_start(lab, nodes, work, explain):
    work.create(
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "anywhere"}, "handler": "ascend"}
    )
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
        no_handler=("handler", "containerd on bare has no ascend handler"),
        bad_variable=("runtime_refused", "invalid single device parameter: {{ 7*7 }}"),
        bad_path=("runtime_refused", "write permission", "/usr/local/dcmi"),
    )


@pytest.mark.extended
def test_running_pods_that_see_no_driver(lab, work, explain):
    """It stays last: it leaves the device plugin outside the runtime."""
    work.run(
        pod("sound", {KEY_910: 1}, node="big"),
        pod("no-class", {KEY_910: 1}, node="small", schedulerName="hami", nodeName="small"),
    )
    assert_causes(explain(), no_class=("no_class", "no runtimeClassName"))
    work.clear()
    lab.cluster.kubectl(
        "patch", *PLUGIN, "--type=json", '--patch=[{"op": "remove", "path": "/spec/template/spec/runtimeClassName"}]'
    )
    lab.cluster.kubectl("delete", "pods", "-n", "kube-system", "--all")
    lab.cluster.kubectl("rollout", "status", *PLUGIN)
    wait_for(
        "the plugin",
        lambda: (
            "origin mount" in lab.cluster.kubectl("logs", "-n", "kube-system", "-l", "name=ascend-device-plugin-ds")
        ),
    )
    work.create(controller("Deployment", pod("blind", {KEY_910: 1}, node="small")))
    name = work.running_of("blind")[0]["metadata"]["name"]
    assert work.execute(name, "ls /usr/local/bin/npu-smi 2>/dev/null; true") == ""
    assert explain(ascend_pod=name)[name].startswith("plugin_outside_runtime:")
