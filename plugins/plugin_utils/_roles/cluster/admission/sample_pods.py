"""Test admission with dry runs of sample Pods, which the API server never stores."""

from __future__ import annotations

import itertools

from .....module_utils._base.errors import AscendError
from ...._core.host import Host
from ...._data import Json
from ...._kube import resources
from ...._kube.client import POD, ApiError, Cluster
from ...._kube.node_list import Nodes
from ...._kube.pod_rules import hardened
from .admission_webhook import CHIPS_VARIABLE, GUARD_MARKER
from .rules import Guard

LET_IT_PASS = "Name a namespace that admits npu_verify_probe_image in npu_verify_probe_namespace."


class NotTestable(AscendError):
    """No sample Pod could reach our admission, so it is not known whether that works."""


class SamplePods:
    def __init__(self, host: Host, cluster: Cluster, nodes: Nodes, labels: dict[str, str] | None = None) -> None:
        self.cluster, self.settings, self.labels = cluster, host.settings, labels or {}
        keys = (key for node in nodes.by_name.values() for key in resources.whole_chips(resources.offered(node)))
        self.key = next(keys, "huawei.com/Ascend910")

    def _admit(self, namespaces: list[str], runtime_class: str = "", **fields: object) -> Json:
        """Return the sample Pod as admission leaves it.

        Other people's admission may refuse it, so each namespace is tried, with a plain Pod and then a hardened one.
        """
        container = {"name": "dry-run", "image": self.settings.npu_verify_probe_image or "dry-run", **fields}
        refusals = []
        for namespace, sample in itertools.product(dict.fromkeys(namespaces), (container, hardened(container))):
            metadata = {"generateName": "npuops-dry-run-", "namespace": namespace, "labels": self.labels}
            spec = {"containers": [sample], **({"runtimeClassName": runtime_class} if runtime_class else {})}
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
            try:
                return self.cluster.create(POD, pod, dry_run=True)
            except ApiError as error:
                # The API server has no code for which policy refused; it only quotes that policy's message.
                if GUARD_MARKER in error.body.get("message", "") or not error.is_by_admission:
                    raise
                refusals.append(error.body.get("message", "")[:300].rstrip("."))
        raise NotTestable(
            f"Our admission could not be tried, since another refuses the sample Pod: {refusals[-1]}.", LET_IT_PASS, ""
        )

    def given_class(self, asks_for_npu: bool = True) -> str | None:
        """Return the RuntimeClass that admission gives a Pod."""
        limits = {self.key: "1"} if asks_for_npu else {}
        admitted = self._admit([self.settings.npu_verify_probe_namespace, "kube-system"], resources={"limits": limits})
        given: str | None = admitted["spec"].get("runtimeClassName")
        return given

    def _guard_refuses(self, namespaces: list[str], runtime_class: str, env: list[Json]) -> bool:
        try:
            self._admit(namespaces, runtime_class, env=env)
        except ApiError as error:
            if GUARD_MARKER not in error.body.get("message", ""):
                raise
            return True
        return False

    def guard_problem(self, guard: Guard) -> str:
        """Return what is wrong with the guard, or the empty string."""
        exempt = {*guard.exempt, *self.settings.npu_cluster_guard_exempt_namespaces}
        candidates = (self.settings.npu_verify_probe_namespace, "default", "kube-public")
        guarded = [name for name in candidates if name not in exempt]
        if not guarded:
            raise NotTestable(
                "The guard could not be tried, since each namespace for our sample Pods is exempt.",
                "Name one that is not exempt in npu_verify_probe_namespace.",
                "",
            )
        if not self._guard_refuses(guarded, "", [{"name": CHIPS_VARIABLE, "value": "0"}]):
            return f"The guard lets a Pod through that sets {CHIPS_VARIABLE}."
        if guard.runtime_class and not self._guard_refuses(guarded, guard.runtime_class, []):
            return f"The guard gives the class {guard.runtime_class} to a Pod that requests no chip."
        return ""

    def class_problem(self, runtime_class: str) -> str:
        """Return what is wrong with the class that Pods are given, or the empty string."""
        if not runtime_class:
            return ""
        if (given := self.given_class()) != runtime_class:
            got = f"the class {given}" if given else "no RuntimeClass"
            return f"A Pod that requests {self.key} gets {got}, not {runtime_class}."
        if self.given_class(asks_for_npu=False) == runtime_class:
            return f"A Pod that requests no NPU gets the class {runtime_class} too."
        return ""
