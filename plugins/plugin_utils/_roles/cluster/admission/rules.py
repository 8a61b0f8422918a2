"""The admission rules, in CEL. admission_webhook.py says the same in Python."""

from __future__ import annotations

import json
from dataclasses import dataclass

from ...._data import Json
from ...._kube.client import PREFIX
from ...._kube.resources import ASCEND_KEY
from ...._older_formats import with_guard_defaults
from . import admission_webhook as program

POD_CREATION = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
POD_UPDATE = POD_CREATION | {"operations": ["UPDATE"], "resources": ["pods", "pods/ephemeralcontainers"]}
# The annotation in which the webhook's configuration and the guard's binding say what they do.
SETTINGS = f"{PREFIX}settings"


@dataclass(frozen=True)
class Guard:
    """The guard's settings."""

    exempt: list[str]
    # The class that only Pods with chips may name. With none, the guard looks at ASCEND_VISIBLE_DEVICES alone.
    runtime_class: str

    def as_settings(self) -> Json:
        return {"exempt": self.exempt, "guarded_class": self.runtime_class}

    @classmethod
    def from_settings(cls, stored: Json) -> Guard:
        settings = with_guard_defaults(stored)
        return cls(settings["exempt"], settings["guarded_class"])


def without_labels(labels: dict[str, str]) -> Json:
    """Return a selector for the objects that have none of these labels."""
    return {"matchExpressions": [{"key": key, "operator": "NotIn", "values": [value]} for key, value in labels.items()]}


def _any_container(condition: str) -> str:
    return f"(object.spec.containers.exists(c, {condition}) || (has(object.spec.initContainers) && object.spec.initContainers.exists(c, {condition})))"


def _requests(pattern: str, condition: str = "") -> str:
    """Return CEL that is true if the container `c` requests a resource `k` that matches the pattern and the condition."""
    further = f" && {condition}" if condition else ""
    # dyn, because a typed policy has no type for quantities.
    amounts = [f"dyn(c.resources).{part}" for part in ("limits", "requests")]
    tests = [
        f"(has({amount}) && {amount}.exists(k, k.matches('{pattern}') && string({amount}[k]) != '0'{further}))"
        for amount in amounts
    ]
    return f"(has(c.resources) && ({' || '.join(tests)}))"


def _scheduler(test: str) -> str:
    return f"(has(object.spec.schedulerName) && object.spec.schedulerName{test})"


_IS_HAMI = f"({_scheduler('.startsWith(' + repr('hami') + ')')} || {_any_container(_requests('^huawei[.]com/Ascend.*-memory$'))})"
_IS_MIRROR = f"(has(object.metadata.annotations) && '{program.MIRROR}' in object.metadata.annotations)"
NEEDS_CLASS = (
    f"!has(object.spec.runtimeClassName) && {_any_container(_requests(ASCEND_KEY))} && !{_IS_HAMI} && !{_IS_MIRROR}"
)


def _containers_of(pod: str) -> str:
    further = [
        f"(has({pod}.spec.{kind}) ? dyn({pod}.spec.{kind}) : [])" for kind in ("initContainers", "ephemeralContainers")
    ]
    return " + ".join([f"dyn({pod}.spec.containers)", *further])


def _any_variable(name: str, condition: str = "true", containers: str = "variables.containers") -> str:
    """Return CEL that is true if a container `c` has this environment variable `e`, and the condition holds."""
    return f"{containers}.exists(c, has(c.env) && c.env.exists(e, e.name == '{name}' && {condition}))"


_READS_ANNOTATION = (
    """has(e.valueFrom.fieldRef) && e.valueFrom.fieldRef.fieldPath == "metadata.annotations['" + k + "']\""""
)
_FROM_VOLCANO = f"({_scheduler(' == ' + repr('volcano'))} && {_requests(ASCEND_KEY, _READS_ANNOTATION)})"
_NAMES_CHIPS = f"(has(e.valueFrom) ? !{_FROM_VOLCANO} : has(e.value) && !(e.value in ['', 'void']))"
_REQUESTS_CHIPS = (
    f"(variables.containers.exists(c, {_requests(f'{ASCEND_KEY}|^{program.DEVICE_CLASS_KEY}$')})"
    " || (has(object.spec.resourceClaims) && size(object.spec.resourceClaims) > 0))"
)
_IS_CREATION = "request.operation == 'CREATE'"
GUARD_VARIABLES = [
    {"name": "containers", "expression": _containers_of("object")},
    {
        "name": "startsContainer",
        "expression": f"{_IS_CREATION} || variables.containers.map(c, c.image) != ({_containers_of('oldObject')}).map(c, c.image)",
    },
]


def _has_class(name: str) -> str:
    return f"(has(object.spec.runtimeClassName) && object.spec.runtimeClassName == {json.dumps(name)})"


def _sets_volcano_annotation(exempt: list[str]) -> str:
    """Return CEL that is true if the request sets an annotation from which a container reads its chips."""
    is_trusted = f"{json.dumps(program.trusted_accounts(exempt))}.exists(p, request.userInfo.username.startsWith(p))"
    now, before = "object.metadata.annotations", "oldObject.metadata.annotations"
    is_new = f"({_IS_CREATION} || !has({before}) || !(k in {before}) || {before}[k] != {now}[k])"
    is_read = _any_variable(program.CHIPS_VARIABLE, f"has(e.valueFrom) && {_READS_ANNOTATION}")
    return (
        f"({_IS_CREATION} || (has(oldObject.spec.nodeName) && !{is_trusted})) && has({now})"
        f" && {now}.exists(k, k.matches('{ASCEND_KEY}') && {now}[k] != '' && {is_new} && {is_read})"
    )


def guard_violations(guard: Guard) -> dict[str, str]:
    """Return, by its message, each condition under which the guard refuses a request."""
    of_containers = {program.SETS_CHIPS: _any_variable(program.CHIPS_VARIABLE, _NAMES_CHIPS)}
    if guard.runtime_class:
        of_containers[program.SETS_MOUNTS] = _any_variable(program.MOUNTS_VARIABLE)
        of_containers[program.NO_REQUEST] = f"{_has_class(guard.runtime_class)} && !{_REQUESTS_CHIPS}"
    faults = {message: f"variables.startsContainer && {fault}" for message, fault in of_containers.items()}
    return faults | {program.SETS_ANNOTATION: _sets_volcano_annotation(guard.exempt)}


def is_guarded(guard: Guard) -> str:
    """Return CEL that is true unless the Pod is exempt, ours or static."""
    labels, key = "object.metadata.labels", f"'{program.MANAGED_BY}'"
    is_ours = f"request.namespace == 'kube-system' && has({labels}) && {key} in {labels} && {labels}[{key}] == '{program.MANAGER}'"
    is_static = f"{_IS_MIRROR} && has(request.userInfo.groups) && 'system:nodes' in request.userInfo.groups"
    return f"!(request.namespace in {json.dumps(guard.exempt)}) && !({is_ours}) && !({is_static})"


def concerns_webhook(sets_class: bool, guard: Guard | None) -> str:
    """Return CEL for the requests that the webhook must see. It makes the decision itself."""
    wanted = [f"({_IS_CREATION} && {NEEDS_CLASS})"] if sets_class else []
    if guard:
        containers = f"({_containers_of('object')})"
        signs = [
            _any_variable(name, containers=containers) for name in (program.CHIPS_VARIABLE, program.MOUNTS_VARIABLE)
        ]
        wanted.append(f"({is_guarded(guard)} && ({' || '.join([_has_class(guard.runtime_class), *signs])}))")
    return " || ".join(wanted)
