"""The cluster side from first node to quota. Two test files run it: with admission policies, and with the webhook."""

import json

import pytest
from lab import images
from lab.host import LabError, wait_for
from lab.spec import NodeSpec

from support import fingerprints
from support.admission_cases import ALL_CHIPS, CASES, DENIED, VARIABLE, VOLCANO_POD
from support.documented_roles import roles
from support.workloads import KEY_910, controller, pod

FLEET = (NodeSpec("first", preinstalled="25.2.0"), NodeSpec("second", preinstalled="25.2.0", plugin_service=True))
QUOTAS = [{"namespace": "vision", "requests": {KEY_910: "2"}}]


def admitted(workloads, manifest):
    try:
        return json.loads(workloads.create(manifest, dry_run=True))["spec"].get("runtimeClassName")
    except LabError as error:
        if "past the scheduler and quota" not in str(error):
            raise
        return DENIED


def is_refused(lab, *command):
    """Whether the guard refuses this kubectl command."""
    try:
        lab.cluster.kubectl(*command)
    except LabError as error:
        if "past the scheduler and quota" not in str(error):
            raise
        return True
    return False


def least_kubeconfig(lab, workloads, account="bastion"):
    """An account that has only the roles which the manual gives it."""
    name, subject = f"npuops-{account}", f"--serviceaccount=default:{account}"
    workloads.create(*roles(name))
    lab.cluster.kubectl("create", "serviceaccount", account)
    for role in roles(name):
        kind = role["kind"].lower()
        where = ("-n", role["metadata"]["namespace"]) if kind == "role" else ()
        lab.cluster.kubectl("create", f"{kind}binding", account, *where, f"--{kind}={name}", subject)
    path = lab.folder / f"least-{account}.kubeconfig"
    path.write_text(
        json.dumps(lab.cluster.kubeconfig_for({"token": lab.cluster.kubectl("create", "token", account).strip()}))
    )
    return str(path)


@pytest.fixture(scope="module")
def wanted(lab, workloads):
    """The variables for site, on a cluster that has a team's namespace and someone else's class and device plugin."""
    workloads.namespace("vision")
    workloads.create(
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "theirs"}, "handler": "runc"}
    )
    wait_for("the other plugin", lambda: KEY_910 in lab.cluster.get("node", "second")["status"]["allocatable"])
    return {
        "ascend_kubeconfig": least_kubeconfig(lab, workloads),
        "npu_cluster_webhook_image": images.PYTHON,
        "npu_cluster_quotas": QUOTAS,
    }


@pytest.fixture(scope="module")
def converged(bastion, wanted):
    """The run that sets both nodes up, and so turns admission on."""
    return bastion.must_play("site", **wanted, npu_verify_plugin_wait=0)


class ClusterStory:
    """A file that has a subclass must also take over FLEET and the fixtures `wanted` and `converged`."""

    way = ""

    @pytest.fixture(scope="class")
    @classmethod
    def first_only(cls, bastion, workloads, wanted):
        """The run that sets one node up and leaves the other bare. Its tests come before those of `converged`."""
        workloads.create(controller("Deployment", pod("taker", env=ALL_CHIPS, node="nowhere")))
        wait_for("its Pod", lambda: workloads.all("-l", "app=taker"))
        run = bastion.must_play("site", "--limit", "first", **wanted, npu_verify_plugin_wait=0)
        workloads.clear()
        return run

    def test_the_guard_stays_off_for_a_workload_that_it_would_refuse(self, workloads, first_only):
        check = first_only.check("cluster", "cluster.guard")
        assert (check["status"], "Deployment default/taker" in check["detail"]) == ("warn", True)
        assert admitted(workloads, CASES["takes-chips"][0]) is None

    def test_admission_waits_for_a_node_that_offers_npus_and_someone_elses_plugin_stays(
        self, lab, workloads, first_only
    ):
        run = first_only
        assert "Admission stays off until these nodes with NPUs have been through site too: second." in run.text
        assert "A device plugin is running already" in run.text
        assert admitted(workloads, CASES["910"][0]) is None
        assert lab.cluster.get("daemonsets", "--all-namespaces")["items"] == []

    def test_npu_pods_avoid_an_unverified_node(self, work, first_only):
        work.create(pod("waiting", {KEY_910: 1}, runtimeClassName="ascend"))
        conditions = wait_for("the scheduler", lambda: work.get("waiting")["status"].get("conditions"))
        assert "didn't match Pod's node affinity/selector" in conditions[0]["message"]

    def test_a_pod_with_only_a_request_runs_and_sees_its_chip(self, work, converged):
        run = converged
        assert f"pass: Dry runs show that admission works ({self.way})" in run.said("cluster", "cluster.admission")
        with_chip, plain = work.run(pod("with-chip", {KEY_910: 1}), pod("plain"))
        assert with_chip["spec"]["runtimeClassName"] == "ascend"
        assert "910B3" in work.execute(
            "with-chip", "LD_LIBRARY_PATH=$(echo /usr/local/Ascend/driver/lib64/* | tr ' ' :) npu-smi info"
        )
        assert len(work.execute("with-chip", "ls /dev/davinci[0-9]*").split()) == 1
        assert not {"runtimeClassName", "nodeSelector"} & set(plain["spec"])

    def test_the_table_of_cases(self, workloads, converged):
        assert {name: admitted(workloads, case[0]) for name, case in CASES.items()} == {
            name: case[1] for name, case in CASES.items()
        }

    def test_no_update_is_a_way_around_the_guard(self, lab, work, converged):
        assert converged.check("cluster", "cluster.guard")["status"] == "pass"
        work.create(VOLCANO_POD)
        debug = ("debug", "case", "--image=debug", "--attach=false")
        as_plugin = ("--as=system:serviceaccount:kube-system:plugin", "--as-group=system:masters")
        refused = {
            "own choice": is_refused(lab, "annotate", "pod", "case", f"{KEY_910}=0-7"),
            "plugin's choice": is_refused(lab, "annotate", "pod", "case", f"{KEY_910}=Ascend910-0", *as_plugin),
            "other annotation": is_refused(lab, "annotate", "pod", "case", "note=any"),
            "debugger": is_refused(lab, *debug),
            "debugger with chips": is_refused(lab, *debug, f"--env={VARIABLE}=0-7"),
        }
        lab.cluster.kubectl("delete", "pod", "case", "--force")
        assert {name for name in refused if refused[name]} == {"own choice", "debugger with chips"}

    def test_a_pod_that_the_guard_has_not_judged_can_be_relabelled_and_gets_no_other_image(self, lab, converged):
        mirror = pod("static", annotations={"kubernetes.io/config.mirror": "x"}, nodeName="absent", env=ALL_CHIPS)
        as_kubelet = ("--as=system:node:absent", "--as-group=system:nodes", "--as-group=system:masters")
        lab.cluster.kubectl("create", "--filename=-", *as_kubelet, stdin=json.dumps(mirror))
        relabelling = is_refused(lab, "label", "pod", "static", "any=label")
        other_image = is_refused(lab, "set", "image", "pod/static", "work=other")
        lab.cluster.kubectl("delete", "pod", "static", "--force")
        assert (relabelling, other_image) == (False, True)

    def test_a_pod_over_quota_is_refused(self, workloads, converged):
        assert admitted(workloads, pod("within", {KEY_910: 2}, namespace="vision")) == "ascend"
        with pytest.raises(LabError, match="exceeded quota: npuops-ascend"):
            workloads.create(pod("beyond", {KEY_910: 3}, namespace="vision"))

    def test_a_second_run_changes_nothing(self, lab, bastion, wanted, converged):
        before = fingerprints.of_cluster(lab.cluster)
        assert bastion.must_play("site", **wanted).changed == {"first": 0, "second": 0}
        assert fingerprints.of_cluster(lab.cluster) == before
