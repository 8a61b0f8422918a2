import re

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import chip_names


@pytest.mark.parametrize(
    ("ids", "text"),
    [
        ([], "no chip keeps"),
        ([5], "chip 5 keeps"),
        ([5, 5], "chip 5 keeps"),
        ([1, 0], "chips 0, 1 keep"),
        ([6, 0, 1, 2, 3], "chips 0-3, 6 keep"),
        ([0, 2, 3, 9, 10, 11], "chips 0, 2, 3, 9-11 keep"),
    ],
)
def test_chips_are_written_as_ranges_with_a_verb_that_agrees(ids, text):
    assert chip_names.several(ids, "keeps", "keep") == text


def test_the_physical_id_names_a_chip_whatever_npu_smi_calls_it():
    name = chip_names.with_card(chip_names.best_known(5, 2, 1), "SN-2", "0000:02:00.0")
    assert chip_names.capitalized(name) == "Chip 5 (serial number SN-2, PCI address 0000:02:00.0)"
    assert chip_names.card_of([4, 5], 2) == "the card of chips 4, 5"


@pytest.mark.parametrize("name", [chip_names.best_known(None, 2, 1), chip_names.on_card([4, None], 2)])
def test_npu_smis_numbers_cannot_be_taken_for_a_physical_id(name):
    assert chip_names.capitalized(name).startswith("npu-smi's NPU 2")
    assert not re.search(r"(?i)chips? \d", name)
