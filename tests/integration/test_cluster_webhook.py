"""The cluster side on Kubernetes 1.25, which has no admission policies."""

import base64
import json

import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster.admission import certificates
from lab.host import wait_for
from support import cluster_story
from support.workloads import pod

pytestmark = pytest.mark.extended
KUBERNETES = "1.25"
FLEET = cluster_story.FLEET
NAME = "npuops-ascend-admission"
wanted, converged = cluster_story.wanted, cluster_story.converged


class TestWithWebhook(cluster_story.ClusterStory):
    way = "webhook"

    def test_a_certificate_near_its_end_is_renewed(self, lab, bastion, wanted, converged):
        old = base64.b64encode(certificates.issue(f"{NAME}.kube-system.svc", days=30)[0]).decode()
        lab.cluster.kubectl("patch", "secret", NAME, "-n", "kube-system", "-p", json.dumps({"data": {"tls.crt": old}}))
        run = bastion.must_play("site", "--diff", **wanted)
        data = lab.cluster.get("secret", NAME, "-n", "kube-system")["data"]
        assert certificates.days_left(base64.b64decode(data["tls.crt"])) > 1000
        assert run.check("cluster", "cluster.admission")["status"] == "pass"
        assert data["tls.key"][40:80] not in run.output

    def test_a_dead_webhook_blocks_no_pod_and_verify_notices(self, lab, bastion, workloads, wanted, converged):
        lab.cluster.kubectl("scale", "deployment", NAME, "-n", "kube-system", "--replicas=0")
        wait_for("its Pods to go", lambda: not workloads.all("-l", f"app.kubernetes.io/name={NAME}"))
        assert cluster_story.admitted(workloads, pod("plain")) is None
        run = bastion.play("verify", **wanted)
        assert "gets no RuntimeClass" in run.said("cluster", "cluster.admission")
        assert run.check("cluster", "cluster.guard")["status"] == "fail"

    def test_turning_it_off_cleans_up(self, lab, bastion, wanted, converged):
        bastion.must_play("site", **wanted | {"npu_cluster_admission": "none", "npu_cluster_guard": False})
        left = lab.cluster.get(
            "deployments,secrets,services,configmaps,mutatingwebhookconfigurations", "--all-namespaces"
        )
        assert NAME not in [entry["metadata"]["name"] for entry in left["items"]]
