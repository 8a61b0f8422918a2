import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials
from ansible_collections.npuops.ascend.plugins.plugin_utils._playbooks.explain import explain as playbook
from support.kube_objects import NPU, node
from support.memory_cluster import MemoryCluster


@pytest.fixture
def api(monkeypatch):
    """A cluster with the namespace vision, and npu-1 with eight chips."""
    api = MemoryCluster(monkeypatch)
    monkeypatch.setattr(credentials, "find", lambda *_given: None)
    api.put("namespaces", {"metadata": {"name": "vision"}})
    api.put("nodes", node(offers={NPU: 8}))
    return api


@pytest.fixture
def explain(api, make_host):
    """Run the playbook for a Pod or the whole namespace, with no node that answers. Return the findings by id."""

    def run(name=""):
        host = make_host(ascend_pod=name, ascend_namespace="vision")
        playbook.locate(host)
        return {finding["id"]: finding for finding in playbook.conclude(host)["findings"]}

    return run
