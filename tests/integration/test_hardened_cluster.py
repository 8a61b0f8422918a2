"""A cluster that enforces restricted Pod Security and CPU quotas outside kube-system, and bastions that are not ours."""

import json
import re
import sys

import pytest
from lab import cache, images
from lab.host import CHECKOUT, run, wait_for
from lab.spec import NodeSpec
from support.cluster_story import least_kubeconfig
from support.workloads import refuse

pytestmark = pytest.mark.compat
FLEET = (NodeSpec("npu", preinstalled="25.2.0"),)
WANTED = {"npu_cluster_guard": True, "npu_verify_probe_namespace": "default", "ascend_image_pull_secrets": ["registry"]}


@pytest.fixture(scope="module")
def converged(lab, bastion):
    for name in ("default", "kube-public"):
        lab.cluster.kubectl("label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")
        lab.cluster.kubectl(
            "create", "quota", "cpu", "-n", name, "--hard=requests.cpu=4,limits.cpu=4,limits.memory=4Gi"
        )
        wait_for("the quota", lambda name=name: lab.cluster.get("quota", "cpu", "-n", name)["status"].get("used"))
    return bastion.must_play("site", **WANTED)


def test_the_main_job_with_the_guard_on(lab, converged):
    assert converged.said("npu", "probe.pod").startswith("pass: A Pod saw")
    assert converged.said("cluster", "cluster.admission").startswith("pass")
    (plugin,) = lab.cluster.get("daemonsets", "-n", "kube-system")["items"]
    assert plugin["spec"]["template"]["spec"]["imagePullSecrets"] == [{"name": "registry"}]


def test_an_admission_that_refuses_all_our_pods_only_warns(lab, bastion, workloads, converged):
    workloads.create(*refuse("registries", "false", resources=["pods"]))
    wait_for(
        "the policy",
        lambda: bastion.command("kubectl", "run", "x", "-n", "kube-system", "--image=x", "--dry-run=server").status,
    )
    found = bastion.play("verify", **WANTED, npu_verify_probe_again=True)
    lab.cluster.kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", "registries")
    assert (
        found.status,
        found.check("npu", "probe.pod")["status"],
        found.check("cluster", "cluster.admission")["status"],
    ) == (0, "warn", "warn")


def environment(folder, python, *packages):
    run(python, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", *packages, timeout=600)
    return folder / "bin"


def test_through_ansible_runner_with_only_awxs_variables(lab, bastion, workloads, converged, tmp_path):
    runner = environment(tmp_path / "venv", sys.executable, "ansible-runner==2.4.3") / "ansible-runner"
    with open(least_kubeconfig(lab, workloads), encoding="utf-8") as kubeconfig:
        token = json.load(kubeconfig)["users"][0]["user"]["token"]
    server = json.loads(lab.cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"]
    variables = {
        "K8S_AUTH_HOST": server,
        "K8S_AUTH_API_KEY": token,
        "K8S_AUTH_VERIFY_SSL": "True",
        "K8S_AUTH_SSL_CA_CERT": str(lab.cluster.folder / "server.crt"),
    }
    for name, content in {"envvars": variables, "extravars": WANTED | {"npu_verify_probe_again": True}}.items():
        (tmp_path / "job/env").mkdir(parents=True, exist_ok=True)
        (tmp_path / "job/env" / name).write_text(json.dumps(content))
    found = bastion.command(
        runner, "run", tmp_path / "job", "-p", "npuops.ascend.site", env={"KUBECONFIG": "", "HOME": str(tmp_path)}
    )
    report = json.loads((tmp_path / "job/ascend-report/report.json").read_text())
    assert (found.status, report["cluster"]["status"]) == (0, "pass")
    assert any(check["detail"].startswith("A Pod saw") for check in report["nodes"]["npu"]["checks"])
    assert token not in found.output


def test_a_token_that_is_renewed_in_mid_run_is_picked_up(lab, bastion, nodes, converged, tmp_path):
    """A token ends with its account, so the old one is refused by the time that the node is verified."""

    def new_account(name):
        lab.cluster.kubectl("create", "serviceaccount", name)
        lab.cluster.kubectl(
            "create", "clusterrolebinding", name, "--clusterrole=cluster-admin", f"--serviceaccount=default:{name}"
        )
        (tmp_path / "token").write_text(lab.cluster.kubectl("create", "token", name).strip())

    new_account("first")
    (tmp_path / "config").write_text(json.dumps(lab.cluster.kubeconfig_for({"tokenFile": str(tmp_path / "token")})))
    nodes["npu"].ssh("lab-hardware fault slow-build 20")
    adoption = {
        "npu_driver_mode": "os_managed",
        "npu_driver_version": "24.1.0",
        "ascend_kubeconfig": str(tmp_path / "config"),
    }
    started = bastion.start("upgrade", **WANTED, **adoption)
    started.await_text("npu: driver")
    new_account("second")
    lab.cluster.kubectl("delete", "serviceaccount", "first")
    assert started.wait().data("upgrade")["nodes"]["npu"]["state"] == "upgraded"


def test_the_lowest_versions_that_we_admit_run_the_main_job(bastion, nodes, converged, tmp_path):
    required = re.findall(r"^(\w+)>=([\d.]+)", (CHECKOUT / "requirements.txt").read_text(), re.MULTILINE)
    floors = [f"{name}=={version}" for name, version in required]
    programs = environment(tmp_path, cache.python("3.10") / "bin/python", "ansible-core==2.16.0", *floors)
    # The handler is then added again, by this tomlkit.
    assert bastion.module("npu", "containerd_handler", state="absent", force_restart=True)["changed"]
    given = json.dumps(WANTED | {"npu_verify_probe_again": True})
    found = bastion.command(programs / "ansible-playbook", "npuops.ascend.site", "-e", given, env={"PYTHONPATH": ""})
    assert (found.status, found.changed["npu"] > 0) == (0, True)
    assert found.said("npu", "probe.pod").startswith("pass: A Pod saw")


def test_an_older_python_on_the_bastion_is_refused_in_one_line(bastion, tmp_path):
    programs = environment(tmp_path, cache.python("3.9") / "bin/python", "ansible-core")
    found = bastion.command(programs / "ansible-playbook", "npuops.ascend.site", env={"PYTHONPATH": ""})
    assert found.status != 0
    assert "needs Python 3.10 or later on the bastion" in found.text
    assert "TypeError" not in found.text


def test_a_policy_that_is_served_and_not_enforced_gives_way_to_the_webhook(lab, bastion, converged):
    """It stays last: the API server's feature gate stays off."""
    bastion.must_play("site", npu_cluster_admission="none")
    lab.cluster.stop_api_server()
    lab.cluster.start_api_server(enforces_policies=False)
    wanted = {"npu_cluster_webhook_image": images.PYTHON}
    found = bastion.must_play("site", **wanted)
    assert "admission works (webhook)" in found.said("cluster", "cluster.admission")
    assert (
        lab.cluster.get("networkpolicy", "npuops-ascend-admission", "-n", "kube-system")["spec"]["ingress"][0]["ports"][
            0
        ]["port"]
        == 8443
    )
    assert bastion.must_play("site", **wanted).changed == {"npu": 0}
