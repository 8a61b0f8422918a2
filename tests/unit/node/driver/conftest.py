import pytest
from support.driver_node import DriverNode


@pytest.fixture
def node(monkeypatch, tmp_path):
    return DriverNode(monkeypatch, tmp_path)
