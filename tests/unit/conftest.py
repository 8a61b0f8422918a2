import pytest
from support.simulated_ports import SimulatedPorts


@pytest.fixture
def ports(monkeypatch, tmp_path):
    return SimulatedPorts(monkeypatch, tmp_path)
