import gc

import pytest
from support.simulated_ports import SimulatedPorts

# The collector of cycles would go over the syntax trees and the collected tests again and again.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def ports(monkeypatch, tmp_path):
    return SimulatedPorts(monkeypatch, tmp_path)
