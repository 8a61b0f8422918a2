"""The chips' checks that read nothing themselves."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base.check import FAIL, PASS, SKIPPED, UNKNOWN, WARN
from ansible_collections.npuops.ascend.plugins.module_utils._chips import checks
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.buses import KnownChip, KnownChips
from support.inspections import chip, functions

DUO = functions("310p", count=1, chips=2)


@pytest.mark.parametrize(
    ("pci", "seen", "expected", "status", "sign"),
    [
        (functions(), 2, None, PASS, "2 x 910b"),
        (functions(), 0, None, PASS, "2 x 910b"),
        (functions(), 3, None, FAIL, "Missing: 0000:c2:00.0"),
        (functions(), 3, 2, PASS, "2 x 910b"),
        (functions(), 2, 8, FAIL, "not 8"),
        (DUO, 1, 2, PASS, "2 x 310p"),
        ([], 0, None, FAIL, "No Ascend NPU"),
    ],
)
def test_a_card_that_left_the_bus_is_missed_unless_a_count_is_given(pci, seen, expected, status, sign):
    check = checks.on_bus(pci, KnownChips([function.address for function in functions(count=seen)]), expected)
    assert check.status == status
    assert sign in check.detail


@pytest.mark.parametrize(
    ("pci", "chips", "status", "sign"),
    [
        (functions(), [chip(0), chip(1)], PASS, "all 2"),
        (functions(), [chip(0, bus_id=None), chip(1, bus_id=None)], PASS, "all 2"),
        (functions(), [chip(0)], FAIL, "Not answering: 0000:c1:00.0"),
        (functions(), [chip(0), chip(5)], FAIL, "Not on the bus: 0000:c5:00.0"),
        (DUO, [chip(0), chip(0, chip_id=1)], PASS, "all 2"),
        (DUO, [chip(0)], FAIL, "Not answering: 0000:c0:00.0"),
    ],
)
def test_npu_smi_must_show_the_chips_of_the_bus(pci, chips, status, sign):
    check = checks.visible(pci, chips, KnownChips([]))
    assert check.status == status
    assert sign in check.detail


@pytest.mark.parametrize(
    ("levels", "has_severity_table", "status"),
    [
        (["OK", "OK"], True, PASS),
        (["OK", "OK"], False, PASS),
        (["OK", "Warning"], True, WARN),
        (["OK", "Warning"], False, UNKNOWN),
        (["Warning", "Alarm"], True, FAIL),
        (["OK", "Critical"], False, FAIL),
        (["OK", "UNKNOWN"], True, FAIL),
    ],
)
def test_health(levels, has_severity_table, status):
    chips = [chip(number, level) for number, level in enumerate(levels)]
    check = checks.health(chips, {chips[1]: "80E01801"}, {}, has_severity_table)
    assert (check.status, "80E01801" in check.detail) == (status, status != PASS)


@pytest.mark.parametrize(("family", "is_wanted"), [("910b", False), ("310p", True)])
def test_the_network_is_skipped_where_there_is_none_to_check(family, is_wanted):
    assert checks.network(family, is_wanted).status == SKIPPED


@pytest.mark.parametrize(("ids_certain", "name"), [(True, "chips 4, 5"), (False, "npu-smi's NPU 2944")])
def test_a_duo_that_has_left_the_bus_is_named_from_the_record(ids_certain, name):
    chips = [KnownChip(2944, number, 4 + number, "310P3", "0000:0C:00.0") for number in (0, 1)]
    known = KnownChips([DUO[0].address, "0000:0c:00.0"], chips=chips, ids_certain=ids_certain, serials={"2944": "SN"})
    assert f"the card of {name} (serial number SN, PCI address 0000:0c:00.0)" in checks.on_bus(DUO, known, None).detail
