"""The collection's variables, checked against the roles' argument specs and read as people type them."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.yaml import yaml_load

from ...module_utils._base import versions
from ...module_utils._base.errors import AscendError
from .._data import Json

COLLECTION = Path(__file__).parents[3]
DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
DNS_LABEL_RULE = "lower-case letters, digits and dashes"
FORMS = {
    r"ascend_runtime_class|.*_namespace": (DNS_LABEL, DNS_LABEL_RULE),
    r"npu_driver_(user|group)": (r"[A-Za-z_][\w.-]{0,31}", "an account's name"),
    r"npu_driver_extra_packages": (r"[A-Za-z0-9][\w.+:=~-]*", "a package's name"),
    r"npu_driver_checksum": (r"(sha256:)?[0-9a-fA-F]{64}", "sha256: and 64 hexadecimal digits"),
    r"npu_runtime_(dir|extra_mounts)": (r"(/[A-Za-z0-9._~-]+)+/?", "an absolute path of letters, digits and ._~-"),
    r"ascend_upgrade_max_unavailable": (r"[1-9][0-9]{0,3}|([1-9][0-9]?|100)%", "a number above 0, or a percentage"),
    r".*_image": (r"[A-Za-z0-9][\w./:@-]*", "an image's name"),
}
# A URL may have a password, and a kubeconfig may be pasted in place of its path.
MAY_BE_SECRET = r".*_url|ascend_kubeconfig"
MAY_BE_ZERO = r".*_(uid|gid|wait|index|history_runs)"


def validator_spec(options: Json) -> Json:
    """Turn documented options into an argument spec."""
    kept = ("type", "elements", "choices", "default", "required")
    spec = {}
    for name, option in options.items():
        spec[name] = {key: option[key] for key in kept if key in option}
        if nested := option.get("options") or option.get("suboptions"):
            spec[name]["options"] = validator_spec(nested)
    return spec


def _documented() -> dict[str, Json]:
    """Return the documented variables of each role and playbook."""
    specs = {
        path.parts[-3]: yaml_load(path.read_text())["argument_specs"]["main"]
        for path in COLLECTION.glob("roles/*/meta/argument_specs.yml")
    }
    specs.update(yaml_load((COLLECTION / "meta/variables.yml").read_text()))
    return {name: spec["options"] for name, spec in specs.items()}


# Read on import, which happens once for a run and not once for each host.
OPTIONS = _documented()
SPEC = {name: spec for options in OPTIONS.values() for name, spec in validator_spec(options).items()}


def _trimmed(value: Any) -> Any:
    if isinstance(value, list):
        return [_trimmed(item) for item in value]
    return value.strip() if isinstance(value, str) else value


def _option_that_is_no_text(spec: Json, given: Any) -> str:
    """Name an entry's option that should be text and is a list or a mapping. Ansible would take it with its brackets."""
    texts = [key for key, option in spec.get("options", {}).items() if option["type"] == "str"]
    entries = [entry for entry in given if isinstance(entry, dict)] if isinstance(given, list) else []
    return next((key for entry in entries for key in texts if isinstance(entry.get(key), (list, dict))), "")


def _validated(name: str, given: Any) -> Any:
    spec, given = SPEC[name], _trimmed(given)

    def refuse(why: str, fix: str = "Correct it in the inventory.") -> AscendError:
        shown = "a value that may be secret" if re.fullmatch(MAY_BE_SECRET, name) else repr(given)
        return AscendError(f"{name} is {shown}, {why}.", fix)

    if spec["type"] == "list" and isinstance(given, str) and given.startswith("["):
        # `-e name=[...]` gives text, which Ansible would split at its commas, with the brackets left on.
        try:
            given = _trimmed(json.loads(given))
        except ValueError:
            raise refuse("text that only looks like a list", "Leave out the brackets and quotes, as in a,b.") from None
    if spec["type"] == "path" and isinstance(given, str) and "\n" in given:
        raise refuse("of several lines, where a file's path is needed")
    if name.endswith("_version") and given not in (None, ""):
        if not isinstance(given, str):
            raise refuse("a number and not text (YAML reads 25.10 as 25.1)", "Put the version in quotes.")
        if not versions.is_version(given.lstrip("v")):
            raise refuse("which is no version", "Write it as in the package's name, such as 24.1.rc2 or 25.2.0.")
    entries = given if name == "ascend_tolerations" and isinstance(given, list) else []
    if any(isinstance(entry, dict) and isinstance(entry.get("value"), bool) for entry in entries):
        raise refuse("where YAML has read a value as true or false", "Put the value in quotes.")
    if spec["type"] in ("str", "path", "int") and isinstance(given, (bool, list, dict)):
        needed = f"one of {', '.join(spec['choices'])}" if "choices" in spec else "a single value"
        raise refuse(f"where {needed} is needed")
    if key := _option_that_is_no_text(spec, given):
        raise refuse(f"where {key} must be a single text")
    result = ArgumentSpecValidator({name: spec}).validate({} if given in (None, "") else {name: given})
    if result.error_messages:
        raise refuse(f"which is not valid: {result.error_messages[0]}")
    value = _trimmed(result.validated_parameters[name])
    minimum = 0 if re.fullmatch(MAY_BE_ZERO, name) else 1
    if spec["type"] == "int" and value is not None and value < minimum:
        raise refuse("which is too small")
    items = value if isinstance(value, list) else [value]
    for names, (form, rule) in FORMS.items():
        if value and re.fullmatch(names, name) and not all(re.fullmatch(form, item, re.ASCII) for item in items):
            raise refuse(f"but must be {rule}")
    return "" if value is None and spec["type"] in ("str", "path") else value


# Most variables are not set. These too are worked out once for a run.
DEFAULTS = {name: _validated(name, None) for name in SPEC}


def checked(name: str, given: Any) -> Any:
    """Return a variable's value in its documented type, or its default if it is not set. Raise if it is not valid."""
    return copy.deepcopy(DEFAULTS[name]) if given is None else _validated(name, given)


class Variables:
    """A subclass lists variables with their types, and gets each as an attribute.

    One is checked when it is first read, so that a mistake in it does not stop a job that has no use for it.
    """

    def __init__(self, lookup: Callable[[str], Any]) -> None:
        self._lookup = lookup

    # Hidden from the type checker, which must reject a name that the subclass does not list.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in SPEC:
                raise AttributeError(name)
            setattr(self, name, checked(name, self._lookup(name)))
            return getattr(self, name)

    def problems(self, roles: Iterable[str]) -> list[AscendError]:
        """Return what is wrong with the variables of these roles or playbooks."""
        found = []
        for name in dict.fromkeys(name for role in roles for name in OPTIONS[role]):
            try:
                getattr(self, name)
            except AscendError as error:
                found.append(error)
        return found
