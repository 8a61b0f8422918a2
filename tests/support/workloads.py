"""Pods for the lab's cluster."""

import json

from lab import images
from lab.host import wait_for

KEY_910 = "huawei.com/Ascend910"
KEY_310P = "huawei.com/Ascend310P"
# Like a training job, it works on all its chips, and keeps only the manager device open. See lab/vendor/jobs.py.
WORK = """
[ -r /dev/davinci_manager ] || exec sleep 999999
export LAB_JOB_CHIPS="$(ls /dev | sed -n 's/^davinci\\([0-9][0-9]*\\)$/\\1/p' | xargs)"
exec sleep 999999 </dev/davinci_manager
"""


def pod(name, requests=None, node=None, namespace="default", annotations=None, labels=None, env=None, **spec):
    container = {
        "name": "work",
        "image": images.BUSYBOX,
        "command": ["sh", "-c", WORK],
        "resources": {"limits": requests or {}},
        "env": [{"name": key, "value": value} for key, value in (env or {}).items()],
    }
    where = {"nodeSelector": {"kubernetes.io/hostname": node}} if node else {}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations or {}, "labels": labels or {}},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 1, **where, **spec},
    }


def controller(kind, template, **spec):
    """A Deployment, DaemonSet, StatefulSet or Job of such Pods."""
    name, namespace = template["metadata"]["name"], template["metadata"]["namespace"]
    labels = {"app": name}
    body = {
        "metadata": {"labels": labels, "annotations": template["metadata"]["annotations"]},
        "spec": template["spec"],
    }
    selector = {} if kind == "Job" else {"selector": {"matchLabels": labels}}
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"template": body, **selector, **spec},
    }


def budget(name, **spec):
    """A disruption budget for the Pods labelled app=NAME."""
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": name}}, **spec},
    }


class Workloads:
    def __init__(self, cluster):
        self.cluster = cluster

    def create(self, *objects, dry_run=False):
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        mode = "server" if dry_run else "none"
        return self.cluster.kubectl("create", "--filename=-", "--output=json", f"--dry-run={mode}", stdin=listing)

    def namespace(self, name):
        self.cluster.kubectl("create", "namespace", name)
        wait_for("its service account", lambda: self.cluster.get("serviceaccount", "default", "-n", name))

    def get(self, name, namespace="default"):
        return self.cluster.get("pod", name, "-n", namespace)

    def all(self, *selection):
        return self.cluster.get("pods", "--all-namespaces", *selection)["items"]

    def running(self, name, namespace="default"):
        def look():
            found = self.get(name, namespace)
            return found["status"]["phase"] == "Running" and found

        return wait_for(f"Pod {name} to run", look)

    def run(self, *pods):
        self.create(*pods)
        return [self.running(entry["metadata"]["name"], entry["metadata"]["namespace"]) for entry in pods]

    def running_of(self, app, count=1):
        def look():
            found = [
                entry
                for entry in self.all("-l", f"app={app}")
                if entry["status"]["phase"] == "Running" and "deletionTimestamp" not in entry["metadata"]
            ]
            return len(found) == count and found

        return wait_for(f"{count} Pods of {app} to run", look)

    def execute(self, name, script, namespace="default"):
        return self.cluster.kubectl("exec", "-n", namespace, name, "--", "sh", "-c", script)

    def life(self, name):
        """What changes if the Pod is disturbed in any way."""
        (status,) = self.get(name)["status"]["containerStatuses"]
        return status["containerID"], status["restartCount"], self.execute(name, "cut -d' ' -f22 /proc/1/stat")

    def clear(self, namespace="default"):
        kinds = "deployments,daemonsets,statefulsets,jobs,poddisruptionbudgets,pods"
        self.cluster.kubectl("delete", kinds, "--all", "-n", namespace, "--wait=false")
        wait_for("the Pods to go", lambda: not self.cluster.get("pods", "-n", namespace)["items"])


def refuse(name, expression, resources):
    """An admission policy that refuses each of these resources for which the expression is false."""
    version, metadata = "admissionregistration.k8s.io/v1", {"name": name}
    rule = {"apiGroups": ["*"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": resources}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]}
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        {"apiVersion": version, "kind": "ValidatingAdmissionPolicy", "metadata": metadata, "spec": policy},
        {"apiVersion": version, "kind": "ValidatingAdmissionPolicyBinding", "metadata": metadata, "spec": binding},
    ]
