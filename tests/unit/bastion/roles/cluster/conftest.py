import pytest
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.cluster.admission import pod_admission
from support.cluster_fleet import Fleet


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    return Fleet(tmp_path, monkeypatch)


@pytest.fixture(autouse=True)
def _no_settling(monkeypatch):
    """The cluster in memory takes up a change at once."""
    monkeypatch.setattr(pod_admission, "SETTLE_SECONDS", 0)
