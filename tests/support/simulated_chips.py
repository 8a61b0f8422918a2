"""The simulator's chips in a temporary folder: their sysfs entries, and an npu-smi that answers from their faults."""

from ansible_collections.npuops.ascend.plugins.module_utils._system import pci, process, records
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from lab.vendor import chip_faults, chip_links, hardware
from lab.vendor.tables import Layout, fields


class SimulatedChips:
    def __init__(self, monkeypatch, folder, model="910b"):
        self.settings, self.model = folder / "lab", hardware.MODELS[model]
        # The topics of `npu-smi info -t` that fail.
        self.failing = set()
        for path in (self.settings / "faults", folder / "pci"):
            path.mkdir(parents=True)
        (self.settings / "hardware").write_text(model)
        stand_ins = {
            (hardware, "SETTINGS"): self.settings,
            (chip_links, "SETTINGS"): self.settings,
            (chip_faults, "SETTINGS"): self.settings,
            (hardware, "FAULTS"): self.settings / "faults",
            (hardware, "PCI"): folder / "pci",
            (hardware, "PCI_TREE"): folder / "tree",
            (pci, "DEVICES"): str(folder / "pci"),
            (pci.scan, "__defaults__"): (str(folder / "pci"),),
            (pci.attribute, "__defaults__"): (str(folder / "pci"),),
            (records, "FOLDER"): str(folder / "records"),
            (driver_tree, "chip_nodes"): lambda: [chip.physical for chip in self.model.chips],
            (NpuSmi, "_search"): lambda _smi: "npu-smi",
            (NpuSmi, "run"): lambda _smi, *words, **_limits: self._npu_smi(words),
        }
        for (owner, name), stand_in in stand_ins.items():
            monkeypatch.setattr(owner, name, stand_in)
        hardware.populate_bus()

    def fault(self, name, value=""):
        """Such as fault("ecc-pages-3", 64)."""
        (self.settings / "faults" / name).write_text(str(value))
        hardware.populate_bus()

    def _answers(self):
        layout, chips = Layout(self.model), list(self.model.chips)
        rows = (
            layout.chip(chip, chip_faults.health(chip)[0], hardware.fault(f"hot-{chip.physical}")) for chip in chips
        )
        found = {"answers/info": layout.head("24.1.0") + "".join(rows), "answers/info_-m": layout.mapping(chips)}
        for chip in chips:
            selector = f"-i_{chip.card}" + ("" if self.model.family == "950" else f"_-c_{chip.index}")
            found |= chip_links.answers(chip, selector)
            found[f"answers/info_-t_phyid-remap_-p_{chip.physical}"] = layout.remap(chip)
            found[f"answers/info_-t_board_-i_{chip.card}"] = fields({"Serial Number": chip_faults.serial(chip.card)})
        return found

    def _npu_smi(self, words):
        topic = words[2] if len(words) > 2 else ""
        if topic in self.failing:
            return process.CommandResult(216, f"Failed to query {topic} info.\n", "")
        answer = self._answers().get(f"answers/{'_'.join(words)}", f"This device does not support querying {topic}.\n")
        return process.CommandResult(0, answer, "")
