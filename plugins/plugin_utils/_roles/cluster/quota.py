"""NPU quotas. Ours live in one ResourceQuota in each namespace; other people's objects and entries are left alone."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from ....module_utils._base.errors import AscendError, short_list
from ..._data import Json, dig
from ..._kube import resources
from ..._kube.client import MANAGER, NAMESPACE, OURS_SELECTOR, POD, PREFIX, QUOTA, Cluster
from ..._kube.node_list import Nodes
from ..._kube.objects import Objects
from ..._settings.variables import DNS_LABEL

NAME = "npuops-ascend"
# Lists the keys that the inventory set, which alone may be pruned.
FROM_INVENTORY = f"{PREFIX}inventory-keys"
VENDORS = ("huawei.com", "kae.kunpeng.com")


@dataclass(frozen=True)
class Quota:
    namespace: str
    requests: dict[str, int]


def _key(given: str) -> str:
    """Return a resource key without `requests.`. Raise if it cannot be the key of an NPU or of KAE."""
    key = given.strip().removeprefix("requests.")
    vendor, _slash, name = key.rpartition("/")
    if vendor not in VENDORS or not re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", name, re.ASCII):
        likely = f"{resources.nearest(vendor, VENDORS) if vendor else VENDORS[0]}/{name}"
        raise AscendError(
            f"The resource key {given!r} is misspelt: Kubernetes would accept it and limit nothing.",
            f"Write it as nodes report it, such as {likely}.",
        )
    return key


def parse(namespace: object, requests: Json, counted: bool = True) -> Quota:
    """Validate one namespace's quota. Unless it is `counted`, only the keys matter, as for a removal."""
    if not re.fullmatch(DNS_LABEL, str(namespace)):
        raise AscendError(f"{namespace!r} cannot be the name of a namespace.", "Correct the quota.")
    for key, number in requests.items():
        if counted and not re.fullmatch(r"[0-9]{1,9}", str(number).strip()):
            raise AscendError(
                f"The quota for {key} in {namespace} is {number!r}; it must be a whole number that is not negative.",
                "Correct it.",
            )
    return Quota(str(namespace), {_key(str(key)): int(number) if counted else 0 for key, number in requests.items()})


def from_inventory(entries: list[Json]) -> list[Quota]:
    quotas = [parse(entry["namespace"], entry["requests"]) for entry in entries]
    names = [quota.namespace for quota in quotas]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise AscendError(f"npu_cluster_quotas lists {short_list(twice)} twice.", "Give each namespace one entry.")
    return quotas


def require_namespaces(cluster: Cluster, quotas: list[Quota]) -> None:
    if missing := [quota.namespace for quota in quotas if cluster.get(NAMESPACE, quota.namespace) is None]:
        raise AscendError(
            f"The namespace {short_list(missing)} does not exist.",
            "Create it, or correct the quota.",
            "No quota was changed.",
        )


def _our_entries(found: Json | None) -> dict[str, str]:
    """Return the limits that our field manager owns."""
    fields = [
        entry.get("fieldsV1")
        for entry in dig(found, "metadata", "managedFields", default=[])
        if entry["manager"] == MANAGER
    ]
    owned = {key.removeprefix("f:") for entry in fields for key in dig(entry, "f:spec", "f:hard", default={})}
    return {key: value for key, value in dig(found, "spec", "hard", default={}).items() if key in owned}


def _inventory_keys(found: Json | None) -> set[str]:
    """Return the keys that the inventory set, which may be pruned."""
    return set(dig(found, "metadata", "annotations", FROM_INVENTORY, default="").split())


def _write(objects: Objects, namespace: str, found: Json | None, hard: dict[str, str], listed: set[str]) -> None:
    """Make `hard` our limits. Delete the ResourceQuota if no limit of anyone's is left in it."""
    others = set(dig(found, "spec", "hard", default={})) - set(_our_entries(found))
    if hard or (others and _our_entries(found)):
        keys = " ".join(sorted(listed & set(hard)))
        objects.ensure(QUOTA, QUOTA.new(NAME, namespace, {FROM_INVENTORY: keys} if keys else None, spec={"hard": hard}))
    elif found and _our_entries(found):
        objects.delete(QUOTA, found)


def _is_slice_of(key: str, whole: str) -> bool:
    return bool(resources.slices({key: 1})) and key.rpartition("-")[0] == whole


def _warnings(quota: Quota, existing: list[Json], real_keys: set[str]) -> list[str]:
    """Return a warning for each key that no node reports, and each lower limit of another quota."""
    warnings = []
    for key, number in quota.requests.items():
        if key not in real_keys:
            near = resources.nearest(key, real_keys)
            warnings.append(
                f"No node reports {key}, so its quota in {quota.namespace} limits nothing yet."
                + (f" The nearest real key is {near}." if near else "")
            )
        if unlimited := sorted(other for other in real_keys - quota.requests.keys() if _is_slice_of(other, key)):
            warnings.append(
                f"The quota for {key} in {quota.namespace} does not count slices. Give {short_list(unlimited)} a limit too."
            )
        for other in existing:
            limit = dig(other, "spec", "hard", f"requests.{key}")
            if other["metadata"]["name"] != NAME and limit is not None and resources.count(limit) < number:
                warnings.append(
                    f"ResourceQuota {quota.namespace}/{other['metadata']['name']} allows only {limit} of {key}, and the lower limit wins."
                )
    return warnings


def _overuse_warnings(cluster: Cluster, quota: Quota) -> list[str]:
    pods = [
        resources.requested(pod, "huawei.com/") | resources.requested(pod, "kae.")
        for pod in cluster.each(POD, quota.namespace, fields=resources.UNFINISHED_SELECTOR)
    ]
    used = {key: sum(pod.get(key, 0) for pod in pods) for key in quota.requests}
    return [
        f"{quota.namespace} already uses {used[key]} of {key}, more than its new quota of {number}. Its Pods keep running; new ones are refused."
        for key, number in quota.requests.items()
        if used[key] > number
    ]


def real_keys(nodes: Nodes) -> set[str]:
    """Return the NPU and KAE resource keys that Nodes report."""
    return {
        key
        for node in nodes.by_name.values()
        for key in dig(node, "status", "capacity", default={})
        if key.startswith(VENDORS)
    }


def apply(objects: Objects, quota: Quota, keys: set[str], prunable: bool = False, prunes: bool = False) -> Json:
    """Set these limits and keep our other ones, or if it `prunes`, those that the inventory did not set.

    Return the module's result.
    """
    existing = list(objects.cluster.each(QUOTA, quota.namespace))
    found = next((entry for entry in existing if entry["metadata"]["name"] == NAME), None)
    wanted = {f"requests.{key}": str(number) for key, number in quota.requests.items()}
    kept = _our_entries(found)
    if prunes:
        kept = {key: value for key, value in kept.items() if key not in _inventory_keys(found)}
    is_new = any(
        dig(found, "spec", "hard", key) is None or resources.count(dig(found, "spec", "hard", key)) != int(value)
        for key, value in wanted.items()
    )
    warnings = _warnings(quota, existing, keys)
    if is_new:
        warnings += _overuse_warnings(objects.cluster, quota)
    for warning in warnings:
        objects.host.warn(warning)
    prunable_keys = _inventory_keys(found)
    if prunable:
        prunable_keys.update(wanted)
    _write(objects, quota.namespace, found, kept | wanted, prunable_keys)
    return {
        "requests": {key.removeprefix("requests."): resources.count(value) for key, value in (kept | wanted).items()}
    }


def remove_keys(objects: Objects, quota: Quota) -> Json:
    """Remove the named keys, or all of ours if none is named."""
    found = objects.cluster.get(QUOTA, NAME, quota.namespace)
    kept = {
        key: value
        for key, value in _our_entries(found).items()
        if quota.requests and key.removeprefix("requests.") not in quota.requests
    }
    _write(objects, quota.namespace, found, kept, _inventory_keys(found))
    return {"requests": {key.removeprefix("requests."): resources.count(value) for key, value in kept.items()}}


def prune(objects: Objects, quotas: list[Quota], except_in: Collection[str] = ()) -> None:
    """Remove the keys that the inventory once set, and that are not among `quotas`. Skip the namespaces `except_in`."""
    wanted = {(quota.namespace, key) for quota in quotas for key in quota.requests}
    for found in list(objects.cluster.each(QUOTA, labels=OURS_SELECTOR)):
        namespace = found["metadata"]["namespace"]
        if namespace in except_in:
            continue
        keys = [key.removeprefix("requests.") for key in _inventory_keys(found)]
        if stale := [key for key in keys if (namespace, key) not in wanted]:
            remove_keys(objects, Quota(namespace, dict.fromkeys(stale, 0)))


def converge_one(objects: Objects, quota: Quota, present: bool, prunable: bool) -> Json:
    """Do the work of the npu_quota module."""
    if not present:
        return remove_keys(objects, quota)
    if not quota.requests:
        raise AscendError("requests is empty.", "Give at least one resource key and its count, or state: absent.")
    require_namespaces(objects.cluster, [quota])
    return apply(objects, quota, real_keys(Nodes(objects.cluster)), prunable)
