"""Admission by a webhook, for clusters that have no mutating policies."""

from __future__ import annotations

import base64
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from .....module_utils._base import commands
from ...._claims.claim_record import Phase
from ...._claims.service_record import CLOSED_LABEL
from ...._data import Json, dig
from ...._kube.client import CONFIG_MAP, OURS, PREFIX, SERVICE, Cluster, Kind
from ...._kube.daemon_set import NETWORK_POLICY
from ...._kube.nodes import CLAIM_LABEL, UNCLAIMED_STATES
from ...._kube.objects import Objects
from ...._kube.pod_rules import pull_secrets
from . import certificates, rules
from .admission_webhook import SKIP_LABEL
from .rules import SETTINGS, Guard

NAME = "npuops-ascend-admission"
NAMESPACE = "kube-system"
PORT = 8443
SELECTOR = {"app.kubernetes.io/name": NAME}
# The labels of a dry run's Pod that the webhook leaves alone. That of release 0.2.0 knows only its own Pods' label.
BYPASS_LABELS = SELECTOR | {SKIP_LABEL: "true"}
SEE_ITS_PODS = f"See {commands.kubectl('describe', 'pods', '-n', NAMESPACE, '-l', f'app.kubernetes.io/name={NAME}')}."
CONDITIONS_FROM = (1, 28)
NO_POLICY = f"{PREFIX}policy-has-no-effect"
# In a new cluster every node is cordoned until it is verified, and its verification needs the webhook.
TOLERATED = (
    *(f"huawei.com/{chip}" for chip in ("Ascend910", "Ascend310", "Ascend310P", "npu")),
    "node.kubernetes.io/unschedulable",
)
SECRET = Kind("v1", "Secret", "secrets")
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
CONFIGURATION = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")


@dataclass(frozen=True)
class WebhookSettings:
    # Empty if the webhook is to set no class.
    runtime_class: str
    guard: Guard | None

    @property
    def has_work(self) -> bool:
        return bool(self.runtime_class or self.guard)

    def as_text(self) -> str:
        """Return the JSON for the webhook's command line and for our annotation."""
        of_guard = self.guard.as_settings() if self.guard else {"exempt": []}
        return json.dumps({"class": self.runtime_class, "guard": bool(self.guard), **of_guard}, sort_keys=True)


def settings_in_use(cluster: Cluster) -> WebhookSettings | None:
    """Return the running webhook's settings, or None if it is off."""
    found = json.loads(dig(cluster.get(CONFIGURATION, NAME), "metadata", "annotations", SETTINGS, default="{}"))
    if not found:
        return None
    return WebhookSettings(found["class"], Guard.from_settings(found) if found["guard"] else None)


def guard_in_use(cluster: Cluster) -> Guard | None:
    found = settings_in_use(cluster)
    return found.guard if found else None


def expiry_warning(cluster: Cluster) -> str:
    """Return a warning if the certificate should have been renewed long ago, or the empty string."""
    webhooks = dig(cluster.get(CONFIGURATION, NAME), "webhooks", default=[{}])
    days = certificates.days_left(base64.b64decode(dig(webhooks[0], "clientConfig", "caBundle", default="")))
    return f"The webhook's certificate ends in {days} days." if days < certificates.RENEW_DAYS // 2 else ""


def is_rolled_out(cluster: Cluster) -> bool:
    found = cluster.get(DEPLOYMENT, NAME, NAMESPACE)
    status = dig(found, "status", default={})
    counts = {status.get(key, 0) for key in ("replicas", "updatedReplicas", "availableReplicas")}
    return bool(
        status.get("observedGeneration") == dig(found, "metadata", "generation")
        and counts == {dig(found, "spec", "replicas")}
    )


def _keys(cluster: Cluster) -> dict[str, str]:
    """Return the data of the TLS Secret, with a new certificate if the old one is missing or due for renewal."""
    data: dict[str, str] = dig(cluster.get(SECRET, NAME, NAMESPACE), "data", default={})
    old = base64.b64decode(data.get("tls.crt", ""))
    if {"tls.key", "ca.crt"} <= set(data) and certificates.days_left(old) >= certificates.RENEW_DAYS:
        return data
    certificate, key = certificates.issue(f"{NAME}.{NAMESPACE}.svc")
    # The old one stays trusted, so that the old Pods serve until the new ones do.
    trusted = certificate + (old if certificates.days_left(old) else b"")
    return {
        name: base64.b64encode(value).decode()
        for name, value in {"tls.crt": certificate, "tls.key": key, "ca.crt": trusted}.items()
    }


def _deployment(image: str, settings: WebhookSettings, revision: str, placement: Json) -> Json:
    container = {
        "name": "webhook",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": [
            "python3",
            "-I",
            "/program/admission_webhook.py",
            "/tls",
            str(PORT),
            settings.as_text(),
        ],
        "readinessProbe": {
            "httpGet": {"path": "/healthz", "port": PORT, "scheme": "HTTPS"},
            "periodSeconds": 2,
            "timeoutSeconds": 3,
        },
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65534,
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [{"name": name, "mountPath": f"/{name}", "readOnly": True} for name in ("program", "tls")],
    }
    apart = {
        "weight": 100,
        "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": SELECTOR}},
    }
    is_open = [
        {"key": CLOSED_LABEL, "operator": "DoesNotExist"},
        {
            "key": CLAIM_LABEL,
            "operator": "NotIn",
            "values": [phase.value for phase in Phase if phase not in UNCLAIMED_STATES],
        },
    ]
    uncordoned = {"weight": 100, "preference": {"matchExpressions": is_open}}
    pod = {
        "containers": [container],
        "volumes": [{"name": "program", "configMap": {"name": NAME}}, {"name": "tls", "secret": {"secretName": NAME}}],
        "automountServiceAccountToken": False,
        "affinity": {
            "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]},
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [uncordoned]},
        },
        "tolerations": [{"key": key, "operator": "Exists"} for key in TOLERATED],
        **placement,
    }
    template = {"metadata": {"labels": OURS | SELECTOR, "annotations": {f"{PREFIX}revision": revision}}, "spec": pod}
    return DEPLOYMENT.new(
        NAME, NAMESPACE, spec={"replicas": 2, "selector": {"matchLabels": SELECTOR}, "template": template}
    )


def _configuration(cluster: Cluster, settings: WebhookSettings, trusted: str) -> Json:
    webhook: Json = {
        "name": "pods.ascend.npuops",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"caBundle": trusted, "service": {"name": NAME, "namespace": NAMESPACE, "path": "/pods"}},
        "rules": [rules.POD_CREATION, rules.POD_UPDATE] if settings.guard else [rules.POD_CREATION],
        "sideEffects": "None",
        # Its own Pods pass through it too, so they can start only if it fails open.
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "IfNeeded",
        "timeoutSeconds": 3,
    }
    if cluster.version >= CONDITIONS_FROM:
        expression = rules.concerns_webhook(bool(settings.runtime_class), settings.guard)
        webhook["matchConditions"] = [{"name": "concerns-an-npu", "expression": expression}]
    return CONFIGURATION.new(NAME, annotations={SETTINGS: settings.as_text()}, webhooks=[webhook])


def is_fallback_for_policy(cluster: Cluster) -> bool:
    """Return True if the policy has been found to have no effect on this version of Kubernetes."""
    return bool(
        dig(cluster.get(CONFIGURATION, NAME), "metadata", "labels", NO_POLICY) == "{}.{}".format(*cluster.version)
    )


def mark_as_fallback(cluster: Cluster) -> None:
    cluster.merge(CONFIGURATION, NAME, {"metadata": {"labels": {NO_POLICY: "{}.{}".format(*cluster.version)}}})


def apply(objects: Objects, image: str, settings: WebhookSettings, node_selector: dict[str, str]) -> bool:
    """Apply all of the webhook's objects. Return True if any changed."""
    program = Path(__file__).with_name("admission_webhook.py").read_text()
    keys = _keys(objects.cluster)
    revision = hashlib.sha256((program + keys["tls.crt"]).encode()).hexdigest()[:16]
    placement = ({"nodeSelector": node_selector} if node_selector else {}) | pull_secrets(objects.host.settings)
    bodies = {
        SECRET: SECRET.new(NAME, NAMESPACE, type="kubernetes.io/tls", data=keys),
        CONFIG_MAP: CONFIG_MAP.new(NAME, NAMESPACE, data={"admission_webhook.py": program}),
        SERVICE: SERVICE.new(
            NAME,
            NAMESPACE,
            spec={"selector": SELECTOR, "ports": [{"port": 443, "targetPort": PORT, "protocol": "TCP"}]},
        ),
        CONFIGURATION: _configuration(objects.cluster, settings, keys["ca.crt"]),
        DEPLOYMENT: _deployment(image, settings, revision, placement),
    }
    changed = [objects.ensure(kind, body) for kind, body in bodies.items()]
    # A hardened cluster lets nothing into kube-system, not even the API server.
    ingress = {
        "podSelector": {"matchLabels": SELECTOR},
        "ingress": [{"ports": [{"port": PORT, "protocol": "TCP"}]}],
        "policyTypes": ["Ingress"],
    }
    changed.append(objects.ensure(NETWORK_POLICY, NETWORK_POLICY.new(NAME, NAMESPACE, spec=ingress)))
    return any(changed)


def remove(objects: Objects) -> None:
    objects.remove(CONFIGURATION, NAME)
    for kind in (DEPLOYMENT, SERVICE, CONFIG_MAP, SECRET, NETWORK_POLICY):
        objects.remove(kind, NAME, NAMESPACE)
