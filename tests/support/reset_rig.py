"""A server of eight chips in a temporary folder, whose npu-smi answers each reset as a test has scripted it."""

import time
from dataclasses import replace

from ansible_collections.npuops.ascend.plugins.module_utils._chips import reset
from ansible_collections.npuops.ascend.plugins.module_utils._system import lock, pci, records
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import (
    buses,
    driver_tree,
    hccn_recovery,
    reset_trace,
)
from lab.vendor import hardware
from lab.vendor.tables import Layout

ALL = list(range(8))
WHOLE_NODE = "It's AMP mode, but hccs is on, it will reboot all devices, do you want to continue reboot? [y/n]"
# The steps that a reset's script can take.
SAYS_OK = (
    "printf '\\tStatus : OK\\n\\tMessage : Reset server successfully.\\n'; echo 'Reset server successfully.' >>op.log"
)
SAYS_FAIL = "printf '\\tStatus : Fail\\n\\tMessage : Failed to reset server\\n'; exit 211"
LOGS_DONE = "echo 'Resetting all npu successfully.' >>op.log"
LOGS_REFUSAL = "echo 'Failed to reset device0-7. errcode: -8013.' >>err.log"
NPU_SMI = """#!/bin/sh
cd {folder}
[ "$1" = set ] || {{ [ "$*" = info ] && cat table; exit; }}
echo "$*" >>commands
{dialogue}
echo >>tries
script=try-$(wc -l <tries)
[ -e $script ] || script=try-last
. ./$script
"""


def rescans(chips):
    addresses = " ".join(hardware.MODELS["910b"].chips[chip].bus.lower() for chip in chips)
    return f"for a in {addresses}; do cp -r pci/$a new; rm -r pci/$a; mv new pci/$a; done"


class Rig:
    def __init__(self, folder, monkeypatch, family="910b"):
        self.folder, self.recovered, self.last_looks = folder, [], 0
        model = replace(hardware.MODELS["910b"], pci_device={"910b": "d802", "910": "d801", "950": "d806"}[family])
        layout = Layout(model)
        (folder / "table").write_text(layout.head("25.2.0") + "".join(layout.chip(chip, "OK") for chip in model.chips))
        for chip in model.chips:
            function = folder / "pci" / chip.bus.lower()
            function.mkdir(parents=True)
            (function / "vendor").write_text("0x19e5")
            (function / "device").write_text(f"0x{model.pci_device}")
        monkeypatch.setenv("PATH", str(folder), prepend=":")
        for owner, name, value in (
            (pci, "DEVICES", str(folder / "pci")),
            (buses, "scan", lambda: pci.scan(pci.DEVICES)),
            (driver_tree, "chip_nodes", lambda: ALL),
            (records, "FOLDER", str(folder / "records")),
            (lock, "RESET_LOCK", str(folder / "reset.lock")),
            (reset_trace, "ERROR_LOG", str(folder / "err.log")),
            (reset_trace, "OPERATION_LOG", str(folder / "op.log")),
            (reset, "require_root", lambda _doing: None),
            (reset, "require_idle", self._look),
            (hccn_recovery, "recover", lambda chips: self.recovered.extend(chips) or []),
            (time, "sleep", lambda _seconds: None),
        ):
            monkeypatch.setattr(owner, name, value)

    def _look(self, _question):
        self.last_looks += 1

    def script(self, *tries, question=WHOLE_NODE):
        """Each try is a list of steps, and the last repeats. npu-smi first asks its two questions."""
        second = f'echo "{question}"; read b || exit 211' if question else ""
        dialogue = f'echo "Are you sure?(Y/N)"; read a; {second}'
        (self.folder / "npu-smi").write_text(NPU_SMI.format(folder=self.folder, dialogue=dialogue))
        (self.folder / "npu-smi").chmod(0o755)
        for name, steps in [*enumerate(tries, 1), ("last", tries[-1])]:
            (self.folder / f"try-{name}").write_text("\n".join(steps))

    @property
    def tries(self):
        return len((self.folder / "tries").read_text().splitlines())
