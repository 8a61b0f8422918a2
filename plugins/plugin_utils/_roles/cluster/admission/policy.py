"""Admission by policies, which the API server evaluates itself."""

from __future__ import annotations

import json

from ...._data import dig
from ...._kube.client import PREFIX, Cluster, Kind
from ...._kube.objects import Objects
from . import rules
from .rules import Guard

GROUP = "admissionregistration.k8s.io"
CLASS_POLICY = "npuops-ascend-runtime-class"
GUARD_POLICY = "npuops-ascend-guard"
# The labels of a dry run's Pod that the policy leaves alone after `allow_bypass`.
BYPASS_LABELS = {f"{PREFIX}dry-run": "webhook"}


def _kinds(effect: str, version: str) -> tuple[Kind, Kind]:
    """Return the kinds of a policy and of its binding. `effect` is Mutating or Validating."""
    api_version, name = f"{GROUP}/{version}", f"{effect}AdmissionPolicy"
    policy = Kind(api_version, name, f"{effect.lower()}admissionpolicies")
    binding = Kind(api_version, f"{name}Binding", f"{name.lower()}bindings")
    return policy, binding


def offered_version(cluster: Cluster) -> str:
    """Return the API version in which the cluster serves mutating policies, or the empty string."""
    for version in ("v1", "v1beta1", "v1alpha1"):
        if cluster.serves(_kinds("Mutating", version)[0]):
            return version
    return ""


def is_on(cluster: Cluster, version: str) -> bool:
    return bool(version) and cluster.get(_kinds("Mutating", version)[1], CLASS_POLICY) is not None


def offers_validation(cluster: Cluster) -> bool:
    """Return True if the cluster has validating policies, as it does from Kubernetes 1.30."""
    return cluster.serves(_kinds("Validating", "v1")[0])


def guard_in_use(cluster: Cluster) -> Guard | None:
    binding = cluster.get(_kinds("Validating", "v1")[1], GUARD_POLICY)
    if binding is None:
        return None
    return Guard.from_settings(json.loads(dig(binding, "metadata", "annotations", rules.SETTINGS, default="{}")))


def apply(objects: Objects, version: str, runtime_class: str) -> bool:
    """Apply the policy that sets the class. Return True if it changed."""
    policy, binding = _kinds("Mutating", version)
    mutation = f"[JSONPatch{{op: 'add', path: '/spec/runtimeClassName', value: {json.dumps(runtime_class)}}}]"
    spec = {
        "matchConstraints": {"resourceRules": [rules.POD_CREATION]},
        "matchConditions": [{"name": "requests-an-npu", "expression": rules.NEEDS_CLASS}],
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "IfNeeded",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": mutation}}],
    }
    changed = objects.ensure(policy, policy.new(CLASS_POLICY, spec=spec))
    return objects.ensure(binding, binding.new(CLASS_POLICY, spec={"policyName": CLASS_POLICY})) or changed


def allow_bypass(cluster: Cluster, version: str) -> None:
    """Make the policy skip Pods that have BYPASS_LABELS, so that a dry run shows whether the webhook works."""
    selector = {"objectSelector": rules.without_labels(BYPASS_LABELS)}
    cluster.merge(_kinds("Mutating", version)[1], CLASS_POLICY, {"spec": {"matchResources": selector}})


def apply_guard(objects: Objects, guard: Guard) -> bool:
    """Apply the guard's policy. Return True if it changed."""
    policy, binding = _kinds("Validating", "v1")
    spec = {
        "matchConstraints": {"resourceRules": [rules.POD_CREATION, rules.POD_UPDATE]},
        "matchConditions": [{"name": "is-guarded", "expression": rules.is_guarded(guard)}],
        # Unlike a webhook, a policy cannot be down. A Pod that is too large to be judged must not pass.
        "failurePolicy": "Fail",
        "variables": rules.GUARD_VARIABLES,
        "validations": [
            {"expression": f"!({fault})", "message": message, "reason": "Forbidden"}
            for message, fault in rules.guard_violations(guard).items()
        ],
    }
    changed = objects.ensure(policy, policy.new(GUARD_POLICY, spec=spec))
    annotations = {rules.SETTINGS: json.dumps(guard.as_settings(), sort_keys=True)}
    denial = {"policyName": GUARD_POLICY, "validationActions": ["Deny"]}
    return objects.ensure(binding, binding.new(GUARD_POLICY, annotations=annotations, spec=denial)) or changed


def remove(objects: Objects, version: str) -> None:
    if not version:
        return
    for kind in reversed(_kinds("Mutating", version)):
        objects.remove(kind, CLASS_POLICY)


def remove_guard(objects: Objects) -> None:
    for kind in reversed(_kinds("Validating", "v1")):
        objects.remove(kind, GUARD_POLICY)
