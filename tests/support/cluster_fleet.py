"""Verified hosts and their cluster, in memory, on which the tasks of npu_cluster run in the role's order."""

import tempfile
from pathlib import Path

from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube.node_list import Machine
from ansible_collections.npuops.ascend.plugins.plugin_utils._results import outcome
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster import tasks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.shared.npu_verification import VERIFIED, Verified

from support.inspections import IDENTITY, but, verification
from support.kube_objects import node
from support.memory_cluster import MemoryCluster
from support.memory_host import MemoryHost


def machine(name):
    return Machine(name, but(IDENTITY, boot_id=f"boot-{name}", machine_id=f"machine-{name}"), "")


def daemon_set(name, image, namespace="kube-system", **spec):
    """Someone else's."""
    template = {"metadata": {}, "spec": {"containers": [{"name": "main", "image": image}], **spec}}
    return {"metadata": {"name": name, "namespace": namespace}, "spec": {"template": template}}


class Fleet:
    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.api = MemoryCluster(monkeypatch)
        monkeypatch.setattr(credentials, "find", lambda *_given: None)
        # Each host's own variables, in the inventory's order.
        self.inventory = {}
        # By host, where it differs from the usual one.
        self.verified = {}
        self.api.put("namespaces", {"metadata": {"name": "vision"}})
        self.join("npu-1")
        self.join("npu-2")

    def join(self, name, kubelet="v1.34.1"):
        self.inventory[name] = {}
        found = node(name, offers={}, labels={}, boot=f"boot-{name}", machine=f"machine-{name}")
        found["status"]["nodeInfo"]["kubeletVersion"] = kubelet
        self.api.put("nodes", found)

    def labels(self, name):
        return self.api.all("nodes")[name]["metadata"]["labels"]

    def first_host(self, limit=None, batch=None, groups=("ascend_nodes",), **variables):
        """The host that runs the cluster's tasks in a new run. `variables` are those of all hosts."""
        hosts = limit or list(self.inventory)
        batch = batch or hosts
        shared = {"npu_verify_plugin_wait": 0, "ascend_packages_dir": str(self.folder)} | variables
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        host = MemoryHost(folder, name=batch[0], groups=groups, **shared | self.inventory[batch[0]])
        host.hosts, host.unlisted = hosts, [name for name in hosts if name not in batch]
        host.others = {name: shared | own for name, own in self.inventory.items()}
        for name in batch:
            with outcome.edited(host, name) as found:
                found.machine, found.parts["cluster"] = machine(name), outcome.Part()
            handler = host.settings.ascend_runtime_class
            result = self.verified.get(name) or verification()
            is_hami = self.inventory[name].get("npu_sharing_hami", False)
            verified = Verified(machine(name), "910b", handler, result, engine=result.node.engine, is_hami=is_hami)
            VERIFIED.put(host.store, verified, name)
        return host

    def site(self, **options):
        """Return the run's first host. Its `errors` are those that go into the report."""
        host = self.first_host(**options)
        for part in tasks.plan(host, False)["parts"]:
            tasks.apply(host, part["name"])
        host.errors = outcome.of(host, outcome.CLUSTER).errors
        return host
