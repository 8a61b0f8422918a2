import pytest
from support.model.play import finished, inventory_in, on_model
from support.schedules import Command


@pytest.fixture
def play(monkeypatch):
    """Runs a story on the model, with the one node `a`."""
    return lambda story, **kind: on_model(("a",), monkeypatch, story, **kind)


@pytest.fixture
def run(tmp_path):
    """Runs a playbook on that node, from within a story."""
    inventory = inventory_in(tmp_path) | {"ascend_allow_reboot": False, "npu_driver_version": ""}

    def run_playbook(fleet, playbook, **variables):
        return finished(fleet, Command(playbook, ("a",), variables), inventory)

    return run_playbook
