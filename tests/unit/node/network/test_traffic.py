"""Pings and the bandwidth test, against the simulated hccn_tool."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.in_use import Question
from ansible_collections.npuops.ascend.plugins.module_utils._network import traffic
from ansible_collections.npuops.ascend.plugins.module_utils._network.traffic import Ping, PingResult, Transfer
from lab.vendor import chip_port, hccn_traffic

SDID = 1 << 22


@pytest.fixture
def hccs_ping(ports):
    ports.be("a3")
    chip_port.SUPER_POD.write_text("3 0")
    return lambda: traffic.send_pings([Ping(0, str(SDID), over_hccs=True)])[0]


def test_an_hccs_ping_that_cannot_be_sent_gives_the_tools_reason(ports, hccs_ping):
    ports.fault("hccs-unsent-0")
    sent = hccs_ping()
    assert (sent.result, sent.error) == (PingResult.NOT_SENT, "This pkt send fail!")


def test_a_lost_hccs_ping_is_not_answered(hccs_ping):
    sent = hccs_ping()
    assert (sent.result, sent.is_answered) == (PingResult.LOST, False)


def test_an_hccs_ping_waits_while_the_device_is_occupied(ports, hccs_ping):
    ports.answering.add(chip_port.vnic_address(SDID))
    ports.fault("hccn-busy")
    assert (hccs_ping().result, len(ports.commands)) == (PingResult.ARRIVED, 2)


@pytest.mark.parametrize("address", ["10.20.0.17", "fd00::17"])
def test_the_bandwidth_is_measured_over_either_ip_version(ports, monkeypatch, tmp_path, address):
    monkeypatch.setattr(traffic, "_idle", lambda transfers, _question: transfers)
    monkeypatch.setattr(chip_port, "is_cabled", lambda: True)
    monkeypatch.setattr(chip_port, "enter", lambda _chip: None)
    monkeypatch.setattr(hccn_traffic, "running_test", lambda chip: tmp_path / f"test-{chip}")
    monkeypatch.setattr(hccn_traffic, "_send", lambda to, rate: rate if to == address else None)
    (done,) = traffic.run_senders([Transfer(0, address)], Question())
    assert done.megabytes_per_second == hccn_traffic.FULL_RATE
