import pytest
from support.simulated_engines import SimulatedEngines


@pytest.fixture
def engines(monkeypatch, tmp_path, proc):
    return SimulatedEngines(monkeypatch, tmp_path / "root", proc)
