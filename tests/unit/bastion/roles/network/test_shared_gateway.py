"""The four chips of a 910 server's group have one default gateway."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage, current_usage
from ansible_collections.npuops.ascend.plugins.module_utils._network import port_change
from ansible_collections.npuops.ascend.plugins.module_utils._system.holders import Holder
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import comparison, tasks
from lab.vendor import chip_port

ADDRESSES = {"first_address": [f"10.0.{plane}.10/24" for plane in range(4)]}
ROUTED = ADDRESSES | {"gateway": [f"10.0.{plane}.1" for plane in range(4)]}


@pytest.fixture(autouse=True)
def server(ports):
    ports.be("910")


def gateways():
    return {chip: gateway for chip in range(8) if (gateway := chip_port.live(chip).get("gateway"))}


@pytest.mark.parametrize("options", [ROUTED, {"first_address": ["10.0.0.10/24"], "gateway": ["10.0.0.1"]}])
def test_each_group_gets_one_gateway_and_a_second_run_changes_nothing(ports, options):
    ports.module(**options)
    assert gateways() == {0: "10.0.0.1", 4: "10.0.0.1"}
    assert not ports.module(**options)["changed"]
    assert comparison.findings([ports.node()]) == []


def test_the_chip_that_has_its_groups_gateway_keeps_it(ports):
    ports.module(**ADDRESSES)
    ports.tool("-i 3 -gateway -s gateway 10.0.3.1")
    ports.module(**ROUTED)
    assert gateways() == {3: "10.0.3.1", 4: "10.0.0.1"}


def test_chips_on_pcie_cards_each_get_a_gateway(ports):
    ports.fault("pcie-cards")
    ports.module(**ROUTED)
    assert gateways() == {chip: f"10.0.{chip % 4}.1" for chip in range(8)}


def test_a_groups_gateway_is_not_changed_while_any_of_its_chips_is_in_use(ports, monkeypatch):
    ports.module(**ADDRESSES, netdetect=ROUTED["gateway"])
    asked, host = [], ports.host()
    monkeypatch.setattr(port_change, "require_idle", lambda question: asked.extend(question.chips))
    host.node[current_usage] = Usage(holders=[Holder(7, "python", [2], "", "")])
    result = tasks.as_module(host, {"state": "present"} | ROUTED)
    assert (result["deferred"], gateways(), asked) == ([0], {4: "10.0.0.1"}, [4, 5, 6, 7])
