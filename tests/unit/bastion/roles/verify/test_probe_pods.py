"""Starting probe Pods, remembering what they proved, and leaving nothing of them."""

import time

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import Cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.node_list import Machine, Nodes
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.cluster_view import ClusterView
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.members import Member
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify import probe
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.cluster_checks import NodeChecks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.verify.probe import Probes, ProbeTarget, RetryReason
from ansible_collections.npuops.ascend.plugins.plugin_utils._settings.settings import Settings
from lab.vendor.hardware import MODELS
from lab.vendor.tables import Layout
from support.inspections import IDENTITY, verification
from support.kube_objects import NPU, VERIFIED, event, node, pod
from support.memory_cluster import MemoryCluster

SETTINGS = Settings({"npu_verify_probe_image": "probe:1"}.get)
TARGET = ProbeTarget("npu-1", NPU, is_one_die=True, owner=(1000, 1000))
LAYOUT = Layout(MODELS["910b"])
TABLE = LAYOUT.head("24.1.0") + LAYOUT.chip(MODELS["910b"].chips[0], "OK")


def ended(code, message):
    return {"containerStatuses": [{"state": {"terminated": {"exitCode": code, "message": message}}}]}


class ProbedCluster(MemoryCluster):
    """A Pod has its `status` as soon as it is created. With None, someone deletes it at once."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.status, self.admits, self.created = ended(0, "saw /dev/davinci3"), lambda _pod: True, []

    def admit(self, pod):
        priority = self.all("priorityclasses").get(pod["spec"]["priorityClassName"])
        if not priority:
            return 403, {"message": "pods is forbidden: no PriorityClass with that name was found"}
        if not self.admits(pod):
            return 403, {"message": 'pods is forbidden: violates PodSecurity "restricted:latest"'}
        self.created.append((pod["spec"], priority))
        self.put("pods", pod | {"status": self.status})
        if self.status is None:
            self.objects.popitem()
        return 201, pod


@pytest.fixture
def cluster(monkeypatch):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: sum(slept))
    return ProbedCluster(monkeypatch)


def result():
    return Probes(Cluster(), SETTINGS).run([TARGET])["npu-1"]


def user_of(spec):
    return spec["containers"][0]["securityContext"]["runAsUser"]


def test_a_probe_goes_through_the_scheduler_preempts_nobody_and_leaves_nothing(cluster):
    found = result()
    assert (found.check.status, found.chips, cluster.objects) == ("pass", [3], {})
    ((spec, priority),) = cluster.created
    assert ("nodeName" in spec, priority["preemptionPolicy"], priority["value"] < 0) == (False, "Never", True)


def test_where_root_is_not_admitted_it_runs_as_the_chips_owner(cluster):
    cluster.admits = lambda pod: user_of(pod["spec"]) != 0
    assert (result().check.status, user_of(cluster.created[0][0])) == ("pass", 1000)


def test_a_probe_that_admission_refuses_says_nothing_against_the_node(cluster):
    cluster.admits = lambda _pod: False
    assert (result().check.status, cluster.objects) == ("warn", {})


def test_a_probe_that_the_bastion_may_not_create_is_unknown(cluster):
    cluster.refusals["post", "pods"] = 403
    assert result().check.status == "unknown"


def test_a_probe_that_is_deleted_is_unknown(cluster):
    cluster.status = None
    found = result()
    assert (found.check.status, found.retry_reason) == ("unknown", RetryReason.DELETED)


def test_a_probe_that_never_ends_fails_with_its_last_warning_and_is_deleted(cluster):
    cluster.status = {"phase": "Pending"}
    warning = event(probe.pod_name("npu-1"), "FailedCreatePodSandBox", "no runtime for ascend")
    warning["metadata"]["namespace"] = SETTINGS.npu_verify_probe_namespace
    cluster.put("events", warning)
    check = result().check
    assert (check.status, warning["message"] in check.detail, cluster.all("pods")) == ("fail", True, {})


def test_another_nodes_probe_and_its_class_are_left_alone(cluster):
    cluster.put("pods", probe.manifest(ProbeTarget("npu-2", NPU), SETTINGS))
    result()
    assert (list(cluster.all("pods")), list(cluster.all("priorityclasses"))) == (
        [probe.pod_name("npu-2")],
        [probe.PRIORITY],
    )


@pytest.fixture
def verify(cluster, make_host):
    """Gives the status of each of the cluster's checks of npu-1."""

    def run(**variables):
        machine, client = Machine("npu-1", IDENTITY, ""), Cluster()
        host = make_host(npu_verify_probe_image="probe:1", **variables)
        checks = NodeChecks(host, ClusterView(client, Nodes(client), [machine]), [Member(machine, verification())])
        checks.run(has_class=True)
        return {check.id: check.status for check in checks.checks["npu-1"]}

    return run


def test_a_kind_of_slice_stays_proved_while_it_is_in_use_and_another_is_probed(cluster, verify):
    small, large = f"{NPU}-4c", f"{NPU}-8c"
    cluster.put("nodes", node(offers={small: 1, large: 1}))
    cluster.status = ended(0, TABLE + "saw /dev/davinci0")
    probes = []
    for job in (pod("job", 1, large), pod("job", 1, small), pod("job")):
        cluster.put("pods", job)
        assert verify()["probe.pod"] == "pass"
        probes.append(len(cluster.created))
    assert probes == [1, 2, 2]


def test_a_pass_is_remembered_until_a_probe_fails(cluster, verify):
    cluster.put("nodes", node())
    cluster.status = ended(0, TABLE + "saw /dev/davinci0")
    assert [verify()["probe.pod"], verify()["probe.pod"], len(cluster.created)] == ["pass", "pass", 1]
    cluster.status = ended(1, "It lacks /dev/davinci_manager.")
    assert [verify(npu_verify_probe_again=True)["probe.pod"], verify()["probe.pod"]] == ["fail", "fail"]


@pytest.mark.parametrize("member", [node(ready=False), node(labels={}), node("npu-2", boot="2", machine="2")])
def test_a_node_that_is_not_ready_labelled_or_registered_fails_and_gets_no_probe(cluster, verify, member):
    cluster.put("nodes", member)
    assert (verify()["node.ready"], cluster.created) == ("fail", [])


def test_a_node_that_another_run_has_claimed_is_unknown_and_keeps_that_runs_probe(cluster, verify):
    cluster.put("nodes", node(labels=VERIFIED | {"npuops.ascend/upgrade": "verifying"}))
    cluster.put("pods", probe.manifest(TARGET, SETTINGS))
    assert verify() == {"node.ready": "pass", "node.upgrade": "unknown"}
    assert (len(cluster.all("pods")), cluster.created) == (1, [])
