"""npu_facts identifies each chip as the report does."""

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._base import wire
from ansible_collections.npuops.ascend.plugins.module_utils._node import facts
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from lab.vendor import chip_faults, hardware, kernel_driver
from support.transcripts import replaying


@pytest.fixture
def chips_in_facts(ports, tmp_path, monkeypatch):
    """Reads the chips from an npu-smi that gives the simulator's answers, except those that contain `without`."""
    (tmp_path / "drv_pcie_host").mkdir()
    (tmp_path / "drv_pcie_host/version").write_text("25.2.0")
    (tmp_path / "firmware").write_text("7.7.0")
    monkeypatch.setattr(kernel_driver, "LOADED", tmp_path)
    monkeypatch.setattr(kernel_driver, "RUNNING_FIRMWARE", tmp_path / "firmware")

    def read(without=()):
        chips = list(hardware.model().chips)
        files = kernel_driver._answers(chips)
        answers = [("info", files["head"] + "".join(files[f"chip-{chip.physical}"] for chip in chips), 0)]
        for name, text in files.items():
            if name.startswith("answers/") and not any(word in name for word in without):
                answers.append((name.removeprefix("answers/").replace("_", " "), text, 0))
        return wire.dump(facts.read_chips(NpuSmi(replaying(tmp_path, "npu-smi", answers))))

    return read


def test_each_chip_of_a_910b_has_its_physical_id_and_its_cards_serial_number(chips_in_facts):
    expected = [(chip.physical, chip_faults.serial(chip.card)) for chip in hardware.model().chips]
    assert [(chip["physical_id"], chip["serial"]) for chip in chips_in_facts()] == expected


def test_what_npu_smi_does_not_confirm_is_null(chips_in_facts, monkeypatch):
    monkeypatch.setattr(driver_tree, "chip_nodes", lambda: list(range(1, 9)))
    found = chips_in_facts(without=("board", "phyid-remap"))
    assert {(chip["physical_id"], chip["serial"]) for chip in found} == {(None, None)}
