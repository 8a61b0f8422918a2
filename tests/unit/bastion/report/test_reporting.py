import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import Check
from ansible_collections.npuops.ascend.plugins.module_utils._node.gathering import masked
from ansible_collections.npuops.ascend.plugins.plugin_utils._report import summary
from support.reports import report


def test_200_nodes_fit_one_screen_with_the_outliers_named():
    lines = summary.lines(report(200))
    assert len(lines) < 24
    assert "Driver - 197 on 25.2.0; 3 on 24.1.0 (npu-031, npu-097, npu-163)" in lines
    assert "  npu-031, npu-097, npu-163 - The driver is 24.1.0." in lines
    assert "\x1b" not in "".join(lines)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("\tSerial Number : 1023A5B7", "\tSerial Number : 00000000"),
        ("address_0=192.168.1.7", "address_0=000.000.0.0"),
        ("neighbour 08:4f:0a:11:22:33 at fe80::a4f:1", "neighbour 00:00:00:00:00:00 at 0000::000:0"),
        ("ipv6_0=2001:db8:0:1:2:3:4:5", "ipv6_0=0000:000:0:0:0:0:0:0"),
        ("| 0 | 0000:C1:00.0 | 92.4", None),
        ("Version=24.1.0.3", None),
    ],
)
def test_samples_hide_serial_numbers_and_network_addresses_and_keep_the_rest(line, expected):
    assert masked(line) == (expected or line)


def test_the_next_command_is_for_the_nodes_that_failed():
    (line,) = summary.next_step(report(200))
    assert line.startswith("Next - ")
    assert "`ansible-playbook npuops.ascend.verify --limit npu-017,npu-031,npu-097,npu-163`" in line
    assert summary.next_step(report(12)) == []


def test_each_error_of_a_node_is_shown_whole_above_its_own_fix():
    found = report(12)
    log = " ".join(f"word{number}" for number in range(200))
    errors = [Check("node.preflight", "fail", f"Problem {number}: {log}", f"Mend {number}.") for number in range(6)]
    found.nodes["npu-003"].checks.extend(errors)
    said = " ".join(" ".join(summary.lines(found)).split())
    assert all(f"npu-003 - {error.detail} Fix - {error.fix}" in said for error in errors)
    (line,) = summary.next_step(found)
    assert "same command" in line


def test_an_error_stands_above_the_checks_that_fail_because_of_it():
    found = report(12)
    found.cluster.checks.append(Check("cluster.runtime_class", "fail", "There is no RuntimeClass ascend."))
    found.nodes["npu-003"].checks.append(Check("node.preflight", "fail", "There is no driver package."))
    headings = [line for line in summary.lines(found) if line.startswith("FAIL")]
    assert headings == ["FAIL node.preflight", "FAIL cluster.runtime_class"]
