"""Chips with no certificate, or with one that has run out."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.errors import AscendError
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import hccn_recovery
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import checks, comparison
from support.fabrics import investigate


@pytest.fixture(autouse=True)
def addressed(ports):
    ports.address_all("10.20.0.1")
    ports.answering.add("10.20.0.1")


def verified(ports):
    return {check.id: check.status for check in checks.compared(comparison.findings([ports.node()]), 8)}


@pytest.mark.parametrize("behaviour", ["", "refuses"])
@pytest.mark.parametrize("line", ["", "tls_enable_2=1\n", "tls_enable_2=0\n"])
def test_tls_is_off_on_a_chip_with_no_certificate(ports, behaviour, line):
    ports.fault("no-certificate-2", behaviour)
    ports.config.write_text(ports.config.read_text() + line)
    assert [port["settings"]["TLS"] for port in ports.module(tls=False)["ports"]] == ["off"] * 8
    assert not ports.module(tls=False)["changed"]
    assert hccn_recovery.recover([2]) == []


def test_remove_does_not_stop_at_a_chip_that_has_lost_its_certificate(ports):
    ports.module(tls=False)
    ports.fault("no-certificate-2")
    ports.module(state="absent")
    assert [port.live["TLS"] for port in ports.node().ports[1:4]] == ["on", "off", "on"]


def test_tls_on_is_refused_before_any_change_if_a_chip_has_no_certificate(ports):
    ports.fault("no-certificate-2")
    with pytest.raises(AscendError, match=r"(?i)chip 2") as refusal:
        ports.module(tls=True, mtu=4200)
    assert (refusal.value.changed_nothing, ports.settings_sent) == (True, [])


def test_a_chip_with_no_certificate_is_the_odd_one_among_chips_with_tls_on(ports):
    ports.fault("no-certificate-2")
    outcome = investigate([ports.node()])
    assert outcome.named == [("npu-1", 2, "tls", False)]
    assert "certificate" in outcome.suspects[0].cause
    assert verified(ports) == {"network.pool": "fail"}


@pytest.mark.parametrize(
    ("state", "suspects", "warned", "status"),
    [
        ("expired", [("npu-1", 1, "certificate", False)], [], "fail"),
        ("expiring", [], [1], "warn"),
        ("ca-expired", [], [1], "warn"),
    ],
)
def test_a_certificate_that_runs_out_counts_only_while_tls_is_on(ports, state, suspects, warned, status):
    ports.fault("certificate-1", state)
    outcome = investigate([ports.node()])
    assert (outcome.named, [warning.port.physical_id for warning in outcome.judged.warnings]) == (suspects, warned)
    assert verified(ports) == {"network.certificate": status}
    ports.module(tls=False)
    assert verified(ports) == {"network.pool": "pass"}


def test_a_port_that_does_not_tell_its_tls_is_not_proved(ports):
    ports.canned["-i 4 -tls -g"] = "Command execute failed!"
    outcome = investigate([ports.node()])
    assert (outcome.named, list(outcome.judged.unproved)) == ([], [("npu-1", 4)])
    assert verified(ports) == {"network.certificate": "unknown"}
