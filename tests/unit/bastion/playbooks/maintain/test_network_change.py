"""maintain reports only the changes to the chips' network that it makes."""

from dataclasses import replace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import Network
from support.fabrics import port
from support.model.play import finished, inventory_in, on_model
from support.schedules import Command

OLD, NEW = "10.0.0.11/24", "10.0.0.12/24"


@pytest.mark.parametrize(
    ("taken", "has_tasks", "state", "address"),
    [
        ("never", False, "maintained", NEW),
        ("always", False, "blocked", OLD),
        ("after the plan", False, "deferred", OLD),
        ("always", True, "maintained", OLD),
    ],
)
def test_an_address_that_another_chip_still_has(monkeypatch, tmp_path, taken, has_tasks, state, address):
    inventory = inventory_in(tmp_path) | {"npu_network_addresses": [NEW]}
    if not has_tasks:
        del inventory["ascend_maintain_tasks"]

    def story(fleet):
        node, ports = fleet.nodes["a"], [port(0, OLD)]
        metadata = fleet.member("a")["metadata"]
        before = dict(metadata)

        def send_pings(pings):
            is_cordoned = fleet.member("a")["spec"].get("unschedulable")
            is_taken = taken == "always" or (taken == "after the plan" and bool(is_cordoned))
            return [replace(ping, is_answered=is_taken) for ping in pings]

        def set_ports(wanted, question):
            ports[0] = port(0, wanted["0"]["address"])

        node.read_network = lambda **_arguments: Network(node.identity, "910b", ports)
        node.send_pings, node.set_ports = send_pings, set_ports
        run = finished(fleet, Command("maintain"), inventory)
        assert (run.states, ports[0].live["address"]) == ({"a": state}, address)
        assert ("10.0.0.12" in run.said["a"]) == (address == OLD)
        assert not fleet.member("a")["spec"].get("unschedulable")
        assert state != "blocked" or fleet.member("a")["metadata"] == before

    on_model(("a",), monkeypatch, story)
