import pytest
from support.cluster_fleet import Fleet


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    return Fleet(tmp_path, monkeypatch)
