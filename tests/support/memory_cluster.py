"""An API server in memory for the cluster's set-up: server-side apply, discovery, refusals, and our own admission.

The policies' CEL is not evaluated here. The webhook's program stands in for it, and the lab shows that the two agree.
"""

import base64
import copy
import json
import re
import urllib.parse

from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.client import Cluster
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster.admission import admission_webhook

from support.merge_patch import merge

SETTINGS = "npuops.ascend/settings"


def _has_labels(found, selector):
    labels = found["metadata"].get("labels", {})
    terms = (term.partition("=") for term in selector.split(",") if term)
    return all(key in labels and (not value or labels[key] == value) for key, _, value in terms)


def _has_fields(found, selector):
    for path, negation, wanted in re.findall(r"([\w.]+)(!?)=([^,]*)", selector):
        value = found
        for key in path.split("."):
            value = (value or {}).get(key)
        if ((value or "") == wanted) == bool(negation):
            return False
    return True


def _is_selected(found, query):
    return _has_fields(found, query.get("fieldSelector", "")) and _has_labels(found, query.get("labelSelector", ""))


class MemoryCluster:
    """It answers every `Cluster` that the test makes."""

    def __init__(self, monkeypatch):
        self.minor = 34
        # By plural, namespace and name.
        self.objects = {}
        # The status that a verb on a plural gets, in place of an answer.
        self.refusals = {}
        self.requests = []
        self.enforces_guard_policy = True
        self.has_volcano = False
        # The Pods that a disruption budget protects, by name.
        self.protected = set()
        monkeypatch.setattr(Cluster, "__init__", lambda cluster, *_source: setattr(cluster, "server", ""))
        monkeypatch.setattr(Cluster, "_send", lambda _cluster, *request: (*copy.deepcopy(self._answer(*request)), 0))

    def put(self, plural, body):
        metadata = body["metadata"]
        metadata.setdefault("uid", metadata["name"])
        self.objects[plural, metadata.get("namespace", ""), metadata["name"]] = body
        return body

    def all(self, plural):
        return {name: found for (kind, _namespace, name), found in self.objects.items() if kind == plural}

    def snapshot(self):
        return copy.deepcopy(self.objects)

    def _served(self, version):
        served = {"v1": ("validatingadmissionpolicies", 30), "v1beta1": ("mutatingadmissionpolicies", 34)}
        plural, since = served.get(version, ("", 0))
        return [{"name": plural}] if self.minor >= since else []

    def _admission_settings(self):
        for found in self.all("mutatingwebhookconfigurations").values():
            yield json.loads(found["metadata"]["annotations"][SETTINGS])
        if self.all("mutatingadmissionpolicybindings"):
            yield {"class": "ascend", "guard": False, "exempt": []}
        for found in self.all("validatingadmissionpolicybindings").values() if self.enforces_guard_policy else []:
            stored = found["metadata"].get("annotations", {}).get(SETTINGS, '{"exempt": ["kube-system"]}')
            yield json.loads(stored) | {"class": "", "guard": True}

    def admit(self, pod):
        request = {"uid": "1", "operation": "CREATE", "namespace": pod["metadata"]["namespace"], "object": pod}
        for settings in self._admission_settings():
            response = admission_webhook.review(request, settings)["response"]
            if not response["allowed"]:
                return 403, response["status"]
            for step in json.loads(base64.b64decode(response.get("patch", "W10="))):
                pod["spec"]["runtimeClassName"] = step["value"]
        return 201, pod

    def _evict(self, namespace, name, is_dry_run):
        if name in self.protected:
            return 429, {"details": {"causes": [{"reason": "DisruptionBudget", "message": "The budget needs it"}]}}
        if not is_dry_run:
            del self.objects["pods", namespace, name]
        return 201, {}

    def _answer(self, method, url, body, content_type):
        path, _, query = url.partition("?")
        query, body = dict(urllib.parse.parse_qsl(query)), copy.deepcopy(body)
        if path == "/version":
            return 200, {"gitVersion": f"v1.{self.minor}.0"}
        parts = path.split("/")[4 if path.startswith("/apis/") else 3 :]
        if path == "/apis/scheduling.volcano.sh/v1beta1":
            return (200, {"resources": [{"name": "podgroups"}]}) if self.has_volcano else (404, {})
        if not parts:
            return 200, {"resources": self._served(path.rpartition("/")[2])}
        namespace = parts[1] if parts[0] == "namespaces" and len(parts) > 2 else ""
        plural, name = [*(parts[2:] if namespace else parts), ""][:2]
        verb = "list" if (method, name) == ("GET", "") else method.lower()
        self.requests.append((verb, plural, namespace))
        if status := self.refusals.get((verb, plural)):
            return status, {"message": f'User "bastion" cannot {verb} resource "{plural}"'}
        if verb == "list":
            items = [found for key, found in self.objects.items() if key[0] == plural and namespace in ("", key[1])]
            return 200, {"metadata": {}, "items": [found for found in items if _is_selected(found, query)]}
        if parts[-1] == "eviction":
            return self._evict(namespace, name, "dryRun" in query)
        if verb == "post":
            return self.admit(body)
        if "apply" in content_type:
            if plural == "deployments":
                body["status"] = dict.fromkeys(("replicas", "updatedReplicas", "availableReplicas"), 2)
            if plural == "resourcequotas":
                owned = {"f:spec": {"f:hard": {f"f:{key}": {} for key in body["spec"]["hard"]}}}
                body["metadata"]["managedFields"] = [{"manager": query["fieldManager"], "fieldsV1": owned}]
            return 200, body if "dryRun" in query else self.put(plural, body)
        found = self.objects.get((plural, namespace, name))
        if found is None:
            return 404, {}
        if verb == "patch":
            merge(found, body)
        if verb == "delete":
            del self.objects[plural, namespace, name]
        return 200, found
