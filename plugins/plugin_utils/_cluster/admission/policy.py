"""Admission by policies, which the API server evaluates itself."""

from __future__ import annotations

import json

from ..._kube.client import PREFIX, Cluster, Kind
from ..._kube.objects import Objects
from . import rules

GROUP = "admissionregistration.k8s.io"
CLASS_POLICY = "npuops-ascend-runtime-class"
GUARD_POLICY = "npuops-ascend-guard"
# The labels of a dry run's Pod that the policy leaves alone once it has stepped aside.
PASSED_OVER = {f"{PREFIX}dry-run": "webhook"}


def _kinds(effect: str, version: str) -> tuple[Kind, Kind]:
    name = f"{effect}AdmissionPolicy"
    return Kind(f"{GROUP}/{version}", name, f"{name.lower()[:-1]}ies"), Kind(
        f"{GROUP}/{version}", f"{name}Binding", f"{name.lower()}bindings"
    )


def offered_version(cluster: Cluster) -> str:
    return next(
        (version for version in ("v1", "v1beta1", "v1alpha1") if cluster.serves(_kinds("Mutating", version)[0])), ""
    )


def is_on(cluster: Cluster, version: str) -> bool:
    return bool(version) and cluster.get(_kinds("Mutating", version)[1], CLASS_POLICY) is not None


def is_guarded(cluster: Cluster) -> bool:
    return cluster.get(_kinds("Validating", "v1")[1], GUARD_POLICY) is not None


def apply(objects: Objects, version: str, runtime_class: str) -> bool:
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


def step_aside(cluster: Cluster, version: str) -> None:
    """Go on serving real Pods, but let a dry run show whether the webhook would."""
    selector = {"objectSelector": rules.without_labels(PASSED_OVER)}
    cluster.merge(_kinds("Mutating", version)[1], CLASS_POLICY, {"spec": {"matchResources": selector}})


def apply_guard(objects: Objects, exempt: list[str]) -> bool:
    policy, binding = _kinds("Validating", "v1")
    spec = {
        "matchConstraints": {"resourceRules": [rules.POD_CREATION]},
        "matchConditions": [{"name": "is-guarded", "expression": rules.is_guarded(exempt)}],
        "failurePolicy": "Ignore",
        "validations": [{"expression": f"!{rules.TAKES_CHIPS}", "message": rules.GUARD_MESSAGE, "reason": "Forbidden"}],
    }
    changed = objects.ensure(policy, policy.new(GUARD_POLICY, spec=spec))
    return (
        objects.ensure(
            binding, binding.new(GUARD_POLICY, spec={"policyName": GUARD_POLICY, "validationActions": ["Deny"]})
        )
        or changed
    )


def remove(objects: Objects, version: str) -> None:
    for kind in reversed(_kinds("Mutating", version) if version else ()):
        objects.remove(kind, CLASS_POLICY)


def remove_guard(objects: Objects) -> None:
    for kind in reversed(_kinds("Validating", "v1")):
        objects.remove(kind, GUARD_POLICY)
