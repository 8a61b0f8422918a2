import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._kube import credentials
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
