"""The lab's hccn_tool on a temporary folder, for the node's code to call without a lab."""

import contextlib
import io
import os
import threading
from pathlib import Path

from ansible_collections.npuops.ascend.plugins.module_utils._system import process
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree, hccn
from lab.vendor import chip_port, hardware, hccn_tool, kernel_driver

# The simulator's files and folders, by the module that names them.
PATHS = {
    hardware: ("SETTINGS", "FAULTS"),
    chip_port: ("CABLES", "SUPER_POD", "LIVE", "ANSWERS"),
    hccn_tool: ("CONFIG", "CALLS", "WAS_BUSY"),
}


class SimulatedPorts:
    """A node with no cables, whose chips are all up."""

    def __init__(self, monkeypatch, root):
        for module, names in PATHS.items():
            for name in names:
                monkeypatch.setattr(module, name, root / getattr(module, name).relative_to("/"))
        for folder in (hardware.FAULTS, root / "run", root / "var/log"):
            folder.mkdir(parents=True, exist_ok=True)
        self.config = hccn_tool.CONFIG
        self.config.touch()
        self.commands = []
        self._lock, self._real_run = threading.Lock(), process.run
        self.be("910b")
        monkeypatch.setattr(kernel_driver, "alone", contextlib.nullcontext)
        monkeypatch.setattr(kernel_driver, "chips_in", lambda *_states: hardware.answering())
        monkeypatch.setattr(hccn, "CONFIG", str(self.config))
        monkeypatch.setattr(driver_tree, "chip_nodes", lambda: [chip.physical for chip in hardware.on_bus()])
        monkeypatch.setattr(process, "run", self._run)
        monkeypatch.setattr(os, "geteuid", lambda: 0)

    def be(self, model):
        (hardware.SETTINGS / "hardware").write_text(model)

    def fault(self, name, value=""):
        (hardware.FAULTS / name).write_text(value)

    def tool(self, words):
        """Run the simulator with these words."""
        with (
            self._lock,
            contextlib.redirect_stdout(io.StringIO()) as stdout,
            contextlib.redirect_stderr(io.StringIO()) as stderr,
        ):
            status = hccn_tool.main(words.split())
        return process.Finished(status, stdout.getvalue(), stderr.getvalue())

    def _run(self, argv, *arguments, **options):
        if Path(argv[0]).name != "hccn_tool":
            return self._real_run(argv, *arguments, **options)
        self.commands.append(" ".join(argv[1:]))
        return self.tool(" ".join(argv[1:]))
