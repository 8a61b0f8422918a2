"""The chips' memory, links and temperature, as the simulator's npu-smi and sysfs tell them."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips import condition, flaws, ids
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import buses
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from lab.vendor import hardware
from support.simulated_chips import SimulatedChips


@pytest.fixture
def server(monkeypatch, tmp_path):
    return lambda model="910b": SimulatedChips(monkeypatch, tmp_path, model)


def conditions():
    smi = NpuSmi()
    reading = smi.read()
    return condition.read(smi, ids.with_certain_ids(reading, smi), buses.scan()[0].family, smi.boards(reading.chips))


def found():
    return [(flaw.test, flaw.physical_id, flaw.is_unfit) for flaw in flaws.find(conditions())]


def statuses():
    return {check.id: check.status for check in flaws.checks(conditions())}


@pytest.mark.parametrize("model", ["910b", "a3", "910", "310p", "310", "950"])
def test_sound_chips_have_no_flaw_though_they_run_below_their_own_pcie_maximum(server, model):
    server(model)
    assert (found(), set(statuses().values())) == ([], {"pass"})
    assert {(entry.link.speed, entry.link.own_speed) for entry in conditions()} == {(16, 32)}


@pytest.mark.parametrize(
    ("fault", "value", "test", "is_unfit", "status"),
    [
        ("ecc-pages-3", 64, "ecc", True, "fail"),
        ("ecc-pages-3", 63, "ecc", False, "warn"),
        ("ecc-pages-3", 16, "ecc", False, "warn"),
        ("hccs-lanes-3", 2, "hccs", True, "warn"),
        ("hccs-lanes-3", 0, "hccs", True, "warn"),
        ("hccs-down-3", "", "hccs", True, "fail"),
        ("pcie-width-3", 8, "pcie", True, "warn"),
        ("pcie-speed-3", "8.0", "pcie", True, "warn"),
        ("hot-3", 90, "temperature", True, "warn"),
    ],
)
def test_each_fault_names_its_chip_and_no_other(server, fault, value, test, is_unfit, status):
    server().fault(fault, value)
    assert found() == [(test, 3, is_unfit)]
    (check,) = [check for check in flaws.checks(conditions()) if check.status != "pass"]
    assert (check.id, check.status, "102350000003" in check.detail) == (f"chips.{test}", status, True)


@pytest.mark.parametrize(("fault", "value"), [("ecc-pages-3", 15), ("hot-3", 89), ("hccs", "off")])
def test_what_is_within_the_limits_or_not_fitted_is_no_flaw(server, fault, value):
    server().fault(fault, value)
    assert found() == []


@pytest.mark.parametrize("model", ["910", "310p"])
def test_the_isolated_pages_of_either_kind_of_memory_count(server, model):
    server(model).fault("ecc-pages-3", 64)
    assert found() == [("ecc", 3, True)]


def test_links_that_are_all_slow_point_at_the_host_and_links_that_are_all_narrow_do_not_pass(server):
    chips = server()
    for number in range(8):
        chips.fault(f"pcie-speed-{number}", "8.0")
    assert found() == [("pcie", None, False)]
    for number in range(8):
        chips.fault(f"pcie-width-{number}", 8)
    assert [entry for entry in found() if entry[2]] == [("pcie", number, True) for number in range(8)]


def test_a_narrow_slot_is_no_fault_of_its_card(server):
    server().fault("pcie-width-3", 8)
    (hardware.PCI / "0000:82:00.0/../max_link_width").write_text("8\n")
    assert found() == []


def test_where_the_port_is_hidden_only_the_other_chips_show_a_narrow_link(server):
    server().fault("pcie-width-3", 8)
    for path in hardware.PCI_TREE.glob("*/max_link_*"):
        path.unlink()
    assert found() == [("pcie", 3, True)]


def test_a_query_that_fails_is_not_a_pass(server):
    server().failing = {"ecc", "hccs"}
    assert {name: status for name, status in statuses().items() if status != "pass"} == {
        "chips.ecc": "skipped",
        "chips.hccs": "skipped",
    }
    assert {tuple(entry.unread) for entry in conditions()} == {("ecc", "hccs")}
