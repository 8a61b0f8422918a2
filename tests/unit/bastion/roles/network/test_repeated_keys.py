"""/etc/hccn.conf has a key twice. hccn_tool takes the first line, and other readers may take the last."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips import checks as chip_checks
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import checks, comparison, readings

FIRST = ["10.20.0.16/16"]


@pytest.fixture(autouse=True)
def repeated(ports):
    ports.address_all("10.20.0.1")
    with ports.config.open("a") as config:
        config.write("address_4=10.20.0.200\naddress_5=10.20.0.21\nip_rule_6=a\nip_rule_6=b\n")


def test_the_first_line_counts_and_the_repeat_is_named(ports):
    assert chip_checks.network("910b", True).status == "pass"
    (check,) = checks.compared(comparison.findings([ports.node()]), 8)
    assert (check.id, check.status, check.detail.startswith("Chip 4 has ")) == ("network.config", "warn", True)


def test_site_takes_the_repeat_out_and_sends_nothing_to_the_chip(ports):
    assert checks.settings(readings.read(ports.host(npu_network_first_address=FIRST)), {}).status == "fail"
    assert ports.module(first_address=FIRST)["changed"]
    lines = [line for line in ports.config.read_text().split() if line.startswith(("address_4", "ip_rule"))]
    assert (sorted(lines), ports.settings_sent) == (["address_4=10.20.0.20", "ip_rule_6=a", "ip_rule_6=b"], [])
