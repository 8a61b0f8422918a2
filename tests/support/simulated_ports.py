"""The lab's hccn_tool on a temporary folder, for the node's code to call without a lab."""

import contextlib
import io
import os
import shutil
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._chips.usage import Usage, current_usage
from ansible_collections.npuops.ascend.plugins.module_utils._network import port_change, ports
from ansible_collections.npuops.ascend.plugins.module_utils._network.ports import read_network
from ansible_collections.npuops.ascend.plugins.module_utils._network.traffic import send_pings
from ansible_collections.npuops.ascend.plugins.module_utils._system import pci, process, read_only, records
from ansible_collections.npuops.ascend.plugins.module_utils._vendor import driver_tree, gateway_groups, hccn
from ansible_collections.npuops.ascend.plugins.module_utils._vendor.smi import NpuSmi
from ansible_collections.npuops.ascend.plugins.plugin_utils._roles.network import readings, tasks
from lab.vendor import chip_port, hardware, hccn_readings, hccn_tool, hccn_traffic, kernel_driver

from support import inspections
from support.memory_host import MemoryHost

# The simulator's files and folders, by the module that names them.
PATHS = {
    hardware: ("SETTINGS", "FAULTS"),
    chip_port: ("CABLES", "SUPER_POD", "LIVE", "ANSWERS"),
    hccn_tool: ("CONFIG", "CALLS", "WAS_BUSY"),
}

CAN_MOUNT = subprocess.run(["unshare", "--mount", "true"], capture_output=True, check=False).returncode == 0
needs_mounts = pytest.mark.skipif(not CAN_MOUNT, reason="only root can make a mount namespace")


class SimulatedSmi(NpuSmi):
    """The few answers of npu-smi that the network's code needs."""

    def __init__(self):
        pass

    def read(self):
        chips = [
            inspections.but(inspections.chip(chip.physical), npu_id=chip.card, chip_id=chip.index)
            for chip in hardware.model().chips
        ]
        return SimpleNamespace(chips=chips)

    def optional_query(self, *words):
        if words[:2] == ("-t", "board"):
            return f"\tBoard ID : {chip_port.board_id()}\n"
        assert words[:2] == ("-t", "spod-info")
        (chip,) = (chip for chip in hardware.model().chips if (str(chip.card), str(chip.index)) == words[3::2])
        return "".join(f"\t{key:<30} : {value}\n" for key, value in chip_port.super_pod_info(chip).items())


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
        monkeypatch.setattr(kernel_driver, "alone", contextlib.nullcontext)
        monkeypatch.setattr(kernel_driver, "chips_in", lambda *_states: hardware.answering())
        # Only the lab's shell script reads the published answers.
        monkeypatch.setattr(hccn_tool, "_published", hccn_readings.answers)
        for module in (ports, gateway_groups):
            monkeypatch.setattr(module, "NpuSmi", SimulatedSmi)
        monkeypatch.setattr(hccn, "CONFIG", str(self.config))
        monkeypatch.setattr(driver_tree, "chip_nodes", lambda: [chip.physical for chip in hardware.on_bus()])
        monkeypatch.setattr(process, "run", self._run)
        monkeypatch.setattr(os, "geteuid", lambda: 0)
        monkeypatch.setattr(records, "FOLDER", str(root / "records"))
        monkeypatch.setattr(hardware, "PCI", root / "pci")
        monkeypatch.setattr(hardware, "PCI_TREE", root / "pci-tree")
        monkeypatch.setattr(pci.scan, "__defaults__", (str(hardware.PCI),))
        monkeypatch.setattr(pci.attribute, "__defaults__", (str(hardware.PCI),))
        monkeypatch.setattr(port_change, "require_idle", lambda _question: None)
        monkeypatch.setattr(port_change, "LINK_SECONDS", 0)
        if not CAN_MOUNT:
            monkeypatch.setattr(read_only, "call", lambda _path, function: function())
        # With no cables, a ping is answered only by what a test puts in `answering`.
        self.answering = set()
        monkeypatch.setattr(
            hccn_traffic, "_answered", lambda _chip, to, _size: {0, 1, 2} if to in self.answering else set()
        )
        # A test's own answers, by the command, in place of the simulator's.
        self.canned = {}
        self.root = root
        self.be("910b")

    def be(self, model):
        (hardware.SETTINGS / "hardware").write_text(model)
        shutil.rmtree(hardware.PCI, ignore_errors=True)
        hardware.PCI.mkdir()
        hardware.populate_bus()

    def host(self, **variables):
        """A host whose network operations run for real, on the simulator."""
        operations = (
            read_network,
            port_change.set_ports,
            port_change.unset_ports,
            port_change.changed_ports,
            send_pings,
        )
        node = {operation: operation for operation in operations} | {current_usage: Usage()}
        return MemoryHost(self.root, node, ascend_report_dir=str(self.root / "report"), **variables)

    def module(self, check_mode=False, **options):
        """Run npu_network, and return its result with `changed`."""
        host = self.host()
        host.check_mode = check_mode
        return tasks.as_module(host, {"state": "present"} | options) | {"changed": host.changed}

    def node(self):
        """Read the ports as `fabric` does."""
        return readings.read(self.host(), also_if_bare=True)

    def address_all(self, gateway=""):
        for chip in hardware.model().chips:
            self.tool(f"-i {chip.physical} -ip -s address 10.20.0.{16 + chip.physical} netmask 255.255.0.0")
            if gateway:
                self.tool(f"-i {chip.physical} -gateway -s gateway {gateway}")

    @property
    def settings_sent(self):
        return [command for command in self.commands if " -s " in command]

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
        return process.CommandResult(status, stdout.getvalue(), stderr.getvalue())

    def _run(self, argv, *arguments, **options):
        if Path(argv[0]).name != "hccn_tool":
            return self._real_run(argv, *arguments, **options)
        command = " ".join(argv[1:])
        self.commands.append(command)
        canned = self.canned.get(command)
        if isinstance(canned, Exception):
            raise canned
        return process.CommandResult(0, canned, "") if canned else self.tool(command)
