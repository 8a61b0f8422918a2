"""What a port's own answers show: a dead gateway, a missing optical module, a question that gets no answer."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._chips import checks as chip_checks
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._network import port_change
from ansible_collections.npuops.ascend.plugins.module_utils._system.process import TimedOut
from ansible_collections.npuops.ascend.plugins.plugin_utils._fabric import fleet_ports, rounds
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import checks, comparison, readings
from support.fabrics import investigate

GATEWAY = "10.20.0.1"


@pytest.fixture(autouse=True)
def addressed(ports):
    ports.address_all(GATEWAY)


def warnings(ports):
    host = ports.host()
    rounds.begin(host)
    return [
        (finding.port.physical_id, finding.kind) for finding in investigate(fleet_ports.nodes(host)).judged.warnings
    ]


def test_verify_warns_of_a_netdetect_address_that_does_not_answer(ports):
    ports.tool(f"-i 3 -netdetect -s address {GATEWAY}")
    assert comparison.findings([readings.read(ports.host())]) == []
    ports.fault("dead-address", GATEWAY)
    (check,) = checks.compared(comparison.findings([readings.read(ports.host())]), 8)
    assert (check.id, check.status, GATEWAY in check.detail) == ("network.gateway", "warn", True)
    assert not any("-ping" in command for command in ports.commands)


def test_fabric_pings_a_gateway_that_netdetect_does_not_watch(ports):
    ports.tool("-i 3 -netdetect -s address 10.20.0.2")
    assert warnings(ports) == [(chip, "silent_gateway") for chip in range(8)]
    ports.answering.add(GATEWAY)
    assert warnings(ports) == []


@pytest.mark.parametrize("answer", ["", "Optical module is not present."])
def test_a_port_with_no_optical_module_is_told_from_one_with_no_link(ports, answer):
    ports.fault("no-optics-3")
    ports.fault("link-down-5")
    ports.canned["-i 3 -optical -g"] = answer
    node = ports.node()
    suspects = investigate([node]).suspects
    assert [(one.physical_id, one.kind, "no optical module" in one.cause) for one in suspects] == [
        (3, "link", True),
        (5, "link", False),
    ]
    for check in (chip_checks.network("910b", True), *checks.links(node)):
        assert (check.status, check.detail.count("no optical module")) == ("fail", 1)


def test_a_port_that_has_a_link_needs_no_optical_module(ports):
    ports.answering.add(GATEWAY)
    ports.canned["-i 3 -optical -g"] = "optical info:\npresent              : not present"
    outcome = investigate([ports.node()])
    assert (len(outcome.judged.proved), outcome.judged.warnings) == (8, [])


@pytest.mark.parametrize("question", ["-ip", "-gateway", "-mtu"])
@pytest.mark.parametrize(
    "answer", [TimedOut("hccn_tool timed out: it gave no answer in 30 s."), "Get device health status failed!"]
)
def test_a_question_that_gets_no_answer_is_not_taken_for_a_missing_setting(ports, question, answer):
    ports.canned[f"-i 2 {question} -g"] = answer
    outcome = investigate([ports.node()])
    assert (outcome.named, list(outcome.judged.unproved)) == ([], [("npu-1", 2)])


def test_a_port_that_stops_answering_after_the_plan_is_not_recorded_as_bare(ports):
    ports.canned["-i 2 -gateway -g"] = "Get device health status failed!"
    with pytest.raises(AscendError) as refusal:
        port_change.set_ports({"2": {"MTU": "4200"}}, Question())
    assert (refusal.value.changed_nothing, ports.settings_sent, port_change.changed_ports()) == (True, [], [])
