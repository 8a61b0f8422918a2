import gc

import hypothesis
import pytest
from support.simulated_ports import SimulatedPorts

# The collector of cycles would go over the syntax trees and the collected tests again and again.
gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    """Leave property tests out of coverage: tracing slows the generation of their examples too."""
    for item in items:
        if hypothesis.is_hypothesis_test(item.obj):
            item.add_marker(pytest.mark.no_cover)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def ports(monkeypatch, tmp_path):
    return SimulatedPorts(monkeypatch, tmp_path)
