import pytest
from support.model.operator import Operator
from support.model.play import inventory_in, on_model


@pytest.fixture
def tell(monkeypatch, tmp_path):
    """Runs a story, which is a function of the fleet and its operator."""
    inventory = inventory_in(tmp_path)

    def run(story, names=("a",), is_standalone=False):
        return on_model(names, monkeypatch, lambda fleet: story(fleet, Operator(fleet, inventory)), is_standalone)

    return run
