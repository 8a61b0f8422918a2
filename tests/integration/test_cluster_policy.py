"""The cluster side on Kubernetes 1.34, with the modules and the device plugin."""

import json
import re
import time

import pytest
from lab.host import run
from support import cluster_story
from support.admission_cases import CASES, DRA_CASES
from support.workloads import KEY_910, pod, refuse

FLEET = cluster_story.FLEET
wanted, converged = cluster_story.wanted, cluster_story.converged


class TestWithPolicy(cluster_story.ClusterStory):
    way = "policy"

    def test_a_claim_counts_as_a_request(self, workloads, converged):
        assert {cluster_story.admitted(workloads, case[0]) for case in DRA_CASES.values()} == {"ascend"}

    def test_verify_names_a_pod_that_takes_chips_through_env_from(self, lab, bastion, work, wanted, converged):
        lab.cluster.kubectl("create", "configmap", "chips", "--from-literal=ASCEND_VISIBLE_DEVICES=0-3")
        taker = pod("taker", {KEY_910: 1}, node="second")
        taker["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "chips"}}]
        work.run(taker, pod("fair", {KEY_910: 2}, node="second"))
        assert len(work.execute("taker", "ls /dev/davinci[0-9]*").split()) == 4
        run = bastion.play("verify", **wanted)
        check = run.check("second", "node.allocation")
        assert (check["status"], re.findall(r"default/\w+", check["detail"])) == ("fail", ["default/taker"])

    def test_verify_needs_only_the_audits_rights(self, lab, bastion, workloads, converged):
        workloads.namespace("npuops-audit")
        lab.cluster.kubectl("label", "namespace", "npuops-audit", "pod-security.kubernetes.io/enforce=baseline")
        run = bastion.must_play(
            "verify",
            ascend_kubeconfig=cluster_story.least_kubeconfig(lab, workloads, "audit"),
            npu_verify_probe_namespace="npuops-audit",
            npu_verify_probe_again=True,
        )
        assert {check["status"] for check in run.report["cluster"]["checks"]} == {"pass"}
        assert run.said("second", "probe.pod").startswith("pass: A Pod saw")

    def test_the_webhook_works_here_too_and_moving_back_cleans_up(self, lab, bastion, workloads, wanted, converged):
        def kinds():
            found = lab.cluster.get("mutatingadmissionpolicies,mutatingwebhookconfigurations,deployments,secrets", "-A")
            return {entry["kind"] for entry in found["items"]}

        # The webhook's Pods become ready, but without endpoints the API server cannot reach them.
        workloads.create(*refuse("endpoints", "false", resources=["endpoints", "endpointslices"]))
        started = bastion.start("site", **wanted, npu_cluster_admission="webhook")
        for state in ("create", "condition=Available"):
            lab.cluster.kubectl(
                "wait", "-n", "kube-system", "deployment/npuops-ascend-admission", f"--for={state}", "--timeout=120s"
            )
        time.sleep(3)
        meanwhile = cluster_story.admitted(workloads, CASES["910"][0])
        lab.cluster.kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", "endpoints")
        assert (started.wait().status, meanwhile) == (0, "ascend")
        assert kinds() == {"MutatingWebhookConfiguration", "Deployment", "Secret"}
        assert {name: cluster_story.admitted(workloads, case[0]) for name, case in CASES.items()} == {
            name: case[1] for name, case in CASES.items()
        }
        bastion.must_play("site", **wanted)
        assert kinds() == {"MutatingAdmissionPolicy"}


def test_a_quota_leaves_other_peoples_entries(lab, bastion, converged):
    lab.cluster.kubectl("create", "quota", "npuops-ascend", "--hard=pods=50")
    wanted = {"namespace": "default", "requests": {KEY_910: 2}}
    planned = bastion.module("localhost", "npu_quota", "--check", "--diff", **wanted)
    assert f"+ requests.{KEY_910}: '2'" in planned["output"]
    assert lab.cluster.get("quota", "npuops-ascend")["spec"]["hard"] == {"pods": "50"}
    assert bastion.module("localhost", "npu_quota", **wanted)["changed"]
    assert lab.cluster.get("quota", "npuops-ascend")["spec"]["hard"] == {"pods": "50", f"requests.{KEY_910}": "2"}
    assert not bastion.module("localhost", "npu_quota", **wanted)["changed"]
    assert bastion.module("localhost", "npu_quota", namespace="default", state="absent")["changed"]
    assert lab.cluster.get("quota", "npuops-ascend")["spec"]["hard"] == {"pods": "50"}


def test_a_class_whose_handler_cannot_change_is_replaced_on_request(lab, bastion, converged):
    assert bastion.module("localhost", "runtime_class", name="theirs", replace=True)["changed"]
    assert lab.cluster.get("runtimeclass", "theirs")["handler"] == "theirs"


def credentials(lab, form, folder):
    token = json.loads(lab.cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    if form == "certificate":
        issuer = ("-CA", lab.cluster.folder / "server.crt", "-CAkey", lab.cluster.folder / "server.key")
        files = ("-keyout", folder / "key", "-out", folder / "crt")
        run(
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            "/O=system:masters/CN=me",
            *issuer,
            *files,
        )
    (folder / "token").write_text(token)
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}}
    return {
        "certificate": {"client-certificate": "crt", "client-key": "key"},
        "token-file": {"tokenFile": str(folder / "token")},
        "program": {"exec": {"apiVersion": answer["apiVersion"], "command": "echo", "args": [json.dumps(answer)]}},
        "expired": {"token": "hunter2"},
        "powerless": {"token": lab.cluster.kubectl("create", "token", "default").strip()},
    }[form]


@pytest.mark.parametrize(
    ("form", "complaint"),
    [
        ("certificate", ""),
        ("token-file", ""),
        ("program", ""),
        ("expired", "rejects the bastion's credentials (401)"),
        ("powerless", 'cannot get resource "runtimeclasses"'),
    ],
)
def test_kubeconfig_forms(lab, bastion, tmp_path, form, complaint, converged):
    config = lab.cluster.kubeconfig_for(credentials(lab, form, tmp_path)) | {"current-context": "elsewhere"}
    (tmp_path / "config").write_text(json.dumps(config))
    result = bastion.module("localhost", "runtime_class", kubeconfig=str(tmp_path / "config"), context="lab")
    assert (result["failed"], result["changed"]) == (bool(complaint), False)
    assert complaint in result.get("msg", "")
    assert "hunter2" not in result["output"]


def test_an_api_server_that_is_down_is_named(lab, bastion, converged):
    """It stays last: the API server is not started again."""
    lab.cluster.stop_api_server()
    run = bastion.play("verify")
    assert run.status != 0
    assert run.statuses == {"first": "unknown", "second": "unknown"}
    assert run.check("cluster", "cluster.api")["status"] == "unknown"
